"""Matches exact phrases, for headings, cues and the rules' wording.

Words are compared folded, and punctuation is ignored. `*` stands for any letters of a word and `#` for a number, so
`hace # dia*` matches "Hace 3 días".
"""

import re
from collections.abc import Callable, Iterable, Sequence
from operator import methodcaller
from typing import Generic, TypeVar

from codalta.codes import Span
from codalta.text.words import Word, fold

_Value = TypeVar("_Value")
_TOKEN = re.compile(r"[a-z0-9*#]+")
_WILDCARD = re.compile(r"[*#]")
# A word with a wildcard is filed under this many of its first letters.
_OPENING = 3
_LONG_OPENING = 5

_Test = Callable[[str], object]


def openings_in(words: Sequence[str]) -> set[str]:
    """What `may_be_in` needs to know of some folded words."""
    return {"", *[word[:_OPENING] for word in words], *[word[:_LONG_OPENING] for word in words]}


class PhraseTree(Generic[_Value]):
    """Phrases stored word by word. One phrase can have several values."""

    __slots__ = ("_by_opening", "_children", "_may_fit_unopened", "_unopened", "_values")

    def __init__(self) -> None:
        self._values: list[_Value] = []
        self._children: dict[str, PhraseTree[_Value]] = {}
        # The children whose word has a wildcard: "diabet*" under its opening, and "*ico" among the unopened.
        self._by_opening: dict[str, list[tuple[_Test, PhraseTree[_Value]]]] = {}
        self._unopened: list[tuple[str, _Test, PhraseTree[_Value]]] = []
        self._may_fit_unopened: _Test | None = None

    def values(self, phrase: Sequence[str]) -> list[_Value]:
        """The phrase's own list of values, to read or change."""
        node = self
        for token in phrase:
            node = node._children.get(token) or node._add(token)
        return node._values

    def _add(self, token: str) -> "PhraseTree[_Value]":
        child = self._children[token] = PhraseTree()
        if "*" in token or "#" in token:
            letters = _WILDCARD.split(token)
            if len(letters[0]) >= _OPENING:
                self._by_opening.setdefault(token[:_OPENING], []).append((_test(token), child))
            else:
                self._unopened.append((max(letters, key=len), _test(token), child))
                self._may_fit_unopened = re.compile("|".join(letters for letters, _, _ in self._unopened)).search
        return child

    def starts(self, words: Sequence[str]) -> list[int]:
        """The positions at which a phrase may begin."""
        exact, by_opening, may_fit = self._children, self._by_opening, self._may_fit_unopened
        return [
            at
            for at, word in enumerate(words)
            if word in exact or (by_opening and word[:_OPENING] in by_opening) or (may_fit and may_fit(word))
        ]

    def matches(self, words: Sequence[str], start: int) -> list[tuple[int, list[_Value]]]:
        """The end and the values of each phrase that begins at `start`, shortest first."""
        found = []
        nodes, end = [self], start
        while nodes and end < len(words):
            word, parents, nodes = words[end], nodes, []
            end += 1
            for parent in parents:
                if word in parent._children:
                    nodes.append(parent._children[word])
                if parent._by_opening:
                    for fits, node in parent._by_opening.get(word[:_OPENING], ()):
                        if fits(word):
                            nodes.append(node)
                if parent._may_fit_unopened and parent._may_fit_unopened(word):
                    nodes += [node for letters, fits, node in parent._unopened if letters in word and fits(word)]
            for node in nodes:
                if node._values:
                    found.append((end, node._values))
        return found


def _opening(token: str) -> str:
    """One of the `openings_in` any word that fits the token."""
    letters = _WILDCARD.split(token)[0]
    if letters == token or len(letters) >= _LONG_OPENING:
        return letters[:_LONG_OPENING]
    return letters[:_OPENING] if len(letters) >= _OPENING else ""


def _test(token: str) -> _Test:
    """Whether a word fits a token that has wildcards."""
    if token.rstrip("*").isalnum():
        return methodcaller("startswith", token.rstrip("*"))
    # Each piece between stars is taken where it first fits, so that no word can make the pattern backtrack.
    first, *rest = token.replace("#", r"\d{1,12}").split("*")
    pieces = [f"(?>.*?{piece})" for piece in rest[:-1]] + [f".*{piece}" for piece in rest[-1:]]
    return re.compile(first + "".join(pieces)).fullmatch


# The position of the first word, the phrase's rank, the position after the last word, and the row.
# So matches sort from left to right, and the longer phrase first.
_Match = tuple[int, int, int, int]


class _Numbered:
    """Rows of phrases, numbered from 0."""

    def __init__(self, rows: Iterable[Iterable[str]]) -> None:
        self._tree: PhraseTree[tuple[int, int]] = PhraseTree()
        # For each phrase, the opening that tells most about it.
        self._openings: set[str] = set()
        for row, phrases in enumerate(rows):
            for tokens in filter(None, (_TOKEN.findall(fold(phrase)) for phrase in phrases)):
                written = " ".join(tokens)
                # Of two that start at one word, the longer as written wins. A wildcard counts as three letters.
                rank = -len(written) - 2 * (written.count("*") + written.count("#"))
                self._tree.values(tokens).append((rank, row))
                self._openings.add(max(map(_opening, tokens), key=len))

    def __bool__(self) -> bool:
        return bool(self._openings)

    def may_be_in(self, openings: set[str]) -> bool:
        """A quick test that spares most sentences a search."""
        return not self._openings.isdisjoint(openings)

    def _matches(self, words: Sequence[Word]) -> list[_Match]:
        """All of them, overlapping or not, in no order."""
        folded = [word.folded for word in words]
        matches = []
        for start in self._tree.starts(folded):
            for end, values in self._tree.matches(folded, start):
                for rank, row in values:
                    matches.append((start, rank, end, row))
        return matches


def _span(words: Sequence[Word], match: _Match) -> Span:
    first, _, stop, _ = match
    return Span(words[first].start, words[stop - 1].end)


class Phrases(_Numbered):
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
        """Matches that do not overlap, from left to right."""
        kept, free = [], 0
        for match in sorted(self._matches(words)):
            first, _, stop, _ = match
            if first >= free:
                kept.append(match)
                free = stop
        return kept


class PhraseRows(_Numbered, Generic[_Value]):
    """The rows of a table, each with its own phrases."""

    def __init__(self, rows: Sequence[tuple[Sequence[str], _Value]]) -> None:
        super().__init__(phrases for phrases, _ in rows)
        self.rows = [row for _, row in rows]

    def find(self, words: Sequence[Word]) -> list[tuple[_Value, Span]]:
        """Each row that is found and where it is first, in the table's order."""
        if not (matches := self._matches(words)):
            return []
        first = {match[-1]: match for match in sorted(matches, reverse=True)}
        return [(self.rows[row], _span(words, first[row])) for row in sorted(first)]

    def find_each(self, words: Sequence[Word]) -> list[tuple[_Value, Span]]:
        """Every place, from left to right. Of rows that start at one word the longest wins, and then the last."""
        found, free = [], 0
        for match in sorted(self._matches(words), key=lambda match: (match[0], -match[2], -match[3])):
            if match[0] >= free:
                found.append((self.rows[match[3]], _span(words, match)))
                free = match[2]
        return found

    def covered(self, words: Sequence[Word]) -> set[Word]:
        """The words that any row has."""
        return {word for first, _, stop, _ in self._matches(words) for word in words[first:stop]}
