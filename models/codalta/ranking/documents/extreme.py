"""Rankers that treat all codes together: by neighbours, by trees and by topics."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from codalta.files.arrays import Array
from codalta.ranking.documents.terms import Terms

_NEIGHBOURS = 30
_INFERENCE_ROUNDS = 15
# How many words the prior over codes is worth.
_PRIOR_WORDS = 50.0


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
    """SLEEC: neighbours in a space where reports with like codes lie close."""

    idf: Array
    columns: Array
    projection: Array
    reports: Array
    labels: csr_array

    def score(self, terms: Terms) -> Array:
        embedded = terms.tf_idf(self.idf)[:, self.columns] @ self.projection
        return _vote(embedded @ self.reports.T, self.labels)


def _vote(similarities: Array, labels: csr_array) -> Array:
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
