"""Labelled reports as arrays: their phrases, where those occur, and their codes.

A report's candidate phrases come from a part-of-speech pattern and from the medical tagger. Those that enough patients
share, and that could identify no one, are kept.
"""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Self

import numpy as np
import simplemma
from scipy.sparse import csr_array

from codalta.codes import Kind, Span
from codalta.corpus import LabelledDocument
from codalta.episode.case import Rulebook
from codalta.files.arrays import Array, join, ranks_within, take
from codalta.mentions.keyphrases import (
    SECTIONS,
    ContentWords,
    Keyphrases,
    Occurrences,
    content_words,
    match,
    tokenise,
    windows,
)
from codalta.mentions.mention import Mention
from codalta.terminology.catalogue import Catalogue
from codalta.text.document import Document, Segmenter
from codalta.text.words import Word
from codalta.training.discharges import WORDS
from codalta.training.discharges.identifiers import Risk, Screen
from codalta.training.discharges.splits import patient_numbers

# A phrase is rare, and stays out of the pack, unless the reports of this many patients hold it.
MIN_PATIENTS = 3
# A word that no list has could be anyone's name, until so many patients share it that it points to none.
PATIENTS_FOR_UNFAMILIAR = 10
# Reports that do not say whose they are may all be one patient's, and so many of them are unlikely to be.
REPORTS_FOR_EVERYDAY = 10
_PHRASES_PER_SECTION = 100

# One letter a word: Negation trigger, Preposition, Determiner, Word (noun, adjective or infinitive), X for the rest.
# Clinical Spanish uses adjectives as nouns ("diabético", "fumador"), so the pattern does not tell the two apart.
_NOUN_PHRASE = re.compile(r"N?W+(?:(?:PD?|N)W+)*")
_CLOSED_CLASSES = {"N": "negations", "P": "prepositions", "D": "determiners", "X": "other function words"}
_CLOSED = {word: tag for tag, name in _CLOSED_CLASSES.items() for word in WORDS[name]}
# These may open a phrase or stand inside one, but not end it.
_TRIGGERS = ("no", "ni", "sin", "tras")
_INFINITIVE = re.compile(r"[aeií]r(se)?$")
_PARTICIPLE = re.compile(r"([aií]d|uest|iert|ot|elt)[oa]s?$")


@dataclass(frozen=True, kw_only=True, slots=True)
class Readers:
    """What training uses of the coder to read a text. `tag` is the medical tagger."""

    segment: Callable[[str], Document]
    negated: Callable[[Document], Iterable[Span]]
    tag: Callable[[Document], Iterable[Mention]]
    screen: Screen
    catalogue: Catalogue

    @classmethod
    def of(cls, segmenter: Segmenter, rulebook: Rulebook) -> Self:
        return cls(
            segment=segmenter.segment,
            negated=rulebook.reader.negated_spans,
            tag=rulebook.vocabulary.find,
            screen=Screen(term.text for term in rulebook.vocabulary),
            catalogue=rulebook.catalogue,
        )


@dataclass(frozen=True, kw_only=True, slots=True)
class Corpus:
    codes: tuple[tuple[Kind, str], ...]
    phrases: Keyphrases
    wordings: tuple[str, ...]
    min_patients: int
    # By report.
    occurrences: tuple[Occurrences, ...]
    patients: Array
    labels: csr_array

    @property
    def frequencies(self) -> Array:
        return np.asarray(self.labels.sum(axis=0))

    @property
    def is_procedure(self) -> Array:
        return np.array([kind is Kind.PROCEDURE for kind, _ in self.codes], bool)

    def part(self, reports: Array) -> Self:
        """Some reports, without the phrases that are rare among them: as if the others had never been read."""
        occurrences = [self.occurrences[report] for report in reports]
        patients = self.patients[reports]
        rows = np.repeat(patients, [len(found.phrase) for found in occurrences])
        common = _count_patients(np.concatenate([found.phrase for found in occurrences]), rows, len(self.wordings))
        common = common >= self.min_patients
        return replace(
            self,
            occurrences=tuple(take(found, common[found.phrase]) for found in occurrences),
            patients=patients,
            labels=self.labels[reports],
        )


@dataclass(frozen=True, kw_only=True, slots=True)
class Candidates:
    """Phrases as they occur in a report, as columns."""

    key: Array
    start: Array
    end: Array
    section: Array
    # Found by the medical tagger.
    tagged: Array
    # Has a word that is only in the dictionary, and one that is not even there.
    everyday: Array
    unfamiliar: Array


def read_corpus(documents: Sequence[LabelledDocument], readers: Readers, min_patients: int) -> Corpus:
    tokens, candidates = [], []
    for labelled in documents:
        document = readers.segment(labelled.text)
        evidence = [mention.spans for mention in readers.tag(document)] + [label.spans for label in labelled.labels]
        tokens.append(tokenise(document, readers.negated(document)))
        entities = (spans[0] for spans in evidence if len(spans) == 1)
        candidates.append(extract(document, tokens[-1], entities, readers.screen))
    patients = patient_numbers(documents)
    phrases, wordings = _choose_phrases(documents, candidates, patients, min_patients)
    codes = sorted({(label.kind, label.code) for document in documents for label in document.labels})
    return Corpus(
        codes=tuple(codes),
        phrases=phrases,
        wordings=wordings,
        min_patients=min_patients,
        occurrences=tuple(match(phrases.key, found) for found in tokens),
        patients=patients,
        labels=_label_matrix(documents, codes),
    )


def _count_patients(phrases: Array, patients: Array, size: int) -> Array:
    pairs = csr_array((np.ones(len(phrases), bool), (patients, phrases)), shape=(patients.max(initial=0) + 1, size))
    return np.bincount(pairs.indices, minlength=size)


def _choose_phrases(
    documents: Sequence[LabelledDocument], by_report: list[Candidates], patients: Array, min_patients: int
) -> tuple[Keyphrases, tuple[str, ...]]:
    """Phrases that are not rare, and are either tagged or among the best of some section by TF-IDF."""
    sizes = [len(found.key) for found in by_report]
    reports = np.repeat(np.arange(len(documents), dtype=np.int32), sizes)
    found = join(by_report)
    # The candidates of many reports are the peak of training's memory.
    by_report.clear()
    # Reports that do not say whose they are may all be one patient's.
    identified = np.where([bool(document.patient) for document in documents], patients + 1, 0)
    admitted = _widespread(found.key, found.unfamiliar, identified[reports], PATIENTS_FOR_UNFAMILIAR)
    admitted &= _widespread(found.key, found.everyday, identified[reports], min_patients) | _widespread(
        found.key, found.everyday, patients[reports], REPORTS_FOR_EVERYDAY
    )
    found, reports = take(found, admitted), reports[admitted]
    keys, example, phrases = np.unique(found.key, return_index=True, return_inverse=True)
    support = _count_patients(phrases, patients[reports], len(keys))
    tagged = np.bincount(phrases[found.tagged], minlength=len(keys)) > 0

    common = support[phrases] >= min_patients
    sections = reports[common] * len(SECTIONS) + found.section[common]
    shape = (len(documents) * len(SECTIONS), len(keys))
    counts = csr_array((np.ones(len(sections), np.float32), (sections, phrases[common])), shape=shape).tocoo()
    tf_idf = counts.data * np.log((patients.max() + 2) / support[counts.col])
    chosen = tagged & (support >= min_patients)
    chosen[counts.col[ranks_within(counts.row, tf_idf) < _PHRASES_PER_SECTION]] = True

    wordings = (documents[reports[at]].text[found.start[at] : found.end[at]] for at in example[chosen].tolist())
    return Keyphrases(key=keys[chosen], tagged=tagged[chosen]), tuple(map(_tidy, wordings))


def _widespread(keys: Array, doubtful: Array, patients: Array, enough: int) -> Array:
    """For each candidate, whether it is in no doubt, or else enough patients share it."""
    distinct, phrases = np.unique(keys[doubtful], return_inverse=True)
    admitted = ~doubtful
    admitted[doubtful] = _count_patients(phrases, patients[doubtful], len(distinct))[phrases] >= enough
    return admitted


def _tidy(wording: str) -> str:
    return " ".join(word.lower() if word.istitle() and len(word) > 1 else word for word in wording.split())


def _label_matrix(documents: Sequence[LabelledDocument], codes: Sequence[tuple[Kind, str]]) -> csr_array:
    columns = {code: column for column, code in enumerate(codes)}
    pairs = {(row, columns[label.kind, label.code]) for row, found in enumerate(documents) for label in found.labels}
    cells = np.array(sorted(pairs), np.int32).reshape(-1, 2).T
    return csr_array((np.ones(len(pairs), np.float32), tuple(cells)), shape=(len(documents), len(codes)))


def extract(document: Document, tokens: ContentWords, entities: Iterable[Span], screen: Screen) -> Candidates:
    """Every part of a noun phrase, and every tagged entity. None holds a word that may identify someone."""
    bounds = np.searchsorted(tokens.start, np.array(list(entities), np.int64).reshape(-1, 2))
    noun_phrases, triggers, risks = _describe_tokens(document, screen)
    for first, stop in bounds.tolist():
        # The tagger's entities are medical terms, however much "Crohn" looks like a name.
        in_entity = risks[first:stop]
        in_entity[in_entity < Risk.IDENTIFYING] = Risk.NONE
    # A stretch of tokens as one number, so that stretches can be looked up.
    stride = len(risks) + 1
    entity_stretches = bounds[:, 0] * stride + bounds[:, 1]
    barred_before = np.cumsum([0, *(risks >= Risk.NAME_LIKE)])
    everyday_before = np.cumsum([0, *(risks == Risk.EVERYDAY)])
    unfamiliar_before = np.cumsum([0, *(risks == Risk.UNFAMILIAR)])
    found = []
    for length, first, keys in windows(tokens, tokens.run):
        stop = first + length
        last = stop - 1
        tagged = np.isin(first.astype(np.int64) * stride + stop, entity_stretches)
        in_pattern = (noun_phrases[first] > 0) & (noun_phrases[first] == noun_phrases[last]) & ~triggers[last]
        every = Candidates(
            key=keys,
            start=tokens.start[first],
            end=tokens.end[last],
            section=tokens.section[first],
            tagged=tagged,
            everyday=everyday_before[stop] > everyday_before[first],
            unfamiliar=unfamiliar_before[stop] > unfamiliar_before[first],
        )
        found.append(take(every, (tagged | in_pattern) & (barred_before[stop] == barred_before[first])))
    return join(found)


def _describe_tokens(document: Document, screen: Screen) -> tuple[Array, Array, Array]:
    """By token: its noun phrase (0 for none), whether it is a trigger, and its `Risk`."""
    text = document.text
    noun_phrases: list[int] = []
    triggers: list[bool] = []
    risks: list[Risk] = []
    risk_of = screen.risks(document)
    for sentence in document.sentences:
        noun_phrase_of = {
            word: sentence.words[phrase.start()].start + 1
            for phrase in _NOUN_PHRASE.finditer(_tag_words(text, sentence.words))
            for word in sentence.words[phrase.start() : phrase.end()]
        }
        for word in content_words(text, sentence):
            noun_phrases.append(noun_phrase_of.get(word, 0))
            triggers.append(word.folded in _TRIGGERS)
            risks.append(risk_of[word])
    return np.array(noun_phrases, np.int64), np.array(triggers, bool), np.array(risks, np.int8)


def _tag_words(text: str, words: Iterable[Word]) -> str:
    """A letter for each word of a sentence."""
    tags = ""
    for word in words:
        written = text[word.start : word.end]
        tag = "W" if tags and written in ("A", "E") else _CLOSED.get(word.folded) or _open_class(written.lower())
        # After an article or a preposition, "consulta" and "ingreso" are nouns.
        tags += ("W" if tags[-1:] in ("D", "P") else "X") if tag == "V" else tag
    return tags


@lru_cache(maxsize=200_000)
def _open_class(word: str) -> str:
    """V is a finite verb or a gerund: the lemmatiser leads it back to an infinitive."""
    if word.endswith("mente"):
        return "X"
    lemma = simplemma.lemmatize(word, "es")
    if not _INFINITIVE.search(lemma) or _PARTICIPLE.search(word) or word.startswith(lemma):
        return "W"
    return "V"
