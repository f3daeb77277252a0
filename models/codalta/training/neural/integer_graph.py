"""Rewrite an ONNX graph's linear layers and embedding tables to work on eight-bit weights."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from onnx import NodeProto, TensorProto, helper, numpy_helper

from codalta.mentions.neural.quantisation import LIMIT, SCALE_SUFFIX, ZERO, quantise_blocks, quantise_linear

RUNTIME_DOMAIN = "com.microsoft"
# A narrower layer costs nothing in floating point, and gives the logits.
_FEWEST_OUTPUTS = 16
_CONSTANTS = {
    "last axis": np.array([-1]),
    "joined blocks": np.array([0, 0, -1]),
    "smallest peak": np.array(1e-12, np.float32),
    "step": np.array(1 / LIMIT, np.float32),
    "zero": np.array(ZERO, np.uint8),
}


def quantise_nodes(nodes: Sequence[NodeProto], weights: dict[str, NDArray[Any]]) -> list[NodeProto]:
    """The weights of the rewritten nodes are replaced in place."""
    matrices = {name: array for name, array in weights.items() if array.ndim == 2}
    transposed = {
        node.output[0]: node.input[0]
        for node in nodes
        if node.op_type == "Transpose" and len(matrices.get(node.input[0], ())) >= _FEWEST_OUTPUTS
    }
    rewritten = [_constant(name, value) for name, value in _CONSTANTS.items()]
    scaled: set[str] = set()
    for node in nodes:
        if node.op_type == "MatMul" and node.input[1] in transposed:
            source, name = node.input[0], transposed[node.input[1]]
            weights[name], weights[name + SCALE_SUFFIX] = quantise_linear(matrices[name])
            if source not in scaled:
                rewritten += _to_bytes(source)
                scaled.add(source)
            rewritten += _linear(source, name, node.output[0])
        elif node.op_type == "Gather" and (name := node.input[0]) in matrices:
            weights[name], weights[name + SCALE_SUFFIX] = quantise_blocks(matrices[name])
            rewritten += _embedding(name, node.input[1], node.output[0])
        elif node.output[0] not in transposed:
            rewritten.append(node)
    return rewritten


def overflow_test(result: str) -> Iterator[NodeProto]:
    size = 16
    constants: dict[str, NDArray[Any]] = {
        "inputs": np.full((size, size), ZERO + LIMIT, np.uint8),
        "weights": np.full((size, size), LIMIT, np.int8),
        "expected": np.array(size * (ZERO + LIMIT) * LIMIT, np.int32),
    }
    yield from (_constant(f"{result}/{name}", value) for name, value in constants.items())
    yield _node("MatMulInteger", [f"{result}/inputs", f"{result}/weights"], f"{result}/found")
    yield _node("Sub", [f"{result}/found", f"{result}/expected"], result)


def _to_bytes(source: str) -> Iterator[NodeProto]:
    """Each token is scaled by its own peak. With one scale for the batch, a report's codes would depend on others."""
    yield _node("ReduceMax", [source, "last axis"], f"{source}/highest")
    yield _node("ReduceMin", [source, "last axis"], f"{source}/lowest")
    yield _node("Neg", [f"{source}/lowest"], f"{source}/depth")
    yield _node("Max", [f"{source}/highest", f"{source}/depth", "smallest peak"], f"{source}/peak")
    yield _node("Div", [source, f"{source}/peak"], f"{source}/scaled")
    yield _node("QuantizeLinear", [f"{source}/scaled", "step", "zero"], f"{source}/bytes")


def _linear(source: str, weight: str, result: str) -> Iterator[NodeProto]:
    factors = [f"{source}/bytes", weight, "step", weight + SCALE_SUFFIX, "zero"]
    yield _node("MatMulIntegerToFloat", factors, f"{result}/scaled", domain=RUNTIME_DOMAIN)
    yield _node("Mul", [f"{result}/scaled", f"{source}/peak"], result)


def _embedding(table: str, ids: str, result: str) -> Iterator[NodeProto]:
    """Only the rows that are looked up get restored, as `quantisation.restore` would."""
    yield _node("Gather", [table, ids], f"{result}/bytes")
    yield _node("Gather", [table + SCALE_SUFFIX, ids], f"{result}/scales")
    yield _node("Cast", [f"{result}/bytes"], f"{result}/floats", to=TensorProto.FLOAT)
    yield _node("Cast", ["zero"], f"{result}/zero", to=TensorProto.FLOAT)
    yield _node("Sub", [f"{result}/floats", f"{result}/zero"], f"{result}/centred")
    yield _node("Unsqueeze", [f"{result}/scales", "last axis"], f"{result}/factors")
    yield _node("Mul", [f"{result}/centred", f"{result}/factors"], f"{result}/blocks")
    yield _node("Reshape", [f"{result}/blocks", "joined blocks"], result)


def _constant(name: str, value: NDArray[Any]) -> NodeProto:
    return _node("Constant", [], name, value=numpy_helper.from_array(value))


def _node(operator: str, inputs: list[str], output: str, **attributes: Any) -> NodeProto:
    return helper.make_node(operator, inputs, [output], **attributes)
