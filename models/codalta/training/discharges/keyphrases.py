"""Fitting the knowledge base: a base for each section, and the sections chosen on validation reports."""

from collections.abc import Mapping, Sequence

import numpy as np
from scipy.sparse import csr_array

from codalta.codes import Kind
from codalta.corpus import LabelledDocument
from codalta.files.arrays import Array, join, ranks_within, take
from codalta.mentions.keyphrases import KnowledgeBase
from codalta.mentions.keyphrases.knowledge import AFFIRMED, BASES, MENTIONED, Links, in_base
from codalta.training.discharges.affinity import Affinity
from codalta.training.discharges.corpus import MIN_PATIENTS, Corpus, Readers, read_corpus
from codalta.training.discharges.links import fit_links
from codalta.training.discharges.splits import choose, mean_average_precision, one_patient_each, validation_rounds

Sections = Mapping[Kind, tuple[int, ...]]

_REPORTS_WITH_SECTION = 20


def fit_keyphrases(documents: Sequence[LabelledDocument], readers: Readers) -> KnowledgeBase:
    """The knowledge base by itself. Evidence spans, where labels have them, count as tagged phrases."""
    corpus = read_corpus(one_patient_each(documents), readers, MIN_PATIENTS)
    affinity = Affinity(corpus.wordings, corpus.codes, readers.catalogue)
    rounds = validation_rounds(corpus.patients)
    trials = [fit_every_base(corpus.part(fitted), affinity) for fitted, _ in rounds if len(fitted)]
    sections = choose_sections(corpus, trials, [held for fitted, held in rounds if len(fitted)])
    return fit_sections(corpus, sections, affinity).without_unlinked_phrases()


def fit_every_base(corpus: Corpus, affinity: Affinity) -> KnowledgeBase:
    def is_common(base: int) -> bool:
        return sum(bool(in_base(found, base).any()) for found in corpus.occurrences) >= _REPORTS_WITH_SECTION

    bases = [base for base, name in enumerate(BASES) if name in (AFFIRMED, MENTIONED) or is_common(base)]
    return _assemble(corpus, [fit_links(corpus, base, affinity) for base in bases])


def fit_sections(corpus: Corpus, sections: Sections, affinity: Affinity) -> KnowledgeBase:
    bases = sorted({base for chosen in sections.values() for base in chosen})
    return keep_sections(corpus, _assemble(corpus, [fit_links(corpus, base, affinity) for base in bases]), sections)


def keep_sections(corpus: Corpus, knowledge: KnowledgeBase, sections: Sections) -> KnowledgeBase:
    links = knowledge.links
    for_procedures, for_diagnoses = (np.isin(links.base, sections[kind]) for kind in (Kind.PROCEDURE, Kind.DIAGNOSIS))
    return _assemble(corpus, [take(links, np.where(corpus.is_procedure[links.code], for_procedures, for_diagnoses))])


def _assemble(corpus: Corpus, parts: list[Links]) -> KnowledgeBase:
    links = join(parts)
    ordered = take(links, np.argsort(links.phrase, kind="stable"))
    return KnowledgeBase(codes=corpus.codes, phrases=corpus.phrases, wordings=corpus.wordings, links=ordered)


def choose_sections(corpus: Corpus, trials: Sequence[KnowledgeBase], held: Sequence[Array]) -> Sections:
    """For diagnoses and for procedures apart, the bases whose summed scores rank the held reports' codes best."""
    if not trials:
        return dict.fromkeys(Kind, (BASES.index(AFFIRMED),))
    scores = _scores_by_base(corpus, trials, held)
    labels = corpus.labels[np.concatenate(held)]
    columns = {kind: np.flatnonzero(corpus.is_procedure == (kind is Kind.PROCEDURE)) for kind in Kind}
    return {
        kind: _best_bases({base: found[:, columns[kind]] for base, found in scores.items()}, labels[:, columns[kind]])
        for kind in Kind
    }


def _scores_by_base(corpus: Corpus, trials: Sequence[KnowledgeBase], held: Sequence[Array]) -> dict[int, csr_array]:
    """Each base's best strength for each held report and code."""
    parts = []
    for knowledge, reports in zip(trials, held, strict=True):
        for report in reports:
            _, links = knowledge.hits(corpus.occurrences[report])
            parts.append(take(links, ranks_within(links.code * len(BASES) + links.base, links.strength) == 0))
    rows = np.repeat(np.arange(len(parts)), [len(part.code) for part in parts])
    best, shape = join(parts), (len(parts), len(corpus.codes))
    cells = {base: best.base == base for base in {BASES.index(AFFIRMED), *np.unique(best.base).tolist()}}
    return {base: csr_array((best.strength[at], (rows[at], best.code[at])), shape=shape) for base, at in cells.items()}


def _best_bases(scores: Mapping[int, csr_array], labels: csr_array) -> tuple[int, ...]:
    truth = labels.astype(bool).toarray()

    def quality(bases: tuple[int, ...]) -> float:
        summed = sum((scores[base] for base in bases[1:]), scores[bases[0]]).tocoo()
        return mean_average_precision(summed.row, summed.data, truth[summed.row, summed.col], truth.sum(axis=1))

    # On a tie the first base wins, which leaves negated phrases out.
    best, *others = sorted(scores, key=lambda base: (-quality((base,)), base))
    return choose((best,), others, quality)
