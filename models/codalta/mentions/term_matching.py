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
    r"(?!normal|conservad|preservad|negativ)\w{4,}(al|ar|ic[oa]|iv[oa]|os[oa]|[ai]d[oa]|nte|ide|[ao]ri[oa])(e?s)?", re.I
)
_PROPER_NAME = re.compile(r"[A-Z][a-záéíóúü]+s")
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

    def matches(self, tokens: Sequence[Token]) -> Iterator[Match]:
        for head, token in enumerate(tokens):
            if token.key in self._by_head and not _is_measured(tokens, head):
                nearby = {other.key for other in tokens[head : head + _WINDOW]}
                phrases = [phrase for keys, phrase in self._by_head[token.key] if keys <= nearby]
                yield from self._from_head(tokens, head, phrases)

    def _from_head(self, tokens: Sequence[Token], head: int, phrases: list[Phrase]) -> list[Match]:
        """The words of one match may be passed over by the next, as in `neumonía basal neumocócica`."""
        found: list[Match] = []
        explained: set[int] = set()
        while new := [match for phrase in phrases if (match := self._match(tokens, head, phrase, explained))]:
            found += new
            explained.update(index for match in new for index in match.tokens[1:])
            phrases = [phrase for phrase in phrases if all(phrase is not match.phrase for match in new)]
        return found

    def _match(self, tokens: Sequence[Token], head: int, phrase: Phrase, explained: set[int]) -> Match | None:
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
            elif not (token.optional or token.key in self._modifiers or index in explained or _is_aside(token)):
                unknown += 1
                if unknown > _MAX_UNKNOWN or tokens[index - 1].optional or not _DESCRIBES.fullmatch(token.written):
                    return None
        return None if wanted else Match(phrase, tuple(used))

    def _is_joined(self, token: Token, phrase: Phrase) -> bool:
        if token.gap in _JOINING or token.key in phrase.punctuated:
            return True
        # The full stop of a shortened word, as in "insuf. respiratoria".
        if token.gap == "." and not token.written.istitle():
            return True
        return token.gap == "," and token.key in ("tip", "tipo", "estadi", "grad")


def _is_aside(token: Token) -> bool:
    """As in `miocardiopatía (MCP) dilatada`."""
    return token.gap == "(" and is_abbreviation(token.written)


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
