"""The workloads in linalg, as IREE matches them best.

This spares IREE from finding the integer contraction in a QDQ graph.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import ml_dtypes
import numpy as np
from bundles import get_type_name
from peers.layouts import prepare_int8_layer
from workloads import Array, Conv, Conversion, Gemm, Int4Matmul, Tensors, Workload


@dataclass
class Value:
    name: str
    shape: Sequence[int]
    element: str

    @property
    def type(self) -> str:
        return f"tensor<{'x'.join([*map(str, self.shape), self.element])}>"


class Function:
    """Its first argument is the input, and the others are `weights`."""

    def __init__(self) -> None:
        self.arguments: list[Value] = []
        self.weights: list[Array] = []
        self.lines: list[str] = []

    def add_argument(self, array: Array) -> Value:
        self.weights += [array] if self.arguments else []
        element = get_type_name(array).replace("u", "i")
        self.arguments.append(Value(f"%arg{len(self.arguments)}", array.shape, element))
        return self.arguments[-1]

    def emit(self, shape: Sequence[int], element: str, text: str) -> Value:
        """`@` in the text stands for the result's type."""
        result = Value(f"%v{len(self.lines)}", shape, element)
        self.lines.append(f"{result.name} = {text.replace('@', result.type)}")
        return result

    def fill(self, shape: Sequence[int], element: str) -> Value:
        empty = self.emit(shape, element, "tensor.empty() : @")
        zero = self.emit(
            (), element, f"arith.constant {'0.0' if 'f' in element else 0} : {element}"
        )
        operands = f"ins({zero.name} : {element}) outs({empty.name} : @)"
        return self.emit(shape, element, f"linalg.fill {operands} -> @")

    def generic(self, spec: str, inputs: list[Value], output: Value, body: str) -> Value:
        """`spec` is as einsum's. The body gets %a, %b, ... and %out, and yields %r."""
        *indices, result = spec.replace("->", ",").split(",")
        loops = list(dict.fromkeys(result + "".join(indices)))
        maps = [f"affine_map<({', '.join(loops)}) -> ({', '.join(x)})>" for x in (*indices, result)]
        kinds = ['"parallel"' if loop in result else '"reduction"' for loop in loops]
        scalars = [f"%{name}: {value.element}" for name, value in zip("abc", inputs)]
        return self.emit(
            output.shape,
            output.element,
            f"linalg.generic {{indexing_maps = [{', '.join(maps)}], "
            f"iterator_types = [{', '.join(kinds)}]}} {self.list_operands(inputs, output)} {{\n"
            f"^bb0({', '.join(scalars)}, %out: {output.element}):\n"
            f"{body}\nlinalg.yield %r : {output.element}\n}} -> @",
        )

    def map(self, spec: str, inputs: list[Value], element: str, body: str) -> Value:
        empty = self.emit(inputs[0].shape, element, "tensor.empty() : @")
        return self.generic(spec, inputs, empty, body)

    @staticmethod
    def list_operands(inputs: list[Value], output: Value) -> str:
        names, types = ", ".join(x.name for x in inputs), ", ".join(x.type for x in inputs)
        return f"ins({names} : {types}) outs({output.name} : @)"

    def finish(self, result: Value) -> str:
        arguments = ", ".join(f"{value.name}: {value.type}" for value in self.arguments)
        start = f"func.func @main({arguments}) -> {result.type} {{"
        return "\n".join([start, *self.lines, f"return {result.name} : {result.type}", "}\n"])


def saturate(bits: int) -> str:
    """Stores %steps."""
    return f"""
        %least = arith.constant {-(2.0 ** (bits - 1))} : f32
        %most = arith.constant {2.0 ** (bits - 1) - 1} : f32
        %above = arith.maxnumf %steps, %least : f32
        %within = arith.minnumf %above, %most : f32
        %r = arith.fptosi %within : f32 to i{bits}"""


def convolve(f: Function, conv: Conv, x: Value, w: Array, zero: int) -> Value:
    if conv.padding:
        # IREE fails on padding that no window reaches.
        size = (conv.output_size - 1) * conv.stride + conv.window
        low, high = (f"[0, {n}, {n}, 0]" for n in (conv.padding, size - conv.size - conv.padding))
        body = f"""^bb0(%n: index, %h: index, %w: index, %c: index):
            %zero = arith.constant {zero} : i8
            tensor.yield %zero : i8"""
        pad = f"tensor.pad {x.name} low{low} high{high} {{ {body} }} : {x.type} to @"
        x = f.emit((1, size, size, conv.channels), "i8", pad)
    op = "depthwise_conv_2d_nhwc_hwc" if conv.is_depthwise else "conv_2d_nhwc_fhwc"
    weights = f.add_argument(w[..., 0].transpose(1, 2, 0) if conv.is_depthwise else w)
    sums = f.fill((1, conv.output_size, conv.output_size, conv.filters), "i32")
    steps = f"strides = dense<{conv.stride}> : tensor<2xi64>, dilations = dense<1> : tensor<2xi64>"
    operands = f.list_operands([x, weights], sums)
    return f.emit(sums.shape, "i32", f"linalg.{op} {{{steps}}} {operands} -> @")


def write_int8_layer(f: Function, workload: Gemm | Conv, tensors: Tensors) -> Value:
    x = f.add_argument(tensors["x"])
    w, *vectors = prepare_int8_layer(workload, tensors)
    if isinstance(workload, Conv):
        sums, spec = convolve(f, workload, x, w, int(tensors["x_zero"])), "bhwn,n,n->bhwn"
    else:
        body = """
            %x = arith.extsi %a : i8 to i32
            %w = arith.extsi %b : i8 to i32
            %product = arith.muli %x, %w : i32
            %r = arith.addi %out, %product : i32"""
        zeros, spec = f.fill((workload.m, workload.n), "i32"), "mn,n,n->mn"
        sums = f.generic("mk,nk->mn", [x, f.add_argument(w)], zeros, body)
    body = f"""
        %sum = arith.addi %a, %b : i32
        %real = arith.sitofp %sum : i32 to f32
        %zero = arith.constant {float(tensors["y_zero"])} : f32
        %scaled = math.fma %real, %c, %zero : f32
        %steps = math.roundeven %scaled : f32 {saturate(8)}"""
    return f.map(spec, [sums, *map(f.add_argument, vectors)], "i8", body)


def write_int4_matmul(f: Function, workload: Int4Matmul, tensors: Tensors) -> Value:
    real, shape = workload.real, (workload.m, workload.n)
    x = f.add_argument(tensors["x"].reshape(workload.m, -1, workload.block))
    w, zero = (workload.unpack(tensors[name]).astype(ml_dtypes.uint4) for name in ("w", "zero"))
    body = f"""
        %wide = arith.extui %a : i4 to i32
        %stored = arith.uitofp %wide : i32 to {real}
        %wide_zero = arith.extui %c : i4 to i32
        %zero = arith.uitofp %wide_zero : i32 to {real}
        %centered = arith.subf %stored, %zero : {real}
        %r = arith.mulf %centered, %b : {real}"""
    operands = [f.add_argument(array) for array in (w, tensors["scale"], zero)]
    weights = f.map("ngk,ng,ng->ngk", operands, real, body)
    if real == "f32":
        body = "%product = arith.mulf %a, %b : f32\n%r = arith.addf %out, %product : f32"
        return f.generic("mgk,ngk->mn", [x, weights], f.fill(shape, "f32"), body)
    body = """
        %x = arith.extf %a : f16 to f32
        %w = arith.extf %b : f16 to f32
        %product = arith.mulf %x, %w : f32
        %r = arith.addf %out, %product : f32"""
    sums = f.generic("mgk,ngk->mn", [x, weights], f.fill(shape, "f32"), body)
    return f.map("mn->mn", [sums], "f16", "%r = arith.truncf %a : f32 to f16")


def write_conversion(f: Function, workload: Conversion, tensors: Tensors) -> Value:
    x, storage = tensors["x"], f"i{workload.bits}"
    loops, along = "mn", {"tensor": "", "axis0": "m", "axis1": "n"}.get(workload.granularity)
    if along is None:
        x, loops, along = x.reshape(workload.rows, -1, workload.block), "mgk", "mg"
    # IREE takes no tensor of half a byte.
    zero = tensors["zero"] if along else tensors["zero"].astype(np.int8)
    operands = [f.add_argument(array) for array in (x, tensors["scale"], zero)]
    body = f"%zero = arith.sitofp %c : {operands[2].element} to f32"
    if workload.direction == "quantize":
        body += f"""
            %quotient = arith.divf %a, %b : f32
            %rounded = math.roundeven %quotient : f32
            %steps = arith.addf %rounded, %zero : f32 {saturate(workload.bits)}"""
    else:
        body += f"""
            %stored = arith.sitofp %a : {storage} to f32
            %centered = arith.subf %stored, %zero : f32
            %r = arith.mulf %centered, %b : f32"""
    element = storage if workload.direction == "quantize" else "f32"
    return f.map(f"{loops},{along},{along}->{loops}", operands, element, body)


def to_bytes(array: Array) -> bytes:
    if not array.dtype.name.endswith("int4"):
        return array.tobytes()
    nibbles = np.pad(array.ravel().view(np.uint8) & 15, (0, array.size % 2))
    return bytes((nibbles[::2] | nibbles[1::2] << 4).data)


def write(workload: Workload) -> tuple[str, list[bytes]]:
    """Returns the source, and the contents of the arguments that follow the input."""
    f, tensors = Function(), workload.make_tensors()
    if isinstance(workload, Gemm | Conv):
        result = write_int8_layer(f, workload, tensors)
    elif isinstance(workload, Int4Matmul):
        result = write_int4_matmul(f, workload, tensors)
    else:
        assert isinstance(workload, Conversion)
        result = write_conversion(f, workload, tensors)
    return f.finish(result), [to_bytes(array) for array in f.weights]
