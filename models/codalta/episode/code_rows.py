"""Looking things up by code, at a cost that does not grow with the table or the report."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from typing import Generic, TypeVar

from codalta.terminology.catalogue import REMEMBERED_CODES
from codalta.terminology.notation import CodeSet, bare

_Row = TypeVar("_Row")
_Edge = TypeVar("_Edge")


class CodeRows(Generic[_Row]):
    """The rows of a table, each for a set of codes. `of(code)` gives those that apply, in the table's order."""

    def __init__(self, rows: Iterable[tuple[CodeSet, _Row]]) -> None:
        self._by_initial: dict[int, list[tuple[CodeSet, _Row]]] = defaultdict(list)
        for codes, row in rows:
            initials = (range(ord(first[0]), ord(end[0]) + 1) for first, end in _pairs(codes.edges))
            for initial in set().union(*initials):
                self._by_initial[initial].append((codes, row))
        self.of = lru_cache(REMEMBERED_CODES)(self._of)

    def _of(self, code: str) -> tuple[_Row, ...]:
        return tuple(row for codes, row in self._by_initial.get(ord(code[0]), ()) if code in codes)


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
