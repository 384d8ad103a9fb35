# REQUIRES: emulator
# RUN: %python -B %s %t
"""A product of other exporters' quantized tensors runs on the matrix unit, in their narrow type."""

import sys

import ml_dtypes
import numpy as np
from exporters import FP8_PAIR, MX, Case, extended, fake, microscale, pair, quant, small_float
from graphs import Bundle, Graph, assert_close, normal

X, WEIGHT = normal(32, 128), normal(128, 48)
COLUMNS = np.abs(normal(48)) / 50 + 0.01
FP8 = Case(pair("trt.TRT_FP8QuantizeLinear"), FP8_PAIR, np.array(0.01, np.float32))
BF16 = extended(1, ml_dtypes.bfloat16(0))
BIPOLAR = quant(0.5, 0, 1)


def mx(axis):
    return Case(MX, microscale, axis=axis, element_dtype="fp4_e2m1")


# The activations, the weights, and a part of the instruction's name on gfx950.
PRODUCTS = [
    (quant(0.02, 0, 8), quant(COLUMNS * 10, 0, 4, narrow=1), "i8"),
    (quant(0.1, 3, 5, signed=0, rounding_mode="FLOOR"), BIPOLAR, "i8"),
    (fake(-0.375, 31.5, 256), fake(-COLUMNS * 127, COLUMNS * 127, 255), "i8"),
    (extended(0.001, np.uint16(30000)), extended(0.02, np.int8(0)), "i8"),
    (BF16, BF16, "bf16"),
    (FP8, FP8, "f8f6f4"),
    (small_float(0.25, 3, 2, 3, 28), small_float(0.01, 4, 3, 7, 448), "f8f6f4"),
    (mx(1), mx(0), "scale"),
]

g = Graph()
inputs = [g.input(f"x{number}", X.shape) for number in range(len(PRODUCTS))]
products = [
    g("MatMul", left.add_to(g, x), right.add_to(g, WEIGHT))
    for x, (left, right, _) in zip(inputs, PRODUCTS, strict=True)
]
bundle = Bundle(g.finish(*products), sys.argv[1], "gfx950")
launches = bundle.profile(dict.fromkeys(inputs, X))["launches"]
for name, actual, (left, right, kind) in zip(
    products, bundle.read_outputs(), PRODUCTS, strict=True
):
    assert_close(actual, left.evaluate(X).astype(float) @ right.evaluate(WEIGHT), 1e-5, name)
    own = [launch for launch in launches if name in launch["nodes"]]
    used = {each for launch in own for each in launch["mnemonics"] if "mfma" in each}
    assert used and all(kind in each for each in used), (left, used)
