"""Words as the vocabulary compares them: without case, accents, number or gender."""

import re
from functools import lru_cache
from typing import NamedTuple

from codalta.text.words import fold

# Dotted initials are one token, and digits stand apart from letters: H.T.A. is HTA, and DM2 is DM 2.
_TOKEN = re.compile(r"(?:[A-Z]\.){1,6}[A-Z](?![^\W_])|[1-5]\.?(?:[ºª°]|er\b)|\d+|(?:[^\W\d_]|[\u0300-\u036f])+")
_LINKS = frozenset({"a", "al", "con", "de", "del", "el", "en", "la", "las", "lo", "los", "para", "por", "un", "una"})
_CONJUNCTIONS = frozenset({"y", "e", "o", "u", "ni"})
_ROMAN = {"i": "1", "ii": "2", "iii": "3", "iv": "4", "v": "5"}
_ORDINALS = {"1": "primer", "2": "segund", "3": "tercer", "4": "cuart", "5": "quint"}
# Common abbreviations that sound Spanish and are no word.
_NO_WORDS = frozenset({"fra", "iam", "itu"})
_SOUNDS_SPANISH = re.compile(r"(?:(?:ch|ll|rr|qu|[bcfgp][lr]|[dt]r|[^aeiou])?[aeiou]{1,2}[nsrlzdmx]?)+")


class Token(NamedTuple):
    start: int
    end: int
    # As written, less its dots.
    written: str
    # Empty for an article or preposition.
    key: str
    # The punctuation between the previous token and this one.
    gap: str
    # True for an article or preposition, and for the A of "gripe A", which may be either.
    optional: bool


def split_tokens(text: str, start: int = 0, end: int | None = None) -> list[Token]:
    end = len(text) if end is None else end
    tokens: list[Token] = []
    for match in _TOKEN.finditer(text, start, end):
        written = match[0].replace(".", "")
        folded, key = _forms(written)
        gap = text[tokens[-1].end : match.start()].strip() if tokens else ""
        if folded in ("a", "e") and _is_letter_name(text, match, end, first=not tokens):
            key = folded
        elif folded in _LINKS:
            key = ""
        elif folded in _CONJUNCTIONS:
            key = "y"
        tokens.append(Token(match.start(), match.end(), written, key, gap, folded in _LINKS))
    return tokens


def _is_letter_name(text: str, match: re.Match[str], end: int, *, first: bool) -> bool:
    following = text[match.end() : min(end, match.end() + 2)].strip()
    if first:
        return following.startswith(".")
    return match[0].isupper() or text[match.start() - 1].isdigit() or not following[:1].isalnum()


@lru_cache(maxsize=100_000)
def _forms(written: str) -> tuple[str, str]:
    folded = fold(written)
    if folded in _ROMAN:
        return folded, _ROMAN[folded]
    if written[0] in _ORDINALS and not written.isdigit():
        return folded, _ORDINALS[written[0]]
    if written.endswith("s") and is_abbreviation(written):
        return folded, _uninflected(folded[:-1])
    return folded, _uninflected(folded)


def _uninflected(word: str) -> str:
    """Lighter than a stemmer, which would take `parte` for `parto` and `gástrico` for `gastritis`."""
    if len(word) > 4 and word.endswith("s") and word[-2] in "aeo":
        word = word[:-1]
    if len(word) > 4 and (word[-1] in "ao" or (word[-1] == "e" and word[-2] in "lrndcs")):
        word = word[:-1]
    return word[:-1] + "c" if len(word) > 3 and word.endswith("z") else word


def is_abbreviation(written: str) -> bool:
    return sum(map(str.isupper, written)) >= 2 and written.lower() not in _ROMAN


def spells(abbreviation: str, written: str) -> bool:
    """Letter case matters, unless the letters could be no Spanish word: `epoc` is EPOC, but `ira` is not IRA."""
    if written.removesuffix("s") == abbreviation or written in (abbreviation, abbreviation.upper()):
        return True
    letters = abbreviation.lower()
    is_no_word = letters in _NO_WORDS or not _SOUNDS_SPANISH.fullmatch(letters)
    return written.lower() == letters and len(letters) > 2 and is_no_word
