"""Large data files that are searched where they lie, so that opening them costs no time and no private memory."""

from bisect import bisect_left
from mmap import ACCESS_READ, mmap
from pathlib import Path

# One line in about this many bytes is indexed.
_BLOCK = 4096


def map_file(path: Path) -> mmap:
    with path.open("rb") as file:
        return mmap(file.fileno(), 0, access=ACCESS_READ)


class SortedLines:
    """An ASCII file whose lines are in order, after its `header_lines`."""

    def __init__(self, path: Path, header_lines: int = 0) -> None:
        self._data = data = map_file(path)
        for _ in range(header_lines):
            data.readline()
        breaks = (data.find(b"\n", offset) for offset in range(data.tell() + _BLOCK, len(data), _BLOCK))
        self._starts = [data.tell(), *(at + 1 for at in breaks if 0 <= at < len(data) - 1)]
        self._heads = [data[start : start + _BLOCK].partition(b"\n")[0] for start in self._starts[1:]]

    def starting_with(self, prefix: str) -> list[str]:
        key = prefix.encode()
        first, last = bisect_left(self._heads, key), bisect_left(self._heads, key + b"\xff")
        blocks = b"\n" + self._data[self._starts[first] : self._starts[last + 1] if last < len(self._heads) else None]
        if (start := blocks.find(b"\n" + key)) < 0:
            return []
        end = blocks.find(b"\n", blocks.rfind(b"\n" + key, 0, len(blocks) - 1) + 1)
        return blocks[start + 1 : end if end > 0 else None].decode("ascii").splitlines()
