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
from codalta.mentions.neural.runner import OUTPUTS, OVERFLOW, StoredNetwork
from codalta.training.neural.integer_graph import RUNTIME_DOMAIN, overflow_test, quantise_nodes


def export(network: Network) -> StoredNetwork:
    network = network.cpu().eval()
    model = _trace(network)
    graph = model.graph
    state = {name: tensor.numpy() for name, tensor in network.state_dict().items()}
    used = {name for node in graph.node for name in node.input}
    weights = {name: array for name, array in state.items() if name in used}
    nodes = [*quantise_nodes(graph.node, weights), *overflow_test(OVERFLOW)]
    inputs = [value for value in graph.input if value.name in Batch._fields]
    outputs = [*graph.output, helper.make_tensor_value_info(OVERFLOW, onnx.TensorProto.INT32, None)]
    model.graph.CopyFrom(helper.make_graph(nodes, "codalta", inputs, outputs, list(map(_stub, weights.items()))))
    model.opset_import.append(helper.make_opsetid(RUNTIME_DOMAIN, 1))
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


def _stub(weight: tuple[str, NDArray[Any]]) -> onnx.TensorProto:
    name, array = weight
    stub = onnx.TensorProto(
        name=name, dims=array.shape, data_type=helper.np_dtype_to_tensor_dtype(np.dtype(array.dtype))
    )
    stub.data_location = onnx.TensorProto.EXTERNAL
    stub.external_data.add(key="location", value="weights.npz")
    return stub
