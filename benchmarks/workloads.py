"""The benchmarks' problems: seeded data, an ONNX model, and the answer that numpy gives.

Most have one input, `x`, and one output, `y`. Their other tensors are the model's constants.
"""

import fnmatch
import itertools
import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import ml_dtypes
import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import helper, numpy_helper

Array = NDArray[Any]
Tensors = dict[str, Array]

FLOATS = {"f16": np.float16, "f32": np.float32}


def pack_nibbles(values: Array) -> Array:
    """Two to a byte along the last axis, the low one first."""
    nibbles = values.astype(np.uint8) & 15
    packed: Array = nibbles[..., ::2] | nibbles[..., 1::2] << 4
    return packed


def count_bytes(array: Array) -> int:
    return (array.size + 1) // 2 if array.dtype.name.endswith("int4") else array.nbytes


def load_tensor(path: Path) -> Array:
    return numpy_helper.to_array(onnx.load_tensor(path))


def save_tensors(folder: Path, kind: str, tensors: Tensors) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for index, (name, array) in enumerate(tensors.items()):
        onnx.save_tensor(numpy_helper.from_array(array, name), folder / f"{kind}_{index}.pb")


class Workload(ABC):
    @property
    @abstractmethod
    def name(self) -> str: ...

    @property
    def multiply_adds(self) -> int:
        return 0

    @property
    def inputs(self) -> list[str]:
        return ["x"]

    @property
    def flags(self) -> list[str]:
        """Those of qdq-compile, besides the target."""
        return []

    @abstractmethod
    def make_tensors(self) -> Tensors:
        """The same at each call."""

    @abstractmethod
    def make_nodes(self) -> list[onnx.NodeProto]:
        """From the inputs to the outputs."""

    @abstractmethod
    def compute(self, tensors: Tensors) -> Array: ...

    def compute_outputs(self, tensors: Tensors) -> Tensors:
        return {"y": self.compute(tensors)}

    @abstractmethod
    def get_tolerance(self, expected: Array) -> float:
        """How far an element may be from the expected one."""

    def write(self, root: Path) -> Path:
        """Makes a folder with model.onnx, input_N.pb and output_N.pb, unless it exists."""
        folder = root / self.name
        if (folder / "model.onnx").exists():
            return folder
        tensors = self.make_tensors()
        outputs = self.compute_outputs(tensors)
        inputs = {name: tensors.pop(name) for name in self.inputs}
        ports = [
            [
                helper.make_tensor_value_info(
                    name, helper.np_dtype_to_tensor_dtype(a.dtype), a.shape
                )
                for name, a in each.items()
            ]
            for each in (inputs, outputs)
        ]
        constants = [numpy_helper.from_array(value, name) for name, value in tensors.items()]
        graph = helper.make_graph(self.make_nodes(), self.name, ports[0], ports[1], constants)
        opsets = [helper.make_opsetid("", 21), helper.make_opsetid("com.microsoft", 1)]
        save_tensors(folder, "input", inputs)
        save_tensors(folder, "output", outputs)
        onnx.save(helper.make_model(graph, opset_imports=opsets, ir_version=10), folder / "partial")
        (folder / "partial").rename(folder / "model.onnx")
        return folder


def make_node(op: str, output: str, *inputs: str, **attributes: Any) -> onnx.NodeProto:
    return helper.make_node(op, inputs, [output], output, **attributes)


@dataclass(frozen=True, kw_only=True)
class Int8Layer(Workload):
    """Asymmetric activations, symmetric per-channel weights, a bias, and a requantized result."""

    # x86 multiplies u8 by s8, so that is what its runtimes are given.
    is_unsigned: bool = False

    def name_as(self, kind: str) -> str:
        return f"{kind}_{'u8' if self.is_unsigned else 'i8'}"

    def make_operands(self, x: Sequence[int], w: Sequence[int], channels: int) -> Tensors:
        rng = np.random.default_rng(0)
        dtype, middle = (np.uint8, 128) if self.is_unsigned else (np.int8, 0)
        # Uniform bytes deviate by 74, and this makes the results deviate by about 40 steps.
        spread = 74 * 74 * math.sqrt(math.prod(w) / channels)
        x_scale, w_scale = np.float32(0.02), rng.uniform(0.002, 0.006, channels).astype(np.float32)
        return {
            "x": rng.integers(middle - 128, middle + 128, x, dtype),
            "x_scale": np.array(x_scale),
            "x_zero": np.array(middle - 5, dtype),
            "w": rng.integers(-127, 128, w, np.int8),
            "w_scale": w_scale,
            "w_zero": np.zeros(channels, np.int8),
            "b": rng.integers(-int(spread), int(spread), channels, np.int32),
            "b_scale": x_scale * w_scale,
            "y_scale": np.array(x_scale * 0.004 * spread / 40, np.float32),
            "y_zero": np.array(middle + 3, dtype),
        }

    def requantize(self, sums: Array, tensors: Tensors) -> Array:
        real = (sums + tensors["b"]) * tensors["b_scale"].astype(np.float64)
        dtype = tensors["y_zero"].dtype
        steps = np.rint(real / tensors["y_scale"]) + tensors["y_zero"]
        result: Array = steps.clip(np.iinfo(dtype).min, np.iinfo(dtype).max).astype(dtype)
        return result

    def get_tolerance(self, expected: Array) -> float:
        return 1


@dataclass(frozen=True)
class Gemm(Int8Layer):
    m: int
    k: int
    n: int

    @property
    def name(self) -> str:
        return f"{self.name_as('gemm')}_{self.m}x{self.k}x{self.n}"

    @property
    def multiply_adds(self) -> int:
        return self.m * self.k * self.n

    def make_tensors(self) -> Tensors:
        return self.make_operands((self.m, self.k), (self.k, self.n), self.n)

    def make_nodes(self) -> list[onnx.NodeProto]:
        return [
            make_node("DequantizeLinear", "x.real", "x", "x_scale", "x_zero"),
            make_node("DequantizeLinear", "w.real", "w", "w_scale", "w_zero", axis=1),
            make_node("DequantizeLinear", "b.real", "b", "b_scale", axis=0),
            make_node("Gemm", "gemm", "x.real", "w.real", "b.real"),
            make_node("QuantizeLinear", "y", "gemm", "y_scale", "y_zero"),
        ]

    def compute(self, tensors: Tensors) -> Array:
        x = tensors["x"].astype(np.float32) - tensors["x_zero"]
        return self.requantize(x @ tensors["w"].astype(np.float32), tensors)


@dataclass(frozen=True)
class Conv(Int8Layer):
    """One square image, channels last on both sides as it is inside an optimized network."""

    size: int
    channels: int
    filters: int
    window: int
    stride: int = 1
    is_depthwise: bool = False

    @property
    def name(self) -> str:
        kind = self.name_as("depthwise" if self.is_depthwise else "conv")
        shape = f"{self.size}x{self.size}x{self.channels}x{self.filters}"
        return f"{kind}_{self.window}x{self.window}s{self.stride}_{shape}"

    @property
    def padding(self) -> int:
        return self.window // 2

    @property
    def output_size(self) -> int:
        return (self.size - 1) // self.stride + 1

    @property
    def weight_shape(self) -> tuple[int, ...]:
        return self.filters, 1 if self.is_depthwise else self.channels, self.window, self.window

    @property
    def multiply_adds(self) -> int:
        return self.output_size**2 * math.prod(self.weight_shape)

    def make_tensors(self) -> Tensors:
        image = 1, self.size, self.size, self.channels
        return self.make_operands(image, self.weight_shape, self.filters)

    def make_nodes(self) -> list[onnx.NodeProto]:
        geometry = {"pads": [self.padding] * 4, "strides": [self.stride] * 2}
        group = self.channels if self.is_depthwise else 1
        return [
            make_node("Transpose", "x.planar", "x", perm=[0, 3, 1, 2]),
            make_node("DequantizeLinear", "x.real", "x.planar", "x_scale", "x_zero"),
            make_node("DequantizeLinear", "w.real", "w", "w_scale", "w_zero", axis=0),
            make_node("DequantizeLinear", "b.real", "b", "b_scale", axis=0),
            make_node("Conv", "conv", "x.real", "w.real", "b.real", group=group, **geometry),
            make_node("QuantizeLinear", "y.planar", "conv", "y_scale", "y_zero"),
            make_node("Transpose", "y", "y.planar", perm=[0, 2, 3, 1]),
        ]

    def compute(self, tensors: Tensors) -> Array:
        x = tensors["x"].astype(np.float64) - tensors["x_zero"]
        x = np.pad(x, [(0, 0), *[(self.padding, self.padding)] * 2, (0, 0)])
        sums = np.zeros((1, self.output_size, self.output_size, self.filters))
        for row, column in np.ndindex(self.window, self.window):
            part = x[
                :, row : row + self.size : self.stride, column : column + self.size : self.stride
            ]
            w = tensors["w"][:, :, row, column].T.astype(np.float64)
            sums += part * w if self.is_depthwise else part @ w
        return self.requantize(sums, tensors)


@dataclass(frozen=True)
class Int4Matmul(Workload):
    """MatMulNBits: float activations, and 4-bit weights with a scale and a zero point a block."""

    m: int
    k: int
    n: int
    block: int
    real: str

    @property
    def name(self) -> str:
        return f"int4_{self.real}_b{self.block}_{self.m}x{self.k}x{self.n}"

    @property
    def multiply_adds(self) -> int:
        return self.m * self.k * self.n

    def make_tensors(self) -> Tensors:
        rng, blocks = np.random.default_rng(0), self.k // self.block
        return {
            "x": rng.standard_normal((self.m, self.k), np.float32).astype(FLOATS[self.real]),
            "w": rng.integers(0, 256, (self.n, blocks, self.block // 2), np.uint8),
            "scale": rng.uniform(0.002, 0.006, (self.n, blocks)).astype(FLOATS[self.real]),
            "zero": pack_nibbles(rng.integers(6, 10, (self.n, blocks))),
        }

    def make_nodes(self) -> list[onnx.NodeProto]:
        shape = {"K": self.k, "N": self.n, "bits": 4, "block_size": self.block}
        inputs = "x", "w", "scale", "zero"
        return [make_node("MatMulNBits", "y", *inputs, domain="com.microsoft", **shape)]

    @staticmethod
    def unpack(packed: Array) -> Array:
        return np.stack([packed & 15, packed >> 4], -1).reshape(*packed.shape[:-1], -1)

    def compute(self, tensors: Tensors) -> Array:
        w = self.unpack(tensors["w"]).astype(np.float32)
        w -= self.unpack(tensors["zero"])[..., None]
        w *= tensors["scale"].astype(np.float32)[..., None]
        y: Array = tensors["x"].astype(np.float32) @ w.reshape(self.n, self.k).T
        return y.astype(FLOATS[self.real])

    def get_tolerance(self, expected: Array) -> float:
        return float(np.abs(expected).max()) * (2e-3 if self.real == "f16" else 1e-5)


@dataclass(frozen=True)
class Conversion(Workload):
    """Quantizes f32 to signed integers with a zero point, or dequantizes them."""

    # "quantize" or "dequantize".
    direction: str
    bits: int
    # "tensor", "axis0", "axis1", or "blocked" along axis 1.
    granularity: str
    rows: int = 4096
    columns: int = 4096
    block: int = 32

    @property
    def name(self) -> str:
        return f"{self.direction}_i{self.bits}_{self.granularity}_{self.rows}x{self.columns}"

    @property
    def limit(self) -> int:
        return 1 << self.bits - 1

    @property
    def storage(self) -> Any:
        return np.int8 if self.bits == 8 else ml_dtypes.int4

    @property
    def parameter_shape(self) -> tuple[int, ...]:
        blocks = self.rows, self.columns // self.block
        each = {"tensor": (), "axis0": (self.rows,), "axis1": (self.columns,), "blocked": blocks}
        return each[self.granularity]

    @property
    def size(self) -> int:
        """The bytes of the input, the output, the scales and the zero points."""
        return (self.rows * self.columns + math.prod(self.parameter_shape)) * (32 + self.bits) // 8

    def broadcast(self, parameter: Array) -> Array:
        parameter = parameter.astype(np.float32)
        if self.granularity == "blocked":
            return parameter.repeat(self.block, axis=1)
        return parameter[:, None] if self.granularity == "axis0" else parameter

    def make_tensors(self) -> Tensors:
        rng, shape = np.random.default_rng(0), (self.rows, self.columns)
        scale = rng.uniform(0.01, 0.03, self.parameter_shape).astype(np.float32)
        zero = rng.choice([-3, -1, 1, 2], scale.shape).astype(self.storage)
        if self.direction == "dequantize":
            x = rng.integers(-self.limit, self.limit, shape, np.int8).astype(self.storage)
        else:
            # Some of these saturate, and one in 64 is next to a tie.
            reach = 80 * self.limit
            x = rng.integers(-reach, reach, shape, np.int16) * (self.broadcast(scale) / 64)
        return {"x": x, "scale": scale, "zero": zero}

    def make_nodes(self) -> list[onnx.NodeProto]:
        axis = int(self.granularity != "axis0")
        size = self.block if self.granularity == "blocked" else 0
        op = f"{self.direction.title()}Linear"
        return [make_node(op, "y", "x", "scale", "zero", axis=axis, block_size=size)]

    def compute(self, tensors: Tensors) -> Array:
        scale, zero = self.broadcast(tensors["scale"]), self.broadcast(tensors["zero"])
        result: Array
        if self.direction == "dequantize":
            result = (tensors["x"].astype(np.float32) - zero) * scale
        else:
            result = (np.rint(tensors["x"] / scale) + zero).clip(-self.limit, self.limit - 1)
            result = result.astype(np.int8).astype(self.storage)
        return result

    def get_tolerance(self, expected: Array) -> float:
        return 0


WORKLOADS: list[Workload] = [
    Gemm(4096, 4096, 4096),
    Gemm(512, 1024, 1024),
    Gemm(128, 384, 1536),
    Gemm(197, 768, 3072),
    *(
        Int4Matmul(m, 4096, n, block, real)
        for real, block, m, n in itertools.product(FLOATS, (128, 32), (1, 16, 512), (4096, 11008))
    ),
    # ResNet-50's stem, an early and a late layer of each other kind, and a layer of MobileNet.
    Conv(224, 3, 64, window=7, stride=2),
    Conv(56, 64, 64, window=3),
    Conv(14, 256, 256, window=3),
    Conv(56, 64, 256, window=1),
    Conv(14, 1024, 256, window=1),
    Conv(56, 128, 128, window=3, is_depthwise=True),
    *(
        Conversion(direction, bits, granularity)
        for direction in ("quantize", "dequantize")
        for bits in (8, 4)
        for granularity in ("tensor", "axis0", "axis1", "blocked")
    ),
]


def is_selected(name: str, patterns: Sequence[str]) -> bool:
    """Whether the name starts with one of the shell patterns, or there are none."""
    return not patterns or any(fnmatch.fnmatch(name, f"{pattern}*") for pattern in patterns)
