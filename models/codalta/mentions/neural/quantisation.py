"""Matrices in eight bits, in the layout of ONNX Runtime's MatMulNBits: one scale for each block of a row."""

import numpy as np
from numpy.typing import NDArray

ZERO = 128
SCALE_SUFFIX = ":scale"


def block_size(columns: int) -> int | None:
    return next((size for size in (128, 64, 32, 16) if columns % size == 0), None)


def quantise(matrix: NDArray[np.float32]) -> tuple[NDArray[np.uint8], NDArray[np.float32]]:
    blocks = matrix.reshape(len(matrix), -1, block_size(matrix.shape[1]) or matrix.shape[1])
    scales = np.maximum(np.abs(blocks).max(axis=-1), 1e-12) / (ZERO - 1)
    return (np.rint(blocks / scales[..., None]) + ZERO).astype(np.uint8), scales.astype(np.float32)


def restore(blocks: NDArray[np.uint8], scales: NDArray[np.float32]) -> NDArray[np.float32]:
    matrix: NDArray[np.float32] = (blocks.astype(np.float32) - ZERO) * scales[..., None]
    return matrix.reshape(len(blocks), -1)
