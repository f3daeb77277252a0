"""Words, with the folded forms that matching compares."""

import re
import threading
import unicodedata
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import Stemmer

from codalta.codes import Span

# Combining accents belong to their word, so decomposed text gives the same words as composed text.
_WORD = re.compile(r"[^\W_](?:[^\W_]|[\u0300-\u036f])*")
_STEMMER = Stemmer.Stemmer("spanish", 0)
_STEMMER_LOCK = threading.Lock()

STOP_WORDS = frozenset(
    {"a", "al", "con", "de", "del", "e", "el", "en", "la", "las", "lo", "los", "o", "para", "por", "que", "se", "su"}
    | {"sus", "u", "un", "una", "unas", "unos", "y"}
)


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
    return "".join(c for c in unicodedata.normalize("NFKD", text).lower() if not unicodedata.combining(c))


@lru_cache(maxsize=100_000)
def _forms(word: str) -> tuple[str, str]:
    folded = fold(word)
    with _STEMMER_LOCK:
        return folded, _STEMMER.stemWord(folded)


def split_words(text: str, start: int = 0, end: int | None = None) -> tuple[Word, ...]:
    matches = _WORD.finditer(text, start, len(text) if end is None else end)
    return tuple(Word(match.start(), match.end(), *_forms(match.group())) for match in matches)


def join_words(words: Sequence[Word], positions: Sequence[int]) -> tuple[Span, ...]:
    """One span for each run of consecutive positions, which must ascend."""
    spans: list[Span] = []
    for index, position in enumerate(positions):
        continues = index and position == positions[index - 1] + 1
        spans.append(Span(spans.pop().start if continues else words[position].start, words[position].end))
    return tuple(spans)
