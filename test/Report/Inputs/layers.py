"""A model of equal layers, whose nodes are named as PyTorch's exporter names them."""

import subprocess

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

LAYERS, WIDTH, WIDE = 8, 32, 128


def run(*command, status=0):
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == status, done
    return done.stdout


def save(path, *, misquantized, head="/head/MatMul"):
    """Each layer has a wide matmul on int4 weights and a narrower one on codes. With
    `misquantized`, the scales of the latter run along its sum, which keeps it in float."""
    numbers = np.random.default_rng(0)
    nodes, constants = [], []

    def add(name, op, *inputs, **attributes):
        names = []
        for value in inputs:
            if not isinstance(value, str):
                constants.append(numpy_helper.from_array(value, f"c{len(constants)}"))
                value = constants[-1].name
            names.append(value)
        nodes.append(helper.make_node(op, names, [f"v{len(nodes)}"], name, **attributes))
        return nodes[-1].output[0]

    x, step = "x", np.array(0.05, np.float32)
    for index in range(LAYERS):
        up, down = f"/layers.{index}/up", f"/layers.{index}/down"
        packed = numbers.integers(0, 256, (WIDE, 1, WIDTH // 2), np.uint8)
        sizes = {"K": WIDTH, "N": WIDE, "bits": 4, "block_size": WIDTH}
        scales = np.full(WIDE, 0.04, np.float32)
        x = add(f"{up}/MatMul", "MatMulNBits", x, packed, scales, domain="com.microsoft", **sizes)
        x = add(f"{up}/Tanh", "Tanh", x)
        x = add(f"{down}/Q", "QuantizeLinear", x, step, np.array(0, np.int8))
        x = add(f"{down}/DQ", "DequantizeLinear", x, step, np.array(0, np.int8))
        codes = numbers.integers(-127, 128, (WIDE, WIDTH), np.int8)
        axis = 0 if misquantized else 1
        scales = numbers.uniform(1e-3, 2e-3, codes.shape[axis]).astype(np.float32)
        weights = add(f"{down}/weights", "DequantizeLinear", codes, scales, axis=axis)
        x = add(f"{down}/MatMul", "MatMul", x, weights)
    x = add(head, "MatMul", x, numbers.standard_normal((WIDTH, 4), np.float32))

    ports = [("x", ["rows", WIDTH]), (x, ["rows", 4])]
    ports = [[helper.make_tensor_value_info(n, TensorProto.FLOAT, shape)] for n, shape in ports]
    opsets = [helper.make_opsetid("", 21), helper.make_opsetid("com.microsoft", 1)]
    graph = helper.make_graph(nodes, "layers", *ports, constants)
    onnx.save(helper.make_model(graph, opset_imports=opsets, ir_version=10), path)
