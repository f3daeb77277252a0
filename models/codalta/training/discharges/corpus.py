"""Labelled reports as arrays: their phrases, where those occur, and their codes."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.sparse import csr_array

from codalta.codes import Kind, Span
from codalta.corpus import LabelledDocument
from codalta.episode.case import Rulebook
from codalta.files.arrays import Array, join, ranks_within, take
from codalta.mentions.keyphrases.knowledge import Keyphrases
from codalta.mentions.keyphrases.phrases import SECTIONS, Occurrences, match, tokenise
from codalta.mentions.mention import Mention
from codalta.terminology.catalogue import Catalogue
from codalta.text.document import Document, Segmenter
from codalta.training.discharges.extraction import Candidates, extract
from codalta.training.discharges.identifiers import Screen
from codalta.training.discharges.splits import patient_numbers

# A phrase is rare, and stays out of the pack, unless the reports of this many patients hold it.
MIN_PATIENTS = 3
# A word that no list has could be anyone's name, until so many patients share it that it points to none.
PATIENTS_FOR_UNFAMILIAR = 10
_PHRASES_PER_SECTION = 100


@dataclass(frozen=True, kw_only=True, slots=True)
class Readers:
    """The product's own readers of text. `tag` is the medical tagger."""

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
    # The candidates of a large history are the peak of its memory.
    by_report.clear()
    # Reports that do not say whose they are may all be one patient's.
    identified = np.where([bool(document.patient) for document in documents], patients + 1, 0)
    admitted = _familiar_or_widespread(found, identified[reports])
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


def _familiar_or_widespread(found: Candidates, patients: Array) -> Array:
    keys, phrases = np.unique(found.key[found.unfamiliar], return_inverse=True)
    support = _count_patients(phrases, patients[found.unfamiliar], len(keys))
    admitted = ~found.unfamiliar
    admitted[found.unfamiliar] = support[phrases] >= PATIENTS_FOR_UNFAMILIAR
    return admitted


def _tidy(wording: str) -> str:
    return " ".join(word.lower() if word.istitle() and len(word) > 1 else word for word in wording.split())


def _label_matrix(documents: Sequence[LabelledDocument], codes: Sequence[tuple[Kind, str]]) -> csr_array:
    columns = {code: column for column, code in enumerate(codes)}
    pairs = {(row, columns[label.kind, label.code]) for row, found in enumerate(documents) for label in found.labels}
    cells = np.array(sorted(pairs), np.int32).reshape(-1, 2).T
    return csr_array((np.ones(len(pairs), np.float32), tuple(cells)), shape=(len(documents), len(codes)))
