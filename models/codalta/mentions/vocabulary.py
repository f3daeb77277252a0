"""The ward's own words and abbreviations, each with its code."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import Self

from codalta.codes import Kind, Span
from codalta.datafiles import read_data, site_files
from codalta.mentions.mention import Mention
from codalta.mentions.term_matching import Match, Matcher, Phrase
from codalta.mentions.term_tokens import Token, split_tokens
from codalta.tables import Row, read_table
from codalta.terminology.catalogue import Catalogue
from codalta.terminology.notation import spell
from codalta.text.document import Document
from codalta.text.sections import DIAGNOSIS_SECTIONS
from codalta.text.words import fold

STAGE = "vocabulary"
SERVICES = Path(__file__).with_name("vocabulary_data")
_COLUMNS = ("terms", "code")
_NO_CODE = "-"


@dataclass(frozen=True, kw_only=True, slots=True)
class Term:
    text: str
    code: str
    kind: Kind
    # One of these must be in the document for the term to apply.
    when: tuple[str, ...] = ()
    # English words of the code's official title. Only a row's preferred name has them.
    gloss: str = ""


class Vocabulary:
    def __init__(
        self, shipped: Iterable[Term], local: Iterable[Term], modifiers: Iterable[str], synonyms: Iterable[str]
    ) -> None:
        groups = [[token.key for token in split_tokens(words)] for words in synonyms]
        self._synonyms = {key: group[0] for group in groups for key in group if key}
        self._terms = self._by_phrase(shipped) | self._by_phrase(local)
        self._matcher = Matcher(self._terms, frozenset(token.key for line in modifiers for token in self._tokens(line)))

    @classmethod
    def load(cls, site: Path | None = None, catalogue: Catalogue | None = None) -> Self:
        def words(name: str) -> Iterator[str]:
            return (row["words"] for row in read_data(Path(__file__).with_name(name), ["words"], site))

        catalogue = catalogue or Catalogue.load(site)
        shipped = (row for path in sorted(SERVICES.glob("*.tsv")) for row in read_table(path, _COLUMNS))
        local = (row for path in site_files("vocabulary", site) for row in read_table(path, _COLUMNS))
        return cls(
            (term for row in shipped for term in _terms(row, _kind(row["code"], Catalogue.load()))),
            (term for row in local for term in _terms(row, _checked_kind(row, catalogue))),
            words("modifiers.tsv"),
            words("synonyms.tsv"),
        )

    def __iter__(self) -> Iterator[Term]:
        return (term for terms in self._terms.values() for term in terms if term.code != _NO_CODE)

    def find(self, document: Document) -> tuple[Mention, ...]:
        """The longest terms, in text order. A term that may mean several codes shares its score among them."""
        clues = _Clues(document.text)
        return tuple(
            mention
            for sentence in document.sentences
            for mention in self._find_in(
                self._tokens(document.text, *sentence.span), clues, loosely=sentence.section in DIAGNOSIS_SECTIONS
            )
        )

    def codes_named(self, phrase: str, kind: Kind) -> frozenset[str]:
        """The codes of the terms in a phrase that stands alone."""
        mentions = self._find_in(self._tokens(phrase), _Clues(phrase))
        return frozenset(mention.code for mention in mentions if mention.kind is kind)

    def _tokens(self, text: str, start: int = 0, end: int | None = None) -> list[Token]:
        tokens, synonyms = split_tokens(text, start, end), self._synonyms
        return [token._replace(key=synonyms[token.key]) if token.key in synonyms else token for token in tokens]

    def _by_phrase(self, terms: Iterable[Term]) -> dict[Phrase, list[Term]]:
        grouped: dict[Phrase, list[Term]] = defaultdict(list)
        for term in terms:
            grouped[Phrase.of(self._tokens(term.text))].append(term)
        return dict(grouped)

    def _find_in(self, tokens: Sequence[Token], clues: "_Clues", *, loosely: bool = False) -> Iterator[Mention]:
        readings: dict[tuple[int, ...], list[tuple[Match, Term]]] = defaultdict(list)
        for match in self._matcher.matches(tokens, loosely=loosely):
            for term in self._terms[match.phrase]:
                if not term.when or any(map(clues.has, term.when)):
                    readings[match.tokens].append((match, term))
        for place in _longest(readings):
            terms = _closest(readings[place], [tokens[index] for index in place])
            # A code and its own prefix are one meaning.
            prefixes = {term.code[:length] for term in terms for length in range(3, len(term.code))}
            meanings = dict.fromkeys((term.code, term.kind) for term in terms if term.code not in prefixes)
            for code, kind in meanings:
                if code != _NO_CODE:
                    # One phrase can name both a state and the operation that leads to it.
                    rivals = sum(other is kind or rival == _NO_CODE for rival, other in meanings)
                    yield Mention(code=code, kind=kind, spans=_spans(tokens, place), score=1 / rivals, stage=STAGE)


class _Clues:
    """Whether a document holds a word or phrase."""

    def __init__(self, text: str) -> None:
        self._keys = _key_string(text)
        self._answers: dict[str, bool] = {}

    def has(self, clue: str) -> bool:
        if clue not in self._answers:
            self._answers[clue] = _key_string(clue) in self._keys
        return self._answers[clue]


def _key_string(text: str) -> str:
    return f" {' '.join(token.key for token in split_tokens(text) if token.key)} "


def _longest(places: Iterable[tuple[int, ...]]) -> list[tuple[int, ...]]:
    """The places that lie inside no other."""
    covering: dict[int, list[set[int]]] = defaultdict(list)
    kept = []
    for place in sorted(places, key=len, reverse=True):
        if not any(other.issuperset(place) for other in covering[place[0]]):
            kept.append(place)
            for index in place:
                covering[index].append(set(place))
    return sorted(kept)


def _closest(readings: Sequence[tuple[Match, Term]], tokens: Sequence[Token]) -> list[Term]:
    """Of the terms that fit the same words: those with a clue, then in the same order, then spelled the same."""
    keys = tuple(token.key for token in tokens)
    spelling = [fold(token.written) for token in tokens]

    def fit(reading: tuple[Match, Term]) -> tuple[int, ...]:
        match, term = reading
        own = [fold(token.written) for token in split_tokens(term.text) if token.key]
        return bool(term.when), match.phrase.keys == keys, sum(map(str.__eq__, own, spelling))

    best = max(map(fit, readings))
    return [reading[1] for reading in readings if fit(reading) == best]


def _spans(tokens: Sequence[Token], place: tuple[int, ...]) -> tuple[Span, ...]:
    """One span, unless the term shares its head with an earlier item of a list."""
    spans = [Span(tokens[place[0]].start, tokens[place[0]].end)]
    for previous, index in pairwise(place):
        listed = any(token.key == "y" or token.gap == "," for token in tokens[previous + 1 : index + 1])
        if listed and not all(token.optional for token in tokens[previous + 1 : index]):
            spans.append(Span(tokens[index].start, tokens[index].end))
        else:
            spans[-1] = Span(spans[-1].start, tokens[index].end)
    return tuple(spans)


def _items(cell: str) -> tuple[str, ...]:
    return tuple(filter(None, map(str.strip, cell.split("|"))))


def _terms(row: Row, kind: Kind) -> Iterator[Term]:
    code, when = spell(row["code"], kind), _items(row["when"])
    for position, text in enumerate(_items(row["terms"])):
        yield Term(text=text, code=code, kind=kind, when=when, gloss="" if position else row["gloss"])


def _kind(code: str, catalogue: Catalogue) -> Kind:
    """A dot or a whole category, such as I10, is a diagnosis. Otherwise a procedure comes first."""
    if "." in code or (len(code) == 3 and catalogue.is_final(code, Kind.DIAGNOSIS)):
        return Kind.DIAGNOSIS
    return Kind.PROCEDURE if catalogue.knows(code, Kind.PROCEDURE) else Kind.DIAGNOSIS


def _checked_kind(row: Row, catalogue: Catalogue) -> Kind:
    code, texts = row["code"], _items(row["terms"])
    if not texts or not all(Phrase.of(split_tokens(text)).keys for text in texts):
        raise row.error("a term needs a word besides articles and prepositions")
    kind = _kind(code, catalogue)
    if code != _NO_CODE and not catalogue.knows(code, kind):
        raise row.error(f"{code or 'an empty cell'} is not a code of {catalogue.edition}")
    return kind
