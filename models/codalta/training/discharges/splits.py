"""Splits that keep a patient's reports together: a readmission repeats much of the text and most of the codes."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from itertools import compress
from typing import TypeVar

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from codalta.corpus import LabelledDocument
from codalta.files.arrays import Array, ranks_within
from codalta.pack import fingerprint

Choice = TypeVar("Choice")

_FOLDS = 5
# Enough to fit a fusion, and few enough for the pack's network to read in minutes.
_ENOUGH_REPORTS = 1000
# A smaller gain in MAP is noise, and not worth a larger pack.
MIN_GAIN = 0.002


def one_patient_each(cases: Iterable[LabelledDocument]) -> tuple[LabelledDocument, ...]:
    """Makes each case its own patient. CodiEsp names none, and no two of its cases share one."""
    return tuple(replace(case, patient=case.patient or case.id) for case in cases)


def patient_numbers(documents: Sequence[LabelledDocument]) -> Array:
    """A number from 0 for each report's patient. Copies of a text, however its lines end, count as one patient's."""
    first_with: dict[tuple[str, str], int] = {}
    edges = [
        (report, first_with.setdefault((field, value), report))
        for report, document in enumerate(documents)
        for field, value in (("text", fingerprint(document.text)), ("patient", document.patient))
        if value
    ]
    graph = coo_array((np.ones(len(edges)), np.array(edges, int).reshape(-1, 2).T), shape=(len(documents),) * 2)
    return np.asarray(connected_components(graph, directed=False)[1], np.int32)


def _shuffled_positions(patients: Array, seed: int = 0) -> Array:
    """For each report, the share of reports that come before its patient's once patients are shuffled."""
    _, numbers, sizes = np.unique(patients, return_inverse=True, return_counts=True)
    order = np.random.default_rng(seed).permutation(len(sizes))
    before = np.empty(len(sizes))
    before[order] = np.cumsum(sizes[order]) - sizes[order]
    return np.asarray(before[numbers] / len(patients))


def assign_folds(patients: Array, folds: int) -> Array:
    return np.asarray(_shuffled_positions(patients) * folds + 1e-9, int)


def hold_out(
    documents: Sequence[LabelledDocument], share: float
) -> tuple[list[LabelledDocument], list[LabelledDocument]]:
    """The reports to train on, and about `share` of them to keep for evaluation."""
    held = _shuffled_positions(patient_numbers(documents), seed=1) < share
    return list(compress(documents, ~held)), list(compress(documents, held))


def validation_rounds(patients: Array) -> list[tuple[Array, Array]]:
    """Reports to fit on and reports to score: every fold of a small corpus, or one fold of a large one."""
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
    """Forward selection: tries the others in turn, and keeps each one that raises the score."""
    chosen, best = start, score(start)
    for other in others:
        if (figure := score((*chosen, other))) >= best + MIN_GAIN:
            chosen, best = (*chosen, other), figure
    return chosen
