# RUN: %python %s %t gfx942 gfx1100
"""Runs GPU kernels at sizes on both sides of every limit: FOLDER CHIP..."""

import sys
from pathlib import Path

import numpy as np
import onnx
from onnx import helper

sys.path.append(str(Path(__file__).parent / "Inputs"))
from any_size import RANDOM, integers, main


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
# For a chip of few compute units, and for one of many.
TALL_AND_SPLIT = [(1600, 1025), (4900, 1025)]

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
        [(1, 1, 1), (2, 5, 7), (2, 70, 71)],
        1e-5,
    ),
    "few_channels": (
        "(int8[b, 1, h, w] x) => (y) { y = ConvInteger<pads = [1, 1, 1, 1]>(x, window) }",
        {"window": integers(4, 1, 3, 3)},
        "bhw",
        [(1, 1, 1), (0, 2, 2), (3, 5, 7), (8200, 1, 1)],
        0,
    ),
    "f32_attention": (attention("float"), {}, "mn", QUERIES_AND_KEYS, 1e-5, "--dim=m=0:1000"),
    "f16_attention": (attention("float16"), {}, "mn", QUERIES_AND_KEYS + TALL_AND_SPLIT, 2e-2),
    "partials": (
        """(float[b, m, 128] x, float[128] bias) => (codes, y, zero) {
             sums = Add(x, bias)
             waves = Sin(sums)
             y = Exp(waves)
             codes, scale, zero = DynamicQuantizeLinear(y)
           }""",
        {},
        "bm",
        [(1, 1), (3, 1), (4, 24), (5, 205)],
        5e-3,
    ),
}


if __name__ == "__main__":
    sys.exit(main(CASES, *sys.argv[1:]))
