"""Words, with the folded forms that matching compares."""

import re
import threading
import unicodedata
from collections.abc import Callable, Sequence
from itertools import accumulate, repeat
from typing import NamedTuple, TypeVar

import Stemmer

from codalta.codes import Span
from codalta.text import WORDS

# Combining accents belong to their word, so decomposed text gives the same words as composed text.
_WORD = re.compile(r"([^\W_]++(?:[\u0300-\u036f]++[^\W_]*+)*+)")
_ACCENT = re.compile(r"[\u0300-\u034e]")
_STEMMER = Stemmer.Stemmer("spanish", 0)
_STEMMER_LOCK = threading.Lock()

STOP_WORDS = WORDS["stop words"]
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


class Word(NamedTuple):
    start: int
    end: int
    folded: str
    stem: str

    @property
    def span(self) -> Span:
        return Span(self.start, self.end)


def fold(text: str) -> str:
    """Lower case without accents. The length may change, so never take offsets from the result."""
    if text.isascii():
        return text.lower()
    plain = _ACCENT.sub("", unicodedata.normalize("NFKD", text).lower())
    return plain if plain.isascii() else "".join(c for c in plain if not unicodedata.combining(c))


@per_word
def _forms(written: str) -> tuple[str, str, str]:
    """The word, its folded form and its stem. Returning the word makes its occurrences share one hashed string."""
    folded = fold(written)
    with _STEMMER_LOCK:
        return written, folded, _STEMMER.stemWord(folded)


class Split(NamedTuple):
    """A text's words by index. `gaps[i]` comes before word `i`, and one more gap follows the last word."""

    words: tuple[Word, ...]
    written: Sequence[str]
    folded: Sequence[str]
    gaps: Sequence[str]


def split_text(text: str, offset: int = 0) -> Split:
    """Every word of every document passes through here, so the loops are left to `map` and `zip`."""
    pieces = _WORD.split(text)
    gaps = pieces[::2]
    if len(pieces) == 1:
        return Split((), (), (), gaps)
    edges = list(accumulate(map(len, pieces), initial=offset))
    written, folded, stems = zip(*map(_forms, pieces[1::2]), strict=True)
    fields = zip(edges[1::2], edges[2::2], folded, stems, strict=False)
    return Split(tuple(map(tuple.__new__, repeat(Word), fields)), written, folded, gaps)


def split_words(text: str, start: int = 0, end: int | None = None) -> tuple[Word, ...]:
    return split_text(text[start:end], start).words


def folded_words(text: str) -> tuple[str, ...]:
    return tuple(map(fold, _WORD.findall(text)))


def join_words(words: Sequence[Word], positions: Sequence[int]) -> tuple[Span, ...]:
    """One span for each run of consecutive positions, which must ascend."""
    spans, first = [], 0
    for index, position in enumerate(positions, 1):
        if index == len(positions) or positions[index] != position + 1:
            spans.append(Span(words[positions[first]].start, words[position].end))
            first = index
    return tuple(spans)
