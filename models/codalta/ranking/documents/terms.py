"""What the document rankers read, and what they have in common."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol, Self

import numpy as np
from scipy.sparse import csr_array, diags_array

from codalta.files.arrays import Array
from codalta.mentions.keyphrases.phrases import Occurrences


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
    """A frozen dataclass of arrays, which is all that a pack need hold of it."""

    def score(self, terms: Terms) -> Array:
        """By report and code. 0 or less is no opinion."""
        ...


def unit_rows(matrix: csr_array) -> csr_array:
    lengths = np.sqrt(matrix.power(2).sum(axis=1))
    return csr_array(diags_array(1 / np.maximum(lengths, 1e-9)) @ matrix)


def sigmoid(margins: Array) -> Array:
    """SciPy has one, in a module that is slow to import."""
    return np.asarray(np.exp(-np.logaddexp(0, -margins)))
