"""Choosing on reports that the fit has not seen."""

from collections.abc import Callable, Iterable
from typing import TypeVar

import numpy as np

from codalta.files.arrays import Array, ranks_within
from codalta.training.discharges.splits import assign_folds

Choice = TypeVar("Choice")

_FOLDS = 5
# Enough to fit a fusion, and few enough for the pack's network to read in minutes.
_ENOUGH_REPORTS = 1000
# A smaller gain in MAP is noise, and not worth a larger pack.
MIN_GAIN = 0.002


def validation_rounds(patients: Array) -> list[tuple[Array, Array]]:
    """Reports to fit on and reports to score: every fold of a small history, or one fold of a large one."""
    folds = assign_folds(patients, max(_FOLDS, len(patients) // _ENOUGH_REPORTS))
    rounds: list[tuple[Array, Array]] = []
    for fold in np.unique(folds):
        if sum(len(held) for _, held in rounds) < 0.9 * _ENOUGH_REPORTS:
            rounds.append((np.flatnonzero(folds != fold), np.flatnonzero(folds == fold)))
    return rounds


def mean_average_precision(lists: Array, scores: Array, right: Array, expected: Array) -> float:
    """Over ranked lists given row by row. `expected` counts each list's true codes, ranked or not."""
    ranks = ranks_within(lists, scores)[right]
    found_so_far = ranks_within(lists[right], -ranks) + 1
    precisions = np.bincount(lists[right], found_so_far / (ranks + 1), len(expected))
    return float(np.mean(precisions[expected > 0] / expected[expected > 0])) if expected.any() else 0.0


def choose(
    start: tuple[Choice, ...], others: Iterable[Choice], score: Callable[[tuple[Choice, ...]], float]
) -> tuple[Choice, ...]:
    """Offers the others in turn, and keeps each one that raises the score."""
    chosen, best = start, score(start)
    for other in others:
        if (figure := score((*chosen, other))) >= best + MIN_GAIN:
            chosen, best = (*chosen, other), figure
    return chosen
