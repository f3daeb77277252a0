"""A second opinion on a code: Spanish and English medical words mostly share their Greek and Latin roots."""

import re
from collections.abc import Iterable

from codalta.episode.claims import claims

_SPELLINGS = {"ph": "f", "th": "t", "ch": "c", "qu": "c", "k": "c", "y": "i", "z": "c", "tion": "cion", "ous": "o"}
_GENERIC = frozenset({"other", "specified", "disease", "disorder", "syndrome", "nos", "not", "elsewhere", "classified"})
_GENERIC_SPANISH = frozenset({"enfermedad", "sindrome", "trastorno"})
_ROOT_LENGTH = 10


def _root(word: str) -> str:
    for written, sound in _SPELLINGS.items():
        word = word.replace(written, sound)
    word = re.sub(r"^(?:e(?=s[^aeiou])|p(?=[ns]))|(?<=[a-z])h", "", re.sub(r"(.)\1", r"\1", word))
    return word.rstrip("aeios")[:_ROOT_LENGTH]


def says_the_same(spanish: Iterable[str], names: Iterable[str]) -> bool:
    """Whether one of a code's English names has, root for root, the folded words of a Spanish phrase."""
    roots = {_root(word) for word in spanish if len(word) > 3 and word not in _GENERIC_SPANISH}
    stated = (claims(name) - {word.removesuffix("s") for word in _GENERIC} for name in names)
    return bool(roots) and any(roots == {_root(word) for word in words if len(word) > 3} for words in stated)
