"""Matches exact phrases, for headings, cues and the rules' wording.

Words are compared folded, and punctuation is ignored. `*` stands for any letters of a word and `#` for a number, so
`hace # dia*` matches "Hace 3 días".
"""

import re
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain, compress, count
from operator import attrgetter, methodcaller, not_
from typing import Generic, TypeVar

from codalta.codes import Span
from codalta.text.sentences import Sentence
from codalta.text.words import Word, fold, per_word

_Value = TypeVar("_Value")
_TOKEN = re.compile(r"[a-z0-9*#]+")
_WILDCARD = re.compile(r"[*#]")
# A token with a wildcard is filed under this many of its first or last letters.
_EDGE = 3
_FOLDED = attrgetter("folded")

_Test = Callable[[str], object]


class _Wildcards:
    """Every phrase's tokens that have a wildcard. A word is tested against them once, whichever tables then read it."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._known: set[str] = set()
        # "diabet*" is under "dia*", "*plastia" under "*tia" and "*activ*" under "*", with the letters that it needs.
        self._filed: dict[str, list[tuple[str, str, _Test]]] = {}
        self.tokens_of = per_word(self._tokens_of)

    def add(self, token: str) -> None:
        with self._lock:
            if token not in self._known:
                self._known.add(token)
                letters = _WILDCARD.split(token)
                opens, ends = len(letters[0]) >= _EDGE, len(letters[-1]) >= _EDGE
                edge = f"{token[:_EDGE]}*" if opens else f"*{token[-_EDGE:]}" if ends else "*"
                self._filed.setdefault(edge, []).append((token, max(letters, key=len), _test(token)))
                self.tokens_of = per_word(self._tokens_of)

    def _tokens_of(self, word: str) -> tuple[str, ...]:
        """The tokens that a folded word fits, itself first."""
        edges = f"{word[:_EDGE]}*", f"*{word[-_EDGE:]}", "*"
        filed = chain.from_iterable(filter(None, map(self._filed.get, edges)))
        return word, *[token for token, letters, fits in filed if letters in word and fits(word)]


_WILDCARDS = _Wildcards()


class PhraseTree(Generic[_Value]):
    """Phrases stored token by token. One phrase can have several values."""

    __slots__ = ("_children", "_opens_with_wildcard", "_values")

    def __init__(self) -> None:
        self._values: list[_Value] = []
        self._children: dict[str, PhraseTree[_Value]] = {}
        self._opens_with_wildcard = False

    def values(self, phrase: Sequence[str]) -> list[_Value]:
        """The phrase's own list of values, to read or change."""
        node = self
        for token in phrase:
            if token not in node._children:
                node._children[token] = PhraseTree()
                if "*" in token or "#" in token:
                    _WILDCARDS.add(token)
                    node._opens_with_wildcard = True
            node = node._children[token]
        return node._values

    def starts(self, words: Sequence[str]) -> Iterable[int]:
        """The positions at which a phrase may begin."""
        if not self._opens_with_wildcard:
            return compress(count(), map(self._children.__contains__, words))
        return compress(count(), map(not_, map(self._children.keys().isdisjoint, map(_WILDCARDS.tokens_of, words))))

    def may_start(self, word: str) -> bool:
        return self._opens_with_wildcard or word in self._children

    def matches(self, words: Sequence[str], start: int) -> list[tuple[int, list[_Value]]]:
        """The end and the values of each phrase that begins at `start`, shortest first."""
        found = []
        nodes, end = [self], start
        while nodes and end < len(words):
            word, parents, nodes = words[end], nodes, []
            end += 1
            for parent in parents:
                for token in _WILDCARDS.tokens_of(word) if parent._opens_with_wildcard else (word,):
                    if node := parent._children.get(token):
                        nodes.append(node)
                        if node._values:
                            found.append((end, node._values))
        return found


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
        # Each phrase's longest token, which is likely to be rare.
        self.rare_tokens: set[str] = set()
        for row, phrases in enumerate(rows):
            for tokens in filter(None, (_TOKEN.findall(fold(phrase)) for phrase in phrases)):
                written = " ".join(tokens)
                # Of two that start at one word, the longer as written wins. A wildcard counts as three letters.
                rank = -len(written) - 2 * (written.count("*") + written.count("#"))
                self._tree.values(tokens).append((rank, row))
                self.rare_tokens.add(max(tokens, key=len))

    def __bool__(self) -> bool:
        return bool(self.rare_tokens)

    def _matches(self, words: Sequence[Word]) -> list[_Match]:
        """All of them, overlapping or not, in no order."""
        matches: list[_Match] = []
        if self.rare_tokens.isdisjoint(chain.from_iterable(map(_WILDCARDS.tokens_of, map(_FOLDED, words)))):
            return matches
        folded = list(map(_FOLDED, words))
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
        matches = self._matches(words)
        return [_span(words, match) for match in _apart(matches)] if matches else []

    def covered(self, words: Sequence[Word]) -> set[Word]:
        """The words of all that `find_all` finds."""
        return {word for first, _, stop, _ in _apart(self._matches(words)) for word in words[first:stop]}


def _apart(matches: list[_Match]) -> list[_Match]:
    """Matches that do not overlap, from left to right."""
    kept, free = [], 0
    for match in sorted(matches):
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


class SentenceFilter:
    """A quick test that spares most of a document's sentences a search."""

    def __init__(self, sentences: Sequence[Sentence]) -> None:
        self._sentences = sentences
        self._read()

    def _read(self) -> None:
        self._tokens_of = _WILDCARDS.tokens_of
        self._in_each = [set(chain.from_iterable(map(self._tokens_of, one.folded))) for one in self._sentences]
        self._in_all = set[str]().union(*self._in_each)

    def may_have(self, phrases: _Numbered) -> Iterator[Sentence]:
        """The sentences that have one of the phrases, and a few others."""
        if self._tokens_of is not _WILDCARDS.tokens_of:
            self._read()  # A table with new wildcards was loaded meanwhile.
        present = phrases.rare_tokens & self._in_all
        return compress(self._sentences, map(not_, map(present.isdisjoint, self._in_each if present else ())))
