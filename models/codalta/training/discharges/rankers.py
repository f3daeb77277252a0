"""Fits the eleven rankers of Almagro et al. (2020), each from the reports' terms and their labels.

Four have a classifier for each code, over the terms that bi-normal separation (BNS) picks for it. Five treat all codes
together. The two that need torch are in networks.py.
"""

import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import lightgbm
import numpy as np
from scipy.sparse import csc_array, csr_array, csr_matrix, diags_array, hstack, vstack
from scipy.special import ndtri
from sklearn.decomposition import LatentDirichletAllocation
from sklearn.ensemble import AdaBoostClassifier
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.neural_network import MLPClassifier
from sklearn.preprocessing import normalize
from sklearn.svm import LinearSVC
from sklearn.utils.extmath import randomized_svd

from codalta.files.arrays import Array, ranks_within
from codalta.hardware import thread_count
from codalta.ranking.documents.rankers import (
    BoostedTrees,
    DocumentRanker,
    Embeddings,
    LabelTopics,
    Linear,
    NeighbourRanker,
    PartitionTrees,
    Perceptrons,
    Profiles,
    Terms,
    unit_rows,
)
from codalta.threads import map_ahead

NEED_TORCH = ("lstm", "xml-cnn")

_TERMS_PER_CODE = 200
_MAX_NEGATIVES = 2000
# Forman's bound, which keeps the inverse normal finite.
_RATE_BOUND = 0.0005
# With fewer reports, a tree or a hidden layer only learns them by heart.
_REPORTS_FOR_SVM, _REPORTS_FOR_OTHERS = 2, 5
_HIDDEN_UNITS = 8
_STUMPS = 20
_BOOSTING_ROUNDS = 30
# More would wait for the interpreter.
_MOST_THREADS = 4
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

_ROWS_AT_ONCE = 500
_PROFILE_TERMS = 20
_REPORT_TERMS = 200
_COMMON_TERMS = 10_000
_TREES, _LEAF_REPORTS, _PARTITION_ROUNDS = 20, 10, 10
_DIMENSIONS, _LABEL_NEIGHBOURS = 100, 15
_TOPICS, _TOPIC_ROUNDS, _TOPIC_WORDS = 20, 10, 100


def fit_ranker(name: str, terms: Terms, labels: csr_array) -> DocumentRanker:
    if name in NEED_TORCH:
        from codalta.training.discharges.networks import fit_network

        return fit_network(name, terms, labels)
    return _FITS[name](terms, labels)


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
    """Silences the warning that a fit has not converged. There are thousands, so their iterations are limited."""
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

    def add_tree(self, root: int, code: int) -> None:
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
        for stump, weight in zip(model.estimators_, model.estimator_weights_, strict=False):
            tree = stump.tree_
            leaves = [nodes.leaf(weight if shares[0].argmax() else -weight) for shares in tree.value[-2:]]
            is_leaf = tree.node_count == 1
            root = leaves[0] if is_leaf else nodes.split(problem.terms[tree.feature[0]], tree.threshold[0], *leaves)
            nodes.add_tree(root, problem.code)
    return nodes.trees()


def fit_gboost(terms: Terms, labels: csr_array) -> BoostedTrees:
    nodes = _Nodes(labels.shape[1])

    def copy(node: dict[str, Any], columns: Array) -> int:
        if "leaf_value" in node:
            return nodes.leaf(node["leaf_value"])
        left, right = copy(node["left_child"], columns), copy(node["right_child"], columns)
        return nodes.split(columns[node["split_feature"]], node["threshold"], left, right)

    def fit(problem: Problem) -> tuple[Problem, list[Any]]:
        data = lightgbm.Dataset(problem.frequencies, problem.targets, weight=problem.weights)
        return problem, lightgbm.train(_BOOSTING, data, _BOOSTING_ROUNDS).dump_model()["tree_info"]

    for problem, trees in map_ahead(fit, problems(terms, labels, _REPORTS_FOR_OTHERS), thread_count(_MOST_THREADS)):
        for tree in trees:
            nodes.add_tree(copy(tree["tree_structure"], problem.terms), problem.code)
    return nodes.trees()


def _with_term(terms: Terms) -> Array:
    return np.bincount(terms.frequencies.indices, minlength=terms.frequencies.shape[1])


def _idf(terms: Terms) -> Array:
    with_term = _with_term(terms)
    idf = np.log((terms.frequencies.shape[0] + 1) / np.maximum(with_term, 1))
    return np.where(with_term > 0, idf, 0).astype(np.float32)


def _commonest(counts: Array) -> Array:
    """The sorted numbers of the terms with the highest counts."""
    return np.sort(np.argsort(-counts, kind="stable")[: min(_COMMON_TERMS, np.count_nonzero(counts))])


def common_words(terms: Terms) -> Array:
    return _commonest(np.bincount(np.concatenate(terms.sequences)))


def _largest_by_row(matrix: csr_array, count: int) -> csr_array:
    cells = matrix.tocoo()
    kept = (ranks_within(cells.row, cells.data) < count) & (cells.data > 0)
    return csr_array((cells.data[kept], (cells.row[kept], cells.col[kept])), shape=matrix.shape)


def fit_kld(terms: Terms, labels: csr_array) -> Profiles:
    idf, by_code = _idf(terms), csr_array(labels.T)
    weighted = terms.tf_idf(idf)
    overall = weighted.sum(axis=0) / weighted.sum()
    profiles = []
    for first in range(0, labels.shape[1], _ROWS_AT_ONCE):
        centroids = by_code[first : first + _ROWS_AT_ONCE] @ weighted
        divergence = csr_array(normalize(centroids, norm="l1"))
        divergence.data *= np.log(divergence.data / overall[divergence.indices])
        profiles.append(unit_rows(centroids * (_largest_by_row(divergence, _PROFILE_TERMS) > 0)))
    return Profiles(idf=idf, profiles=csr_array(vstack(profiles).T))


def fit_similarity(terms: Terms, labels: csr_array) -> NeighbourRanker:
    idf = _idf(terms)
    reports = unit_rows(_largest_by_row(terms.tf_idf(idf), _REPORT_TERMS))
    return NeighbourRanker(idf=idf, reports=csr_array(reports.T), labels=labels)


def fit_sleec(terms: Terms, labels: csr_array) -> Embeddings:
    """Embeds the reports so that those with similar codes lie close, and learns to predict that from the terms."""
    unit = unit_rows(labels)
    blocks = range(0, labels.shape[0], _ROWS_AT_ONCE)
    near = vstack([_largest_by_row(unit[at : at + _ROWS_AT_ONCE] @ unit.T, _LABEL_NEIGHBOURS) for at in blocks])
    vectors, values, _ = randomized_svd((near + near.T) / 2, min(_DIMENSIONS, labels.shape[0]), random_state=0)
    idf, columns = _idf(terms), _commonest(_with_term(terms))
    inputs = terms.tf_idf(idf)[:, columns]
    regression = Ridge(alpha=0.5, fit_intercept=False, solver="sparse_cg").fit(inputs, vectors * np.sqrt(values))
    projection = regression.coef_.T.astype(np.float32)
    reports = normalize(inputs @ projection)
    return Embeddings(idf=idf, columns=columns, projection=projection, reports=reports, labels=labels)


def fit_fastxml(terms: Terms, labels: csr_array) -> PartitionTrees:
    idf, random = _idf(terms), np.random.default_rng(0)
    inputs = terms.tf_idf(idf)
    no_plane, no_codes = (csr_array((1, width), dtype=np.float32) for width in (inputs.shape[1], labels.shape[1]))
    nodes: list[tuple[csr_array, float, tuple[int, int], csr_array]] = []

    def grow(reports: Array) -> int:
        found = _separate(inputs[reports], labels[reports], random) if len(reports) > _LEAF_REPORTS else None
        if found is None:
            nodes.append((no_plane, 0.0, (len(nodes), len(nodes)), csr_array(labels[reports].mean(axis=0)[None])))
        else:
            plane, bias, right = found
            children = (grow(reports[~right]), grow(reports[right]))
            nodes.append((plane, bias, children, no_codes))
        return len(nodes) - 1

    roots = [grow(np.arange(labels.shape[0])) for _ in range(_TREES)]
    planes, biases, children, leaves = zip(*nodes, strict=True)
    return PartitionTrees(
        idf=idf,
        planes=csr_array(vstack(planes).T),
        bias=np.array(biases, np.float32),
        children=np.array(children, np.int32),
        leaves=csr_array(vstack(leaves)),
        roots=np.array(roots),
    )


def _separate(
    inputs: csr_array, labels: csr_array, random: np.random.Generator
) -> tuple[csr_array, float, Array] | None:
    """Splits the reports in two so that each side's own ranking of codes has a high nDCG, then fits a sparse plane."""
    labels = labels[:, np.unique(labels.indices)]
    discounts = 1 / np.log2(np.arange(labels.shape[1]) + 2)
    ideal = np.append(1, np.cumsum(discounts))[np.diff(labels.indptr)]
    gains = diags_array(1 / ideal) @ labels
    right = random.permutation(labels.shape[0]) % 2 == 0
    for _ in range(_PARTITION_ROUNDS):
        left_gain, right_gain = (
            gains @ discounts[np.argsort(np.argsort(-(side @ gains), kind="stable"))] for side in (~right, right)
        )
        right = np.where(left_gain == right_gain, right, right_gain > left_gain)
    if right.all() or not right.any():
        return None
    columns = np.unique(inputs.indices)
    if not len(columns):
        return None
    model = LogisticRegression(C=30, l1_ratio=1, solver="liblinear", tol=0.01, class_weight="balanced", random_state=0)
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        right = model.fit(local := csr_matrix(inputs[:, columns]), right).predict(local)
    plane = csr_array((model.coef_[0].astype(np.float32), columns, [0, len(columns)]), shape=(1, inputs.shape[1]))
    plane.eliminate_zeros()
    return None if right.all() or not right.any() else (plane, float(model.intercept_[0]), right)


def fit_dependency_lda(terms: Terms, labels: csr_array) -> LabelTopics:
    """Labelled LDA by expectation-maximisation, with a background as every report's extra label; LDA over the codes."""
    width = terms.frequencies.shape[1]
    vocabulary = common_words(terms)
    counts = terms.frequencies[:, vocabulary].expm1()
    sources = csr_array(hstack([labels, np.ones((labels.shape[0], 1), np.float32)]))
    words = np.ones((sources.shape[1], len(vocabulary)), np.float32)
    shares = csr_array(normalize(sources, norm="l1"))
    for _ in range(_TOPIC_ROUNDS):
        assigned = np.zeros_like(words)
        for report in range(labels.shape[0]):
            own, said = (slice(*matrix.indptr[report : report + 2]) for matrix in (shares, counts))
            cells = np.ix_(shares.indices[own], counts.indices[said])
            support = words[cells] * shares.data[own, None] + 1e-30
            credit = support / support.sum(axis=0) * counts.data[said]
            assigned[cells] += credit
            shares.data[own] = credit.sum(axis=1) + 1
        words = normalize(assigned, norm="l1", copy=False)
    kept = _largest_by_row(csr_array(words[:-1]), _TOPIC_WORDS).tocoo()
    background = np.zeros(width, np.float32)
    background[vocabulary] = counts.sum(axis=0) / counts.sum()
    topics = LatentDirichletAllocation(_TOPICS, max_iter=_TOPIC_ROUNDS, random_state=0).fit(labels).components_
    return LabelTopics(
        words=csr_array((kept.data, (vocabulary[kept.col], kept.row)), shape=(width, labels.shape[1])),
        background=background,
        topics=normalize(topics, norm="l1").astype(np.float32),
    )


_FITS: dict[str, Callable[[Terms, csr_array], DocumentRanker]] = {
    "svm": fit_svm,
    "mlp": fit_mlp,
    "adaboost": fit_adaboost,
    "gboost": fit_gboost,
    "kld": fit_kld,
    "similarity": fit_similarity,
    "fastxml": fit_fastxml,
    "sleec": fit_sleec,
    "dependency-lda": fit_dependency_lda,
}
