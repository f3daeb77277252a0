"""The document rankers, which score every code from a report's terms. Each is a frozen dataclass of arrays.

First come those with a model for each code, whose models are laid side by side and run at once. Then those that treat
all codes together, by neighbours, trees or topics. The last two are networks over word sequences: they are trained in
torch and run in numpy, so that a worker needs no torch.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Protocol, Self

import numpy as np
from scipy.sparse import csr_array, diags_array

from codalta.files.arrays import Array
from codalta.mentions.keyphrases import Occurrences

_NEIGHBOURS = 30
_INFERENCE_ROUNDS = 15
# How many words the prior over codes is worth.
_PRIOR_WORDS = 50.0

MAX_WORDS = 1500
POOLED_REGIONS = 2


@dataclass(frozen=True, kw_only=True, slots=True)
class Terms:
    """A term is a known phrase, affirmed or negated. `frequencies` holds ln(1 + count), by report and term."""

    frequencies: csr_array
    # Each report's one-word terms, in order.
    sequences: tuple[Array, ...]

    @classmethod
    def of(cls, reports: Sequence[Occurrences], phrases: int) -> Self:
        terms = [found.phrase + phrases * found.negated.astype(np.int32) for found in reports]
        rows = np.repeat(np.arange(len(terms), dtype=np.int32), [len(found) for found in terms])
        cells = (rows, np.concatenate(terms))
        counts = csr_array((np.ones(len(rows), np.float32), cells), shape=(len(terms), 2 * phrases))
        sequences = tuple(found[report.length == 1] for found, report in zip(terms, reports, strict=True))
        return cls(frequencies=counts.log1p(), sequences=sequences)

    def tf_idf(self, idf: Array) -> csr_array:
        return unit_rows(self.frequencies @ diags_array(idf))


class DocumentRanker(Protocol):
    def score(self, terms: Terms) -> Array:
        """By report and code. A code that scores 0 or less is not ranked."""


def unit_rows(matrix: csr_array) -> csr_array:
    lengths = np.sqrt(matrix.power(2).sum(axis=1))
    return csr_array(diags_array(1 / np.maximum(lengths, 1e-9)) @ matrix)


def sigmoid(margins: Array) -> Array:
    """The logistic function. SciPy's is in a module that is slow to import."""
    return np.asarray(np.exp(-np.logaddexp(0, -margins)))


@dataclass(frozen=True, kw_only=True, slots=True)
class Linear:
    """SVMs. A code without a model has a bias of minus infinity."""

    weights: csr_array
    bias: Array

    def score(self, terms: Terms) -> Array:
        return sigmoid((terms.frequencies @ self.weights).toarray() + self.bias)


@dataclass(frozen=True, kw_only=True, slots=True)
class Profiles:
    """KLD: the cosine between a report and each code's most distinctive terms."""

    idf: Array
    profiles: csr_array

    def score(self, terms: Terms) -> Array:
        return np.asarray((terms.tf_idf(self.idf) @ self.profiles).toarray())


@dataclass(frozen=True, kw_only=True, slots=True)
class Perceptrons:
    """One hidden layer for each code in `codes`, out of `total`. `output` is by code and hidden unit."""

    hidden: csr_array
    hidden_bias: Array
    output: Array
    output_bias: Array
    codes: Array
    total: Array

    def score(self, terms: Terms) -> Array:
        units = np.maximum((terms.frequencies @ self.hidden).toarray() + self.hidden_bias, 0)
        margins = (units.reshape(len(units), *self.output.shape) * self.output).sum(axis=2) + self.output_bias
        scores = np.zeros((len(units), int(self.total)), np.float32)
        scores[:, self.codes] = sigmoid(margins)
        return scores


@dataclass(frozen=True, kw_only=True, slots=True)
class BoostedTrees:
    """Boosted trees, AdaBoost's or LightGBM's, as one table of nodes. A leaf is its own child."""

    term: Array
    threshold: Array
    children: Array
    value: Array
    roots: Array
    # The code of each tree.
    codes: Array
    bias: Array

    def score(self, terms: Terms) -> Array:
        margins = np.tile(self.bias, (terms.frequencies.shape[0], 1))
        for report, row in enumerate(margins):
            frequencies, nodes = terms.frequencies[[report]].toarray()[0], self.roots
            while True:
                below = self.children[nodes, (frequencies[self.term[nodes]] > self.threshold[nodes]).astype(int)]
                if np.array_equal(below, nodes):
                    break
                nodes = below
            row += np.bincount(self.codes, self.value[nodes], len(row))
        return sigmoid(margins)


@dataclass(frozen=True, kw_only=True, slots=True)
class NeighbourRanker:
    """Document similarity. `reports` is by term and training report."""

    idf: Array
    reports: csr_array
    labels: csr_array

    def score(self, terms: Terms) -> Array:
        return _vote((terms.tf_idf(self.idf) @ self.reports).toarray(), self.labels)


@dataclass(frozen=True, kw_only=True, slots=True)
class Embeddings:
    """SLEEC: neighbours in a space where reports with similar codes lie close."""

    idf: Array
    columns: Array
    projection: Array
    reports: Array
    labels: csr_array

    def score(self, terms: Terms) -> Array:
        embedded = terms.tf_idf(self.idf)[:, self.columns] @ self.projection
        return _vote(embedded @ self.reports.T, self.labels)


def _vote(similarities: Array, labels: csr_array) -> Array:
    """The codes of the nearest training reports, weighted by the square of their similarity."""
    nearest = np.argsort(-similarities, axis=1, kind="stable")[:, :_NEIGHBOURS]
    weights = np.zeros_like(similarities)
    np.put_along_axis(weights, nearest, np.maximum(np.take_along_axis(similarities, nearest, axis=1), 0) ** 2, axis=1)
    return np.asarray((weights / np.maximum(weights.sum(axis=1, keepdims=True), 1e-9)) @ labels)


@dataclass(frozen=True, kw_only=True, slots=True)
class PartitionTrees:
    """FastXML. `planes` is by term and node, `leaves` by node and code. A leaf is its own child."""

    idf: Array
    planes: csr_array
    bias: Array
    children: Array
    leaves: csr_array
    roots: Array

    def score(self, terms: Terms) -> Array:
        sides = ((terms.tf_idf(self.idf) @ self.planes).toarray() + self.bias > 0).astype(np.int8)
        nodes = np.tile(self.roots, (len(sides), 1))
        while not np.array_equal(below := self.children[nodes, np.take_along_axis(sides, nodes, axis=1)], nodes):
            nodes = below
        return np.stack([self.leaves[reached].mean(axis=0) for reached in nodes])


@dataclass(frozen=True, kw_only=True, slots=True)
class LabelTopics:
    """Dependency-LDA: each word comes from a code or from the background, and codes come from topics of codes."""

    # P(term | code) by term and code, P(term | background), and P(code | topic) by topic and code.
    words: csr_array
    background: Array
    topics: Array

    def score(self, terms: Terms) -> Array:
        return np.stack([self._infer(sequence[self.background[sequence] > 0]) for sequence in terms.sequences])

    def _infer(self, sequence: Array) -> Array:
        present, counts = np.unique(sequence, return_counts=True)
        words, background = self.words[present], self.background[present]
        mixture = np.full(len(self.topics), 1 / len(self.topics))
        shares, background_share = mixture @ self.topics / 2, 0.5
        for _ in range(_INFERENCE_ROUNDS):
            surprise = counts / (words @ shares + background * background_share + 1e-30)
            assigned = shares * (words.T @ surprise)
            mixture = mixture * (self.topics @ (assigned / (mixture @ self.topics + 1e-30))) + 1e-3
            mixture /= mixture.sum()
            total = counts.sum() + _PRIOR_WORDS
            shares = (assigned + _PRIOR_WORDS * (mixture @ self.topics)) / total
            background_share *= (background @ surprise) / total
        return np.asarray(shares)


def word_numbers(vocabulary: Array, sequence: Array) -> Array:
    """Rows of the embedding table. Row 0 is padding, and stands alone for a report without a known word."""
    known = np.searchsorted(vocabulary, sequence[np.isin(sequence, vocabulary)][:MAX_WORDS]) + 1
    return known if len(known) else np.zeros(1, np.int64)


@dataclass(frozen=True, kw_only=True, slots=True)
class Recurrent:
    """An LSTM whose states are max-pooled. Gates are in torch's order: input, forget, cell, output."""

    vocabulary: Array
    embeddings: Array
    input_weights: Array
    state_weights: Array
    gate_bias: Array
    output: Array
    output_bias: Array

    def score(self, terms: Terms) -> Array:
        pooled = np.stack([self._encode(word_numbers(self.vocabulary, found)) for found in terms.sequences])
        return sigmoid(pooled @ self.output.T + self.output_bias)

    def _encode(self, words: Array) -> Array:
        state = cell = np.zeros(self.state_weights.shape[1], np.float32)
        states = []
        for incoming in self.embeddings[words] @ self.input_weights.T + self.gate_bias:
            admit, keep, candidate, emit = (incoming + self.state_weights @ state).reshape(4, -1)
            cell = sigmoid(keep) * cell + sigmoid(admit) * np.tanh(candidate)
            state = sigmoid(emit) * np.tanh(cell)
            states.append(state)
        return np.asarray(np.max(states, axis=0))


@dataclass(frozen=True, kw_only=True, slots=True)
class Convolutional:
    """XML-CNN: filters (by filter, dimension and offset), dynamic max pooling, and a bottleneck."""

    vocabulary: Array
    embeddings: Array
    filters: Array
    filter_bias: Array
    bottleneck: Array
    bottleneck_bias: Array
    output: Array
    output_bias: Array

    def score(self, terms: Terms) -> Array:
        pooled = np.stack([self._encode(word_numbers(self.vocabulary, found)) for found in terms.sequences])
        hidden = np.maximum(pooled @ self.bottleneck.T + self.bottleneck_bias, 0)
        return sigmoid(hidden @ self.output.T + self.output_bias)

    def _encode(self, words: Array) -> Array:
        width = self.filters.shape[2]
        embedded = np.pad(self.embeddings[words], ((width // 2, width // 2), (0, 0)))
        features = sum(embedded[at : at + len(words)] @ self.filters[:, :, at].T for at in range(width))
        features = np.maximum(features + self.filter_bias, 0)
        regions = np.arange(len(words)) * POOLED_REGIONS // len(words)
        return np.concatenate([features[regions == region].max(axis=0, initial=0) for region in range(POOLED_REGIONS)])


RANKERS: Mapping[str, type[Any]] = {
    "svm": Linear,
    "mlp": Perceptrons,
    "adaboost": BoostedTrees,
    "gboost": BoostedTrees,
    "kld": Profiles,
    "similarity": NeighbourRanker,
    "lstm": Recurrent,
    "xml-cnn": Convolutional,
    "fastxml": PartitionTrees,
    "sleec": Embeddings,
    "dependency-lda": LabelTopics,
}
