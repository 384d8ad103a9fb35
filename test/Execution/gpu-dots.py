"""RDNA2 multiplies with dot instructions, which fill its main loops. Graph.run refuses a spill."""

# REQUIRES: emulator
# RUN: %python %s %t

import itertools
import json
import sys
from pathlib import Path

import ml_dtypes
import numpy as np

sys.path.append(str(Path(__file__).parent / "Inputs"))
from gpu_graphs import Graph, codes, compile_bundle, reals, scales

CHIP = "gfx1030"


def expect_dots(launch, mnemonic):
    dots = {name for name in launch["mnemonics"] if "_dot" in name}
    assert dots and all(name.endswith(mnemonic) for name in dots), (launch["kernel"], dots)


def get_matmuls(launches):
    return [launch for launch in launches if launch["kernel"].startswith("matmul")]


def main_loop(element, m, k, n, weights_are_input=False, rows=None):
    g = Graph("gemm")
    x, w = g.input(codes(element, m, k), [rows or m, k]), codes(np.int8, k, n)
    w = g.input(w) if weights_are_input else w, scales(np.float32, n), np.zeros(n, np.int8)
    y = g("QLinearMatMul", x, np.float32(0.01), element(3), *w, np.float32(0.3), element(3))
    [gemm] = get_matmuls(g.run(y, CHIP, "--profile-sample=1"))
    share = gemm["main_loop"]["dot_products"] / gemm["main_loop"]["total"]
    print(f"{m}x{k}x{n} of {element.__name__}: {share:.0%} of the main loop are dots")
    assert share >= 0.8 and not gemm["stalls"]


def every_signedness(elements, mnemonic, rows):
    """With zero points on both sides, and sizes that fit no tile."""
    g, outputs = Graph("signs"), []
    for a, b in itertools.product(elements, repeat=2):
        x = g("DequantizeLinear", g.input(codes(a, rows, 200)), np.float32(1), codes(a))
        w = g("DequantizeLinear", codes(b, 200, 42), np.ones(42, np.float32), codes(b, 42))
        outputs.append(g("MatMul", x, w))
    matmuls = get_matmuls(g.run(outputs, CHIP, "--verify=exact"))
    assert len(matmuls) == 4
    for launch in matmuls:
        expect_dots(launch, mnemonic)


def floats():
    g = Graph("floats")
    kinds = np.float16, ml_dtypes.bfloat16
    outputs = [g("MatMul", g.input(reals(x, 37, 100)), reals(x, 100, 50)) for x in kinds]
    half, brain = g.run(outputs, CHIP, "--verify")
    expect_dots(half, "f32_f16")
    assert brain["instructions"]["dot_products"] == 0


def convolution():
    g = Graph("convolution")
    x, w = g.input(codes(np.uint8, 1, 24, 13, 11)), codes(np.int8, 20, 24, 3, 3)
    y = g("ConvInteger", x, w, np.uint8(131), pads=[1] * 4, strides=[2, 1])
    [launch] = get_matmuls(g.run(y, CHIP, "--verify=exact"))
    expect_dots(launch, "i32_i8")


def decoding():
    """One bundle streams a few rows, and takes more in tiles."""
    g = Graph("decoding")
    y = g("MatMulInteger", g.input(codes(np.uint8, 1, 320), ["rows", 320]), codes(np.int8, 320, 72))
    runs = [[codes(np.uint8, rows, 320)] for rows in (1, 5, 20)]
    for launches in g.run_symbolic(y, CHIP, *runs):
        expect_dots(*get_matmuls(launches), "i32_i8")


def attention_memory():
    """No buffer holds the scores, which would take 2 GiB."""
    g = Graph("attention")
    y = g("Attention", *(g.input(np.zeros((1, 1, 32768, 16), np.float16)) for _ in "qkv"))
    plan = json.loads((compile_bundle(g.save(y), CHIP) / "plan.json").read_text())
    assert sum(buffer["size"] for buffer in plan["buffers"]) < 8 << 20, plan["buffers"]


main_loop(np.int8, 4096, 1024, 4096)
main_loop(np.uint8, 1024, 1024, 1024, weights_are_input=True)
main_loop(np.uint8, 512, 768, 768, rows="rows")
every_signedness((np.int8, np.uint8), "i32_i8", rows=37)
every_signedness((np.int8, np.uint8), "i32_i8", rows=2)
every_signedness((ml_dtypes.int4, ml_dtypes.uint4), "i32_i4", rows=37)
floats()
convolution()
decoding()
attention_memory()
