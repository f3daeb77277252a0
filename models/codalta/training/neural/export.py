"""Store a trained network as eight-bit weights and an ONNX graph that refers to them."""

import io
import json
import warnings
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import onnx
import torch
from numpy.typing import NDArray
from onnx import NodeProto, TensorProto, helper, numpy_helper

from codalta.mentions.neural.encoding import Batch, Pieces, pad
from codalta.mentions.neural.network import Network
from codalta.mentions.neural.onnx_format import RUNTIME_DOMAIN
from codalta.mentions.neural.quantisation import LIMIT, SCALE_SUFFIX, ZERO, quantise_blocks, quantise_linear
from codalta.mentions.neural.runner import OUTPUTS, StoredNetwork
from codalta.training.neural.unpadded import unpadded

_TRACED_VERSION = 20
# A narrower layer costs nothing in floating point, and gives the logits.
_FEWEST_OUTPUTS = 16
_CONSTANTS = {
    "last axis": np.array([-1]),
    "joined blocks": np.array([0, 0, -1]),
    "smallest peak": np.array(1e-12, np.float32),
    "depth of gelu": np.array(0.17, np.float32),
    "step": np.array(1 / LIMIT, np.float32),
    "zero": np.array(ZERO, np.uint8),
}


def export(network: Network) -> StoredNetwork:
    network = network.cpu().eval()
    model = _trace(network)
    graph = model.graph
    state = {name: tensor.numpy() for name, tensor in network.state_dict().items()}
    used = {name for node in graph.node for name in node.input}
    weights = {name: array for name, array in state.items() if name in used}
    # The tracer defines a weight as a copy of any other that happens to equal it.
    nodes = quantise_nodes([node for node in graph.node if node.output[0] not in state], weights)
    inputs = [value for value in graph.input if value.name in Batch._fields]
    outputs = list(graph.output)
    model.graph.CopyFrom(helper.make_graph(nodes, "codalta", inputs, outputs, list(map(_stub, weights.items()))))
    # For a scale to each token. The tracer stops at the version before, whose operators all mean the same.
    model.opset_import[0].version = _TRACED_VERSION + 1
    model.opset_import.append(helper.make_opsetid(RUNTIME_DOMAIN, 1))
    config = {name: value for name, value in network.encoder.config.to_dict().items() if not name.startswith("_")}
    return StoredNetwork(config=json.dumps(config), graph=model.SerializeToString(), weights=weights)


def _trace(network: Network) -> onnx.ModelProto:
    network.encoder.set_attn_implementation("eager")
    sample = pad([Pieces((0, 1, 1, 1, 2), ((1,), (2,), (3,))), Pieces((0, 1, 2), ((1,),))])
    axes = {"ids": {0: "rows", 1: "pieces"}, "mask": {0: "rows", 1: "pieces"}}
    axes |= {"pooling": {0: "rows", 1: "units", 2: "pieces"}} | {name: {0: "rows", 1: "units"} for name in OUTPUTS}
    buffer: Any = io.BytesIO()
    with warnings.catch_warnings(), torch.no_grad(), unpadded(network):
        # The tracer warns of every Python branch on a shape. A test compares the graph with torch on other shapes.
        warnings.simplefilter("ignore")
        torch.onnx.export(
            network,
            tuple(map(torch.from_numpy, sample)),
            buffer,
            dynamo=False,
            export_params=False,
            do_constant_folding=False,
            opset_version=_TRACED_VERSION,
            input_names=Batch._fields,
            output_names=OUTPUTS,
            dynamic_axes=axes,
        )
    return onnx.load_from_string(buffer.getvalue())


def _stub(weight: tuple[str, NDArray[Any]]) -> onnx.TensorProto:
    name, array = weight
    stub = onnx.TensorProto(
        name=name, dims=array.shape, data_type=helper.np_dtype_to_tensor_dtype(np.dtype(array.dtype))
    )
    stub.data_location = onnx.TensorProto.EXTERNAL
    stub.external_data.add(key="location", value="weights.npz")
    return stub


def quantise_nodes(nodes: Sequence[NodeProto], weights: dict[str, NDArray[Any]]) -> list[NodeProto]:
    """The weights of the rewritten nodes are replaced in place."""
    matrices = {name: array for name, array in weights.items() if array.ndim == 2}
    transposed = {
        node.output[0]: node.input[0]
        for node in nodes
        if node.op_type == "Transpose" and len(matrices.get(node.input[0], ())) >= _FEWEST_OUTPUTS
    }
    rewritten = [_constant(name, value) for name, value in _CONSTANTS.items()]
    activations = {node.output[0] for node in nodes if node.op_type == "Gelu"}
    scaled: set[str] = set()
    for node in nodes:
        if node.op_type == "MatMul" and node.input[1] in transposed:
            source, name = node.input[0], transposed[node.input[1]]
            weights[name], weights[name + SCALE_SUFFIX] = quantise_linear(matrices[name])
            if source not in scaled:
                rewritten += _to_bytes(source, len(weights[name]), after_gelu=source in activations)
                scaled.add(source)
            rewritten += _linear(source, name, node.output[0])
        elif node.op_type == "Gather" and (name := node.input[0]) in matrices:
            weights[name], weights[name + SCALE_SUFFIX] = quantise_blocks(matrices[name])
            rewritten += _embedding(name, node.input[1], node.output[0])
        elif node.output[0] not in transposed:
            rewritten.append(node)
    return rewritten


def _to_bytes(source: str, width: int, *, after_gelu: bool) -> Iterator[NodeProto]:
    """Each token is scaled by its own peak. With one scale for the batch, a report's codes would depend on others."""
    yield _node("ReduceMax", [source, "last axis"], f"{source}/highest")
    if after_gelu:
        yield _node("Max", [f"{source}/highest", "depth of gelu"], f"{source}/peak")
    else:
        yield _node("ReduceMin", [source, "last axis"], f"{source}/lowest")
        yield _node("Neg", [f"{source}/lowest"], f"{source}/depth")
        yield _node("Max", [f"{source}/highest", f"{source}/depth", "smallest peak"], f"{source}/peak")
    yield _node("Mul", [f"{source}/peak", "step"], f"{source}/steps")
    yield _node("Shape", [f"{source}/peak"], f"{source}/tokens")
    yield _node("Expand", ["zero", f"{source}/tokens"], f"{source}/zeros")
    scales = [f"{source}/steps", f"{source}/zeros"]
    yield _node("QuantizeLinear", [source, *scales], f"{source}/bytes", axis=-1, block_size=width)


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
