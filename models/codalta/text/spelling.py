"""Reduces a word to the root that Spanish and English share.

"Hidronefrosis" and "hydronephrosis" both give `idronefros`. Packs store these roots, so they may not change.
"""

import re
from collections.abc import Iterable
from itertools import filterfalse

from codalta.text import WORDS
from codalta.text.words import STOP_WORDS, folded_words, per_word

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
    return roots_of(folded_words(text))


def roots_of(folded: Iterable[str]) -> tuple[str, ...]:
    """Each root once, in order."""
    return tuple(dict.fromkeys(filter(None, map(root, filterfalse(_EMPTY_WORDS.__contains__, folded)))))
