"""Words as the vocabulary compares them: without case, accents, number or gender."""

import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from codalta.codes import Span
from codalta.text.sentences import Sentence
from codalta.text.word_lists import WordLists
from codalta.text.words import fold, per_word

_WORDS = WordLists(__file__)

# Dotted initials are one token, and digits stand apart from letters: H.T.A. is HTA, and DM2 is DM 2.
_TOKEN = re.compile(r"([A-Z](?:\.[A-Z]){1,6}(?![^\W_])|[1-5]\.?(?:[ºª°]|er\b)|\d+|(?:[^\W\d_]++|[\u0300-\u036f])++)")
_TOKEN_IN_GAP = re.compile(r"[°\u0300-\u036f]")
_LINKS = _WORDS["articles and prepositions"]
_CONJUNCTIONS = _WORDS["conjunctions"]
# These are stop words unless they name a letter, as in "hepatitis E". Until that is known, their key is _DEPENDS.
_ALSO_LETTERS = ("a", "e")
_DEPENDS = "?"
# In place of a key, for a word such as DM2.
_SEVERAL = "+"
_ROMAN = {"i": "1", "ii": "2", "iii": "3", "iv": "4", "v": "5"}
_ORDINALS = {"1": "primer", "2": "segund", "3": "tercer", "4": "cuart", "5": "quint"}
# Common abbreviations that sound like Spanish words but are not.
_NO_WORDS = _WORDS["abbreviations that sound like words"]
_ONSET, _CODA = "(?:ch|ll|rr|qu|[bcfgp][lr]|[dt]r|[^aeiou])", "[nsrlzdmx]"
_SOUNDS_SPANISH = re.compile(rf"{_ONSET}?[aeiou]++(?:{_CODA}?{_ONSET}[aeiou]++)*+{_CODA}?")


class Tokens(NamedTuple):
    """A stretch of text's tokens, by index."""

    # Empty for an article or preposition.
    keys: Sequence[str]
    # The same, before synonyms are merged.
    own_keys: Sequence[str]
    # The text in full: what comes before the first token, that token, what comes before the second...
    pieces: Sequence[str]

    def written(self, index: int) -> str:
        """The token as the text spells it, without dots."""
        return self.pieces[2 * index + 1].replace(".", "")

    def gap(self, index: int) -> str:
        """The punctuation between the previous token and this one."""
        return self.pieces[2 * index].strip() if index else ""

    def is_optional(self, index: int) -> bool:
        """True for an article or preposition, and for the A of "gripe A", which may be either."""
        return not self.keys[index] or fold(self.written(index)) == "a"

    def touches_next(self, index: int) -> bool:
        return index + 1 < len(self.keys) and not self.pieces[2 * index + 2]

    def span(self, first: int, last: int, offset: int) -> Span:
        """From one token to another, in a text where the stretch starts at `offset`."""
        start = offset + len("".join(self.pieces[: 2 * first + 1]))
        return Span(start, start + len("".join(self.pieces[2 * first + 1 : 2 * last + 2])))


class Tokenizer:
    """Each line of `synonyms` lists words that share one key."""

    def __init__(self, synonyms: Iterable[str] = ()) -> None:
        groups = [PLAIN.split(line).keys for line in synonyms]
        self._synonyms = {key: group[0] for group in groups for key in group if key}

    def split(self, text: str) -> Tokens:
        pieces = _TOKEN.split(text)
        return self._tokens(pieces, list(map(_key_anywhere, pieces[1::2])))

    def split_sentence(self, text: str, sentence: Sentence) -> Tokens:
        """The same as splitting the sentence's text. Most sentences need no splitting: their words are their tokens."""
        keys = list(map(_key_anywhere, sentence.written))
        gaps = sentence.gaps
        if _SEVERAL in keys or "." in gaps[1:-1] or _TOKEN_IN_GAP.search("".join(gaps)):
            return self.split(text[sentence.span.start : sentence.span.end])
        pieces = [""] * (len(gaps) + len(keys))
        pieces[::2], pieces[1::2] = gaps, sentence.written
        return self._tokens(pieces, keys)

    def _tokens(self, pieces: list[str], keys: list[str]) -> Tokens:
        index = -1
        for _ in range(keys.count(_DEPENDS)):
            index = keys.index(_DEPENDS, index + 1)
            keys[index] = _key_in_place(pieces, 2 * index + 1)
        return Tokens(list(map(self._synonyms.get, keys, keys)), keys, pieces)


PLAIN = Tokenizer()


@per_word
def _key_anywhere(token: str) -> str:
    if not (token.isascii() and token.isalpha()) and not _TOKEN.fullmatch(token):
        return _SEVERAL
    written = token.replace(".", "")
    folded = fold(written)
    return _DEPENDS if folded in _ALSO_LETTERS else _key(written, folded)


def _key_in_place(pieces: Sequence[str], at: int) -> str:
    folded = fold(pieces[at])
    return folded if _is_letter_name(pieces, at) else _key(pieces[at], folded)


def _is_letter_name(pieces: Sequence[str], at: int) -> bool:
    following = "".join(pieces[at + 1 : at + 4])[:2].strip()
    if at == 1:
        return following.startswith(".")
    before = pieces[at - 1] or pieces[at - 2]
    return pieces[at].isupper() or before[-1].isdigit() or not following[:1].isalnum()


def _key(written: str, folded: str) -> str:
    if folded in _LINKS:
        return ""
    if folded in _CONJUNCTIONS:
        return "y"
    if folded in _ROMAN:
        return _ROMAN[folded]
    if written[0] in _ORDINALS and not written.isdigit():
        return _ORDINALS[written[0]]
    if written.endswith("s") and is_abbreviation(written):
        return _uninflected(folded[:-1])
    return _uninflected(folded)


def _uninflected(word: str) -> str:
    """Lighter than a stemmer, which would take `parte` for `parto` and `gástrico` for `gastritis`."""
    if len(word) > 4 and word.endswith("s") and word[-2] in "aeo":
        word = word[:-1]
    if len(word) > 4 and (word[-1] in "ao" or (word[-1] == "e" and word[-2] in "lrndcs")):
        word = word[:-1]
    return word[:-1] + "c" if len(word) > 3 and word.endswith("z") else word


@per_word
def is_abbreviation(written: str) -> bool:
    return sum(map(str.isupper, written)) >= 2 and written.lower() not in _ROMAN


def spells(abbreviation: str, written: str) -> bool:
    """Letter case matters, unless the letters could be no Spanish word: `epoc` is EPOC, but `ira` is not IRA."""
    if written.removesuffix("s") == abbreviation or written in (abbreviation, abbreviation.upper()):
        return True
    letters = abbreviation.lower()
    is_no_word = letters in _NO_WORDS or not _SOUNDS_SPANISH.fullmatch(letters)
    return written.lower() == letters and len(letters) > 2 and is_no_word
