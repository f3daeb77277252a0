"""Wording that the rules look for. It is matched without case, accents or punctuation.

`*` stands for the rest of a word and `#` for a number.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from operator import methodcaller
from typing import Generic, NamedTuple, TypeVar

from codalta.codes import Span
from codalta.text.words import Word, fold

_Row = TypeVar("_Row")
_TOKEN = re.compile(r"[a-z0-9*#]+")
_WILDCARD = re.compile(r"[*#]")
_OPENING = 3


class _Match(NamedTuple):
    """Word positions. Matches sort from left to right, and the longer phrase first."""

    first: int
    rank: int
    stop: int
    row: int


class _Phrase:
    """It is sought by its anchor: the longest run of letters that starts one of its words, or else its ending."""

    __slots__ = ("anchor", "anchor_at", "has_opening", "rank", "row", "tests")

    def __init__(self, tokens: Sequence[str], row: int) -> None:
        self.row = row
        self.tests = [_word_test(token) for token in tokens]
        written = " ".join(tokens)
        self.rank = -len(written) - 2 * (written.count("*") + written.count("#"))
        starts = [_opening(token) for token in tokens]
        self.anchor = max(starts, key=len)
        self.has_opening = bool(self.anchor)
        self.anchor_at = starts.index(self.anchor)
        if not self.has_opening:
            self.anchor = _WILDCARD.split(tokens[0])[-1]

    def match(self, words: Sequence[Word], anchor_at: int) -> _Match | None:
        first = anchor_at - self.anchor_at
        stop = first + len(self.tests)
        if first < 0 or stop > len(words):
            return None
        for position, test in enumerate(self.tests, first):
            if not test(words[position].folded):
                return None
        return _Match(first, self.rank, stop, self.row)


def _opening(token: str) -> str:
    """The letters before any wildcard, unless they are too few to index."""
    if token.isalnum():
        return token
    letters = _WILDCARD.split(token)[0]
    return letters if len(letters) >= _OPENING else ""


def _word_test(token: str) -> Callable[[str], object]:
    if token.isalnum():
        return token.__eq__
    if token.rstrip("*").isalnum():
        return methodcaller("startswith", token.rstrip("*"))
    if token.lstrip("*").isalnum():
        return methodcaller("endswith", token.lstrip("*"))
    return re.compile(token.replace("*", ".*").replace("#", r"\d+")).fullmatch


class _Index:
    """Numbered rows of phrases. A word that is in none of them costs one look-up."""

    def __init__(self, rows: Iterable[Iterable[str]]) -> None:
        self._by_opening: dict[str, list[_Phrase]] = defaultdict(list)
        self._by_ending: dict[str, list[_Phrase]] = defaultdict(list)
        for row, written in enumerate(rows):
            for tokens in filter(None, (_TOKEN.findall(fold(phrase)) for phrase in written)):
                phrase = _Phrase(tokens, row)
                if phrase.has_opening:
                    self._by_opening[phrase.anchor[:_OPENING]].append(phrase)
                else:
                    self._by_ending[phrase.anchor].append(phrase)
        self._endings = tuple(self._by_ending)

    def __bool__(self) -> bool:
        return bool(self._by_opening or self._by_ending)

    def _matches(self, words: Sequence[Word]) -> list[_Match]:
        """All of them, overlapping or not, in no order."""
        matches = []
        by_opening, endings = self._by_opening, self._endings
        for position, word in enumerate(words):
            folded = word.folded
            if folded[:_OPENING] in by_opening:
                for phrase in by_opening[folded[:_OPENING]]:
                    if folded.startswith(phrase.anchor) and (match := phrase.match(words, position)):
                        matches.append(match)
            if endings and folded.endswith(endings):
                for ending in filter(folded.endswith, endings):
                    matches += filter(None, [phrase.match(words, position) for phrase in self._by_ending[ending]])
        return matches


def _span(words: Sequence[Word], match: _Match) -> Span:
    return Span(words[match.first].start, words[match.stop - 1].end)


class Phrases(_Index):
    """Several ways to say one thing."""

    def __init__(self, phrases: Iterable[str]) -> None:
        super().__init__([phrases])

    def find(self, words: Sequence[Word]) -> Span | None:
        matches = self._matches(words)
        return _span(words, min(matches)) if matches else None

    def find_all(self, words: Sequence[Word]) -> list[Span]:
        return [_span(words, match) for match in self._apart(words)]

    def covered(self, words: Sequence[Word]) -> set[Word]:
        """The words of all that `find_all` finds."""
        return {word for match in self._apart(words) for word in words[match.first : match.stop]}

    def _apart(self, words: Sequence[Word]) -> list[_Match]:
        kept: list[_Match] = []
        for match in sorted(self._matches(words)):
            if not kept or match.first >= kept[-1].stop:
                kept.append(match)
        return kept


class PhraseRows(_Index, Generic[_Row]):
    """The rows of a table, each with its own phrases."""

    def __init__(self, rows: Sequence[tuple[Sequence[str], _Row]]) -> None:
        super().__init__(phrases for phrases, _ in rows)
        self.rows = [row for _, row in rows]

    def find(self, words: Sequence[Word]) -> list[tuple[_Row, Span]]:
        """Each row that is found and where it is first, in the table's order."""
        if not (matches := self._matches(words)):
            return []
        first = {match.row: match for match in sorted(matches, reverse=True)}
        return [(self.rows[row], _span(words, first[row])) for row in sorted(first)]

    def covered(self, words: Sequence[Word]) -> set[Word]:
        """The words that any row has."""
        return {word for match in self._matches(words) for word in words[match.first : match.stop]}
