"""Fitting one base: which phrases are significant for a code, and which of them really bring it."""

import numpy as np
from scipy.sparse import csc_array, csr_array
from scipy.stats import hypergeom

from codalta.files.arrays import Array, join, ranks_within, take
from codalta.mentions.keyphrases.knowledge import Links, in_base
from codalta.training.discharges.affinity import Affinity
from codalta.training.discharges.corpus import Corpus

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


def fit_links(corpus: Corpus, base: int, affinity: Affinity) -> Links:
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

    Expectation-maximisation shares out each code of each report among the phrases there. This parts codes that travel
    together: "Klebsiella" takes the credit for B96.1, and leaves little of it to "infección urinaria".
    """
    explained = start
    for _ in range(_ROUNDS):
        claims = (explained * prior)[links]
        credit = claims / (np.bincount(labellings, claims)[labellings] + _UNEXPLAINED)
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
