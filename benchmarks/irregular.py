#!/usr/bin/env python3
"""Measures TopK, CumSum, the scatters and NonMaxSuppression at one size and at ten times that.

    benchmarks/irregular.py                     # Times on the CPU, beside ONNX Runtime's
    benchmarks/irregular.py --target=gfx942     # Emulated instructions

Each bundle has symbolic sizes, and serves both. Every result is compared with ONNX Runtime's.
"""

import argparse
import functools
import json
import os
import tempfile
from collections.abc import Callable
from pathlib import Path

# ONNX Runtime reads this when it starts.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import numpy as np
import onnx
import onnxruntime
from bundles import run
from cpu_runtimes import Buffer, OnnxRuntime, Problem, Qdq
from cpu_timing import take_turns
from tables import format_count, format_table
from workloads import Array

RANDOM = np.random.default_rng(0)
# A graph in ONNX's text form, and its inputs at a size.
Case = tuple[str, Callable[[int], list[Array]]]


def reals(*shape: int) -> Array:
    return RANDOM.standard_normal(shape, np.float32)


def top_k(k: str, draw: Callable[[int, int], Array] = reals) -> Case:
    count = "Shape<start = 1>(x)" if k == "n" else f"Constant<value_ints = [{k}]>()"
    body = f"k = {count} y, i = TopK(x, k)"
    return f"(float[1, n] x) => (float[1, ?] y, int64[1, ?] i) {{ {body} }}", lambda n: [draw(1, n)]


def scatter(operator: str, reduction: str, share: float = 1, width: int = 1) -> Case:
    """Into `n` elements go `share` times as many, in rows of `width`, at random indices."""
    ports = f"float[n, {width}] x, int64[m, 1] i, float[m, {width}] u"
    body = f'y = {operator}<reduction = "{reduction}">(x, i, u)'

    def draw(size: int) -> list[Array]:
        n, m = size // width, int(size * share) // width
        return [reals(n, width), RANDOM.integers(0, n, (m, 1)), reals(m, width)]

    return f"({ports}) => (float[n, {width}] y) {{ {body} }}", draw


def draw_detections(size: int) -> list[Array]:
    """One score in 500 passes."""
    count = size // 80
    boxes = RANDOM.random((1, count, 4), np.float32) * np.array([1, 1, 0.4, 0.4], np.float32)
    return [boxes, RANDOM.random((1, 80, count), np.float32)]


CUMSUM = "(float[n] x) => (float[n] y) { a = Constant<value_int = 0>() y = CumSum(x, a) }"
SUPPRESSION = """(float[1, n, 4] b, float[1, 80, n] s) => (int64[?, 3] y) {
    k = Constant<value_ints = [100]>()
    overlap = Constant<value_floats = [0.5]>()
    least = Constant<value_floats = [0.998]>()
    y = NonMaxSuppression<center_point_box = 1>(b, s, k, overlap, least) }"""
CASES: dict[str, Case] = {
    "TopK, k = 1": top_k("1"),
    "TopK, k = 50": top_k("50"),
    "TopK, k = 1000": top_k("1000"),
    "TopK, k = 50, ascending": top_k("50", lambda rows, n: np.sort(reals(rows, n))),
    "TopK, all": top_k("n"),
    "CumSum": (CUMSUM, lambda n: [reals(n)]),
    "ScatterElements": scatter("ScatterElements", "none"),
    "ScatterElements, add": scatter("ScatterElements", "add"),
    "ScatterElements, 1% of the elements": scatter("ScatterElements", "none", share=0.01),
    "ScatterND": scatter("ScatterND", "none"),
    "ScatterND, max": scatter("ScatterND", "max"),
    "ScatterND, add, rows of 100": scatter("ScatterND", "add", width=100),
    "NonMaxSuppression, 80 classes": (SUPPRESSION, draw_detections),
}


def expect_close(actual: list[Array], expected: list[Array]) -> None:
    for got, want in zip(actual, expected, strict=True):
        # A GPU adds a long row in another order.
        error = 1e-4 * np.abs(want).max(initial=0) if want.dtype.kind == "f" else 0
        np.testing.assert_allclose(got, want, rtol=0, atol=error)


def make_problem(model: Path, inputs: list[Array]) -> Problem:
    """Its outputs are ONNX Runtime's. One thread keeps duplicate indices in order."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(model, options)
    feed = {port.name: x for port, x in zip(session.get_inputs(), inputs, strict=True)}
    outputs = session.run(None, feed)
    return Problem(model, [*map(Buffer, inputs)], [*map(Buffer, outputs)], is_specialized=True)


def time_on_cpu(args: argparse.Namespace, bundle: Path, problem: Problem) -> list[float]:
    expected = [buffer.read().copy() for buffer in problem.outputs]
    ours = Qdq(problem, args.threads, args.build / "lib/libQDQ.so", bundle)
    expect_close(ours.compute(), expected)
    peer = OnnxRuntime(problem, args.threads, {})
    own, [theirs] = take_turns(ours.run, [peer.run], rounds=3, burst=0.02)
    return [min(own), min(theirs)]


def count_instructions(args: argparse.Namespace, bundle: Path, problem: Problem) -> list[float]:
    folder = bundle.parent
    flags = ["--device=emulator", "--profile=json", f"--output-dir={folder}"]
    for name, buffer in zip(problem.input_names, problem.inputs, strict=True):
        np.save(folder / f"{name}.npy", buffer.read())
        flags.append(f"--input={name}={folder}/{name}.npy")
    launches = json.loads(run(args.build / "bin/qdq-run", bundle, *flags).stdout)["launches"]
    actual = [np.load(folder / f"output_{number}.npy") for number in range(len(problem.outputs))]
    expect_close(actual, [buffer.read() for buffer in problem.outputs])
    return [sum(launch["instructions"]["total"] for launch in launches)]


def measure(args: argparse.Namespace, folder: Path, name: str) -> list[str]:
    text, draw = CASES[name]
    model, bundle = folder / "model.onnx", folder / "bundle"
    onnx.save(onnx.parser.parse_model(f'<ir_version: 10, opset_import: ["": 21]> g {text}'), model)
    run(args.build / "bin/qdq-compile", model, f"--target={args.target}", "-o", bundle)
    on_cpu = args.target.startswith("cpu")
    take = functools.partial(time_on_cpu if on_cpu else count_instructions, args, bundle)
    small, large = (take(make_problem(model, draw(size))) for size in (args.size, 10 * args.size))
    if not on_cpu:
        return [name, format_count(small[0]), f"{large[0] / small[0]:.1f}"]
    growths = [f"{after / before:.1f}" for before, after in zip(small, large)]
    return [name, *(f"{time:.3f}" for time in small), f"{small[0] / small[1]:.2f}", *growths]


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("words", nargs="*", help="only the cases whose names have one of these")
    parser.add_argument("--build", type=Path, default=Path(__file__).parents[1] / "build")
    parser.add_argument("--target", default="cpu")
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--size", type=int, default=150_000, help="the elements of the first run")
    args = parser.parse_args()

    header = ["Case", "Instructions", "Growth at 10 times the size"]
    if args.target.startswith("cpu"):
        header[1:] = ["QDQ, ms", "ONNX Runtime, ms", "Ratio", header[2], "ONNX Runtime's growth"]
    names = [name for name in CASES if any(word in name for word in args.words or [""])]
    with tempfile.TemporaryDirectory() as folder:
        print(format_table(header, [measure(args, Path(folder), name) for name in names]))


if __name__ == "__main__":
    main()
