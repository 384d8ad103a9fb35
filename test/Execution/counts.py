"""Holds the emulator's counts of a few kernels, most for gfx942, so that they cannot slip back.

Each limit is about a tenth above the count. Lower it when the count falls.
"""

# REQUIRES: emulator
# RUN: %python %s %t

import sys
from pathlib import Path

import ml_dtypes
import numpy as np

sys.path.append(str(Path(__file__).parent / "Inputs"))
from gpu_graphs import Graph, codes, reals, scales

COMPUTE_UNITS, LANES = 304, 64


def count(graph, output):
    return graph.run(output, "gfx942", "--profile-sample=2")


def expect_at_most(what, value, limit):
    print(f"{what}: {value:.3f}")
    assert value <= limit, f"{what} is {value:.3f}, above {limit}"


def others_in_loop(launch):
    loop = launch["main_loop"]
    return (loop["total"] - loop["matrix"]) / loop["matrix"]


def bytes_over_minimum(launch):
    traffic = launch["global"]
    return (traffic["bytes_read"] + traffic["bytes_written"]) / traffic["minimum_bytes"]


def int4_matmul(rows, depth, columns):
    g = Graph("int4")
    blocks = depth // 128, columns
    w = codes(ml_dtypes.uint4, depth, columns), scales(np.float16, *blocks)
    w = g("DequantizeLinear", *w, codes(ml_dtypes.uint4, *blocks), axis=0, block_size=128)
    return count(g, g("MatMul", g.input(reals(np.float16, rows, depth)), w))


g = Graph("gemm")
x, w = g.input(codes(np.int8, 4096, 1024)), codes(np.int8, 1024, 4096)
one, zero = np.float32(0.01), np.int8(3)
w = w, scales(np.float32, 4096), np.zeros(4096, np.int8)
[gemm] = count(g, g("QLinearMatMul", x, one, zero, *w, np.float32(0.3), zero))
assert gemm["workgroups"] >= COMPUTE_UNITS
expect_at_most("others for each MFMA in int8's loop", others_in_loop(gemm), 0.5)
expect_at_most("int8's bank conflicts", gemm["lds_conflict_cycles"] / gemm["lds_cycles"], 0.01)

decode = int4_matmul(1, 2048, 4096)
vector = sum(launch["instructions"]["vector"] for launch in decode)
expect_at_most("vector instructions for each int4 weight", vector * LANES / (2048 * 4096), 2.2)

[prompt] = int4_matmul(512, 1024, 4096)
assert prompt["workgroups"] >= 0.8 * COMPUTE_UNITS
expect_at_most("others for each MFMA in int4's loop", others_in_loop(prompt), 1.95)
expect_at_most("int4's bank conflicts", prompt["lds_conflict_cycles"] / prompt["lds_cycles"], 0.01)

# The MI100's sums stay in its accumulation registers.
g = Graph("accumulators")
y = g("MatMul", g.input(reals(np.float16, 1024, 512)), reals(np.float16, 512, 1024))
[half] = g.run(y, "gfx908", "--profile-sample=1")
loop = half["main_loop"]
expect_at_most("vector instructions for each MFMA on gfx908", loop["vector"] / loop["matrix"], 0.3)

# A late layer of ResNet-50 has few results, which must still spread over the chip.
for chip, limit in ("gfx942", 82e3), ("gfx950", 82e3), ("gfx1100", 170e3), ("gfx1201", 215e3):
    g = Graph("convolution")
    x = g("Transpose", g.input(codes(np.int8, 1, 14, 14, 256)), perm=[0, 3, 1, 2])
    y = g("ConvInteger", x, codes(np.int8, 256, 256, 3, 3), pads=[1] * 4)
    [convolution] = g.run(g("Transpose", y, perm=[0, 2, 3, 1]), chip, "--profile-sample=2")
    expect_at_most(f"bytes of {chip}'s busiest unit", convolution["busiest_unit_bytes"], limit)
    assert convolution["lds_conflict_cycles"] == 0

# Four of these rows fit in gfx950's banks.
g = Graph("shallow")
y = g("MatMulInteger", g.input(codes(np.int8, 3136, 64)), codes(np.int8, 64, 256))
[shallow] = g.run(y, "gfx950", "--verify=exact")
assert shallow["lds_cycles"] and not shallow["lds_conflict_cycles"]

for shape, attributes, limit in ((), {}, 6.8), ((2048,), {"axis": 1}, 8.5):
    g = Graph("quantize")
    x = g.input(reals(np.float32, 4096, 2048))
    parameters = scales(np.float32, *shape), codes(np.int8, *shape)
    [quantize] = count(g, g("QuantizeLinear", x, *parameters, **attributes))
    each = quantize["instructions"]["total"] * LANES / (4096 * 2048)
    expect_at_most("instructions to quantize an element", each, limit)
    expect_at_most("its bytes over the minimum", bytes_over_minimum(quantize), 1.04)

# Graph.run refuses a spill. Here LLVM is tempted to keep copies of each query in registers.
g = Graph("long_attention")
q, k, v = (g.input(reals(np.float32, 4, rows, 64)) for rows in (1500, 2048, 2048))
weights = g("Softmax", g("MatMul", q, g("Transpose", k, perm=[0, 2, 1])))
[_] = g.run(g("MatMul", weights, v), "gfx1201", "--profile-sample=1")

# The cost model's tiling for this gather spills, so it takes a lighter one.
g = Graph("gathered")
x = g.round_trip(g.input(reals(np.float32, 1, 464, 19, 19)), 0.03, np.uint8(120))
w = g("DequantizeLinear", codes(np.int8, 24, 464, 1, 1), scales(np.float32, 24), axis=0)
g.run(g("Conv", x, w), "gfx1100", "--verify")

g = Graph("gelu")
[gelu] = count(g, g("Gelu", g.input(reals(np.float32, 4096, 1024))))
expect_at_most("instructions for a GELU", gelu["instructions"]["total"] * LANES / (4096 * 1024), 33)
