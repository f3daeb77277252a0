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

from codalta.mentions.neural.quantisation import quantise_blocks, restore

Floats = NDArray[np.float32]

_CODES_AT_ONCE = 1024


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

    @cached_property
    def seen_rows(self) -> NDArray[np.intp]:
        return np.flatnonzero(self.seen)

    def logits(self, phrases: Floats) -> Floats:
        """One row for each phrase vector, one column for each code."""
        by_code = self.composition @ (self.vectors @ phrases.T)
        logits = np.empty(by_code.shape[::-1], np.float32)
        # Transposing it whole would miss the cache at every step.
        for start in range(0, len(by_code), _CODES_AT_ONCE):
            logits[:, start : start + _CODES_AT_ONCE] = by_code[start : start + _CODES_AT_ONCE].T
        return logits

    def logits_of(self, rows: NDArray[np.int32], phrases: Floats, owners: NDArray[np.intp]) -> Floats:
        """For each pair of a code's row and a phrase's position."""
        distinct, places = np.unique(rows, return_inverse=True)
        logits: Floats = (self.composition[distinct] @ self.vectors @ phrases.T)[places, owners]
        return logits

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
