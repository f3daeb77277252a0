"""Fits the keyphrase knowledge base.

A base is the links between phrases and codes that one section gives. Each section gets one, and validation reports
choose which to keep. A link must be statistically significant; its strength says how often the phrase, and no other,
accounts for the code.
"""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np
from scipy.sparse import csc_array, csr_array
from scipy.stats import hypergeom
from sklearn.feature_extraction.text import TfidfVectorizer

from codalta.codes import Kind
from codalta.corpus import LabelledDocument
from codalta.files.arrays import Array, expand, join, largest_within, ranks_within, take
from codalta.mentions.keyphrases import AFFIRMED, BASES, MENTIONED, KnowledgeBase, Links, in_base
from codalta.terminology.catalogue import Catalogue
from codalta.text.spelling import roots
from codalta.training.discharges.corpus import MIN_PATIENTS, Corpus, Readers, read_corpus
from codalta.training.discharges.splits import choose, mean_average_precision, one_patient_each, validation_rounds

Sections = Mapping[Kind, tuple[int, ...]]

_REPORTS_WITH_SECTION = 20

_CODES_AT_ONCE = 200
_CANDIDATES_PER_CODE = 100
_LINKS_PER_CODE = 25
_ROUNDS = 3
_AFFINITY_WEIGHT = 4.0
# The share of a code that no phrase need explain, and the reports imagined to hold a phrase without its code.
_UNEXPLAINED = 0.05
_UNSEEN_REPORTS = 2
# A phrase that is this weak for every code is non-informative, and ends with no link.
_MIN_STRENGTH = 0.02
P0 = 0.01
_NEGLIGIBLE = 1e-10

_PAIRS_AT_ONCE = 100_000


class Affinity:
    """How much a phrase is spelt like a code's official names.

    A code seen in one or two reports is significant for every rare phrase in them, and counts cannot tell which is the
    right one. Spelling can, even against English names, since most medical words share their roots.
    """

    def __init__(self, corpus: Corpus, catalogue: Catalogue) -> None:
        wordings, by_code = corpus.wordings, [_names(code, kind, catalogue) for kind, code in corpus.codes]
        self._first_name = np.cumsum([0, *map(len, by_code)])
        texts = [*wordings, *(name for names in by_code for name in names)]
        vectors = TfidfVectorizer(analyzer=_grams, binary=True, dtype=np.float32).fit_transform(texts)
        self._phrases, self._names = csr_array(vectors[: len(wordings)]), csr_array(vectors[len(wordings) :])

    def between(self, phrases: Array, codes: Array) -> Array:
        """For each pair, the cosine of character trigrams with the code's closest name."""
        pairs, names = expand(self._first_name[codes], self._first_name[codes + 1])
        cosines = np.zeros(len(pairs), np.float32)
        for start in range(0, len(pairs), _PAIRS_AT_ONCE):
            part = slice(start, start + _PAIRS_AT_ONCE)
            cosines[part] = (self._phrases[phrases[pairs[part]]] * self._names[names[part]]).sum(axis=1)
        return largest_within(pairs, cosines, len(phrases))


def _names(code: str, kind: Kind, catalogue: Catalogue) -> list[str]:
    entry = catalogue.entry(code, kind) or catalogue.entry(code[:3], kind)
    return list(filter(None, [catalogue.spanish_title(code, kind), *(entry.names if entry else ())]))


def _grams(text: str) -> Iterable[str]:
    for padded in (f" {root}" for root in roots(text)):
        yield from (padded[start : start + 3] for start in range(max(len(padded) - 2, 1)))


def fit_keyphrases(documents: Sequence[LabelledDocument], readers: Readers) -> KnowledgeBase:
    """The knowledge base by itself. Evidence spans, where labels have them, count as tagged phrases."""
    corpus = read_corpus(one_patient_each(documents), readers, MIN_PATIENTS)
    affinity = Affinity(corpus, readers.catalogue)
    rounds = [(fitted, held) for fitted, held in validation_rounds(corpus.patients) if len(fitted)]
    sections, _ = choose_sections(corpus, rounds, affinity)
    return fit_sections(corpus, sections, affinity).without_unlinked_phrases()


def _fit_every_base(corpus: Corpus, affinity: Affinity) -> KnowledgeBase:
    def is_common(base: int) -> bool:
        return sum(bool(in_base(found, base).any()) for found in corpus.occurrences) >= _REPORTS_WITH_SECTION

    bases = [base for base, name in enumerate(BASES) if name in (AFFIRMED, MENTIONED) or is_common(base)]
    return _assemble(corpus, [_fit_links(corpus, base, affinity) for base in bases])


def fit_sections(corpus: Corpus, sections: Sections, affinity: Affinity) -> KnowledgeBase:
    bases = sorted({base for chosen in sections.values() for base in chosen})
    return keep_sections(corpus, _assemble(corpus, [_fit_links(corpus, base, affinity) for base in bases]), sections)


def keep_sections(corpus: Corpus, knowledge: KnowledgeBase, sections: Sections) -> KnowledgeBase:
    links = knowledge.links
    for_procedures, for_diagnoses = (np.isin(links.base, sections[kind]) for kind in (Kind.PROCEDURE, Kind.DIAGNOSIS))
    return _assemble(corpus, [take(links, np.where(corpus.is_procedure[links.code], for_procedures, for_diagnoses))])


def _assemble(corpus: Corpus, parts: list[Links]) -> KnowledgeBase:
    links = join(parts)
    ordered = take(links, np.argsort(links.phrase, kind="stable"))
    return KnowledgeBase(codes=corpus.codes, phrases=corpus.phrases, wordings=corpus.wordings, links=ordered)


def choose_sections(
    corpus: Corpus, rounds: Sequence[tuple[Array, Array]], affinity: Affinity
) -> tuple[Sections, list[KnowledgeBase]]:
    """For each kind of code, the bases that together rank held-out reports' codes best; and each round's bases."""
    if not rounds:
        return dict.fromkeys(Kind, (BASES.index(AFFIRMED),)), []
    trials = [_fit_every_base(corpus.part(fitted), affinity) for fitted, _ in rounds]
    held = [reports for _, reports in rounds]
    scores, labels = _scores_by_base(corpus, trials, held), corpus.labels[np.concatenate(held)]
    sections = {}
    for kind in Kind:
        columns = np.flatnonzero(corpus.is_procedure == (kind is Kind.PROCEDURE))
        sections[kind] = _best_bases({base: found[:, columns] for base, found in scores.items()}, labels[:, columns])
    return sections, trials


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


def _fit_links(corpus: Corpus, base: int, affinity: Affinity) -> Links:
    by_report = [np.unique(found.phrase[in_base(found, base)]) for found in corpus.occurrences]
    sizes = np.array([len(phrases) for phrases in by_report])
    holds = csr_array(
        (np.ones(sizes.sum(), np.float32), np.concatenate(by_report), np.cumsum([0, *sizes])),
        shape=(len(sizes), len(corpus.wordings)),
    )
    # A report without the section says nothing about it.
    holds, labels = holds[sizes > 0], csc_array(corpus.labels[sizes > 0])
    by_phrase = csc_array(holds)
    return join(
        [
            _fit_block(holds, by_phrase, labels[:, first : first + _CODES_AT_ONCE], first, base, affinity)
            for first in range(0, len(corpus.codes), _CODES_AT_ONCE)
        ]
    )


def _fit_block(
    holds: csr_array, by_phrase: csc_array, labels: csc_array, first_code: int, base: int, affinity: Affinity
) -> Links:
    shared = (labels.T @ holds).tocoo()
    code, phrase, together = shared.row, shared.col, shared.data
    with_phrase, with_code = np.diff(by_phrase.indptr)[phrase], np.diff(labels.indptr)[code]
    weight = link_weights(together, with_phrase, with_code, holds.shape[0])
    kept = np.flatnonzero(weight > 0)
    kept = kept[ranks_within(code[kept], weight[kept]) < _CANDIDATES_PER_CODE]
    code, phrase, together, with_phrase = code[kept], phrase[kept], together[kept], with_phrase[kept]

    likeness = affinity.between(phrase, code + first_code)
    cases = (by_phrase[:, phrase] * labels[:, code]).tocoo()
    _, labelling = np.unique(cases.row.astype(np.int64) * _CODES_AT_ONCE + code[cases.col], return_inverse=True)
    precision = together / (with_phrase + _UNSEEN_REPORTS)
    start = precision * together / with_code[kept]
    explained = _explain(cases.col, labelling, start, np.exp(_AFFINITY_WEIGHT * likeness), with_phrase)
    links = Links(
        phrase=phrase.astype(np.int32),
        code=(code + first_code).astype(np.int32),
        base=np.full(len(code), base, np.int8),
        weight=weight[kept],
        strength=np.sqrt(explained * precision).astype(np.float32),
        together=together.astype(np.int32),
        with_phrase=with_phrase.astype(np.int32),
        affinity=likeness,
    )
    return take(links, (links.strength >= _MIN_STRENGTH) & (ranks_within(code, links.strength) < _LINKS_PER_CODE))


def _explain(links: Array, labellings: Array, start: Array, prior: Array, with_phrase: Array) -> Array:
    """By link, the share of the phrase's reports in which that phrase, and no other, accounts for the code.

    Expectation-maximisation shares out each code of each report among the phrases there. This separates codes that
    occur together: "Klebsiella" takes the credit for B96.1, and leaves little of it to "infección urinaria".
    """
    explained = start
    for _ in range(_ROUNDS):
        support = (explained * prior)[links]
        credit = support / (np.bincount(labellings, support)[labellings] + _UNEXPLAINED)
        explained = np.bincount(links, credit, len(start)) / (with_phrase + _UNSEEN_REPORTS)
    return explained


def link_weights(together: Array, with_phrase: Array, with_code: Array, reports: int) -> Array:
    """ln(p0 / p), where p is the hypergeometric chance of at least `together` shared reports. 0 where p is above p0."""
    weights = np.zeros(len(together), np.float32)
    above_chance = together.astype(np.int64) * reports > with_phrase.astype(np.int64) * with_code
    # Millions of pairs have only thousands of different counts.
    shape = (reports + 1,) * 3
    counts = tuple(column[above_chance].astype(np.int64) for column in (together, with_phrase, with_code))
    distinct, inverse = np.unique(np.ravel_multi_index(counts, shape), return_inverse=True)
    k, phrase, code = np.unravel_index(distinct, shape)
    weights[above_chance] = np.maximum(np.log(P0) - _log_tail(k, phrase, code, reports), 0)[inverse]
    return weights


def _log_tail(k: Array, phrase: Array, code: Array, reports: int) -> Array:
    """`hypergeom.logsf(k - 1, ...)`, which scipy works out in a Python loop, one value at a time.

    Above the mean each term of the tail is a falling multiple of the one before, so a few terms settle the sum.
    """
    total, term = np.ones(len(k)), np.ones(len(k))
    unsettled, step = np.arange(len(k)), 0
    while len(unsettled):
        at, n1, n2 = k[unsettled] + step, phrase[unsettled], code[unsettled]
        term = term * ((n1 - at) * (n2 - at)) / ((at + 1) * (reports - n1 - n2 + at + 1))
        total[unsettled] += term
        unsettled, term, step = unsettled[term > _NEGLIGIBLE], term[term > _NEGLIGIBLE], step + 1
    return np.asarray(hypergeom.logpmf(k, reports, phrase, code) + np.log(total))
