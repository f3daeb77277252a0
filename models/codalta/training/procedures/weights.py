"""Fits how much each feature of a word speaks for each part of a code: two softmaxes, by AdaGrad.

One is over all targets, and the other over the codes of the right target. A label that is a prefix counts for all
that start so. A feature gets a weight only for the parts that it was seen with, which keeps the matrix sparse.
"""

import random
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array, vstack

from codalta.codes import Kind
from codalta.episode.procedures.axes import TARGET_LENGTH, ending_parts, target_name, target_parts
from codalta.episode.procedures.model import ALWAYS, Scorer, Weights
from codalta.episode.procedures.wording import features_of, name_feature, tokens_in
from codalta.files.arrays import Array, expand
from codalta.terminology import bundled
from codalta.terminology.procedure_tables import AXIS_COUNT
from codalta.text.words import folded_words
from codalta.training.procedures.examples import Example

_COMPOSED = "*composed"
_RATE = 0.3
# Added to a weight's squared gradients, so that a first small gradient moves it only a little.
_DAMPING = 0.1
_DROPOUT = 0.15
_NEGLIGIBLE = 2e-3


class _Prepared(NamedTuple):
    rows: Array
    values: Array
    targets: Array
    # The parts of each code of its target, and which of those codes fit the label.
    endings: Array | None
    fitting: Array


def untrained(examples: Sequence[Example]) -> Weights:
    """Every surgical and obstetric target and any other that is taught, with a zero for each weight to be fitted."""
    taught = {one.code[:TARGET_LENGTH] for one in examples}
    taught_names = {target_name(prefix) for prefix in taught if len(prefix) == TARGET_LENGTH}
    targets: dict[str, list[str]] = defaultdict(list)
    for prefix in dict.fromkeys(code[:TARGET_LENGTH] for code in bundled.finals(Kind.PROCEDURE)):
        if prefix[0] in "01" or prefix[:3] in taught or target_name(prefix) in taught_names:
            targets[target_name(prefix)].append(prefix)
    listed = {prefix: target_parts(own[0]) for own in targets.values() for prefix in own}
    counts = Counter(name for one in examples for name in _features(one))
    rows, columns, cells = {ALWAYS: 0, _COMPOSED: 1}, {"": 0}, set[tuple[int, int]]()
    for one in examples:
        parts = listed[one.code[:TARGET_LENGTH]] if len(one.code) >= TARGET_LENGTH else _table_parts(one.code)
        parts = [*parts, *(ending_parts(one.code) if len(one.code) == AXIS_COUNT else ())]
        # A part that is one table's own starts with the table. Runs of letters and composed phrases teach the others.
        shared = [columns.setdefault(part, len(columns)) for part in parts if part and part[:3] != one.code[:3]]
        every = shared if one.composed else [columns.setdefault(part, len(columns)) for part in parts if part]
        for name in _features(one):
            if " " not in name or counts[name] > one.composed:
                row = rows.setdefault(name, len(rows))
                cells.update((row, column) for column in (shared if name[0] == "~" else every))
    cells.update((row, column) for row in (0, 1) for column in range(1, len(columns)))
    matrix = csr_array((np.ones(len(cells), np.float32), np.array(sorted(cells), np.int32).T))
    matrix.data[:] = 0
    return Weights(
        features=list(rows),
        parts=list(columns),
        matrix=matrix,
        targets=[" ".join(own) for own in targets.values()],
        target_parts=np.array(
            [[columns.get(part, 0) for part in listed[own[0]]] for own in targets.values()], np.int32
        ),
    )


def _table_parts(table: str) -> list[str]:
    return [f"operation {table[0]}{table[2]}", f"system {table[:2]}", table]


def _features(example: Example) -> dict[str, float]:
    features: dict[str, float] = defaultdict(float, {_COMPOSED if example.composed else ALWAYS: 1.0})
    for token, weight in example.phrase.weights.items():
        for name, share in features_of(token):
            features[name] += weight * share
    return features


def with_names(weights: Weights, names: Mapping[str, Iterable[str]], terms: Iterable[Example]) -> Weights:
    """Adds each token's share in the names of each part. A token that many parts' names have makes up less of one."""
    tokens = {
        weights.columns[part]: [{name_feature(one.text) for one in tokens_in(folded_words(name))} for name in own]
        for part, own in names.items()
        if part in weights.columns
    }
    spread = Counter(token for own in tokens.values() for token in set().union(*own))
    rows, shares = {token: row for row, token in enumerate(sorted(spread))}, defaultdict[tuple[int, int], float](float)
    for column, name in ((column, name) for column, own in tokens.items() for name in own):
        for token in name:
            share = spread[token] ** -0.5 / sum(spread[other] ** -0.5 for other in sorted(name))
            shares[rows[token], column] = max(shares[rows[token], column], share)
    matrix = csr_array((list(shares.values()), np.array(list(shares)).T), (len(rows), len(weights.parts)), np.float32)
    undecided = (one.code for one in terms if one.code[0] == "0" and len(one.code) == TARGET_LENGTH)
    return replace(
        weights,
        features=[*weights.features, *rows],
        matrix=csr_array(vstack([weights.matrix, matrix])),
        of_any_approach=frozenset(weights.target_of[code] for code in undecided),
    )


class Learner:
    """Weights as they are being fitted."""

    def __init__(self, weights: Weights) -> None:
        self._weights, self._scorer = weights, Scorer(weights)
        self._values = weights.matrix.data.copy()
        self._squares = np.full_like(self._values, _DAMPING)

    def fitted(self) -> Weights:
        matrix = self._weights.matrix.copy()
        matrix.data = self._values.copy()
        matrix.data[matrix.indptr[1] : matrix.indptr[2]] = 0
        matrix.eliminate_zeros()
        return replace(self._weights, matrix=matrix)

    def copy(self) -> "Learner":
        other = Learner(self._weights)
        other._values, other._squares, other._scorer = self._values.copy(), self._squares.copy(), self._scorer
        return other

    def learn(self, examples: Iterable[Example], rounds: int) -> None:
        prepared = [self._prepared(one) for one in examples if self._weights.targets_of(one.code)]
        order, chance = random.Random(0), np.random.default_rng(0)
        for _ in range(rounds):
            order.shuffle(prepared)
            for one in prepared:
                kept = (chance.random(len(one.rows)) >= _DROPOUT) | (one.rows < 2)
                self._step(one._replace(rows=one.rows[kept], values=one.values[kept]))

    def _prepared(self, example: Example) -> _Prepared:
        rows, code = self._weights.rows, example.code
        known = {rows[name]: value for name, value in _features(example).items() if name in rows}
        codes, endings = self._scorer.endings(code[:TARGET_LENGTH]) if len(code) > TARGET_LENGTH else ((), None)
        return _Prepared(
            rows=np.array(list(known)),
            values=np.array(list(known.values()), np.float32),
            targets=np.array(self._weights.targets_of(code)),
            endings=endings,
            fitting=np.flatnonzero([one.startswith(code) for one in codes]),
        )

    def _step(self, one: _Prepared) -> None:
        weights = self._weights
        feature, cells = expand(weights.matrix.indptr[one.rows], weights.matrix.indptr[one.rows + 1])
        columns, inputs = weights.matrix.indices[cells], one.values[feature]
        scores = np.bincount(columns, self._values[cells] * inputs, len(weights.parts)).astype(np.float32)
        gradient = _gradient(weights.summing @ scores, one.targets, weights.target_parts, len(scores))
        if one.endings is not None:
            gradient += _gradient(scores[one.endings].sum(axis=1), one.fitting, one.endings, len(scores))
        moved = np.flatnonzero((np.abs(gradient) > _NEGLIGIBLE)[columns])
        cells, step = cells[moved], gradient[columns[moved]] * inputs[moved]
        self._squares[cells] += step**2
        self._values[cells] -= _RATE * step / np.sqrt(self._squares[cells])


def _gradient(scores: Array, right: Array, parts: Array, size: int) -> Array:
    """By part, of minus the log probability of the `right` rows together."""
    errors, among_right = np.exp(scores - scores.max()), np.exp(scores[right] - scores[right].max())
    errors /= errors.sum()
    errors[right] -= among_right / among_right.sum()
    rows = np.flatnonzero(np.abs(errors) > _NEGLIGIBLE / 20)
    return np.bincount(parts[rows].ravel(), np.repeat(errors[rows], parts.shape[1]), size).astype(np.float64)
