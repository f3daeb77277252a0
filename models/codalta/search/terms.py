"""From text to the terms that the search compares.

A term is a word's root, without accents, number or gender, and synonyms share one. A word after "sin" or "no" gives a
term of its own, so "hernia sin gangrena" does not answer "gangrena".
"""

import re
from collections.abc import Iterable

from codalta.terminology.attributes import Side
from codalta.text.spelling import root
from codalta.text.word_lists import WordLists
from codalta.text.words import fold

_WORDS = WordLists(__file__)

# What a denied word starts with.
DENIED = "-"
_EMPTY = _WORDS["say nothing"]
_DENIALS = _WORDS["deny"]
_UNSPECIFIED = re.compile(rf"\b{_WORDS.any_of('unspecified')}\b")
_LETTERED = re.compile(rf"\b({_WORDS.any_of('take a letter')}) ([ae])\b")
_DOTTED = re.compile(r"(?<=\b[a-z])\.(?=[a-z]\b)")
# "DM2" is two words, but "L4" and "3a" are one.
_WORD = re.compile(r"[a-z]{2,}|[a-z]?\d+[a-z]?\b|\d+|[a-z]_?")


def words_of(text: str) -> list[str]:
    """Folded, without those that say nothing. A denied one starts with `DENIED`."""
    plain = _UNSPECIFIED.sub(_unspecified, _DOTTED.sub("", fold(text).replace("º", " ").replace("ª", " ")))
    words, sign = [], ""
    for word in _WORD.findall(_LETTERED.sub(r"\1 \2_", plain)):
        if word in _DENIALS:
            sign = DENIED
        elif word not in _EMPTY:
            words.append(sign + word)
            sign = ""
    return words


def _unspecified(found: re.Match[str]) -> str:
    """`No especificada como recurrente` denies what follows. Alone, `no especificada` says nothing."""
    return "no" if found[0].endswith("como") else ""


class Terms:
    """Gives a word its term. Each line of `synonyms` holds words that stand for one another."""

    def __init__(self, synonyms: Iterable[str]) -> None:
        self._shared: dict[str, str] = {}
        self.synonyms: list[str] = []
        for line in (*synonyms, *_WORDS.in_order("synonyms")):
            words = fold(line).split()
            self.synonyms += words
            roots = list(map(root, words))
            first = next((self._shared[each] for each in roots if each in self._shared), roots[0])
            self._shared |= dict.fromkeys(roots, first)
        self.sides = {self.of(side.spanish): side for side in Side}

    def of(self, word: str) -> str:
        if word.startswith(DENIED):
            return DENIED + self.of(word[1:])
        own = root(word)
        return self._shared.get(own, own)
