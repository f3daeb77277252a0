"""Finding listed phrases among words."""

from collections.abc import Iterator, Sequence
from itertools import compress, count
from typing import Generic, TypeVar

_Value = TypeVar("_Value")


class PhraseIndex(Generic[_Value]):
    """A tree of phrases, word by word. One phrase can have several values."""

    __slots__ = ("_children", "_values")

    def __init__(self) -> None:
        self._values: list[_Value] = []
        self._children: dict[str, PhraseIndex[_Value]] = {}

    def values(self, phrase: Sequence[str]) -> list[_Value]:
        """The phrase's own list of values, to read or change."""
        node = self
        for word in phrase:
            if word not in node._children:
                node._children[word] = PhraseIndex()
            node = node._children[word]
        return node._values

    def openings(self, words: Sequence[str]) -> Iterator[int]:
        """Where a word is the first of some phrase."""
        return compress(count(), map(self._children.__contains__, words))

    def matches(self, words: Sequence[str], start: int) -> list[tuple[int, list[_Value]]]:
        """The end and the values of each phrase that begins at `start`, shortest first."""
        found = []
        node, end = self, start
        while end < len(words) and words[end] in node._children:
            node = node._children[words[end]]
            end += 1
            if node._values:
                found.append((end, node._values))
        return found
