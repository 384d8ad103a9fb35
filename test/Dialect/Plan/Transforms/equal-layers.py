# RUN: rm -rf %t && mkdir %t && cd %t && %python %s
"""Layers that differ only in their weights share their kernels, however many there are. These
are quantized dynamically, with one scale and zero point each, and conditioned on one vector."""

import subprocess

import numpy as np
import onnx
from onnx import numpy_helper

LAYER = """
    gain{i} = MatMul(style, g{i})
    scaled{i} = Mul(x{i}, gain{i})
    codes{i}, scale{i}, zero{i} = DynamicQuantizeLinear(scaled{i})
    sums{i} = MatMulInteger(codes{i}, w{i}, zero{i}, z{i})
    both{i} = Mul(scale{i}, s{i})
    reals{i} = Cast<to = 1>(sums{i})
    x{next} = Mul(reals{i}, both{i})"""


def count_kernels(layers):
    body = "".join(LAYER.format(i=i, next=i + 1) for i in range(layers))
    model = onnx.parser.parse_model(
        '<ir_version: 10, opset_import: ["": 21]>'
        f"layers (float[rows,16] x0, float[1,8] style) => (x{layers}) {{ {body} }}"
    )
    random = np.random.default_rng(0)
    for i in range(layers):
        weights = {
            "g": random.normal(size=(8, 16)).astype(np.float32),
            "w": random.permutation(256).astype(np.uint8).reshape(16, 16),
            "z": np.uint8(100 + i),
            "s": np.float32(0.01 * (i + 1)),
        }
        for name, value in weights.items():
            model.graph.initializer.append(numpy_helper.from_array(value, f"{name}{i}"))
    onnx.save(model, "layers.onnx")
    subprocess.run(["qdq-translate", "--import-onnx", "layers.onnx", "-o", "in.mlir"], check=True)
    passes = ["--qdq-optimize", "--qdq-to-cpu-plan=target=cpu:avx2"]
    return subprocess.check_output(["qdq-opt", "in.mlir", *passes]).count(b"plan.kernel ")


assert count_kernels(17) == count_kernels(24) < 17
