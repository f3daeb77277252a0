"""Wording that the rules look for. It is matched without case, accents or punctuation.

`*` stands for the rest of a word and `#` for a number.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from operator import methodcaller
from typing import Generic, TypeVar

from codalta.codes import Span
from codalta.text.words import Word, fold

_Row = TypeVar("_Row")
_TOKEN = re.compile(r"[a-z0-9*#]+")
_WILDCARD = re.compile(r"[*#]")
_OPENING = 3
_CLUE = 5
_ANY_TEXT = ""

# The position of the first word, the phrase's rank, the position after the last word, and the row.
# So matches sort from left to right, and the longer phrase first.
_Match = tuple[int, int, int, int]


class _Phrase:
    """It is sought by its anchor: the longest start of one of its words, or else the letters inside its first."""

    __slots__ = ("anchor", "anchor_at", "clue", "opens_word", "rank", "row", "tests")

    def __init__(self, tokens: Sequence[str], row: int) -> None:
        self.row = row
        self.tests = [_word_test(token) for token in tokens]
        written = " ".join(tokens)
        # Of two that start at one word, the longer as written wins. A wildcard counts as three letters.
        self.rank = -len(written) - 2 * (written.count("*") + written.count("#"))
        openings = [_opening(token) for token in tokens]
        longest = max(openings, key=len)
        self.opens_word = bool(longest)
        self.anchor = longest or max(_WILDCARD.split(tokens[0]), key=len)
        self.anchor_at = openings.index(longest)
        self.clue = longest[:_CLUE] if len(longest) >= _CLUE or longest in tokens else _ANY_TEXT

    def match(self, words: Sequence[Word], anchor_at: int) -> _Match | None:
        first = position = anchor_at - self.anchor_at
        if first < 0 or first + len(self.tests) > len(words):
            return None
        for test in self.tests:
            if not test(words[position].folded):
                return None
            position += 1
        return first, self.rank, position, self.row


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


def clues_in(folded: Iterable[str]) -> set[str]:
    """What `may_be_in` needs to know of some words."""
    return {word[:_CLUE] for word in folded} | {_ANY_TEXT}


class _Index:
    """Numbered rows of phrases. A word that is in none of them costs one look-up."""

    def __init__(self, rows: Iterable[Iterable[str]]) -> None:
        self._by_opening: dict[str, list[_Phrase]] = defaultdict(list)
        self._inside_words: list[_Phrase] = []
        self._clues: set[str] = set()
        for row, written in enumerate(rows):
            for tokens in filter(None, (_TOKEN.findall(fold(phrase)) for phrase in written)):
                phrase = _Phrase(tokens, row)
                self._clues.add(phrase.clue)
                if phrase.opens_word:
                    self._by_opening[phrase.anchor[:_OPENING]].append(phrase)
                else:
                    self._inside_words.append(phrase)
        anchors = "|".join(phrase.anchor for phrase in self._inside_words)
        self._has_anchor_inside = re.compile(anchors).search if self._inside_words else None

    def __bool__(self) -> bool:
        return bool(self._clues)

    def may_be_in(self, clues: set[str]) -> bool:
        """A quick test that spares most sentences a search."""
        return not self._clues.isdisjoint(clues)

    def _matches(self, words: Sequence[Word]) -> list[_Match]:
        """All of them, overlapping or not, in no order."""
        matches = []
        by_opening, has_anchor_inside = self._by_opening, self._has_anchor_inside
        for position, word in enumerate(words):
            folded = word.folded
            if folded[:_OPENING] in by_opening:
                for phrase in by_opening[folded[:_OPENING]]:
                    if folded.startswith(phrase.anchor) and (match := phrase.match(words, position)):
                        matches.append(match)
            if has_anchor_inside and has_anchor_inside(folded):
                for phrase in self._inside_words:
                    if phrase.anchor in folded and (match := phrase.match(words, position)):
                        matches.append(match)
        return matches


def _span(words: Sequence[Word], match: _Match) -> Span:
    first, _, stop, _ = match
    return Span(words[first].start, words[stop - 1].end)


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
        return {word for first, _, stop, _ in self._apart(words) for word in words[first:stop]}

    def _apart(self, words: Sequence[Word]) -> list[_Match]:
        kept, free = [], 0
        for match in sorted(self._matches(words)):
            first, _, stop, _ = match
            if first >= free:
                kept.append(match)
                free = stop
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
        first = {match[-1]: match for match in sorted(matches, reverse=True)}
        return [(self.rows[row], _span(words, first[row])) for row in sorted(first)]

    def covered(self, words: Sequence[Word]) -> set[Word]:
        """The words that any row has."""
        return {word for first, _, stop, _ in self._matches(words) for word in words[first:stop]}
