"""Rankers with a model for each code. All the codes' models are laid side by side and run at once."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from codalta.files.arrays import Array
from codalta.ranking.documents.terms import Terms, sigmoid


@dataclass(frozen=True, kw_only=True, slots=True)
class Linear:
    """SVMs. A code without a model has a bias of minus infinity."""

    weights: csr_array
    bias: Array

    def score(self, terms: Terms) -> Array:
        return sigmoid((terms.frequencies @ self.weights).toarray() + self.bias)


@dataclass(frozen=True, kw_only=True, slots=True)
class Profiles:
    """KLD: the cosine between a report and each code's most telling terms."""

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
