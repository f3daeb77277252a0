"""Finding listed phrases among words."""

from collections.abc import Iterator, Sequence
from typing import Generic, TypeVar

_Value = TypeVar("_Value")


class PhraseIndex(Generic[_Value]):
    """A tree of phrases, word by word. One phrase can have several values."""

    def __init__(self) -> None:
        self._values: list[_Value] = []
        self._children: dict[str, PhraseIndex[_Value]] = {}

    def values(self, phrase: Sequence[str]) -> list[_Value]:
        """The phrase's own list of values, to read or change."""
        node = self
        for word in phrase:
            node = node._children.setdefault(word, PhraseIndex())
        return node._values

    def matches(self, words: Sequence[str], start: int) -> Iterator[tuple[int, list[_Value]]]:
        """The end and the values of each phrase that begins at `start`, shortest first."""
        node = self
        for index in range(start, len(words)):
            child = node._children.get(words[index])
            if child is None:
                return
            node = child
            if node._values:
                yield index + 1, node._values
