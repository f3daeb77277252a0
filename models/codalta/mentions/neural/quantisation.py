"""Matrices in eight bits: tables with a scale for each block of a row, and linear layers with one for each output."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

ZERO = 128
LIMIT = 127
SCALE_SUFFIX = ":scale"


def quantise_blocks(table: NDArray[np.float32]) -> tuple[NDArray[np.uint8], NDArray[np.float32]]:
    columns = table.shape[1]
    size = next((size for size in (128, 64, 32, 16) if columns % size == 0), columns)
    steps, scales = _steps(table.reshape(len(table), -1, size))
    return (steps + ZERO).astype(np.uint8), scales


def quantise_rows(matrix: NDArray[np.float32]) -> tuple[NDArray[np.int8], NDArray[np.float32]]:
    steps, scales = _steps(matrix)
    return steps.astype(np.int8), scales


def quantise_linear(weight: NDArray[np.float32]) -> tuple[NDArray[np.int8], NDArray[np.float32]]:
    """Signed and transposed, which is what a CPU's fastest integer product takes."""
    steps, scales = quantise_rows(weight)
    return np.ascontiguousarray(steps.T), scales


def restore(stored: NDArray[Any], scales: NDArray[np.float32]) -> NDArray[np.float32]:
    """The matrix that `quantise_blocks` or `quantise_linear` was given, but for rounding."""
    steps = stored.T.astype(np.float32) if stored.dtype == np.int8 else stored - np.float32(ZERO)
    steps *= scales[..., None]
    matrix: NDArray[np.float32] = steps.reshape(len(scales), -1)
    return matrix


def _steps(rows: NDArray[np.float32]) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
    scales = (np.maximum(np.abs(rows).max(axis=-1), 1e-12) / LIMIT).astype(np.float32)
    return np.rint(rows / scales[..., None]), scales
