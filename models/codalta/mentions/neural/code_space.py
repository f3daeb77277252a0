"""Every code as a sum of learned parts: its title's words, its ancestors or axes and, if trained on, itself.

A code that no training document has still gets a vector, from the parts that it shares with others.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from codalta.mentions.neural.quantisation import quantise_blocks, quantise_rows, restore

Floats = NDArray[np.float32]

_CODES_AT_ONCE = 1024
_LEAST_SPREAD = 1e-3


@dataclass(frozen=True, kw_only=True)
class CodeSpace:
    codes: list[str]
    # Which codes the corpus has. They are the classifier's labels.
    seen: NDArray[np.bool_]
    parts: list[str]
    composition: csr_array
    vectors: Floats

    @cached_property
    def rows(self) -> dict[str, int]:
        return {code: row for row, code in enumerate(self.codes)}

    def composed(self) -> tuple[NDArray[np.int8], Floats, Floats]:
        """Each code's vector in eight bits, its scale, and the factors by which a phrase's vector must be multiplied.

        To round less, the vectors lose their mean, which no softmax notices, and a wide axis is narrowed.
        """
        sample = self.composition[:: len(self.codes) // _CODES_AT_ONCE + 1] @ self.vectors
        mean, factors = sample.mean(axis=0), np.sqrt(np.maximum(sample.std(axis=0), _LEAST_SPREAD))
        starts = range(0, len(self.codes), _CODES_AT_ONCE)
        blocks = (self.composition[start : start + _CODES_AT_ONCE] @ self.vectors for start in starts)
        steps, scales = zip(*(quantise_rows((block - mean) / factors) for block in blocks), strict=True)
        return np.concatenate(steps), np.concatenate(scales), factors

    def to_arrays(self) -> dict[str, NDArray[Any]]:
        vectors, scales = quantise_blocks(self.vectors)
        return {
            "codes": np.array(self.codes),
            "seen": self.seen,
            "parts": np.array(self.parts),
            "weights": self.composition.data.astype(np.float16),
            "columns": self.composition.indices,
            "starts": self.composition.indptr,
            "vectors": vectors,
            "scales": scales,
        }

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, NDArray[Any]]) -> Self:
        codes, parts = arrays["codes"].tolist(), arrays["parts"].tolist()
        cells = (arrays["weights"].astype(np.float32), arrays["columns"], arrays["starts"])
        return cls(
            codes=codes,
            seen=arrays["seen"],
            parts=parts,
            composition=csr_array(cells, (len(codes), len(parts))),
            vectors=restore(arrays["vectors"], arrays["scales"]),
        )
