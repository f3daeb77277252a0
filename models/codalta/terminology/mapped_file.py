"""Large data files that are searched where they lie, so that opening them costs no time and no private memory."""

from bisect import bisect_left
from mmap import ACCESS_READ, mmap
from pathlib import Path


def map_file(path: Path) -> mmap:
    with path.open("rb") as file:
        return mmap(file.fileno(), 0, access=ACCESS_READ)


class SortedLines:
    """An ASCII file whose lines are in order, after its `header_lines`."""

    def __init__(self, path: Path, header_lines: int = 0) -> None:
        self._data = map_file(path)
        for _ in range(header_lines):
            self._data.readline()
        self._first = self._data.tell()

    def starting_with(self, prefix: str) -> list[str]:
        start, end = (self._offset_of(key) for key in (prefix.encode(), prefix.encode() + b"\xff"))
        return self._data[start:end].decode("ascii").splitlines()

    def _offset_of(self, key: bytes) -> int:
        """Where the first line that is not before `key` starts."""
        data = self._data

        def head_of_line(offset: int) -> bytes:
            start = data.rfind(b"\n", 0, offset) + 1
            return data[start : start + len(key)]

        return bisect_left(range(len(data)), key, lo=self._first, key=head_of_line)
