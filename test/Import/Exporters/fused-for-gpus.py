# RUN: %python -B %s %t
"""ONNX Runtime cannot run these on a CPU, so each is compared with the nodes that it fuses."""

import sys

import numpy as np
from graphs import Bundle, Graph, assert_close, normal

g = Graph(opset=28)
FEED = {"x": normal(2, 3, 4, 8)}
x = g.input("x", ["batch", 3, 4, 8])
other, row, image = normal(2, 3, 4, 8), normal(8), normal(2, 8)
gamma, weight, matrix = normal(8), normal(8, 8, 3, 3), normal(8, 5)


def fused(name, *operands, **attributes):
    return g(f"com.microsoft.{name}", *operands, **attributes)


def as_planes(name, x, *operands, **attributes):
    y = g(name, g("Transpose", x, perm=[0, 3, 1, 2]), *operands, **attributes)
    return g("Transpose", y, perm=[0, 2, 3, 1])


def silu(x, alpha=1):
    return g("Mul", x, g("Sigmoid", g("Mul", x, alpha)))


def normalize(x):
    return as_planes("GroupNormalization", x, gamma, row, num_groups=2)


low, high = g("Split", x, axis=-1, num_outputs=2, outputs=2)
linear, gate = g("Split", g("Add", x, row), axis=-1, num_outputs=2, outputs=2)
convolved = as_planes("Conv", x, weight, row, pads=[1] * 4)
total = g("Add", g("Add", x, image[:, None, None]), row)
inner, outer = other[:, :1, :1], other[:1, :1]
packed = np.arange(64, dtype=np.uint8) * 37, row
NF4 = {"K": 16, "N": 8, "block_size": 16, "quant_type": 1}
unpacked = g("Transpose", fused("MatMulBnb4", np.eye(16, dtype=np.float32), *packed, **NF4))
PAIRS = [
    (fused("MatMulBnb4", x, *packed, transB=0, **NF4), g("MatMul", x, unpacked)),
    (
        fused("BiasSoftmax", x, inner, axis=3, is_inner_broadcast=1),
        g("Softmax", g("Add", x, inner)),
    ),
    (
        fused("BiasSoftmax", x, outer, axis=3, is_inner_broadcast=0),
        g("Softmax", g("Add", x, outer)),
    ),
    (fused("BiasAdd", x, row, other), g("Sum", x, row, other)),
    (fused("BiasSplitGelu", x, row), g("Mul", linear, g("Gelu", gate))),
    (
        fused("GemmFastGelu", x, matrix, row[:5]),
        g("Gelu", g("Add", g("MatMul", x, matrix), row[:5]), approximate="tanh"),
    ),
    (g("SwiGLU", x, other, alpha=2.0), g("Mul", silu(x, 2), other)),
    (fused("SwiGLU", x, other), g("Mul", silu(x), other)),
    (
        fused("SwiGLU", x, limit=0.5, activation_alpha=2.0, activation_beta=1.0),
        g("Mul", silu(g("Min", low, 0.5), 2), g("Add", g("Clip", high, -0.5, 0.5), 1)),
    ),
    (fused("NhwcConv", x, np.moveaxis(weight, 1, 3), row, pads=[1] * 4), convolved),
    (
        fused("NhwcFusedConv", x, weight, row, other, pads=[1] * 4, activation="Relu"),
        g("Relu", g("Add", convolved, other)),
    ),
    (fused("GroupNorm", x, gamma, row, groups=2, activation=1), silu(normalize(x))),
    (fused("SkipGroupNorm", x, gamma, row, image, row, groups=2, activation=0), normalize(total)),
]

outputs = Bundle(g.finish(*np.ravel(PAIRS)), sys.argv[1], "reference").run(FEED)
for (name, _), actual, expected in zip(PAIRS, outputs[::2], outputs[1::2], strict=True):
    assert_close(actual, expected, 1e-5, name)
