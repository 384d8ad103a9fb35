"""Makes ONNX models from checkpoints."""

from typing import Any

import ml_dtypes  # noqa: F401 (teaches numpy the bfloat16 that safetensors reads)
import numpy as np
import onnx
from huggingface_hub import hf_hub_download
from onnx import TensorProto, helper, numpy_helper
from onnxruntime.quantization.matmul_nbits_quantizer import MatMulNBitsQuantizer
from safetensors.numpy import load_file

from .model import Array


class Graph:
    """Writes a checkpoint's network as ONNX, which spares installing torch."""

    def __init__(self, repository: str) -> None:
        checkpoint = load_file(hf_hub_download(repository, "model.safetensors"))
        self.weights = {name: value.astype(np.float32) for name, value in checkpoint.items()}
        self.proto = helper.make_graph([], repository, [], [])

    def add(
        self, op: str, outputs: str | list[str], *inputs: str | Array, **attributes: Any
    ) -> str:
        """Adds a node, and returns its first output. An array becomes an initializer."""
        outputs = [outputs] if isinstance(outputs, str) else outputs
        names = [
            value if isinstance(value, str) else self.constant(f"{outputs[0]}.{index}", value)
            for index, value in enumerate(inputs)
        ]
        domain, _, op = op.rpartition(".")
        node = helper.make_node(op, names, outputs, outputs[0], domain=domain, **attributes)
        self.proto.node.append(node)
        return outputs[0]

    def constant(self, name: str, value: Array) -> str:
        self.proto.initializer.append(numpy_helper.from_array(value, name))
        return name

    def input(self, name: str, shape: list[int | str], dtype: int = TensorProto.FLOAT) -> str:
        self.proto.input.append(helper.make_tensor_value_info(name, dtype, shape))
        return name

    def finish(self, outputs: list[str]) -> onnx.ModelProto:
        for name in outputs:
            self.proto.output.append(helper.make_tensor_value_info(name, TensorProto.FLOAT, None))
        opsets = [helper.make_opsetid("", 21), helper.make_opsetid("com.microsoft", 1)]
        return helper.make_model(self.proto, opset_imports=opsets, ir_version=10)


def quantize_to_int4(model: onnx.ModelProto) -> onnx.ModelProto:
    quantizer = MatMulNBitsQuantizer(model, block_size=32, is_symmetric=True)
    quantizer.process()
    quantized: onnx.ModelProto = quantizer.model.model
    return quantized
