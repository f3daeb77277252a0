"""Fitting the rankers that treat all codes together."""

import warnings

import numpy as np
from scipy.sparse import csr_array, csr_matrix, diags_array, hstack, vstack
from sklearn.decomposition import LatentDirichletAllocation
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.preprocessing import normalize
from sklearn.utils.extmath import randomized_svd

from codalta.files.arrays import Array, ranks_within
from codalta.ranking.documents.binary import Profiles
from codalta.ranking.documents.extreme import Embeddings, LabelTopics, NeighbourRanker, PartitionTrees
from codalta.ranking.documents.terms import Terms, unit_rows

_ROWS_AT_ONCE = 500
_PROFILE_TERMS = 20
_REPORT_TERMS = 200
_COMMON_TERMS = 10_000
_TREES, _LEAF_REPORTS, _PARTITION_ROUNDS = 20, 10, 10
_DIMENSIONS, _LABEL_NEIGHBOURS = 100, 15
_TOPICS, _TOPIC_ROUNDS, _TOPIC_WORDS = 20, 10, 100


def _with_term(terms: Terms) -> Array:
    return np.bincount(terms.frequencies.indices, minlength=terms.frequencies.shape[1])


def _idf(terms: Terms) -> Array:
    with_term = _with_term(terms)
    idf = np.log((terms.frequencies.shape[0] + 1) / np.maximum(with_term, 1))
    return np.where(with_term > 0, idf, 0).astype(np.float32)


def commonest(counts: Array) -> Array:
    """The sorted numbers of the terms with the highest counts."""
    return np.sort(np.argsort(-counts, kind="stable")[: min(_COMMON_TERMS, np.count_nonzero(counts))])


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
    """Embeds the reports so as to keep each one's nearest code sets near, and regresses that from the text."""
    unit = unit_rows(labels)
    blocks = range(0, labels.shape[0], _ROWS_AT_ONCE)
    near = vstack([_largest_by_row(unit[at : at + _ROWS_AT_ONCE] @ unit.T, _LABEL_NEIGHBOURS) for at in blocks])
    vectors, values, _ = randomized_svd((near + near.T) / 2, min(_DIMENSIONS, labels.shape[0]), random_state=0)
    idf, columns = _idf(terms), commonest(_with_term(terms))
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
    """Parts the reports so that each side's own ranking of codes has a high nDCG, then fits a sparse plane."""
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
    vocabulary = commonest(np.bincount(np.concatenate(terms.sequences), minlength=width))
    counts = terms.frequencies[:, vocabulary].expm1()
    sources = csr_array(hstack([labels, np.ones((labels.shape[0], 1), np.float32)]))
    words = np.ones((sources.shape[1], len(vocabulary)), np.float32)
    shares = csr_array(normalize(sources, norm="l1"))
    for _ in range(_TOPIC_ROUNDS):
        assigned = np.zeros_like(words)
        for report in range(labels.shape[0]):
            own, said = (slice(*matrix.indptr[report : report + 2]) for matrix in (shares, counts))
            cells = np.ix_(shares.indices[own], counts.indices[said])
            claims = words[cells] * shares.data[own, None] + 1e-30
            credit = claims / claims.sum(axis=0) * counts.data[said]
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
