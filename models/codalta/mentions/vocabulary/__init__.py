"""The ward vocabulary: terms and abbreviations, each with its code, and where a report has them."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import pairwise, starmap
from pathlib import Path
from typing import Self

from codalta.codes import Kind
from codalta.files.tables import read_with_site
from codalta.mentions.mention import Mention
from codalta.mentions.vocabulary.clues import Clues, ReadContexts
from codalta.mentions.vocabulary.matching import TermMatcher, TermPattern
from codalta.mentions.vocabulary.terms import NO_CODE, Term, shipped_terms, site_terms
from codalta.mentions.vocabulary.tokens import PLAIN, Tokenizer, Tokens
from codalta.terminology.catalogue import Catalogue
from codalta.text.document import Document
from codalta.text.sections import DIAGNOSIS_SECTIONS
from codalta.text.words import fold

STAGE = "vocabulary"

# The indexes of the tokens that a term takes up.
_Place = tuple[int, ...]
_Reading = tuple[TermPattern, Term]


class Vocabulary:
    def __init__(
        self,
        shipped: Iterable[Term],
        local: Iterable[Term],
        modifiers: Iterable[str],
        synonyms: Iterable[str],
        read_contexts: ReadContexts | None = None,
    ) -> None:
        self._read_contexts = read_contexts
        self.synonyms = tuple(synonyms)
        self._tokenizer = Tokenizer(self.synonyms)
        self._terms = self._by_phrase(shipped) | self._by_phrase(local)
        modifier_keys = frozenset(key for line in modifiers for key in self._tokenizer.split(line).keys)
        self._matcher = TermMatcher(self._terms, modifier_keys)

    @classmethod
    def load(
        cls, site: Path | None = None, catalogue: Catalogue | None = None, read_contexts: ReadContexts | None = None
    ) -> Self:
        """To find terms in reports it needs `read_contexts`, which tells whether a clue is denied."""

        def words(name: str) -> Iterator[str]:
            return (row["words"] for row in read_with_site(Path(__file__).with_name(name), ["words"], site))

        local = site_terms(site, catalogue or Catalogue.load(site))
        return cls(shipped_terms(), local, words("modifiers.tsv"), words("synonyms.tsv"), read_contexts)

    def __iter__(self) -> Iterator[Term]:
        return (term for terms in self._terms.values() for term in terms if term.code != NO_CODE)

    def find(self, document: Document) -> tuple[Mention, ...]:
        """The longest terms, in text order. A term that may mean several codes shares its score among them."""
        split = [self._tokenizer.split_sentence(document.text, sentence) for sentence in document.sentences]
        clues = Clues(document, split, self._read_contexts)
        mentions: list[Mention] = []
        for sentence, tokens in zip(document.sentences, split, strict=True):
            loosely = sentence.section in DIAGNOSIS_SECTIONS
            mentions += self._find_in(tokens, sentence.span.start, clues, loosely=loosely)
        return tuple(mentions)

    def codes_named(self, phrase: str, kind: Kind) -> frozenset[str]:
        """The codes of the terms in a phrase that stands alone."""
        clues = Clues(Document(text=phrase, sentences=(), written=(), folded=()), (), None)
        mentions = self._find_in(self._tokenizer.split(phrase), 0, clues, loosely=False)
        return frozenset(mention.code for mention in mentions if mention.kind is kind)

    def _by_phrase(self, terms: Iterable[Term]) -> dict[TermPattern, list[Term]]:
        grouped: dict[TermPattern, list[Term]] = {}
        for term in terms:
            grouped.setdefault(TermPattern.of(self._tokenizer.split(term.text)), []).append(term)
        return grouped

    def _find_in(self, tokens: Tokens, offset: int, clues: Clues, *, loosely: bool) -> Iterator[Mention]:
        readings: dict[_Place, list[_Reading]] = {}
        for phrase, place in self._matcher.matches(tokens, loosely=loosely):
            terms = self._terms[phrase]
            affirmed = _needs_affirmed_clue(terms, loosely) and clues.affirms(tokens.span(place[0], place[-1], offset))
            for term in terms:
                if not term.when or any(clues.has(clue, affirmed=affirmed) for clue in term.when):
                    readings.setdefault(place, []).append((phrase, term))
        if not readings:
            return
        for place in _longest(readings):
            spans = tuple([tokens.span(first, last, offset) for first, last in _runs(tokens, place)])
            terms = _closest(readings[place], tokens, place)
            for code, kind, score in _meanings(terms):
                if code != NO_CODE:
                    yield Mention(code=code, kind=kind, spans=spans, score=score, stage=STAGE, local=terms[0].local)


def _needs_affirmed_clue(terms: Sequence[Term], among_diagnoses: bool) -> bool:
    """A denied clue shows the topic, as in "no HTA, DM". It may not choose a disease or make a final diagnosis."""
    if not all(term.when or term.code == NO_CODE for term in terms):
        return False  # The clue only refines a plain term. The rules check those that add malignancy or self-harm.
    diseases = {term.code[:3] for term in terms if term.kind is Kind.DIAGNOSIS and term.code != NO_CODE}
    return len(diseases) > (0 if among_diagnoses else 1)


def _longest(places: Collection[_Place]) -> list[_Place]:
    """The places that lie inside no other."""
    if len(places) == 1:
        return list(places)
    covering: dict[int, list[set[int]]] = defaultdict(list)
    kept = []
    for place in sorted(places, key=len, reverse=True):
        own = set(place)
        if not any(map(own.issubset, covering[place[0]])):
            kept.append(place)
            for index in place:
                covering[index].append(own)
    return sorted(kept)


def _closest(readings: Sequence[_Reading], tokens: Tokens, place: _Place) -> list[Term]:
    """Of the terms that fit the same words: prefers one with a `when`, then the same order, then the same spelling."""
    terms = [term for _, term in readings]
    if len(terms) == 1 or len({(term.code, term.kind) for term in terms}) == 1:
        return terms[:1]
    keys = tuple(tokens.keys[index] for index in place)
    spelling = [fold(tokens.written(index)) for index in place]

    def fit(phrase: TermPattern, term: Term) -> tuple[int, ...]:
        own = PLAIN.split(term.text)
        own_spelling = [fold(own.written(index)) for index, key in enumerate(own.keys) if key]
        return bool(term.when), phrase.keys == keys, sum(map(str.__eq__, own_spelling, spelling))

    fits = list(starmap(fit, readings))
    return [term for term, own in zip(terms, fits, strict=True) if own == max(fits)]


def _meanings(terms: Sequence[Term]) -> list[tuple[str, Kind, float]]:
    """Each code that the terms stand for, with its share."""
    if len(terms) == 1:
        return [(terms[0].code, terms[0].kind, 1.0)]
    # A code and its own prefix are one meaning.
    prefixes = {term.code[:length] for term in terms for length in range(3, len(term.code))}
    meanings = dict.fromkeys((term.code, term.kind) for term in terms if term.code not in prefixes)
    # One phrase can name both a state and the operation that leads to it, so only codes of one kind are rivals.
    return [
        (code, kind, 1 / sum(other is kind or rival == NO_CODE for rival, other in meanings)) for code, kind in meanings
    ]


def _runs(tokens: Tokens, place: _Place) -> Iterator[tuple[int, int]]:
    """The first and last token of each piece. There is one, unless the term shares its head with an earlier item."""
    first = place[0]
    for previous, index in pairwise(place):
        if index > previous + 1 and _is_later_item(tokens, previous, index):
            yield first, previous
            first = index
    yield first, place[-1]


def _is_later_item(tokens: Tokens, previous: int, index: int) -> bool:
    if all(map(tokens.is_optional, range(previous + 1, index))):
        return False
    return any(tokens.keys[at] == "y" or tokens.gap(at) == "," for at in range(previous + 1, index + 1))
