#!/usr/bin/env python3
"""Measures how qdq-compile's time and memory grow with a model's nodes and weights.

Each family of models is compiled at one size, twice, and at ten times that
size. The run fails if the processor time grows more than twelvefold, if the
peak memory passes 2.5 times the weights plus 400 MB, or if the two bundles of
one model differ.

Needs: pip install onnx
"""

import argparse
import filecmp
import os
import shlex
import subprocess
import sys
import tempfile
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import TensorProto, helper, numpy_helper

MEGABYTE = 10**6


class Graph:
    def __init__(self) -> None:
        self.proto = helper.make_graph([], "model", [], [])
        self.random = np.random.default_rng(0)

    def input(self, *shape: int, dtype: int = TensorProto.FLOAT) -> str:
        self.proto.input.append(helper.make_tensor_value_info("x", dtype, shape))
        return "x"

    def constant(self, value: NDArray[Any]) -> str:
        name = f"w{len(self.proto.initializer)}"
        self.proto.initializer.append(numpy_helper.from_array(value, name))
        return name

    def floats(self, *shape: int) -> str:
        return self.constant(np.asarray(self.random.random(shape, np.float32) + 0.5, np.float32))

    def codes(self, *shape: int, dtype: type = np.int8) -> str:
        return self.constant(self.random.integers(0, 256, shape, np.uint8).view(dtype))

    def add(self, op: str, *inputs: str, **attributes: Any) -> str:
        name = f"n{len(self.proto.node)}"
        domain, _, op = op.rpartition(".")
        self.proto.node.append(helper.make_node(op, inputs, [name], domain=domain, **attributes))
        return name

    def requantize(self, x: str) -> str:
        parameters = self.floats(), self.codes()
        return self.add("DequantizeLinear", self.add("QuantizeLinear", x, *parameters), *parameters)

    def int8_layer(self, x: str, k: int, n: int) -> str:
        weight = self.add("DequantizeLinear", self.codes(k, n), self.floats(n), axis=1)
        return self.requantize(self.add("MatMul", x, weight))

    def int4_layer(self, x: str, k: int, n: int) -> str:
        inputs = x, self.codes(n, k // 128, 64, dtype=np.uint8), self.floats(n * k // 128)
        return self.add("com.microsoft.MatMulNBits", *inputs, K=k, N=n, bits=4, block_size=128)

    def repeat(self, nodes: int, x: str, block: Callable[[str], str]) -> str:
        while len(self.proto.node) < nodes:
            x = block(x)
        return x


def int8_layers(graph: Graph, nodes: int) -> str:
    x = graph.requantize(graph.input(8, 32))
    return graph.repeat(nodes, x, lambda x: graph.int8_layer(x, 32, 32))


def residual_blocks(graph: Graph, nodes: int) -> str:
    def block(x: str) -> str:
        y = graph.add("LayerNormalization", x, graph.floats(128))
        return graph.add("Add", x, graph.add("Gelu", graph.int4_layer(y, 128, 128)))

    return graph.repeat(nodes, graph.input(8, 128), block)


def elementwise_chain(graph: Graph, nodes: int) -> str:
    def block(x: str) -> str:
        return graph.add("Relu", graph.add("Add", x, graph.floats(32)))

    return graph.repeat(nodes, graph.input(8, 32), block)


def moves_between_quantizers(graph: Graph, nodes: int) -> str:
    def block(x: str) -> str:
        return graph.add("Reshape", graph.add("Transpose", x), graph.add("Shape", x))

    return graph.requantize(graph.repeat(nodes, graph.requantize(graph.input(6, 10)), block))


def branches(graph: Graph, nodes: int) -> str:
    x = graph.requantize(graph.input(8, 32))
    parts = [graph.requantize(graph.add("Mul", x, graph.floats(32))) for _ in range(nodes // 3)]
    return graph.add("Concat", *parts, axis=0)


def many_matrices(graph: Graph, megabytes: int) -> str:
    x = graph.input(1, 2048)
    for _ in range(megabytes // 2):
        x = graph.int4_layer(x, 2048, 2048)
    return x


def one_int8_matrix(graph: Graph, megabytes: int) -> str:
    return graph.int8_layer(graph.requantize(graph.input(64, 4000)), 4000, megabytes * 250)


def one_int4_matrix(graph: Graph, megabytes: int) -> str:
    return graph.int4_layer(graph.input(1, 4096), 4096, megabytes * 460)


def one_embedding(graph: Graph, megabytes: int) -> str:
    tokens = graph.input(16, dtype=TensorProto.INT64)
    return graph.add("Gather", graph.floats(megabytes * 250, 1000), tokens)


class Family(NamedTuple):
    build: Callable[[Graph, int], str]
    size: int
    unit: str


FAMILIES = {
    family.build.__name__: family
    for family in [
        Family(int8_layers, 1000, "nodes"),
        Family(residual_blocks, 1000, "nodes"),
        Family(elementwise_chain, 1000, "nodes"),
        Family(moves_between_quantizers, 1000, "nodes"),
        Family(branches, 1000, "nodes"),
        Family(many_matrices, 50, "MB"),
        Family(one_int8_matrix, 50, "MB"),
        Family(one_int4_matrix, 50, "MB"),
        Family(one_embedding, 50, "MB"),
    ]
}


def write_model(name: str, size: int, path: Path, external: bool) -> int:
    """Returns the bytes of the weights."""
    graph = Graph()
    output = FAMILIES[name].build(graph, size)
    graph.proto.output.append(helper.make_tensor_value_info(output, TensorProto.FLOAT, None))
    weights = sum(len(tensor.raw_data) for tensor in graph.proto.initializer)
    opsets = [helper.make_opsetid("", 21), helper.make_opsetid("com.microsoft", 1)]
    model = helper.make_model(graph.proto, opset_imports=opsets)
    onnx.save(model, path, save_as_external_data=external)
    return weights


class Cost(NamedTuple):
    seconds: float
    peak: int


def compile_model(command: list[str], model: Path, bundle: Path) -> Cost:
    process = subprocess.Popen([*command, model, "-o", bundle], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"error: {model.name} did not compile")
    return Cost(usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024)


def measure(name: str, command: list[str], external: bool, folder: Path) -> bool:
    family = FAMILIES[name]
    small, large = folder / f"{name}.onnx", folder / f"{name}_x10.onnx"
    # A child's peak memory starts from its parent's, so this process must stay small.
    with ProcessPoolExecutor(1) as pool:
        pool.submit(write_model, name, family.size, small, external).result()
        weights = pool.submit(write_model, name, 10 * family.size, large, external).result()

    first, second = folder / "first", folder / "second"
    before = min(compile_model(command, small, bundle) for bundle in (first, second))
    same = not any(filecmp.cmpfiles(first, second, os.listdir(first), shallow=False)[1:])
    after = compile_model(command, large, first)
    growth, allowed = after.seconds / before.seconds, 2.5 * weights + 400 * MEGABYTE
    print(
        f"| {name} | {family.size} {family.unit} | {before.seconds:.2f} | {after.seconds:.2f} "
        f"| {growth:.1f} | {after.peak / MEGABYTE:.0f} | {allowed / MEGABYTE:.0f} "
        f"| {'yes' if same else 'NO'} |",
        flush=True,
    )
    return growth <= 12 and after.peak <= allowed and same


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--family", action="append", choices=FAMILIES, help="all by default")
    parser.add_argument("--external", action="store_true", help="save weights as external data")
    parser.add_argument(
        "--compile",
        default="build/bin/qdq-compile --target=gfx942 --cache=false",
        help="the command to measure (default: %(default)s)",
    )
    args = parser.parse_args()

    print("| Family | Size | Seconds | At 10x | Growth | Peak MB at 10x | Allowed | Same bytes |")
    print("| --- " * 8 + "|")
    passed = True
    for name in args.family or FAMILIES:
        with tempfile.TemporaryDirectory() as folder:
            passed &= measure(name, shlex.split(args.compile), args.external, Path(folder))
    return 0 if passed else 1


if __name__ == "__main__":
    sys.exit(main())
