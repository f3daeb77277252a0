"""Looking things up by code, at a cost that does not grow with the table or the report."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import Generic, TypeVar

from codalta.terminology.notation import CodeSet, bare

_Row = TypeVar("_Row")
REMEMBERED_CODES = 8192


class CodeRows(Generic[_Row]):
    """The rows of a table, each for a set of codes. `of(code)` gives those that apply, in the table's order."""

    def __init__(self, rows: Iterable[tuple[CodeSet, _Row]]) -> None:
        self._by_initial: dict[int, list[tuple[CodeSet, _Row]]] = defaultdict(list)
        for codes, row in rows:
            initials = (range(ord(first[0]), ord(end[0]) + 1) for first, end in _stretches(codes))
            for initial in set().union(*initials):
                self._by_initial[initial].append((codes, row))
        self.of = lru_cache(REMEMBERED_CODES)(self._of)

    def _of(self, code: str) -> tuple[_Row, ...]:
        return tuple(row for codes, row in self._by_initial.get(ord(code[0]), ()) if code in codes)


class CodeList:
    """The codes of one report."""

    def __init__(self, codes: Iterable[str]) -> None:
        self._sorted = sorted((bare(code), position, code) for position, code in enumerate(codes))

    def within(self, wanted: CodeSet) -> list[str]:
        """In the order in which they were given."""
        codes, found = self._sorted, []
        if len(codes) <= len(wanted.edges):
            found = [entry for entry in codes if entry[0] in wanted]
        else:
            for first, end in _stretches(wanted):
                found += codes[bisect_left(codes, (first,)) : bisect_left(codes, (end,))]
        return [code for _, _, code in sorted(found, key=lambda entry: entry[1])]


def _stretches(codes: CodeSet) -> Iterator[tuple[str, str]]:
    return zip(codes.edges[::2], codes.edges[1::2], strict=True)
