"""Converts every code of every format of 8 bits or fewer, and the values around every tie.

The arguments choose the device. Results must be those of ONNX's reference implementation, bit
for bit, and those of our reference device, which converts floats with APFloat.
"""

# RUN: %python %s %t --device=reference
# RUN: %python %s %t --device=cpu
# RUN: %python %s %t --target=cpu:portable
# RUN: %python %s %t %gpu(gfx90a)
# RUN: %python %s %t %gpu(gfx942)
# RUN: %python %s %t %gpu(gfx950)
# RUN: %python %s %t %gpu(gfx1100)
# RUN: %python %s %t %gpu(gfx1201)

import subprocess
import sys
from pathlib import Path

import ml_dtypes
import numpy as np
import onnx
from onnx import helper, numpy_helper
from onnx.reference import ReferenceEvaluator
from onnx.reference.ops.op_dequantize_linear import DequantizeLinear_25

INTEGERS = [ml_dtypes.int2, ml_dtypes.uint2, ml_dtypes.int4, ml_dtypes.uint4, np.int8, np.uint8]
FP8 = [
    ml_dtypes.float8_e4m3fn,
    ml_dtypes.float8_e4m3fnuz,
    ml_dtypes.float8_e5m2,
    ml_dtypes.float8_e5m2fnuz,
]
FP4 = ml_dtypes.float4_e2m1fn


class DequantizeLinear(DequantizeLinear_25):
    """Left to itself, the evaluator takes opset 21's, which has no `output_dtype`."""

    op_domain = ""


def every_code(storage: type) -> np.ndarray:
    info = ml_dtypes.iinfo(storage) if storage in INTEGERS else ml_dtypes.finfo(storage)
    return np.arange(1 << info.bits, dtype=np.uint8).view(storage)


def critical_values(storage: type, real: type, scale: float) -> np.ndarray:
    """The codes' values, the ties between and beyond them, and the neighbours of each."""
    codes = np.unique(every_code(storage).astype(np.float64))
    codes = codes[np.isfinite(codes)]
    steps = np.diff(codes) / 2
    points = np.concatenate([codes, codes[:-1] + steps, codes[[0, -1]] + steps[[0, -1]] * [-1, 1]])
    points = (points * scale).astype(real)
    extremes = [-0.0, 60000 * scale, -60000 * scale]
    # ONNX's reference overflows on its way to an integer, and has no rule for NaN in fp4.
    if storage not in INTEGERS:
        extremes += [np.inf, -np.inf] + [np.nan] * (storage is not FP4)
    neighbours = [np.nextafter(points, real(end)) for end in (-np.inf, np.inf)]
    return np.concatenate([points, *neighbours, np.array(extremes, real)])


class Graph:
    """Independent conversions, each with its own inputs and output."""

    def __init__(self) -> None:
        self.nodes: list[onnx.NodeProto] = []
        self.inputs: dict[str, np.ndarray] = {}
        self.outputs: list[onnx.ValueInfoProto] = []

    def add(self, op: str, data: np.ndarray, scale: np.ndarray, result: type, **options) -> None:
        name = f"{op}_{data.dtype}_{np.dtype(result)}_{len(self.nodes)}"
        inputs = {f"{name}_data": data, f"{name}_scale": scale}
        self.inputs |= inputs
        element = helper.np_dtype_to_tensor_dtype(np.dtype(result))
        self.nodes.append(helper.make_node(op, inputs, [name], output_dtype=element, **options))
        self.outputs.append(helper.make_tensor_value_info(name, element, data.shape))

    def make_model(self) -> onnx.ModelProto:
        inputs = [
            helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(x.dtype), x.shape)
            for name, x in self.inputs.items()
        ]
        graph = helper.make_graph(self.nodes, "every_code", inputs, self.outputs)
        return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 25)])


def build() -> Graph:
    graph = Graph()
    # A scale of 1 makes the ties exact; the other tests the division.
    for real, scale in ((np.float32, 1.0), (np.float16, 0.3)):
        for storage in [*INTEGERS, *FP8, FP4]:
            scales = np.array(scale, real)
            graph.add("DequantizeLinear", every_code(storage), scales, real)
            values = critical_values(storage, real, scale)
            graph.add("QuantizeLinear", values, scales, storage)
            if storage in FP8 and real is np.float32:
                graph.add("QuantizeLinear", values, scales, storage, saturate=0)
    powers = every_code(ml_dtypes.float8_e8m0fnu)
    graph.add("DequantizeLinear", np.ones(powers.shape, FP4), powers, np.float32, axis=0)
    return graph


def main(folder: Path, device: list[str]) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    graph = build()
    model = graph.make_model()
    onnx.save(model, folder / "model.onnx")
    command = ["qdq-run", folder / "model.onnx", *device, "--verify=exact"]
    for name, value in graph.inputs.items():
        onnx.save_tensor(numpy_helper.from_array(value), folder / f"{name}.pb")
        command.append(f"--input={folder / name}.pb")
    subprocess.run([*command, f"--output-dir={folder}", "--output-format=pb"], check=True)

    evaluator = ReferenceEvaluator(model, new_ops=[DequantizeLinear])
    for index, expected in enumerate(evaluator.run(None, graph.inputs)):
        actual = numpy_helper.to_array(onnx.load_tensor(folder / f"output_{index}.pb"))
        expected_type = expected.dtype
        assert actual.dtype == expected_type
        actual, expected = actual.astype(np.float64), expected.astype(np.float64)
        name = graph.outputs[index].name
        np.testing.assert_array_equal(actual, expected, name)
        # For fp4 alone, ONNX's reference adds an absent zero point, which makes -0 positive.
        zeros = (expected == 0) & (expected_type != FP4)
        np.testing.assert_array_equal(np.signbit(actual[zeros]), np.signbit(expected[zeros]), name)


if __name__ == "__main__":
    with np.errstate(all="ignore"):
        main(Path(sys.argv[1]), sys.argv[2:])
