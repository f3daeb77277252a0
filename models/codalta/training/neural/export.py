"""Store a trained network as eight-bit weights and an ONNX graph that refers to them."""

import io
import json
import warnings
from typing import Any

import numpy as np
import onnx
import torch
from numpy.typing import NDArray
from onnx import helper

from codalta.mentions.neural.encoding import Batch, Pieces, pad
from codalta.mentions.neural.network import Network
from codalta.mentions.neural.quantisation import SCALE_SUFFIX, ZERO, block_size, quantise
from codalta.mentions.neural.runner import OUTPUTS, StoredNetwork

_RUNTIME_DOMAIN = "com.microsoft"
# Tells MatMulNBits to multiply in integers. It scales each row by itself, so no report affects another in its batch.
_INTEGER_ARITHMETIC = 4


def export(network: Network) -> StoredNetwork:
    network = network.cpu().eval()
    model = _trace(network)
    graph = model.graph
    state = {name: tensor.numpy() for name, tensor in network.state_dict().items()}
    used = {name for node in graph.node for name in node.input}
    weights = {name: array for name, array in state.items() if name in used}
    nodes = _quantise_nodes(list(graph.node), weights)
    inputs = [value for value in graph.input if value.name in Batch._fields]
    model.graph.CopyFrom(helper.make_graph(nodes, "codalta", inputs, graph.output, list(map(_stub, weights.items()))))
    model.opset_import.append(helper.make_opsetid(_RUNTIME_DOMAIN, 1))
    config = {name: value for name, value in network.encoder.config.to_dict().items() if not name.startswith("_")}
    return StoredNetwork(config=json.dumps(config), graph=model.SerializeToString(), weights=weights)


def _trace(network: Network) -> onnx.ModelProto:
    network.encoder.set_attn_implementation("eager")
    sample = pad([Pieces((0, 1, 1, 1, 2), ((1,), (2,), (3,))), Pieces((0, 1, 2), ((1,),))])
    axes = {"ids": {0: "rows", 1: "pieces"}, "mask": {0: "rows", 1: "pieces"}}
    axes |= {"pooling": {0: "rows", 1: "units", 2: "pieces"}} | {name: {0: "rows", 1: "units"} for name in OUTPUTS}
    buffer: Any = io.BytesIO()
    with warnings.catch_warnings(), torch.no_grad():
        # The tracer warns of every Python branch on a shape. A test compares the graph with torch on other shapes.
        warnings.simplefilter("ignore")
        torch.onnx.export(
            network,
            tuple(map(torch.from_numpy, sample)),
            buffer,
            dynamo=False,
            export_params=False,
            do_constant_folding=False,
            opset_version=20,
            input_names=Batch._fields,
            output_names=OUTPUTS,
            dynamic_axes=axes,
        )
    return onnx.load_from_string(buffer.getvalue())


def _quantise_nodes(nodes: list[onnx.NodeProto], weights: dict[str, NDArray[Any]]) -> list[onnx.NodeProto]:
    """Rewrite linear layers and embedding tables, and replace their weights in place."""
    eligible = {name for name, array in weights.items() if array.ndim == 2 and block_size(array.shape[1])}
    transposed = {n.output[0]: n.input[0] for n in nodes if n.op_type == "Transpose" and n.input[0] in eligible}

    def shrink(name: str) -> tuple[int, ...]:
        if name + SCALE_SUFFIX not in weights:
            weights[name], weights[name + SCALE_SUFFIX] = quantise(weights[name])
        return weights[name].shape

    rewritten = []
    for node in nodes:
        if node.op_type == "MatMul" and node.input[1] in transposed:
            name = transposed[node.input[1]]
            rewritten.append(_linear(node, name, *shrink(name)))
        elif node.op_type == "Gather" and node.input[0] in eligible:
            shrink(node.input[0])
            rewritten += _embedding(node)
        elif node.output[0] not in transposed:
            rewritten.append(node)
    return rewritten


def _linear(node: onnx.NodeProto, weight: str, rows: int, blocks: int, size: int) -> onnx.NodeProto:
    return helper.make_node(
        "MatMulNBits",
        [node.input[0], weight, weight + SCALE_SUFFIX],
        node.output,
        domain=_RUNTIME_DOMAIN,
        K=blocks * size,
        N=rows,
        bits=8,
        block_size=size,
        accuracy_level=_INTEGER_ARITHMETIC,
    )


def _embedding(node: onnx.NodeProto) -> list[onnx.NodeProto]:
    """Only the rows that are looked up get restored, as `quantisation.restore` would."""
    (table, ids), result = node.input, node.output[0]
    steps: list[tuple[str, list[str], str, dict[str, Any]]] = [
        ("Constant", [], "zero", {"value_float": float(ZERO)}),
        ("Constant", [], "last", {"value_ints": [-1]}),
        ("Constant", [], "shape", {"value_ints": [0, 0, -1]}),
        ("Gather", [table, ids], "bytes", {}),
        ("Gather", [table + SCALE_SUFFIX, ids], "scales", {}),
        ("Cast", [f"{result}/bytes"], "floats", {"to": onnx.TensorProto.FLOAT}),
        ("Sub", [f"{result}/floats", f"{result}/zero"], "centred", {}),
        ("Unsqueeze", [f"{result}/scales", f"{result}/last"], "factors", {}),
        ("Mul", [f"{result}/centred", f"{result}/factors"], "blocks", {}),
    ]
    nodes = [helper.make_node(op, inputs, [f"{result}/{name}"], **values) for op, inputs, name, values in steps]
    return [*nodes, helper.make_node("Reshape", [f"{result}/blocks", f"{result}/shape"], [result])]


def _stub(weight: tuple[str, NDArray[Any]]) -> onnx.TensorProto:
    name, array = weight
    stub = onnx.TensorProto(
        name=name, dims=array.shape, data_type=helper.np_dtype_to_tensor_dtype(np.dtype(array.dtype))
    )
    stub.data_location = onnx.TensorProto.EXTERNAL
    stub.external_data.add(key="location", value="weights.npz")
    return stub
