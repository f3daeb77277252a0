"""Fits boosted trees on named features, and turns named words into a sparse matrix."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import lightgbm
import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from codalta.episode.decision_model import Features
from codalta.ranking.forest import as_rows

_FEWEST_OCCURRENCES = 3
_PARAMETERS = {
    "objective": "binary",
    "learning_rate": 0.1,
    "num_leaves": 16,
    "min_data_in_leaf": 30,
    "feature_fraction": 0.4,
    "extra_trees": True,
    "lambda_l2": 10,
    "max_bin": 127,
    "num_threads": 1,
    "deterministic": True,
    "force_col_wise": True,
    "seed": 0,
    "verbose": -1,
}


class Table:
    """`directions` has 1 for a feature of which more can only raise the answer, and -1 for one that only lowers it."""

    def __init__(
        self, described: Sequence[Features], directions: Mapping[str, int], left_out: Iterable[str] = ()
    ) -> None:
        self._names = sorted(set[str]().union(*described) - set(left_out))
        self._rows = as_rows(described, self._names)
        self._parameters = _PARAMETERS | {"monotone_constraints": [directions.get(name, 0) for name in self._names]}

    def classify(self, labels: NDArray[Any], rounds: int, weights: NDArray[Any] | None = None) -> str:
        weights = np.ones(len(labels)) if weights is None else weights
        kept = weights > 0
        data = lightgbm.Dataset(self._rows[kept], labels[kept], weight=weights[kept], feature_name=self._names)
        return _text(lightgbm.train(self._parameters, data, rounds))

    def choose(self, groups: Sequence[Sequence[bool]], rounds: int) -> str:
        """Each group of rows is one choice, in which any right row will do. A row's probability is its odds over one
        plus the sum of its group's: the one stands for none of them being right."""
        right = np.concatenate(groups).astype(float)
        group = np.repeat(np.arange(len(groups)), [len(one) for one in groups])

        def softmax(scores: NDArray[Any], _: lightgbm.Dataset) -> tuple[NDArray[Any], NDArray[Any]]:
            odds = np.exp(scores)
            chances = odds / (1 + np.bincount(group, odds))[group]
            wanted = odds * right / (np.bincount(group, odds * right) + 1e-12)[group]
            return chances - wanted, chances * (1 - chances)

        data = lightgbm.Dataset(self._rows, right, feature_name=self._names)
        return _text(lightgbm.train(self._parameters | {"objective": softmax, "extra_trees": False}, data, rounds))


def _text(booster: lightgbm.Booster) -> str:
    """Without the statistics of the fit, which scoring never reads."""
    unread = ("split_gain", "leaf_weight", "leaf_count", "internal_", "tree_sizes", "feature_infos")
    lines = booster.model_to_string().partition("end of trees")[0].splitlines(keepends=True)
    return "".join(line for line in lines if not line.startswith(unread))


def indicators(rows: Sequence[Iterable[str]]) -> tuple[list[str], csr_array]:
    """The names that occur often enough, and a matrix that says which of them each row has."""
    counts = Counter(name for row in rows for name in set(row))
    names = sorted(name for name, count in counts.items() if count >= _FEWEST_OCCURRENCES)
    columns = {name: column for column, name in enumerate(names)}
    known = [sorted({columns[name] for name in row if name in columns}) for row in rows]
    cells = np.array([column for row in known for column in row], np.int32)
    starts = np.cumsum([0, *map(len, known)], dtype=np.int32)
    return names, csr_array((np.ones(len(cells)), cells, starts), (len(rows), len(names)))
