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
from codalta.terminology.attributes import Side
from codalta.terminology.catalogue import Catalogue
from codalta.terminology.code_sets import REMEMBERED_CODES
from codalta.terminology.notation import bare
from codalta.text.document import Document

_REMEMBERED_WORDS = 50_000

_Name = frozenset[str]


class Passages(NamedTuple):
    """A report's terms: each sentence's with their places, and all of them."""

    sentences: list[dict[str, Span]]
    whole: _Name


class Said(NamedTuple):
    """Shares from 0 to 1 of the best name, with rare words weighing more."""

    in_a_sentence: float
    anywhere: float
    # In each sentence that says that much, the rarest word.
    places: list[Span]


class Wording:
    def __init__(self, catalogue: Catalogue, vocabulary: Vocabulary) -> None:
        self._catalogue = catalogue
        terms = Terms(vocabulary.synonyms)
        self._term, self._sides = lru_cache(_REMEMBERED_WORDS)(terms.of), terms.sides
        self._of_word = lru_cache(_REMEMBERED_WORDS)(self._terms)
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
        sentences = [
            {term: Span(word.start, word.end) for word in one.words for term in self._of_word(word.folded)}
            for one in document.sentences
        ]
        return Passages(sentences, frozenset[str]().union(*sentences))

    def said(self, code: str, kind: Kind, passages: Passages) -> Said:
        shares: dict[Span, float] = {}
        names = self._names(code, kind)
        for name in names:
            for sentence in passages.sentences:
                if shared := name.intersection(sentence):
                    place = sentence[min(shared, key=lambda term: (self._counts[term], term))]
                    shares[place] = max(shares.get(place, 0), self._share(name, shared))
        best = max(shares.values(), default=0)
        anywhere = max((self._share(name, passages.whole) for name in names), default=0)
        return Said(best, anywhere, sorted(place for place, share in shares.items() if share == best))

    def sides(self, terms: Iterable[str]) -> set[Side]:
        return {self._sides[term] for term in terms if term in self._sides}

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
