"""Sets of codes, and look-ups by code whose cost does not grow with the table or the report."""

import re
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Generic, Self, TypeVar

from codalta.terminology.notation import bare

# The bound of every cache that is keyed by code. Reports keep to the same few thousand.
REMEMBERED_CODES = 8192
_PREFIX = r"[A-Z]\d[0-9A-Z]?\.?[0-9A-Z]{0,4}|\d[0-9A-Z]{0,6}|[A-Z]{1,2}|[BCD][A-Z]\d[0-9A-Z]{0,4}"
_RANGE = re.compile(rf"({_PREFIX})(?:-({_PREFIX})?)?")
_Row = TypeVar("_Row")
_Edge = TypeVar("_Edge")


@dataclass(frozen=True, slots=True)
class CodeSet:
    """Prefixes and ranges of prefixes, such as `I10 I20-I25 E11.2`. One that starts with `!` is left out."""

    # In alphabetical order: where a stretch of codes begins, where it has ended, where the next begins...
    edges: tuple[str, ...] = ()

    @classmethod
    def parse(cls, text: str) -> Self:
        """Raises ValueError, naming the item that is not a code or a range."""
        items = text.upper().replace(",", " ").split()
        taken = [_stretch(item) for item in items if not item.startswith("!")]
        left_out = [_stretch(item[1:]) for item in items if item.startswith("!")]
        # How many stretches, taken and left out, begin at each edge, less those that have ended there.
        changes: dict[str, list[int]] = defaultdict(lambda: [0, 0])
        for side, stretches in enumerate((taken, left_out)):
            for first, end in stretches:
                changes[first][side] += 1
                changes[end][side] -= 1
        edges: list[str] = []
        inside = outside = 0
        for edge, (more_inside, more_outside) in sorted(changes.items()):
            inside, outside = inside + more_inside, outside + more_outside
            if (inside > 0 and not outside) != (len(edges) % 2 == 1):
                edges.append(edge)
        return cls(tuple(edges))

    def __bool__(self) -> bool:
        return bool(self.edges)

    def __contains__(self, code: str) -> bool:
        return bisect_right(self.edges, code.replace(".", "")) % 2 == 1


def _stretch(item: str) -> tuple[str, str]:
    """The first code of a prefix or range, and a string that sorts just after its last."""
    if not (match := _RANGE.fullmatch(item)):
        raise ValueError(f"{item} is not a code or a range of codes")
    first, end = bare(match[1]), bare(match[2] or match[1]) + "~"
    if first > end:
        raise ValueError(f"{item} runs backwards")
    return first, end


class CodeRows(Generic[_Row]):
    """The rows of a table, each for a set of codes. `of(code)` gives those that apply, in the table's order."""

    def __init__(self, rows: Iterable[tuple[CodeSet, _Row]]) -> None:
        listed = list(rows)
        # The rows' edges part all codes into stretches, whose codes have the same rows.
        self._edges = sorted({edge for codes, _ in listed for edge in codes.edges})
        self._rows: list[tuple[_Row, ...]] = [()] * (len(self._edges) + 1)
        for codes, row in listed:
            for first, end in _pairs([bisect_right(self._edges, edge) for edge in codes.edges]):
                self._rows[first:end] = [(*own, row) for own in self._rows[first:end]]

    def of(self, code: str) -> tuple[_Row, ...]:
        return self._rows[bisect_right(self._edges, code.replace(".", ""))]


class CodeList:
    """The codes of one report."""

    def __init__(self, codes: Iterable[str]) -> None:
        self._positions = {code: position for position, code in enumerate(codes)}
        self._sorted = sorted(self._positions, key=bare)

    def position(self, code: str) -> int:
        return self._positions[code]

    def within(self, wanted: CodeSet) -> list[str]:
        """In the order in which they were given."""
        codes = self._sorted
        if len(codes) <= 4 * len(wanted.edges):
            return [code for code in self._positions if code in wanted]
        edges = [bisect_left(codes, edge, key=bare) for edge in wanted.edges]
        return sorted((code for first, end in _pairs(edges) for code in codes[first:end]), key=self.position)


def _pairs(edges: Sequence[_Edge]) -> Iterator[tuple[_Edge, _Edge]]:
    """Where each stretch of a set of codes begins and has ended."""
    return zip(edges[::2], edges[1::2], strict=True)
