"""The two networks over word sequences. They are trained in torch and run here, so that a worker needs none."""

from dataclasses import dataclass

import numpy as np

from codalta.files.arrays import Array
from codalta.ranking.documents.terms import Terms, sigmoid

MAX_WORDS = 1500
POOLED_REGIONS = 2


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
