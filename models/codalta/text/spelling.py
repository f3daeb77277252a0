"""Reduces a word to the root that Spanish and English share.

"Hidronefrosis" and "hydronephrosis" both give `idronefros`. Packs store these roots, so they may not change.
"""

import re
from collections.abc import Iterable

from codalta.text import WORDS
from codalta.text.words import STOP_WORDS, Word, per_word, split_words

# With these gone, the bare name of a disease matches the title of its "unspecified" code in full.
_EMPTY_WORDS = STOP_WORDS | WORDS["empty in a title"]
_SPELLINGS = [
    (re.compile(pattern), replacement)
    for pattern, replacement in {
        "ph": "f",
        "y": "i",
        "ch|qu|k|z": "c",
        "h": "",
        "^es(?=[cfpt])": "s",
        "tion": "cion",
        "[ao]e": "e",
        r"nm|(?<=[aeiou])mm": "m",
        r"([a-z])\1": r"\1",
        "(?<=....)(ous|es|[aeiou]s?|s)$": "",
    }.items()
]


@per_word
def root(folded: str) -> str:
    if len(folded) <= 3:
        return folded
    for pattern, replacement in _SPELLINGS:
        folded = pattern.sub(replacement, folded)
    return folded


def roots(text: str) -> tuple[str, ...]:
    return roots_of(split_words(text))


def roots_of(words: Iterable[Word]) -> tuple[str, ...]:
    found = (root(word.folded) for word in words if word.folded not in _EMPTY_WORDS)
    return tuple(dict.fromkeys(filter(None, found)))
