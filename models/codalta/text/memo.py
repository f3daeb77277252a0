"""Working something out once for each word."""

from collections.abc import Callable
from typing import TypeVar

_Answer = TypeVar("_Answer")
_MOST_WORDS = 30_000
_LONGEST_WORD = 40


class _Memo(dict[str, _Answer]):
    def __init__(self, function: Callable[[str], _Answer]) -> None:
        self._function = function

    def __missing__(self, word: str) -> _Answer:
        answer = self._function(word)
        if len(self) >= _MOST_WORDS:
            self.clear()  # The common words are back within a few documents.
        if len(word) <= _LONGEST_WORD:
            self[word] = answer
        return answer


def per_word(function: Callable[[str], _Answer]) -> Callable[[str], _Answer]:
    """Remembers a function's answers. Unlike `lru_cache`, it bounds the size of what it keeps as well as the number."""
    return _Memo(function).__getitem__
