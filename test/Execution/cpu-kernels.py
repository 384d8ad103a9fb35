"""Runs each kind of CPU kernel on one instruction set, with sizes that fit no tile or vector.

Integer results must be exact.
"""

# RUN: %python %s %t cpu:portable
# RUN: %if avx2 %{ %python %s %t cpu:avx2 %}
# RUN: %if avx2 %{ %python %s %t cpu:avx512bw %}
# RUN: %if avx2 %{ %python %s %t cpu:avxvnni %}
# RUN: %if avx2 %{ %python %s %t cpu:avx512vnni %}

import itertools
import sys
from pathlib import Path

import ml_dtypes
import numpy as np

sys.path.append(str(Path(__file__).parent / "Inputs"))
from cpu_cases import Input, check, codes, extremes, main, rng


def reals(*shape):
    return rng.standard_normal(shape, np.float32)


def multiply_codes(a, b, wrap=lambda b: b):
    check("MatMulInteger", Input(a), wrap(b), expected=a.astype(np.int32) @ b.astype(np.int32))


for left, right in itertools.product((np.uint8, np.int8), repeat=2):
    multiply_codes(extremes(left, 13, 67), extremes(right, 67, 83))
multiply_codes(codes(np.uint8, 211, 64), codes(np.int8, 64, 130))
multiply_codes(codes(np.uint8, 1, 5), codes(np.int8, 5, 1))
multiply_codes(codes(np.uint8, 3, 19, 37), codes(np.int8, 3, 37, 21), Input)

# Deep enough for several blocks along K.
check("MatMul", Input(reals(15, 12288)), reals(12288, 65), tolerance=1e-5)
check("Gemm", Input(reals(23, 35)), Input(reals(71, 35)), transB=1, tolerance=1e-5)
check("Gemm", Input(reals(35, 23)), Input(reals(35, 19)), transA=1, tolerance=1e-5)

for channels, group, window in (3, 1, 5), (8, 1, 3), (12, 2, 1), (19, 19, 3):
    x, w = (
        codes(np.uint8, 2, channels, 9, 11),
        codes(np.int8, 38, channels // group, window, window),
    )
    geometry = {"pads": [window // 2] * 4, "strides": [1, 2], "group": group}
    check("ConvInteger", Input(x), w, np.array(131, np.uint8), **geometry)


check(
    "ConvInteger",
    Input(codes(np.int8, 1, 80, 5, 7)),
    codes(np.int8, 80, 1, 3, 3),
    group=80,
    pads=[1] * 4,
)

# Ties, both ends of the range and far beyond, in rows that take the widest vectors.
steps = np.r_[np.arange(-300, 300, 0.5), 1e9, -1e9].astype(np.float32)
for zero_point in np.uint8(3), np.uint8(128), np.int8(-7):
    x = rng.permutation(steps) * np.float32(0.25)
    check("QuantizeLinear", Input(x), np.array(0.25, np.float32), np.array(zero_point))


def pack(values, bits):
    """Rows are padded to whole bytes."""
    count = 8 // bits
    values = np.pad(values, [(0, 0)] * (values.ndim - 1) + [(0, -values.shape[-1] % count)])
    fields = values.reshape(*values.shape[:-1], -1, count) << np.arange(0, 8, bits)
    return fields.sum(-1).astype(np.uint8)


def multiply_by_blocks(rows, bits, size, has_zero_points, level, scale_type=np.float32):
    columns, blocks = 53, 3
    w = rng.integers(0, 1 << bits, (columns, blocks, size))
    zero_points = rng.integers(0, 1 << bits, (columns, blocks))
    scales = reals(columns, blocks).astype(scale_type).astype(np.float32)
    # With the blocks of x that are all 127 or -127, these give the greatest sums.
    w[0], w[1] = (1 << bits) - 1, 0
    real = (w - (zero_points[..., None] if has_zero_points else 1 << bits - 1)) * scales[..., None]
    # Whole numbers that reach 127 in every block lose nothing on the int8 grid.
    x = rng.integers(-127, 128, (rows, blocks * size)).astype(np.float32)
    x[:, ::16] = 127
    x[0, :size], x[-1, -size:] = 127, -127
    x[0, size : 2 * size] = np.where(np.arange(size) & 4, 127, -127)
    x = x * rng.uniform(0.5, 2, (rows, 1)).astype(np.float32) if level else reals(*x.shape)
    check(
        "MatMulNBits",
        *[Input(x), pack(w, bits), scales, pack(zero_points, bits)][: 3 + has_zero_points],
        expected=(x @ real.reshape(columns, -1).T).astype(np.float32),
        tolerance=1e-5,
        domain="com.microsoft",
        **{"K": blocks * size, "N": columns, "bits": bits, "block_size": size},
        accuracy_level=level,
    )


for level in 0, 4:
    multiply_by_blocks(1, 4, 32, False, level)
    multiply_by_blocks(2, 2, 16, True, level)
    multiply_by_blocks(29, 4, 256, True, level)
    multiply_by_blocks(11, 8, 16, False, level)
    multiply_by_blocks(9, 4, 32, False, level, ml_dtypes.bfloat16)
    multiply_by_blocks(1, 2, 128, False, level, np.float16)

for dtype, shape in (np.int8, (37, 150)), (ml_dtypes.int4, (6, 96)), (ml_dtypes.uint4, (3, 35)):
    scales = rng.uniform(0.01, 0.3, (shape[0], -(-shape[1] // 32))).astype(np.float32)
    parameters = scales, codes(dtype, *scales.shape)
    check("QuantizeLinear", Input(reals(*shape)), *parameters, axis=1, block_size=32)
    check("DequantizeLinear", Input(codes(dtype, *shape)), *parameters, axis=1, block_size=32)

# Large enough to be prefetched, and for rows to share their parameters.
x, scales = codes(np.int8, 1031, 2050), reals(2050)
check("DequantizeLinear", Input(x), scales, expected=x * scales, axis=1)

check("Softmax", Input(reals(70, 203)), tolerance=1e-6)
check("Softmax", Input(reals(2, 5, 77)), axis=1, tolerance=1e-6)
check("LayerNormalization", Input(reals(9, 1001)), reals(1001), reals(1001), tolerance=1e-5)
check("ReduceMax", Input(codes(np.int8, 5, 3, 99)), np.array([0, 2]))
check("ReduceMin", Input(reals(6, 45).astype(np.float16)), np.array([1]))
check("ReduceMax", Input(-np.abs(reals(6, 150))), np.array([1]))
check("Transpose", Input(codes(np.int16, 2, 37, 45)), perm=[0, 2, 1])
check("Pad", Input(reals(3, 100)), np.array([1, 3, 0, 2]))
check("Concat", Input(reals(4, 33)), Input(reals(4, 70)), axis=1)

main()
