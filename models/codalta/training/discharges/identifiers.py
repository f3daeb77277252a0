"""Keeps names and identifiers out of a pack. A word is admitted only on evidence that it identifies no one."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from enum import IntEnum
from functools import lru_cache
from itertools import groupby, pairwise

import simplemma
from faker.providers.person import es_AR, es_CO, es_ES, es_MX

from codalta.codes import Span
from codalta.corpus import LabelledDocument
from codalta.text.document import Document
from codalta.text.words import STOP_WORDS, Word, folded_words, split_words
from codalta.training.discharges import WORDS

_TITLES = WORDS["titles of a person"]
_FIELDS = WORDS["fields that identify"]
_STREETS = WORDS["streets"]
_BEFORE_EPONYM = WORDS["before an eponym"]
_PEOPLE = (es_ES.Provider, es_MX.Provider, es_CO.Provider, es_AR.Provider)
_FIRST_NAMES = frozenset(folded_words(" ".join(name for people in _PEOPLE for name in people.first_names)))
_SURNAMES = frozenset(folded_words(" ".join(name for people in _PEOPLE for name in people.last_names)))
_LISTED = _FIRST_NAMES | _SURNAMES
_NAME_WORDS = 6
_LONGEST_ACRONYM = 5
_FIRST_LINE = re.compile(r"\s*+[^\n]{0,100}")
_LINE_END = re.compile(r"[^\w\n]*+\n")
_NUMBERED = re.compile(r"\d{3}|\d.*\d.*\d.*\d")
_RECORD_NUMBER = re.compile(r"\d{6}")
# A date, a time, an e-mail or web address, or a number written in groups.
_FORMATTED = re.compile(r"(?<!\d)\d+(?:[-/.: ]\d+){2,}|(?<!\S)\S+@\S+|(?:https?://|www\.)\S+")


class Risk(IntEnum):
    """How likely a word is to identify someone."""

    # A word of the ward vocabulary.
    NONE = 0
    # A word of the dictionary, as many names are. It needs more reports than one patient is likely to have.
    EVERYDAY = 1
    # A drug, local shorthand or a name that no list has. It needs the reports of many patients.
    UNFAMILIAR = 2
    # It enters only inside a medical term, such as "enfermedad de Crohn".
    NAME_LIKE = 3
    IDENTIFYING = 4


class Screen:
    """`terms` are the ward vocabulary's. Their words are clinical, though "izquierdo" and "cabeza" are surnames too."""

    def __init__(self, terms: Iterable[str]) -> None:
        words = {(term[word.start : word.end], word) for term in terms for word in split_words(term)}
        # A capitalised word of a term is an eponym, and one in capitals an abbreviation: neither makes the word safe.
        ordinary = [word for written, word in words if written.islower()]
        self._surnames = _SURNAMES - {word.folded for word in ordinary}
        self._clinical_stems = {word.stem for word in ordinary}
        self._abbreviations = {written for written, _ in words if written.isupper()}
        self._term_words = {word.folded for _, word in words}

    def risks(self, document: Document) -> dict[Word, Risk]:
        """Each word's risk. One that looks like a name in one place is suspect throughout the report."""
        text, sentences = document.text, [sentence.words for sentence in document.sentences]
        risks = {word: risk for words in sentences for word, risk in zip(words, self._risks(text, words), strict=True)}
        in_runs = {words[at].folded for words in sentences for run in _runs_like_names(text, words) for at in run}
        for word, risk in risks.items():
            if risk is Risk.EVERYDAY and word.folded in in_runs:
                risks[word] = Risk.UNFAMILIAR
        return risks | dict.fromkeys(self.identifying(document), Risk.IDENTIFYING)

    def identifying(self, document: Document) -> set[Word]:
        """The words that name or number a person. A name counts wherever the report repeats it, in any letter case."""
        text, sentences = document.text, [sentence.words for sentence in document.sentences]
        named = {word for words in sentences for word in (*_announced_names(text, words), *self._listed(text, words))}
        names = {word.folded for word in named if not self._is_clinical(text, word)} - STOP_WORDS
        numbers = {word for words in sentences for word in _in_formatted(text, words)}
        every = (word for words in sentences for word in words)
        return named | numbers | {word for word in every if word.folded in names or _RECORD_NUMBER.search(word.folded)}

    def without_identifiers(self, labelled: LabelledDocument, document: Document) -> LabelledDocument:
        """The document with those words cut out of its evidence, where a coder has selected them with the rest."""
        barred = self.identifying(document)

        def cut(span: Span) -> Iterator[Span]:
            if not any(word.start < span.end and span.start < word.end for word in barred):
                yield span
                return
            every = (word for sentence in document.sentences for word in sentence.words)
            inside = (word for word in every if word.start < span.end and span.start < word.end)
            for is_barred, run in groupby(inside, barred.__contains__):
                kept = list(run)
                if not is_barred and any(word.folded not in STOP_WORDS for word in kept):
                    yield Span(max(kept[0].start, span.start), min(kept[-1].end, span.end))

        labels = (
            replace(each, spans=tuple(part for span in each.spans for part in cut(span))) for each in labelled.labels
        )
        return replace(labelled, labels=tuple(labels))

    def _listed(self, text: str, words: Sequence[Word]) -> Iterator[Word]:
        """The names that a list has, other than eponyms, with the capitalised words next to them."""
        eponyms = {word for before, word in pairwise(words) if before.folded in _BEFORE_EPONYM}

        def may_be_name(word: Word) -> bool:
            written = text[word.start : word.end]
            if word.folded in _LISTED:
                return written[0].isupper() or not _in_dictionary(written)
            return written[0].isupper() and written.isalpha() and word.folded not in self._term_words

        content = (word for word in words if word.folded not in STOP_WORDS)
        for possible, group in groupby(content, may_be_name):
            run = list(group)
            listed = [word for word in run if word.folded in _LISTED]
            is_named = any(word.folded not in self._term_words and word not in eponyms for word in listed)
            if possible and (is_named or len(listed) > 1):
                yield from run

    def _risks(self, text: str, words: Sequence[Word]) -> list[Risk]:
        """One for each word of a sentence, by that sentence alone."""
        all_capitals = text[words[0].start : words[-1].end].isupper()
        risks = []
        for word in words:
            written = text[word.start : word.end]
            if _NUMBERED.search(written):
                risks.append(Risk.IDENTIFYING)
            elif _cased_like_name(written, opens_sentence=word is words[0], all_capitals=all_capitals):
                risks.append(Risk.NAME_LIKE)
            else:
                risks.append(self._by_spelling(text, word))
        # A name can be made of dictionary words, and then only its place and its capitals show it.
        for run in _runs_like_names(text, words):
            if any(risks[at] > Risk.NONE for at in run):
                for at in run:
                    risks[at] = max(risks[at], Risk.UNFAMILIAR)
        return risks

    def _is_clinical(self, text: str, word: Word) -> bool:
        written = text[word.start : word.end]
        return word.stem in self._clinical_stems or written in self._abbreviations or written.isdecimal()

    def _by_spelling(self, text: str, word: Word) -> Risk:
        # The dictionary is no guard against names: it has "laura", "remedios" and "zapatero" as ordinary words.
        if word.folded in _FIRST_NAMES or word.folded in self._surnames:
            return Risk.NAME_LIKE
        if self._is_clinical(text, word):
            return Risk.NONE
        return Risk.EVERYDAY if _in_dictionary(text[word.start : word.end].lower()) else Risk.UNFAMILIAR


def _runs_like_names(text: str, words: Sequence[Word]) -> Iterator[list[int]]:
    """The places of words that may be a name: two or more capitalised in a row, or a report's short first line."""
    content = [at for at, word in enumerate(words) if word.folded not in STOP_WORDS]
    if (
        len(content) <= _NAME_WORDS
        and _FIRST_LINE.fullmatch(text, 0, words[-1].end)
        and _LINE_END.match(text, words[-1].end)
    ):
        yield content
    for is_capitalised, places in groupby(content, lambda at: text[words[at].start].isupper()):
        if len(run := list(places)) > 1 and is_capitalised:
            yield run


def _in_formatted(text: str, words: Sequence[Word]) -> Iterator[Word]:
    inside = {at for found in _FORMATTED.finditer(text, words[0].start, words[-1].end) for at in range(*found.span())}
    return (word for word in words if word.start in inside)


def _announced_names(text: str, words: Sequence[Word]) -> Iterator[Word]:
    """The first word after "Dra." or "Paciente:", and those after it for as long as they could be a name."""
    for position, announcer in enumerate(words):
        if _announces_name(text, announcer):
            has_begun = False
            for word in words[position + 1 : position + 1 + _NAME_WORDS]:
                if has_begun and not _continues_name(text[word.start : word.end], word):
                    break
                has_begun = has_begun or word.folded not in STOP_WORDS
                yield word


def _announces_name(text: str, word: Word) -> bool:
    labelled = word.folded in _FIELDS and text[word.end : word.end + 2].lstrip().startswith(":")
    return labelled or word.folded in _TITLES or word.folded in _STREETS


def _continues_name(written: str, word: Word) -> bool:
    return written[0].isupper() or word.folded in STOP_WORDS or not _in_dictionary(written)


@lru_cache(maxsize=200_000)
def _cased_like_name(written: str, *, opens_sentence: bool, all_capitals: bool) -> bool:
    lower = written.lower()
    if not written.isalpha() or len(written) < 3:
        return False
    # "Marta" and "Pilar" are common nouns too, and the lemmatiser knows them as names only by their capital.
    if simplemma.lemmatize(lower if written.islower() else lower.title(), "es").istitle():
        return True
    if written.istitle():
        return not opens_sentence or not _in_dictionary(lower)
    is_acronym = len(written) <= _LONGEST_ACRONYM and not all_capitals
    return written.isupper() and not is_acronym and not _in_dictionary(lower)


@lru_cache(maxsize=200_000)
def _in_dictionary(word: str) -> bool:
    return simplemma.is_known(word, "es")
