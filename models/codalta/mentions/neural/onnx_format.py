"""Writes an ONNX graph of a few nodes. The `onnx` package would add its import to every start, for these few fields.

A message is its fields, each under the number that onnx.proto gives it.
"""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

RUNTIME_DOMAIN = "com.microsoft"
_OF_THE_RUNTIME = {"MatMulIntegerToFloat"}
_IR_VERSION, _OPERATOR_SET = 10, 21
_TYPES: dict[type, int] = {np.float32: 1, np.uint8: 2, np.int8: 3}
_EXTERNAL = 1


def node(operator: str, inputs: Iterable[str], output: str) -> bytes:
    domain = RUNTIME_DOMAIN if operator in _OF_THE_RUNTIME else ""
    return _message(*((1, name) for name in inputs), (2, output), (4, operator), (7, domain))


def model(nodes: Iterable[bytes], inputs: Mapping[str, type], weights: Mapping[str, NDArray[Any]]) -> bytes:
    """Its output is named `result`. It has only the weights' names, types and shapes."""
    graph = _message(
        *((1, one) for one in nodes),
        (2, "graph"),
        *((5, _weight(*weight)) for weight in weights.items()),
        *((11, _input(*one)) for one in inputs.items()),
        (12, _message((1, "result"))),
    )
    operator_sets = _message((2, _OPERATOR_SET)), _message((1, RUNTIME_DOMAIN), (2, 1))
    return _message((1, _IR_VERSION), (7, graph), *((8, one) for one in operator_sets))


def _input(name: str, element: type) -> bytes:
    tensor_type = _message((1, _TYPES[element]))
    return _message((1, name), (2, _message((1, tensor_type))))


def _weight(name: str, array: NDArray[Any]) -> bytes:
    location = _message((1, "location"), (2, "memory"))
    dimensions = ((1, size) for size in array.shape)
    return _message(*dimensions, (2, _TYPES[array.dtype.type]), (8, name), (13, location), (14, _EXTERNAL))


def _message(*fields: tuple[int, int | str | bytes]) -> bytes:
    written = b""
    for number, value in fields:
        if isinstance(value, int):
            written += _varint(number << 3) + _varint(value)
        else:
            data = value.encode() if isinstance(value, str) else value
            written += _varint(number << 3 | 2) + _varint(len(data)) + data
    return written


def _varint(number: int) -> bytes:
    return bytes([number]) if number < 0x80 else bytes([number & 0x7F | 0x80]) + _varint(number >> 7)
