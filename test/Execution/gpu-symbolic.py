# RUN: %python %s %t gfx942 gfx1100
"""Compiles each model once, and runs it at sizes on both sides of every limit: FOLDER CHIP...

Between them the sizes must reach every variant of every kernel. ONNX's own evaluator gives the
expected values. Set ONLY to a part of a case's name to run just that.
"""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
from onnx import helper, numpy_helper, parser
from onnx.reference import ReferenceEvaluator

RANDOM = np.random.default_rng(0)


def integers(*shape):
    return RANDOM.integers(-7, 8, shape).astype(np.int8)


def attention(kind):
    return f"""
        ({kind}[2, m, 32] q, {kind}[2, n, 32] k, {kind}[2, n, 32] v, {kind}[n] mask) => (y) {{
          keys = Transpose<perm = [0, 2, 1]>(k)
          products = MatMul(q, keys)
          scores = Add(products, mask)
          weights = Softmax(scores)
          y = MatMul(weights, v)
        }}"""


ROWS = [0, 1, 7, 8, 17, 100, 300, 1031, 8200]
PRODUCTS = [(1, 1, 1, 1), (2, 3, 2, 0), (0, 5, 5, 5), (3, 17, 35, 15), (1, 16, 16, 64)]
PRODUCTS += [(2, 33, 3, 65), (1, 70, 70, 257), (1, 300, 18, 130), (1, 8200, 5, 3)]
QUERIES_AND_KEYS = [(1, 1), (0, 3), (3, 3), (17, 18), (5, 128), (20, 129), (3, 401), (18, 1030)]

# The graph, its weights, its symbols, their values in each run, and the tolerance.
CASES = {
    "packed": (
        "(int8[m, 96] x) => (y) { y = MatMulInteger(x, w) }",
        {"w": integers(96, 72)},
        "m",
        ROWS,
        0,
    ),
    "int4": (
        """(float[m, 64] x) => (y) {
             w = DequantizeLinear<axis = 0, block_size = 32>(codes, scales)
             y = MatMul(x, w)
           }""",
        {
            "codes": helper.make_tensor("", onnx.TensorProto.INT4, [64, 64], integers(64 * 64)),
            "scales": RANDOM.random((2, 64), np.float32),
        },
        "m",
        ROWS,
        1e-5,
    ),
    "int8_product": (
        "(int8[b, m, k] x, int8[b, k, n] w) => (y) { y = MatMulInteger(x, w) }",
        {},
        "bmnk",
        PRODUCTS,
        0,
    ),
    "f16_product": (
        """(float16[b, m, k] x, float16[b, n, k] w, float16[n] bias) => (y) {
             columns = Transpose<perm = [0, 2, 1]>(w)
             product = MatMul(x, columns)
             y = Add(product, bias)
           }""",
        {},
        "bmnk",
        PRODUCTS,
        3e-3,
    ),
    "softmax": (
        "(float[m, n] x) => (y) { y = Softmax(x) }",
        {},
        "mn",
        [(0, 4), (1, 1), (70, 3), (3, 64), (5, 65), (2, 2048), (2, 2051)],
        1e-5,
    ),
    "depthwise": (
        """(float[b, h, w, 16] x) => (y) {
             planes = Transpose<perm = [0, 3, 1, 2]>(x)
             sums = Conv<group = 16, pads = [1, 1, 1, 1]>(planes, window)
             y = Transpose<perm = [0, 2, 3, 1]>(sums)
           }""",
        {"window": RANDOM.random((16, 1, 3, 3), np.float32)},
        "bhw",
        [(1, 1, 1), (2, 5, 7), (2, 70, 63)],
        1e-5,
    ),
    "f32_attention": (attention("float"), {}, "mn", QUERIES_AND_KEYS, 1e-5),
    "f16_attention": (attention("float16"), {}, "mn", QUERIES_AND_KEYS, 2e-2),
    "partials": (
        """(float[m, 128] x, float[128] bias) => (codes, y, zero) {
             sums = Add(x, bias)
             waves = Sin(sums)
             y = Exp(waves)
             codes, scale, zero = DynamicQuantizeLinear(y)
           }""",
        {},
        "m",
        [1, 3, 100, 1025],
        5e-3,
    ),
}


def call(*command):
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr[:2000]
    return done.stdout


def make_model(text, weights):
    inputs, outputs, body = re.fullmatch(r"(?s)\s*(\(.*?\)) => \((.*?)\)(.*)", text).groups()
    model = parser.parse_model(f'<ir_version: 10, opset_import: ["": 21]> g {inputs} => () {body}')
    model.graph.output.extend(onnx.ValueInfoProto(name=name) for name in outputs.split(", "))
    for name, value in weights.items():
        tensor = numpy_helper.from_array(value) if isinstance(value, np.ndarray) else value
        tensor.name = name
        model.graph.initializer.append(tensor)
    return model


def draw(port, sizes):
    tensor = port.type.tensor_type
    shape = [sizes.get(dim.dim_param, dim.dim_value) for dim in tensor.shape.dim]
    dtype = helper.tensor_dtype_to_np_dtype(tensor.elem_type)
    return integers(*shape) if dtype == np.int8 else RANDOM.uniform(-1, 1, shape).astype(dtype)


def check(folder, chip, text, weights, symbols, runs, tolerance):
    model = make_model(text, weights)
    onnx.save(model, folder / "model.onnx")
    bundle = folder / "bundle"
    call("qdq-compile", folder / "model.onnx", f"--target={chip}", "-o", bundle)
    unused = {each["kernel"] for each in json.loads((bundle / "plan.json").read_text())["launches"]}
    for run in runs:
        sizes = dict(zip(symbols, np.atleast_1d(run), strict=True))
        feed = {port.name: draw(port, sizes) for port in model.graph.input}
        flags = ["--device=emulator", "--profile=json", f"--output-dir={folder}"]
        for name, value in feed.items():
            np.save(folder / f"{name}.npy", value)
            flags.append(f"--input={name}={folder}/{name}.npy")
        for launch in json.loads(call("qdq-run", bundle, *flags))["launches"]:
            assert launch["spilled_registers"] == 0, launch["kernel"]
            if launch["workgroups"]:
                unused.discard(launch["kernel"])
        for index, expected in enumerate(ReferenceEvaluator(model).run(None, feed)):
            actual = np.load(folder / f"output_{index}.npy").astype(np.float64)
            error = tolerance * np.abs(expected).max(initial=0)
            assert actual.shape == expected.shape, run
            np.testing.assert_allclose(actual, expected, rtol=0, atol=error, err_msg=str(run))
    assert not unused, f"no run reaches {unused}"


def main(root, *chips):
    shutil.rmtree(root, ignore_errors=True)
    failures = 0
    for chip in chips:
        for name, case in CASES.items():
            if os.environ.get("ONLY", "") not in name:
                continue
            folder = Path(root) / f"{name}-{chip}"
            folder.mkdir(parents=True)
            try:
                check(folder, chip, *case)
            except AssertionError as error:
                print(f"{name} on {chip}: {error}", flush=True)
                failures += 1
    return failures and 1


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
