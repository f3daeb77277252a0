"""Phrases that the rules look for, and the stretches of text in which they look."""

import re
from bisect import bisect_left
from collections.abc import Iterable, Sequence

from codalta.codes import Span
from codalta.text.document import Document
from codalta.text.words import Word, fold

# No rule reads further than this from a mention, so a text without full stops costs no more than any other.
_REACH = 40
_LOOKAHEAD = 10
_CLAUSE_END = re.compile(r"[;:]|,(?!\d| (?:con|episodio)\b)|\s[-–+]\s")


class Phrases:
    """Matched without case, accents or punctuation. `*` stands for the rest of a word and `#` for a number."""

    def __init__(self, phrases: Iterable[str]) -> None:
        written = (" ".join(re.findall(r"[a-z0-9*#]+", fold(phrase))) for phrase in phrases)
        patterns = [phrase.replace("*", r"\w*").replace("#", r"\d+") for phrase in written if phrase]
        patterns.sort(key=len, reverse=True)
        self._pattern = re.compile(rf"\b(?:{'|'.join(patterns)})\b") if patterns else None

    def __bool__(self) -> bool:
        return self._pattern is not None

    def find(self, words: Sequence[Word]) -> Span | None:
        return next(iter(self.find_all(words)), None)

    def find_all(self, words: Sequence[Word]) -> list[Span]:
        if self._pattern is None:
            return []
        line = " ".join(word.folded.replace(" ", "") for word in words)
        spans, index, position = [], 0, 0
        for match in self._pattern.finditer(line):
            index += line.count(" ", position, match.start())
            position = match.start()
            spans.append(Span(words[index].start, words[index + match[0].count(" ")].end))
        return spans


class Surroundings:
    """The words in and around a stretch of a document, never beyond its sentence."""

    def __init__(self, document: Document) -> None:
        self._document = document

    def inside(self, start: int, end: int) -> Sequence[Word]:
        words = self._words(start)
        return words[_index(words, start, inside=True) : _index(words, end)]

    def after(self, end: int, limit: int = _REACH) -> Sequence[Word]:
        words = self._words(end - 1)
        first = _index(words, end)
        return words[first : first + limit]

    def before(self, start: int, limit: int = _REACH) -> Sequence[Word]:
        words = self._words(start)
        last = _index(words, start, inside=True)
        return words[max(0, last - limit) : last]

    def sentence(self, start: int, end: int) -> Sequence[Word]:
        return [*self.before(start), *self.inside(start, end), *self.after(end)]

    def clause_after(self, end: int, limit: int = _REACH) -> Sequence[Word]:
        words = self.after(end, limit)
        for count, word in enumerate(words):
            if self._is_cut(words[count - 1].end if count else end, word.start):
                return words[:count]
        return words

    def clause_before(self, start: int, limit: int = _REACH) -> Sequence[Word]:
        words = self.before(start, limit)
        for first in range(len(words), 0, -1):
            if self._is_cut(words[first - 1].end, words[first].start if first < len(words) else start):
                return words[first:]
        return words

    def clause(self, start: int, end: int) -> Sequence[Word]:
        return [*self.clause_before(start), *self.inside(start, end), *self.clause_after(end)]

    def statement(self, offset: int) -> int:
        """Where the sentence starts, which tells whether two places share one."""
        sentence = self._document.sentence_at(offset)
        return sentence.span.start if sentence else -1

    def heading(self, offset: int) -> Span | None:
        sentence = self._document.sentence_at(offset)
        return sentence.heading if sentence else None

    def _is_cut(self, start: int, end: int) -> bool:
        return (
            cut := _CLAUSE_END.search(self._document.text, start, end + _LOOKAHEAD)
        ) is not None and cut.start() < end

    def _words(self, offset: int) -> Sequence[Word]:
        sentence = self._document.sentence_at(offset)
        return sentence.words if sentence else ()


def _index(words: Sequence[Word], offset: int, *, inside: bool = False) -> int:
    """The first word that starts at `offset` or later; with `inside`, the word that holds it counts."""
    return bisect_left(words, offset, key=(lambda word: word.end - 1) if inside else (lambda word: word.start))
