"""The words before, inside and after a mention, within its clause or its sentence."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterable
from itertools import accumulate, chain, pairwise, starmap

from codalta.codes import Span
from codalta.text.document import Document
from codalta.text.words import Word

Words = tuple[Word, ...]

# No rule reads further than this from a mention, so a text without full stops costs no more than any other.
_REACH = 40
_LONE = r"(?<=\s.)(?=\s)"
_CLAUSE_END = re.compile(rf";|:|,(?!\d|[ \xa0]{{1,3}}(?i:con|episodio)\b)|-{_LONE}|–{_LONE}|\+{_LONE}")


class Surroundings:
    """The words in and around a stretch of a document, never beyond its sentence."""

    def __init__(self, document: Document) -> None:
        self._document = document
        self._cuts = [-1, *(cut.start() for cut in _CLAUSE_END.finditer(document.text)), len(document.text)]
        own = [sentence.words for sentence in document.sentences]
        self._words = tuple(chain.from_iterable(own))
        self._starts, self._ends = [word.start for word in self._words], [word.end for word in self._words]
        # Where each sentence's words begin and end among them all.
        self._ranges = list(pairwise(accumulate(map(len, own), initial=0)))

    def inside(self, start: int, end: int) -> Words:
        low, high = self._range(start)
        return self._words[bisect_right(self._ends, start, low, high) : bisect_left(self._starts, end, low, high)]

    def after(self, end: int, limit: int = _REACH) -> Words:
        low, high = self._range(end - 1)
        first = bisect_left(self._starts, end, low, high)
        return self._words[first : min(first + limit, high)]

    def before(self, start: int, limit: int = _REACH) -> Words:
        low, high = self._range(start)
        stop = bisect_right(self._ends, start, low, high)
        return self._words[max(stop - limit, low) : stop]

    def sentence(self, start: int, end: int) -> Words:
        return self.before(start) + self.inside(start, end) + self.after(end)

    def clause_after(self, end: int, limit: int = _REACH) -> Words:
        low, high = self._range(end - 1)
        first, cut = bisect_left(self._starts, end, low, high), self._cuts[bisect_left(self._cuts, end)]
        return self._words[first : min(first + limit, bisect_left(self._starts, cut, first, high))]

    def clause_before(self, start: int, limit: int = _REACH) -> Words:
        low, high = self._range(start)
        stop, cut = bisect_right(self._ends, start, low, high), self._cuts[bisect_left(self._cuts, start) - 1]
        return self._words[max(stop - limit, bisect_left(self._starts, cut, low, stop)) : stop]

    def clause(self, start: int, end: int) -> Words:
        return self.clause_before(start) + self.inside(start, end) + self.clause_after(end)

    def statement(self, offset: int) -> int:
        """Where the sentence starts, which tells whether two places share one."""
        sentence = self._document.sentence_at(offset)
        return sentence.span.start if sentence else -1

    def heading(self, offset: int) -> Span | None:
        sentence = self._document.sentence_at(offset)
        return sentence.heading if sentence else None

    def _range(self, offset: int) -> tuple[int, int]:
        index = self._document.sentence_index(offset)
        return (0, 0) if index is None else self._ranges[index]


def offsets_in(spans: Iterable[Span]) -> set[int]:
    return set[int]().union(*starmap(range, spans))
