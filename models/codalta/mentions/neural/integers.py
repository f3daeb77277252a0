"""Eight-bit products by ONNX Runtime, exact on any CPU."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from codalta.mentions.neural import onnx_format
from codalta.mentions.neural.quantisation import LIMIT, ZERO, quantise_rows

_FORCED = ContextVar("without VNNI", default=False)


@contextmanager
def without_vnni() -> Iterator[None]:
    """What is loaded within multiplies as it would on an x86 CPU without VNNI."""
    token = _FORCED.set(True)
    try:
        yield
    finally:
        _FORCED.reset(token)


def takes_slower_product() -> bool:
    """Without VNNI, x86's product of signed and unsigned bytes overflows. The unsigned one takes twice as long."""
    return _FORCED.get() or _overflows()


def session(graph: bytes, weights: Mapping[str, NDArray[Any]]) -> Any:
    """The graph holds no weights, and refers to these by name."""
    return _session(graph, weights, unsigned=takes_slower_product())


class LogSoftmax:
    """The log softmax of a vector's products with every row of a matrix, which is given as by `quantise_rows`."""

    def __init__(self, steps: NDArray[np.int8], scales: NDArray[np.float32]) -> None:
        weights: dict[str, NDArray[Any]] = {
            "steps": np.ascontiguousarray(steps.T),
            "scales": scales,
            "zero": np.array([ZERO], np.uint8),
        }
        nodes = [
            onnx_format.node("MatMulIntegerToFloat", ["bytes", "steps", "peaks", "scales", "zero"], "logits"),
            onnx_format.node("LogSoftmax", ["logits"], "result"),
        ]
        self._session = session(onnx_format.model(nodes, {"bytes": np.uint8, "peaks": np.float32}, weights), weights)

    def __call__(self, vectors: NDArray[np.float32]) -> NDArray[np.float32]:
        steps, scales = quantise_rows(vectors)
        inputs = {"bytes": steps.view(np.uint8) ^ ZERO, "peaks": scales[:, None]}
        result: NDArray[np.float32] = self._session.run(None, inputs)[0]
        return result


@cache
def _overflows() -> bool:
    """Whether the product of the largest bytes comes out wrong."""
    size = 16
    weights = {"steps": np.full((size, size), LIMIT, np.int8)}
    nodes = [onnx_format.node("MatMulInteger", ["bytes", "steps"], "result")]
    product = _session(onnx_format.model(nodes, {"bytes": np.uint8}, weights), weights, unsigned=False)
    [found] = product.run(None, {"bytes": np.full((size, size), ZERO + LIMIT, np.uint8)})
    return bool((found != size * (ZERO + LIMIT) * LIMIT).any())


@cache
def _runtime() -> Any:
    """With one arena for all sessions, each of which would otherwise keep the memory of its own largest batch."""
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # Read at import.
    import onnxruntime

    arena = onnxruntime.OrtAllocatorType.ORT_ARENA_ALLOCATOR
    memory = onnxruntime.OrtMemoryInfo("Cpu", arena, 0, onnxruntime.OrtMemType.DEFAULT)
    onnxruntime.create_and_register_allocator(memory, onnxruntime.OrtArenaCfg({}))
    return onnxruntime


def _session(graph: bytes, weights: Mapping[str, NDArray[Any]], *, unsigned: bool) -> Any:
    onnxruntime = _runtime()
    options = onnxruntime.SessionOptions()
    # The layers are too small to share out, so each thread takes whole reports.
    options.intra_op_num_threads = 1
    # Nearly every batch has another shape, and a plan of memory would be kept for each.
    options.enable_mem_pattern = False
    options.add_session_config_entry("session.use_env_allocators", "1")
    options.add_session_config_entry("session.use_device_allocator_for_initializers", "1")
    options.add_session_config_entry("session.x64quantprecision", str(int(unsigned)))
    values = [onnxruntime.OrtValue.ortvalue_from_numpy(array) for array in weights.values()]
    options.add_external_initializers(list(weights), values)
    return onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])
