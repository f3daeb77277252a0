"""The words before, inside and after a mention, within its clause or its sentence."""

import re
from bisect import bisect_left
from collections.abc import Iterable
from itertools import starmap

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

    def inside(self, start: int, end: int) -> Words:
        words = self._words(start)
        return words[_count_before(words, start) : bisect_left(words, (end,))]

    def after(self, end: int, limit: int = _REACH) -> Words:
        words = self._words(end - 1)
        first = bisect_left(words, (end,))
        return words[first : first + limit]

    def before(self, start: int, limit: int = _REACH) -> Words:
        words = self._words(start)
        return words[: _count_before(words, start)][-limit:]

    def sentence(self, start: int, end: int) -> Words:
        return self.before(start) + self.inside(start, end) + self.after(end)

    def clause_after(self, end: int, limit: int = _REACH) -> Words:
        words, cut = self._words(end - 1), self._cuts[bisect_left(self._cuts, end)]
        return words[bisect_left(words, (end,)) : bisect_left(words, (cut,))][:limit]

    def clause_before(self, start: int, limit: int = _REACH) -> Words:
        words, cut = self.before(start, limit), self._cuts[bisect_left(self._cuts, start) - 1]
        return words[bisect_left(words, (cut,)) :]

    def clause(self, start: int, end: int) -> Words:
        return self.clause_before(start) + self.inside(start, end) + self.clause_after(end)

    def statement(self, offset: int) -> int:
        """Where the sentence starts, which tells whether two places share one."""
        sentence = self._document.sentence_at(offset)
        return sentence.span.start if sentence else -1

    def heading(self, offset: int) -> Span | None:
        sentence = self._document.sentence_at(offset)
        return sentence.heading if sentence else None

    def _words(self, offset: int) -> Words:
        sentence = self._document.sentence_at(offset)
        return sentence.words if sentence else ()


def offsets_in(spans: Iterable[Span]) -> set[int]:
    return set[int]().union(*starmap(range, spans))


def _count_before(words: Words, offset: int) -> int:
    """How many words have ended by `offset`. Words sort by their start, so a 1-tuple finds a place among them."""
    count = bisect_left(words, (offset,))
    return count - 1 if count and words[count - 1].end > offset else count
