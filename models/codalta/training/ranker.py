"""Fit a ranker, and choose its thresholds on documents that it did not see."""

from collections.abc import Sequence

import lightgbm
import numpy as np
from numpy.typing import NDArray

from codalta.codes import Kind
from codalta.corpus import LabelledDocument
from codalta.errors import InputError
from codalta.ranking.candidates import Candidate
from codalta.ranking.ranker import Ranker, feature_matrix

FOLDS = 3
_ROUNDS = 500
_PARAMETERS = {
    "objective": "binary",
    "learning_rate": 0.04,
    "num_leaves": 12,
    "extra_trees": True,
    "min_data_in_leaf": 30,
    "feature_fraction": 0.4,
    "lambda_l2": 10,
    "max_bin": 63,
    "num_threads": 1,
    "deterministic": True,
    "force_col_wise": True,
    "seed": 0,
    "verbose": -1,
}


def fit_ranker(candidates: Sequence[Sequence[Candidate]], corpus: Sequence[LabelledDocument]) -> Ranker:
    """`candidates` holds one list for each document, described as if that document were new."""
    flat = [candidate for own in candidates for candidate in own]
    right = np.array([c.code in doc.codes(c.kind) for own, doc in zip(candidates, corpus, strict=True) for c in own])
    fold = np.repeat(np.arange(len(corpus)) % FOLDS, [len(own) for own in candidates])
    if any(len(set(right[fold == number])) < 2 for number in range(FOLDS)):
        raise InputError(f"{len(corpus)} documents are too few to fit a ranker; add more, or build on the shipped pack")
    names = sorted({name for candidate in flat for name in candidate.features})
    features = feature_matrix(flat, names)

    def train(rows: NDArray[np.bool_]) -> lightgbm.Booster:
        return lightgbm.train(_PARAMETERS, lightgbm.Dataset(features[rows], right[rows], feature_name=names), _ROUNDS)

    held_out = np.zeros(len(flat))
    for number in range(FOLDS):
        held_out[fold == number] = train(fold != number).predict(features[fold == number], num_threads=1)
    thresholds = {}
    for kind in Kind:
        rows = np.array([candidate.kind is kind for candidate in flat])
        thresholds[kind] = _threshold(held_out[rows], right[rows], sum(len(doc.codes(kind)) for doc in corpus))
    return Ranker(trees=train(fold >= 0).model_to_string(), thresholds=thresholds)


def _threshold(confidence: NDArray[np.float64], right: NDArray[np.bool_], gold: int) -> float:
    """Half the best F1: for calibrated scores that is the optimum, and it is steadier than the best cut itself."""
    if not right.any():
        return 0.5
    hits = np.cumsum(right[np.argsort(-confidence)])
    return round(float(np.max(2 * hits / (np.arange(1, len(hits) + 1) + gold))) / 2, 3)
