"""Score rows with trees that LightGBM fitted.

Importing LightGBM takes a third of a cold start and needs an OpenMP runtime, and on a report's few dozen rows it is
slower than this. The method is QuickScorer (Lucchese et al. 2015): every split is tested at once, each one that goes
right strikes out the leaves on its left, and the first leaf that remains is the row's.
"""

from collections.abc import Mapping, Sequence
from itertools import chain, repeat

import numpy as np
from numpy.typing import NDArray

# Bits of LightGBM's `decision_type`.
_MISSING_GOES_LEFT, _KNOWS_MISSING = 2, 8
_ROWS_AT_ONCE = 64


def as_rows(described: Sequence[Mapping[str, float]], names: Sequence[str]) -> NDArray[np.float32]:
    """A feature that a row lacks is missing, not zero."""
    values = chain.from_iterable(map(features.get, names, repeat(np.nan)) for features in described)
    return np.fromiter(values, np.float32, len(described) * len(names)).reshape(len(described), len(names))


class Forest:
    """`model` is LightGBM's text for a binary classifier with numerical splits and at most 64 leaves a tree."""

    def __init__(self, model: str) -> None:
        header, *trees = map(_fields, model.partition("end of trees")[0].split("\nTree="))
        self.feature_names = header["feature_names"].split()
        leaves = max(int(tree["num_leaves"]) for tree in trees)
        self._bits = np.min_scalar_type(2**leaves - 1)
        # By split, then by tree. A tree with fewer splits is padded with ones that strike nothing out.
        self._columns = np.zeros((leaves - 1, len(trees)), np.intp)
        self._thresholds = np.zeros((leaves - 1, len(trees), 1), np.float32)
        self._struck = np.zeros((leaves - 1, len(trees), 1), self._bits)
        self._values = np.zeros((len(trees), leaves))
        for number, tree in enumerate(trees):
            self._add(number, tree)

    def _add(self, number: int, tree: dict[str, str]) -> None:
        features, kinds, lefts, rights = (
            np.array(tree[name].split(), int)
            for name in ("split_feature", "decision_type", "left_child", "right_child")
        )
        thresholds, values = (np.array(tree[name].split(), float) for name in ("threshold", "leaf_value"))
        # A feature that was never missing in training counts as zero when it is.
        missing_goes_left = np.where(kinds & _KNOWS_MISSING, kinds & _MISSING_GOES_LEFT, thresholds >= 0)
        order, struck = _lay_out(lefts.tolist(), rights.tolist())
        splits = slice(len(features))
        self._columns[splits, number] = features + len(self.feature_names) * (missing_goes_left == 0)
        self._thresholds[splits, number, 0] = _rounded_down(thresholds)
        self._struck[splits, number, 0] = struck
        self._values[number, : len(order)] = values[order]

    def probabilities(self, rows: NDArray[np.float32]) -> NDArray[np.float64]:
        """One for each row, whose columns follow `feature_names`. NaN is a missing value."""
        logits = np.empty(len(rows))
        for start in range(0, len(rows), _ROWS_AT_ONCE):
            logits[start : start + _ROWS_AT_ONCE] = self._logits(rows[start : start + _ROWS_AT_ONCE].T)
        probabilities: NDArray[np.float64] = 1 / (1 + np.exp(-logits))
        return probabilities

    def _logits(self, columns: NDArray[np.float32]) -> NDArray[np.float64]:
        # Each feature twice, with its missing values below every threshold and then above.
        both = np.concatenate([np.fmax(columns, -np.inf), np.fmin(columns, np.inf)])
        goes_right = both.take(self._columns, axis=0) > self._thresholds
        struck = np.bitwise_or.reduce(goes_right * self._struck, axis=0)
        first_remaining = np.bitwise_count(struck & ~(struck + 1))
        trees, leaves = self._values.shape
        logits: NDArray[np.float64] = self._values.take(first_remaining + leaves * np.arange(trees)[:, None]).sum(
            axis=0
        )
        return logits


def _fields(block: str) -> dict[str, str]:
    return dict(line.split("=", 1) for line in block.splitlines() if "=" in line)


def _lay_out(lefts: list[int], rights: list[int]) -> tuple[list[int], list[int]]:
    """The leaves from left to right, and for each split the places of those on its left, as bits."""
    order: list[int] = []
    on_the_left = [0] * len(lefts)

    def visit(node: int) -> None:
        if node < 0:
            order.append(~node)
            return
        first = len(order)
        visit(lefts[node])
        on_the_left[node] = 2 ** len(order) - 2**first
        visit(rights[node])

    visit(0 if lefts else ~0)
    return order, on_the_left


def _rounded_down(thresholds: NDArray[np.float64]) -> NDArray[np.float32]:
    """In single precision, such that any single-precision value falls on the same side."""
    largest = np.finfo(np.float32).max
    nearest = thresholds.clip(-largest, largest).astype(np.float32)
    return np.where(nearest > thresholds, np.nextafter(nearest, -np.inf), nearest)
