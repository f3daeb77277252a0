"""How much of a code's names a report says. It is the audit's second opinion on a code that the coder did not find."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from functools import lru_cache
from math import log
from typing import NamedTuple

from codalta.codes import Kind, Span
from codalta.mentions.vocabulary import Vocabulary
from codalta.search.names import Source, collect
from codalta.search.terms import DENIED, Terms, words_of
from codalta.terminology.catalogue import Catalogue
from codalta.terminology.code_sets import REMEMBERED_CODES
from codalta.terminology.notation import bare
from codalta.text.document import Document

_Name = frozenset[str]


class Passages(NamedTuple):
    """A report's terms: by sentence, and all of them."""

    sentences: list[tuple[Span, _Name]]
    whole: _Name


class Said(NamedTuple):
    """Shares from 0 to 1 of the best name, with rare words weighing more."""

    in_a_sentence: float
    anywhere: float
    sentence: Span | None


class Wording:
    def __init__(self, catalogue: Catalogue, vocabulary: Vocabulary) -> None:
        self._catalogue = catalogue
        self._term = lru_cache(100_000)(Terms(vocabulary.synonyms).of)
        self._ward: dict[tuple[Kind, str], list[str]] = defaultdict(list)
        clauses: set[str] = set()
        for kind in Kind:
            for name in collect(kind, catalogue, vocabulary)[1]:
                clauses.update(name.text.split(", "))
                if name.source in (Source.WARD, Source.INCLUSION_TERM):
                    self._ward[kind, name.key].append(name.text)
        self._counts = Counter(term for clause in clauses for term in self._terms(clause))
        self._total = len(clauses)
        self._names = lru_cache(REMEMBERED_CODES)(self._read_names)

    def passages(self, document: Document) -> Passages:
        sentences = [(one.span, self._terms(document.text[slice(*one.span)])) for one in document.sentences]
        return Passages(sentences, frozenset[str]().union(*(terms for _, terms in sentences)))

    def said(self, code: str, kind: Kind, passages: Passages) -> Said:
        best, anywhere, place = 0.0, 0.0, None
        for name in self._names(code, kind):
            share = self._share(name, passages.whole)
            anywhere = max(anywhere, share)
            for span, terms in passages.sentences if share > best else ():
                if not name.isdisjoint(terms) and (own := self._share(name, terms)) > best:
                    best, place = own, span
        return Said(best, anywhere, place)

    def difference(self, code: str, other: str, kind: Kind, passages: Passages) -> float:
        """The share that the report says of what one title has and the other lacks. One half if that is nothing."""
        ours, theirs = (self._title(one, kind) for one in (code, other))
        return self._share(ours - theirs, passages.whole) if ours - theirs else 0.5

    def _read_names(self, code: str, kind: Kind) -> tuple[_Name, ...]:
        names = {self._title(code, kind), *map(self._terms, self._ward.get((kind, bare(code)), ()))}
        return tuple(sorted(filter(None, names), key=sorted))

    def _title(self, code: str, kind: Kind) -> _Name:
        return self._terms(self._catalogue.spanish_title(code, kind) or "")

    def _terms(self, text: str) -> _Name:
        return frozenset(self._term(word) for word in words_of(text) if not word.startswith(DENIED))

    def _share(self, name: _Name, terms: _Name) -> float:
        return self._weight(name & terms) / self._weight(name)

    def _weight(self, terms: Iterable[str]) -> float:
        return sum(log(1 + self._total / (1 + self._counts[term])) for term in sorted(terms))
