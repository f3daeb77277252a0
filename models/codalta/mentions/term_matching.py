"""Finds phrases whose first word comes first and whose other words follow it closely, in any order."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple, Self

from codalta.mentions.term_tokens import Token, is_abbreviation, spells
from codalta.text.words import fold

_WINDOW = 16
_JOINING = frozenset({"", "-", "–", "/", "(", ")", "'", "’", "´", "+", '"', "º", "°"})
# So many adjectives that no table lists may stand inside a term: "quiste (tabicado) de ovario".
_MAX_UNKNOWN = 2
_DESCRIBES = re.compile(
    r"(?!normal|conservad|preservad|negativ|descartad|ausent)\w{4,}(al|ar|ic[oa]|iv[oa]|os[oa]|[ai]d[oa]|nte|ide|[ao]ri[oa])(e?s)?",
    re.I,
)
_PROPER_NAME = re.compile(r"[A-Z][a-záéíóúü]+s")
# Denials, counts, and things that are not part of the body.
_NEVER_PASSED = re.compile(
    r"no|sin|y|tras|sobr|versus|vs|normal|antigu|previ|descartad|ausent|pacient|\d|dos|tres|cuatr|vari"
    r"|protesi.*|injert|cateter|sond|stent|anastomosi.*|herid|dispositiv"
)
_UNITS = frozenset({"u", "ui", "mg", "g", "ng", "pg", "mmol", "meq", "mmhg", "ml", "mm", "cm"})
_ADJECTIVE = re.compile(r".*(al|ar|ic|ac|ari|iv|os|ide|ne|se|in|osea|oseo)")


class Phrase(NamedTuple):
    keys: tuple[str, ...]
    # By key, for the words whose letter case matters.
    abbreviations: tuple[tuple[str, str], ...]
    # By key, for proper names, which have no number or gender: `enfermedad de Graves` is not a grave disease.
    names: tuple[tuple[str, str], ...]
    # The keys that the phrase itself writes after punctuation or a space: the `coli` of `E. coli`.
    punctuated: frozenset[str]

    @classmethod
    def of(cls, tokens: Iterable[Token]) -> Self:
        tokens = [token for token in tokens if token.key]
        return cls(
            tuple(token.key for token in tokens),
            tuple((token.key, token.written) for token in tokens if is_abbreviation(token.written)),
            tuple((token.key, fold(token.written)) for token in tokens[1:] if _PROPER_NAME.fullmatch(token.written)),
            frozenset(token.key for token in tokens if token.gap),
        )


class Match(NamedTuple):
    phrase: Phrase
    # Indexes of the tokens that are the phrase's words, in order.
    tokens: tuple[int, ...]


class Matcher:
    """`modifiers` are the keys that may stand between a phrase's words without changing what it names."""

    def __init__(self, phrases: Iterable[Phrase], modifiers: frozenset[str]) -> None:
        self._modifiers = modifiers
        self._by_head: dict[str, list[tuple[frozenset[str], Phrase]]] = defaultdict(list)
        for phrase in phrases:
            self._by_head[phrase.keys[0]].append((frozenset(phrase.keys), phrase))

    def matches(self, tokens: Sequence[Token], *, loosely: bool) -> list[Match]:
        """`loosely` lets a phrase pass over words that belong to no other: `rotura (en asa de cubo) del menisco`."""
        found = list(self._matches(tokens, frozenset()))
        if not loosely:
            return found
        taken = {index for match in found for index in match.tokens}
        free = {index for index, token in enumerate(tokens) if not _NEVER_PASSED.fullmatch(token.key)} - taken
        spread = (match for match in self._matches(tokens, frozenset(free)) if _passed(tokens, match) <= _MAX_UNKNOWN)
        return list(dict.fromkeys([*found, *spread]))

    def _matches(self, tokens: Sequence[Token], free: frozenset[int]) -> Iterator[Match]:
        for head, token in enumerate(tokens):
            if token.key not in self._by_head or _is_measured(tokens, head):
                continue
            nearby = {other.key for other in tokens[head : head + _WINDOW]}
            phrases = [phrase for keys, phrase in self._by_head[token.key] if keys <= nearby]
            # The words of one match may be passed over by the next, as in "neumonía basal neumocócica".
            explained: set[int] = set()
            while new := [match for one in phrases if (match := self._match(tokens, head, one, explained, free))]:
                yield from new
                explained.update(index for match in new for index in match.tokens[1:])
                phrases = [phrase for phrase in phrases if all(phrase is not match.phrase for match in new)]

    def _match(
        self, tokens: Sequence[Token], head: int, phrase: Phrase, explained: set[int], free: frozenset[int]
    ) -> Match | None:
        if not _is_written_as(phrase, tokens[head]):
            return None
        wanted, used, unknown = list(phrase.keys[1:]), [head], 0
        for index in range(head + 1, min(len(tokens), head + _WINDOW)):
            if not wanted:
                break
            token = tokens[index]
            if not (self._is_joined(token, phrase) or index in explained or _continues_list(tokens, index, explained)):
                return None
            if token.key in wanted and _is_written_as(phrase, token):
                wanted.remove(token.key)
                used.append(index)
            elif token.key == "y":
                if index + 1 not in explained and not _continues_list(tokens, index, explained):
                    return None
            elif not (index in explained or token.key in self._modifiers or _is_filler(tokens, index)):
                unknown += 1
                if unknown > _MAX_UNKNOWN or not _may_pass(tokens, head, index, free):
                    return None
        return None if wanted else Match(phrase, tuple(used))

    def _is_joined(self, token: Token, phrase: Phrase) -> bool:
        if token.gap in _JOINING or token.key in phrase.punctuated:
            return True
        # The full stop of a shortened word, as in "insuf. respiratoria".
        if token.gap == "." and not token.written.istitle():
            return True
        return token.gap == "," and token.key in ("tip", "tipo", "estadi", "grad")


def _passed(tokens: Sequence[Token], match: Match) -> int:
    return sum(not token.optional for token in tokens[match.tokens[0] : match.tokens[-1] + 1]) - len(match.tokens)


def _may_pass(tokens: Sequence[Token], head: int, index: int, free: frozenset[int]) -> bool:
    if not tokens[index - 1].optional and _DESCRIBES.fullmatch(tokens[index].written):
        return True
    return index in free and not any(token.written.lower() in ("con", "por", "para") for token in tokens[head:index])


def _is_filler(tokens: Sequence[Token], index: int) -> bool:
    """A preposition, but not the A of `tipo A1`; or an aside, as in `miocardiopatía (MCP) dilatada`."""
    token = tokens[index]
    is_glued = index + 1 < len(tokens) and token.end == tokens[index + 1].start
    return (token.optional and not is_glued) or (token.gap == "(" and is_abbreviation(token.written))


def _is_measured(tokens: Sequence[Token], index: int) -> bool:
    """Whether an abbreviation names a laboratory value, as in `FA 120 U/L`."""
    following = [token.written.lower() for token in tokens[index + 1 : index + 4]]
    has_value = bool(following) and following[0].isdigit() and not _UNITS.isdisjoint(following)
    return has_value and is_abbreviation(tokens[index].written)


def _is_written_as(phrase: Phrase, token: Token) -> bool:
    if any(key == token.key and name != fold(token.written) for key, name in phrase.names):
        return False
    return all(
        spells(written, token.written) or (len(phrase.keys) > 1 and written.lower() == token.written)
        for key, written in phrase.abbreviations
        if key == token.key
    )


def _continues_list(tokens: Sequence[Token], index: int, explained: set[int]) -> bool:
    """Whether a comma or `y` here adds one more site to the same head: `metástasis hepáticas, óseas y pulmonares`."""
    if index - 1 not in explained:
        return False
    if tokens[index].key != "y":
        return tokens[index].gap == "," and bool(_ADJECTIVE.fullmatch(tokens[index].key)) and _ends_item(tokens, index)
    item = index + 1 + (index + 1 < len(tokens) and tokens[index + 1].optional)
    if item >= len(tokens) or tokens[index + 1].written.lower() in ("con", "la", "el", "las", "los", "un", "una"):
        return False
    return bool(_ADJECTIVE.fullmatch(tokens[item].key)) or _ends_item(tokens, item)


def _ends_item(tokens: Sequence[Token], index: int) -> bool:
    if index + 1 == len(tokens):
        return True
    following = tokens[index + 1]
    return bool(following.gap) or following.key in ("y", "derech", "izquierd", "bilateral")
