"""Finds a term by its first word, with its other words close behind in any order.

So "fractura de fémur derecho" matches "fractura desplazada del fémur derecho".
"""

import re
from collections import Counter
from collections.abc import Iterable, Set
from itertools import chain, compress, count
from typing import NamedTuple, Self

from codalta.mentions.vocabulary.tokens import Tokens, is_abbreviation, spells
from codalta.text.quantities import TIME_UNITS
from codalta.text.word_lists import WordLists
from codalta.text.words import fold

_WORDS = WordLists(__file__)

_WINDOW = 16
_NONE: frozenset[int] = frozenset()
_JOINING = frozenset({"", "-", "–", "/", "(", ")", "'", "’", "´", "+", '"', "º", "°"})
# Up to this many unlisted adjectives may stand inside a term: "quiste (tabicado) de ovario".
_MAX_UNKNOWN = 2
_DESCRIBES = re.compile(
    rf"(?!{_WORDS.any_of('starts of adjectives that deny')})"
    r"\w{4,}(al|ar|ic[oa]|iv[oa]|os[oa]|[ai]d[oa]|nte|ide|[ao]ri[oa])(e?s)?",
    re.I,
)
_PLAIN_WORDS = re.compile(r"[a-záéíóúüñ0-9 ]*")
_PROPER_NAME = re.compile(r"[A-Z][a-záéíóúü]+s")
# Denials, counts, and things that are not part of the body.
_NEVER_PASSED = re.compile(_WORDS.any_of("never passed over"))
# What a stage or a type is counted in.
_SCALE = re.compile(rf"[a-z]|{_WORDS.any_of('scales')}")
_NUMBERED_TESTS = _WORDS.in_order("ends of tests with a digit")
_GRADES = _WORDS["keys of a grade"]
_AFTER_ITEM = _WORDS["keys that end an item"]
_UNITS = _WORDS["units of a laboratory value"]
_ADJECTIVE = re.compile(r".*(al|ar|ic|ac|ari|iv|os|ide|ne|se|in|osea|oseo)")


class TermPattern(NamedTuple):
    keys: tuple[str, ...]
    # By key, for the words whose letter case matters.
    abbreviations: tuple[tuple[str, str], ...]
    # By key, for proper names, which have no number or gender: `enfermedad de Graves` is not a grave disease.
    names: tuple[tuple[str, str], ...]
    # The keys that the phrase itself writes after punctuation or a space: the `coli` of `E. coli`.
    punctuated: tuple[str, ...]

    @classmethod
    def of(cls, tokens: Tokens) -> Self:
        keys = tuple(filter(None, tokens.keys))
        if _PLAIN_WORDS.fullmatch("".join(tokens.pieces)):
            return cls(keys, (), (), ())
        words = [(key, tokens.written(index)) for index, key in enumerate(tokens.keys) if key]
        return cls(
            keys,
            tuple([(key, written) for key, written in words if is_abbreviation(written)]),
            tuple([(key, fold(written)) for key, written in words[1:] if _PROPER_NAME.fullmatch(written)]),
            tuple(sorted({key for index, key in enumerate(tokens.keys) if key and tokens.gap(index)})),
        )


class TermMatch(NamedTuple):
    phrase: TermPattern
    # Indexes of the tokens that are the phrase's words, in order.
    tokens: tuple[int, ...]


class TermMatcher:
    """`modifiers` are the keys that may stand between a phrase's words without changing what it names."""

    def __init__(self, phrases: Iterable[TermPattern], modifiers: frozenset[str]) -> None:
        self._modifiers = modifiers
        self._phrases = list(phrases)
        frequency = Counter(chain.from_iterable(phrase.keys for phrase in self._phrases))
        # The phrases' numbers by their first key, then by the rarest of the others, if they have any.
        self._index: dict[str, dict[str, list[int]]] = {}
        for number, phrase in enumerate(self._phrases):
            rarest = min(phrase.keys[1:] or phrase.keys, key=frequency.__getitem__)
            self._index.setdefault(phrase.keys[0], {}).setdefault(rarest, []).append(number)

    def matches(self, tokens: Tokens, *, loosely: bool) -> list[TermMatch]:
        """`loosely` lets a phrase pass over words that belong to no other: `rotura (en asa de cubo) del menisco`."""
        nearby = self._nearby(tokens)
        found: list[TermMatch] = []
        for head, phrases in nearby:
            found += self._matches_at(tokens, head, phrases, _NONE)
        if not (loosely and nearby):
            return found
        taken = {index for match in found for index in match.tokens}
        free = {index for index, key in enumerate(tokens.keys) if not _NEVER_PASSED.fullmatch(key)} - taken
        spread = [match for at in nearby for match in self._matches_at(tokens, *at, free)]
        return list(dict.fromkeys(found + [match for match in spread if _passed(tokens, match) <= _MAX_UNKNOWN]))

    def _nearby(self, tokens: Tokens) -> list[tuple[int, list[TermPattern]]]:
        """Each token that may head some phrases, with those whose keys are all close behind it."""
        keys, nearby = tokens.keys, []
        for head in compress(count(), map(self._index.__contains__, keys)):
            by_rarest, window = self._index[keys[head]], keys[head : head + _WINDOW]
            if rarest := by_rarest.keys() & window:
                numbers = by_rarest[rarest.pop()]
                for key in rarest:
                    numbers = sorted(numbers + by_rarest[key])
                is_nearby = set(window).issuperset
                phrases = [phrase for number in numbers if is_nearby((phrase := self._phrases[number]).keys)]
                if phrases and not _is_measured(tokens, head):
                    nearby.append((head, phrases))
        return nearby

    def _matches_at(self, tokens: Tokens, head: int, phrases: list[TermPattern], free: Set[int]) -> list[TermMatch]:
        """The words of one match may be passed over by the next, as in "neumonía basal neumocócica"."""
        found: list[TermMatch] = []
        explained: set[int] = set()
        while True:
            taken: list[int] = []
            unmatched = []
            for phrase in phrases:
                if match := self._match(tokens, head, phrase, explained, free):
                    taken += match.tokens[1:]
                    found.append(match)
                else:
                    unmatched.append(phrase)
            if not unmatched or explained.issuperset(taken):
                return found
            explained.update(taken)
            phrases = unmatched

    def _match(
        self, tokens: Tokens, head: int, phrase: TermPattern, explained: set[int], free: Set[int]
    ) -> TermMatch | None:
        if not _is_written_as(phrase, tokens, head):
            return None
        wanted, used, unknown = list(phrase.keys[1:]), [head], 0
        for index in range(head + 1, min(len(tokens.keys), head + _WINDOW)):
            if not wanted:
                break
            key = tokens.keys[index]
            if not (
                _is_joined(tokens, index, phrase) or index in explained or _continues_list(tokens, index, explained)
            ):
                return None
            if key in wanted and _is_written_as(phrase, tokens, index) and not _is_value(tokens, used[-1], index):
                wanted.remove(key)
                used.append(index)
            elif key == "y":
                if index + 1 not in explained and not _continues_list(tokens, index, explained):
                    return None
            elif not (index in explained or key in self._modifiers or _is_filler(tokens, index)):
                unknown += 1
                if unknown > _MAX_UNKNOWN or not _may_pass(tokens, head, index, free):
                    return None
        return None if wanted else TermMatch(phrase, tuple(used))


def _is_joined(tokens: Tokens, index: int, phrase: TermPattern) -> bool:
    gap = tokens.gap(index)
    if gap in _JOINING or tokens.keys[index] in phrase.punctuated:
        return True
    # The full stop of a shortened word, as in "insuf. respiratoria".
    if gap == "." and not tokens.written(index).istitle():
        return True
    return gap == "," and tokens.keys[index] in _GRADES


def _passed(tokens: Tokens, match: TermMatch) -> int:
    """How many words the match skips, articles and prepositions aside."""
    stretch = range(match.tokens[0], match.tokens[-1] + 1)
    return sum(not tokens.is_optional(index) for index in stretch) - len(match.tokens)


def _may_pass(tokens: Tokens, head: int, index: int, free: Set[int]) -> bool:
    if not tokens.is_optional(index - 1) and _DESCRIBES.fullmatch(tokens.written(index)):
        return True
    return index in free and not any(tokens.written(at).lower() in ("con", "por", "para") for at in range(head, index))


def _is_filler(tokens: Tokens, index: int) -> bool:
    """A preposition, but not the A of `tipo A1`; or an aside, as in `miocardiopatía (MCP) dilatada`."""
    if tokens.is_optional(index) and not tokens.touches_next(index):
        return True
    return tokens.gap(index) == "(" and is_abbreviation(tokens.written(index))


def _is_measured(tokens: Tokens, index: int) -> bool:
    """Whether an abbreviation names a laboratory value, as in `FA 120 U/L`."""
    if not is_abbreviation(tokens.written(index)):
        return False
    following = [tokens.written(at).lower() for at in range(index + 1, min(index + 4, len(tokens.keys)))]
    return bool(following) and following[0].isdigit() and not _UNITS.isdisjoint(following)


def _is_value(tokens: Tokens, previous: int, index: int) -> bool:
    """Whether a number is no stage or type: `de 1 año`, `A1c`, or the value of a word passed over since `previous`."""
    if not tokens.written(index).isdigit():
        return False
    following = fold(tokens.written(index + 1)) if index + 1 < len(tokens.keys) else ""
    if (tokens.written(index - 1) + tokens.written(index) + following).lower().endswith(_NUMBERED_TESTS):
        return True
    if following in TIME_UNITS and not (_is_scale(tokens, index - 1) or tokens.touches_next(index - 1)):
        return not tokens.gap(index + 1)
    passed = [at for at in range(previous + 1, index) if not (tokens.is_optional(at) or _is_scale(tokens, at))]
    return bool(passed) and (_has_decimals(tokens, index) or any(tokens.gap(at) == "(" for at in passed))


def _is_scale(tokens: Tokens, index: int) -> bool:
    return _SCALE.fullmatch(fold(tokens.written(index))) is not None


def _has_decimals(tokens: Tokens, index: int) -> bool:
    is_last = index + 1 == len(tokens.keys)
    return not is_last and tokens.pieces[2 * index + 2] in (",", ".") and tokens.written(index + 1).isdigit()


def _is_written_as(phrase: TermPattern, tokens: Tokens, index: int) -> bool:
    if not phrase.names and not phrase.abbreviations:
        return True
    own_key, written = tokens.keys[index], tokens.written(index)
    for key, name in phrase.names:
        if key == own_key and name != fold(written):
            return False
    for key, abbreviation in phrase.abbreviations:
        in_small_letters = len(phrase.keys) > 1 and abbreviation.lower() == written
        if key == own_key and not in_small_letters and not spells(abbreviation, written):
            return False
    return True


def _continues_list(tokens: Tokens, index: int, explained: set[int]) -> bool:
    """Whether a comma or `y` here adds one more site to the same head: `metástasis hepáticas, óseas y pulmonares`."""
    if index - 1 not in explained:
        return False
    keys = tokens.keys
    if keys[index] != "y":
        return tokens.gap(index) == "," and bool(_ADJECTIVE.fullmatch(keys[index])) and _ends_item(tokens, index)
    item = index + 1 + (index + 1 < len(keys) and tokens.is_optional(index + 1))
    if item >= len(keys) or tokens.written(index + 1).lower() in ("con", "la", "el", "las", "los", "un", "una"):
        return False
    return bool(_ADJECTIVE.fullmatch(keys[item])) or _ends_item(tokens, item)


def _ends_item(tokens: Tokens, index: int) -> bool:
    if index + 1 == len(tokens.keys):
        return True
    return bool(tokens.gap(index + 1)) or tokens.keys[index + 1] in _AFTER_ITEM
