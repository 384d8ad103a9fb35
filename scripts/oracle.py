"""Expected values from ONNX Runtime that do not depend on the host's instruction set.

On x86 without VNNI, ONNX Runtime multiplies u8 by s8 with `vpmaddubsw`, which saturates the sum
of two products to 16 bits: 255 * 127 + 255 * 127 gives 32767. Its u8 by u8 kernels are exact
everywhere. So signed weights and their zero points both get 128 added, which changes no result.
"""

import copy
import os
from typing import Any

# ONNX Runtime reads this when it starts.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import numpy as np
import onnx
import onnxruntime
from numpy.typing import NDArray
from onnx import TensorProto, helper, numpy_helper

# The operators that multiply bytes, with the positions of each weight and of its zero point.
WEIGHTS = {
    "ConvInteger": [(1, 3)],
    "DynamicQuantizeLSTM": [(1, 9), (2, 11)],
    "DynamicQuantizeMatMul": [(1, 3)],
    "MatMulInteger": [(1, 3)],
    "MatMulIntegerToFloat": [(1, 5)],
    "QAttention": [(1, 7)],
    "QGemm": [(3, 5)],
    "QLinearConv": [(3, 5)],
    "QLinearMatMul": [(3, 5)],
}


def list_graphs(graph: onnx.GraphProto) -> list[onnx.GraphProto]:
    """This one, and the branches and bodies within it."""
    inner = [item.g for node in graph.node for item in node.attribute if item.HasField("g")]
    return [graph, *(found for each in inner for found in list_graphs(each))]


def find_element_types(model: onnx.ModelProto) -> dict[str, int]:
    types: dict[str, int] = {}
    for graph in list_graphs(onnx.shape_inference.infer_shapes(model).graph):
        values = [*graph.input, *graph.value_info, *graph.output]
        types |= {value.name: value.type.tensor_type.elem_type for value in values}
        types |= {tensor.name: tensor.data_type for tensor in graph.initializer}
    return types


def add_128(graph: onnx.GraphProto, signed: str, number: int) -> str:
    """Appends nodes that turn s8 codes into u8 ones. An absent zero point stands for 0."""
    stem = f"oracle/{number}/{len(graph.node)}"
    offset, wide, moved, unsigned = (f"{stem}/{index}" for index in range(4))
    value = numpy_helper.from_array(np.array(128, np.int32))
    graph.node.append(helper.make_node("Constant", [], [offset], value=value))
    graph.node.extend(
        [
            helper.make_node("Cast", [signed], [wide], to=TensorProto.INT32),
            helper.make_node("Add", [wide, offset], [moved]),
            helper.make_node("Cast", [moved], [unsigned], to=TensorProto.UINT8),
        ]
        if signed
        else [helper.make_node("Cast", [offset], [unsigned], to=TensorProto.UINT8)]
    )
    return unsigned


def make_weights_unsigned(model: onnx.ModelProto) -> onnx.ModelProto:
    model = copy.deepcopy(model)
    graphs = list_graphs(model.graph)
    if not any(node.op_type in WEIGHTS for graph in graphs for node in graph.node):
        return model
    types = find_element_types(model)
    # The inner graphs go first, since they are copied with their nodes.
    for number, graph in enumerate(reversed(graphs)):
        nodes = [copy.deepcopy(node) for node in graph.node]
        del graph.node[:]
        for node in nodes:
            for weight, zero_point in WEIGHTS.get(node.op_type, []):
                # Products of s8 by s8 are exact, and there are no kernels for s8 by u8.
                if types.get(node.input[weight]) == TensorProto.INT8 != types.get(node.input[0]):
                    node.input.extend([""] * (zero_point + 1 - len(node.input)))
                    for position in weight, zero_point:
                        node.input[position] = add_128(graph, node.input[position], number)
            graph.node.append(node)
    return model


def load(model: onnx.ModelProto) -> onnxruntime.InferenceSession:
    """The optimizer is off, since its fusions round in other places."""
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    # DynamicQuantizeLSTM chooses its ranges for each thread's part of the batch.
    options.intra_op_num_threads = 1
    exact = make_weights_unsigned(model).SerializeToString()
    return onnxruntime.InferenceSession(exact, options)


def run(model: onnx.ModelProto, feed: dict[str, NDArray[Any]]) -> list[NDArray[Any]]:
    return list(load(model).run(None, feed))
