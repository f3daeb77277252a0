"""One classifier for each code, over the terms that bi-normal separation (BNS) picks for it."""

import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import lightgbm
import numpy as np
from scipy.sparse import csc_array, csr_array, csr_matrix, diags_array
from scipy.special import ndtri
from sklearn.ensemble import AdaBoostClassifier
from sklearn.exceptions import ConvergenceWarning
from sklearn.neural_network import MLPClassifier
from sklearn.svm import LinearSVC

from codalta.files.arrays import Array
from codalta.ranking.documents.binary import BoostedTrees, Linear, Perceptrons
from codalta.ranking.documents.terms import Terms

_TERMS_PER_CODE = 200
_MAX_NEGATIVES = 2000
# Forman's bound, which keeps the inverse normal finite.
_RATE_BOUND = 0.0005
# With fewer reports, a tree or a hidden layer only learns them by heart.
_REPORTS_FOR_SVM, _REPORTS_FOR_OTHERS = 2, 5
_HIDDEN_UNITS = 8
_STUMPS = 20
_BOOSTING_ROUNDS = 30
_BOOSTING = {
    "objective": "binary",
    "learning_rate": 0.15,
    "num_leaves": 6,
    "min_data_in_leaf": 2,
    "min_data_in_bin": 1,
    "lambda_l2": 1.0,
    "feature_fraction": 0.5,
    "force_col_wise": True,
    "deterministic": True,
    "num_threads": 1,
    "verbose": -1,
}


@dataclass(frozen=True, kw_only=True, slots=True)
class Problem:
    """One code against the rest. `weights` makes up for the reports without it that were left out."""

    code: int
    terms: Array
    bns: Array
    frequencies: csr_matrix
    targets: Array
    weights: Array

    @property
    def tf_bns(self) -> csr_matrix:
        return csr_matrix(self.frequencies @ diags_array(self.bns))


def problems(terms: Terms, labels: csr_array, min_reports: int) -> Iterator[Problem]:
    by_term, by_code = csc_array(terms.frequencies), csc_array(labels)
    with_term, reports = np.diff(by_term.indptr), labels.shape[0]
    random = np.random.default_rng(0)
    for code, positives in enumerate(np.split(by_code.indices, by_code.indptr[1:-1])):
        if not min_reports <= len(positives) <= reports - min_reports:
            continue
        present, hits = np.unique(terms.frequencies[positives].indices, return_counts=True)
        rates = (hits / len(positives), (with_term[present] - hits) / (reports - len(positives)))
        true_rate, false_rate = (ndtri(np.clip(rate, _RATE_BOUND, 1 - _RATE_BOUND)) for rate in rates)
        # A term of one report alone cannot be told from chance.
        bns = np.abs(true_rate - false_rate) * (hits > 1)
        best = np.argsort(-bns, kind="stable")[: min(_TERMS_PER_CODE, np.count_nonzero(bns))]
        if not len(best):
            continue
        negatives = random.permutation(np.setdiff1d(np.arange(reports), positives))[:_MAX_NEGATIVES]
        rows = np.concatenate([positives, negatives])
        targets = np.arange(len(rows)) < len(positives)
        yield Problem(
            code=code,
            terms=present[best],
            bns=bns[best],
            frequencies=csr_matrix(by_term[:, present[best]].tocsr()[rows]),
            targets=targets,
            weights=np.where(targets, 1, (reports - len(positives)) / len(negatives)),
        )


def _side_by_side(blocks: list[tuple[Array, Array, Array]], shape: tuple[int, int]) -> csr_array:
    """A matrix from dense blocks, each given as (rows, columns, values)."""
    if not blocks:
        return csr_array(shape, dtype=np.float32)
    rows = np.concatenate([np.repeat(rows, len(columns)) for rows, columns, _ in blocks])
    columns = np.concatenate([np.tile(columns, len(rows)) for rows, columns, _ in blocks])
    values = np.concatenate([values.ravel() for _, _, values in blocks])
    return csr_array((values.astype(np.float32), (rows, columns)), shape=shape)


def _fit_briefly(model: Any, problem: Problem) -> Any:
    """Thousands of small fits are cut short on purpose."""
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        return model.fit(problem.tf_bns, problem.targets, sample_weight=problem.weights)


def fit_svm(terms: Terms, labels: csr_array) -> Linear:
    blocks, bias = [], np.full(labels.shape[1], -np.inf, np.float32)
    for problem in problems(terms, labels, _REPORTS_FOR_SVM):
        model = _fit_briefly(LinearSVC(C=0.05, dual=False, intercept_scaling=5, tol=1e-3, max_iter=30), problem)
        blocks.append((problem.terms, np.array([problem.code]), model.coef_[0] * problem.bns))
        bias[problem.code] = model.intercept_[0]
    return Linear(weights=_side_by_side(blocks, (terms.frequencies.shape[1], labels.shape[1])), bias=bias)


def fit_mlp(terms: Terms, labels: csr_array) -> Perceptrons:
    blocks, models, codes = [], [], []
    for position, problem in enumerate(problems(terms, labels, _REPORTS_FOR_OTHERS)):
        model = MLPClassifier((_HIDDEN_UNITS,), solver="lbfgs", alpha=3.0, max_iter=40, random_state=0)
        models.append(_fit_briefly(model, problem))
        units = position * _HIDDEN_UNITS + np.arange(_HIDDEN_UNITS)
        blocks.append((problem.terms, units, model.coefs_[0] * problem.bns[:, None]))
        codes.append(problem.code)
    return Perceptrons(
        hidden=_side_by_side(blocks, (terms.frequencies.shape[1], len(models) * _HIDDEN_UNITS)),
        hidden_bias=np.array([model.intercepts_[0] for model in models], np.float32).ravel(),
        output=np.array([model.coefs_[1] for model in models], np.float32).reshape(-1, _HIDDEN_UNITS),
        output_bias=np.array([model.intercepts_[1] for model in models], np.float32).ravel(),
        codes=np.array(codes, int),
        total=np.array(labels.shape[1]),
    )


class _Nodes:
    """Collects trees into one table. Trees do not care how a term is scaled, so they read plain frequencies."""

    def __init__(self, codes: int) -> None:
        self._rows: list[tuple[int, float, int, int, float]] = []
        self._trees: list[tuple[int, int]] = []
        self._bias = np.full(codes, -np.inf)

    def leaf(self, value: float) -> int:
        self._rows.append((0, 0.0, len(self._rows), len(self._rows), value))
        return len(self._rows) - 1

    def split(self, term: int, threshold: float, left: int, right: int) -> int:
        self._rows.append((term, threshold, left, right, 0.0))
        return len(self._rows) - 1

    def plant(self, root: int, code: int) -> None:
        self._trees.append((root, code))
        self._bias[code] = 0

    def trees(self) -> BoostedTrees:
        rows, trees = np.array(self._rows).reshape(-1, 5), np.array(self._trees, np.int32).reshape(-1, 2)
        return BoostedTrees(
            term=rows[:, 0].astype(np.int32),
            threshold=rows[:, 1].astype(np.float32),
            children=rows[:, 2:4].astype(np.int32),
            value=rows[:, 4].astype(np.float32),
            roots=trees[:, 0],
            codes=trees[:, 1],
            bias=self._bias,
        )


def fit_adaboost(terms: Terms, labels: csr_array) -> BoostedTrees:
    nodes = _Nodes(labels.shape[1])
    for problem in problems(terms, labels, _REPORTS_FOR_OTHERS):
        model = AdaBoostClassifier(n_estimators=_STUMPS, learning_rate=0.5, random_state=0)
        model.fit(problem.frequencies.tocsc(), problem.targets, sample_weight=problem.weights)
        for stump, say in zip(model.estimators_, model.estimator_weights_, strict=False):
            tree = stump.tree_
            verdicts = [nodes.leaf(say if shares[0].argmax() else -say) for shares in tree.value[-2:]]
            is_leaf = tree.node_count == 1
            root = verdicts[0] if is_leaf else nodes.split(problem.terms[tree.feature[0]], tree.threshold[0], *verdicts)
            nodes.plant(root, problem.code)
    return nodes.trees()


def fit_gboost(terms: Terms, labels: csr_array) -> BoostedTrees:
    nodes = _Nodes(labels.shape[1])

    def copy(node: dict[str, Any], columns: Array) -> int:
        if "leaf_value" in node:
            return nodes.leaf(node["leaf_value"])
        left, right = copy(node["left_child"], columns), copy(node["right_child"], columns)
        return nodes.split(columns[node["split_feature"]], node["threshold"], left, right)

    for problem in problems(terms, labels, _REPORTS_FOR_OTHERS):
        data = lightgbm.Dataset(problem.frequencies, problem.targets, weight=problem.weights)
        for tree in lightgbm.train(_BOOSTING, data, _BOOSTING_ROUNDS).dump_model()["tree_info"]:
            nodes.plant(copy(tree["tree_structure"], problem.terms), problem.code)
    return nodes.trees()
