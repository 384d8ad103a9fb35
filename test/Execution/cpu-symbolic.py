# RUN: %python %s %t cpu cpu:portable
"""Runs CPU kernels at sizes that end in every kind of tile and vector: FOLDER TARGET..."""

import sys
from pathlib import Path

import numpy as np
import onnx
from onnx import helper

sys.path.append(str(Path(__file__).parent / "Inputs"))
from any_size import RANDOM, integers, main

# Each height of a tile, alone and after a whole one; then several work items.
ROWS = [*range(14), 301]
PRODUCTS = [(1, 1, 1, 1), (2, 3, 2, 0), (0, 5, 5, 5), (3, 17, 35, 15), (2, 5, 3, 65)]
PRODUCTS += [(1, 6, 16, 8), (1, 10, 70, 257), (1, 301, 18, 130)]
LENGTHS = [(0, 4), (1, 1), (70, 3), (3, 8), (5, 31), (3, 64), (5, 65), (2, 9001)]


def multiply_by_int4(k, n):
    text = f"""(float[m, {k}] x) => (y) {{
      w = DequantizeLinear<axis = 0, block_size = 32>(codes, scales)
      y = MatMul(x, w)
    }}"""
    codes = helper.make_tensor("", onnx.TensorProto.INT4, [k, n], integers(k * n))
    return text, {"codes": codes, "scales": RANDOM.random((k // 32, n), np.float32)}


# The graph, its weights, its symbols, their values in each run, the tolerance, and any flags.
CASES = {
    "packed": (
        "(int8[m, 96] x) => (y) { y = MatMulInteger(x, w) }",
        {"w": integers(96, 72)},
        "m",
        ROWS,
        0,
    ),
    "winograd": (
        "(int8[b, 32, h, v] x) => (y) { y = ConvInteger<pads = [1, 1, 1, 1]>(x, w) }",
        {"w": integers(24, 32, 3, 3)},
        "bhv",
        [(0, 5, 5), (1, 1, 1), (3, 2, 7), (1, 8, 4), (2, 29, 22)],
        0,
    ),
    "chained": (
        "(int8[1, 64, t] x) => (y) { y = ConvInteger<pads = [2, 2], dilations = [2]>(x, w) }",
        {"w": integers(20, 64, 3) // 2},
        "t",
        [*range(1, 9), 1100],
        0,
        "--dim=t=1:4000",
    ),
    "few_columns": (
        "(float[m, 203] x) => (y) { y = MatMul(x, w) }",
        {"w": RANDOM.standard_normal((203, 2), np.float32)},
        "m",
        [1, 2, 9, 301],
        1e-5,
    ),
    "int4": (*multiply_by_int4(64, 48), "m", ROWS, 1e-5),
    "int8_activations": (
        *multiply_by_int4(64, 40),
        "m",
        [*range(8), 301],
        2e-2,
        "--int8-activations",
    ),
    "blocks_along_k": (
        "(float[m, 12288] x) => (y) { y = MatMul(x, w) }",
        {"w": RANDOM.standard_normal((12288, 64), np.float32)},
        "m",
        [1, 5, 8],
        1e-5,
    ),
    "f32_product": (
        "(float[b, m, k] x, float[b, k, n] w) => (y) { y = MatMul(x, w) }",
        {},
        "bmnk",
        PRODUCTS,
        1e-5,
    ),
    # Most products are 240 * 240 and the others 0, so long sums are beyond i32, but exact in f32.
    "long_integer_product": (
        """(float[m, k] x, float[k, 19] w) => (y) {
             isRow = Greater(x, low)
             isColumn = Greater(w, low)
             a = Where(isRow, code, zero)
             b = Where(isColumn, code, zero)
             left = DequantizeLinear(a, one)
             right = DequantizeLinear(b, one)
             y = MatMul(left, right)
           }""",
        {
            "low": np.array(-0.9, np.float32),
            "code": np.array(240, np.uint8),
            "zero": np.array(0, np.uint8),
            "one": np.array(1, np.float32),
        },
        "mk",
        [(2, 0), (1, 1), (5, 77), (7, 33025), (1, 70001), (9, 70001)],
        0,
    ),
    # A tile's rows cross from one sentence to the next, and its result is transposed.
    "heads": (
        """(float[b, 3, s, 8] x) => (y) {
             tokens = Transpose<perm = [0, 2, 1, 3]>(x)
             rows = Reshape(tokens, shape)
             product = MatMul(rows, w)
             y = Transpose<perm = [0, 2, 1]>(product)
           }""",
        {"shape": np.array([0, 0, 24]), "w": RANDOM.random((24, 40), np.float32)},
        "bs",
        [(1, 1), (7, 1), (1, 5), (3, 2), (3, 3), (2, 37)],
        1e-5,
    ),
    # The epilogue reads along a symbolic number of columns.
    "masked_scores": (
        """(float[b, 2, s, 8] q, float[b, 2, s, 8] k, float[b, 1, 1, s] mask) => (y) {
             keys = Transpose<perm = [0, 1, 3, 2]>(k)
             products = MatMul(q, keys)
             y = Add(products, mask)
           }""",
        {},
        "bs",
        [(2, 1), (1, 7), (2, 31), (1, 75)],
        1e-5,
    ),
    "softmax": ("(float[m, n] x) => (y) { y = Softmax(x) }", {}, "mn", LENGTHS, 1e-5),
    # The exponentials are needed again, but not those of the same row.
    "other_row": (
        """(float[n, n] x) => (y) {
             powers = Exp(x)
             sums = ReduceSum(powers, last)
             mirrored = Transpose(powers)
             y = Div(mirrored, sums)
           }""",
        {"last": np.array([1])},
        "n",
        [1, 9, 70],
        1e-5,
    ),
    # With no bound on its length, a sum is widened.
    "sum": (
        "(float[m, n] x) => (y) { magnitudes = Abs(x) y = ReduceSum(magnitudes, last) }",
        {"last": np.array([1])},
        "mn",
        [(2, 0), (3, 5), (2, 77), (2, 50001)],
        1e-6,
    ),
    "sum_of_columns": (
        "(float[m, 3, 20] x) => (y) { magnitudes = Abs(x) y = ReduceSum(magnitudes, first) }",
        {"first": np.array([0, 1])},
        "m",
        [0, 1, 63, 64, 201],
        2e-6,
    ),
    "range_of_transposed": (
        """(float[b, 12, s, 32] x) => (scale) {
             tokens = Transpose<perm = [0, 2, 1, 3]>(x)
             codes, scale, zero = DynamicQuantizeLinear(tokens)
           }""",
        {},
        "bs",
        [(1, 1), (3, 7)],
        1e-6,
    ),
}

if __name__ == "__main__":
    sys.exit(main(CASES, *sys.argv[1:]))
