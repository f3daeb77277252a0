"""How unlikely it is that a phrase and a code share so many reports by chance."""

import numpy as np
from scipy.stats import hypergeom

from codalta.files.arrays import Array

P0 = 0.01
_NEGLIGIBLE = 1e-10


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
