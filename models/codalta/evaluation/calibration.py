"""Whether a confidence can be taken at face value."""

from collections.abc import Sequence

import numpy as np

from codalta.codes import Kind
from codalta.corpus import LabelledDocument
from codalta.evaluation.codiesp import Predictions

# The many codes below this are plainly wrong, and counting them would make any error look small.
_LEAST_CONFIDENCE = 0.1
_BINS = 10


def calibration(corpus: Sequence[LabelledDocument], predictions: Predictions, kind: Kind) -> dict[str, float]:
    """The expected calibration error, and the recall reached at 90% and at 95% precision."""
    outcomes = [
        (ranked.confidence, ranked.code in document.codes(kind))
        for document in corpus
        for ranked in predictions[document.id]
        if ranked.kind is kind and ranked.confidence >= _LEAST_CONFIDENCE
    ]
    confidence, right = np.array(sorted(outcomes, key=lambda outcome: -outcome[0])).reshape(-1, 2).T
    bins = np.minimum((confidence * _BINS).astype(int), _BINS - 1)
    error = np.abs(np.bincount(bins, weights=confidence - right)).sum() / max(len(outcomes), 1)
    hits = np.cumsum(right)
    precision = hits / np.arange(1, len(hits) + 1)
    # A threshold cannot part codes of equal confidence.
    can_cut = np.diff(confidence, append=-1) < 0
    expected = max(sum(len(document.codes(kind)) for document in corpus), 1)
    recalls = {f"R@P{p}": float(hits[can_cut & (precision >= p / 100)].max(initial=0)) / expected for p in (90, 95)}
    return {"ECE": float(error), **recalls}
