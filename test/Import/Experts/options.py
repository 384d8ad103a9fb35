# RUN: %python -B %s %t
"""Each option of MoE and QMoE, against a formula and, where that runs it, ONNX Runtime."""

import sys

import numpy as np
import oracle
from experts import Layer
from graphs import Bundle, Graph, assert_close

SWIGLU = {"activation_type": "swiglu", "swiglu_fusion": 1}
LIMITED = SWIGLU | {"activation_alpha": 1.702, "activation_beta": 1.0, "swiglu_limit": 0.7}
NORMALIZED = {"normalize_routing_weights": 1}
FLOATS = {"bits": None, "normalizes": False}

ON_CPU_KERNEL = [
    FLOATS | {"bias": True},
    FLOATS | {"activation_type": "gelu", "k": 1},
    FLOATS | {"activation_type": "identity", "k": 5},
    FLOATS | {"use_sparse_mixer": 1},
    {"bits": None, **NORMALIZED, **LIMITED},
    # QMoE normalizes though it is not asked to.
    {"activation_type": "silu"},
    {"zero_points": True, "bias": True, "block_size": 32, **NORMALIZED, **LIMITED},
    {"zero_points": True, "k": 3},
    {"bits": 2, "zero_points": True, "block_size": 16},
    {"bits": 8, "zero_points": True, **SWIGLU},
    {"router_weights": True, "normalizes": False},
    {"router_weights": True, **NORMALIZED},
]
HALVES = {"real": np.float16, "normalizes": False, "block_size": 32}
PREPACKED = {"normalizes": False, "weights_prepacked": 1, "sizes": (5, 64, 128), **SWIGLU}
# ONNX Runtime computes these with fewer digits, and rounds fp4's activations to int8.
ON_OTHER_CPU_KERNELS = [
    HALVES | SWIGLU | {"bits": 3, "weights_prepacked": 0},
    PREPACKED | {"quant_type": "fp4", "block_size": 32},
    PREPACKED | {"quant_type": "nvfp4", "block_size": 16},
]
ONLY_ON_GPUS = [
    FLOATS | {"activation_type": "relu2"},
    FLOATS | {"activation_type": "silu", "fc3": True, "bias": True},
    FLOATS | {"fc3": True, "use_sparse_mixer": 1, "is_sparse": True},
    FLOATS | LIMITED | {"swiglu_fusion": 0, "fc3": True},
    FLOATS | LIMITED | {"swiglu_limit_after_activation": 1},
    {"activation_type": "geglu", "swiglu_fusion": 1, "normalizes": False},
    {**LIMITED, "swiglu_fusion": 2, "bits": 8, "block_size": 32, **NORMALIZED},
    {"fc3": True, "zero_points": True, "bias": True, "fc3_expert_weight_bits": 8, **NORMALIZED},
    {"fc1_expert_weight_bits": 2, "fc2_expert_weight_bits": 3, "block_size": 32, **NORMALIZED},
    {"quant_type": "fp8", "bits": 8, **NORMALIZED},
    {"quant_type": "fp8", "bits": 8, "block_size": 64, **NORMALIZED},
    {"quant_type": "fp4", **SWIGLU, **NORMALIZED},
    {"quant_type": "nvfp4", "bias": True, **NORMALIZED},
]


def check(cases, tolerance, runtime_tolerance=None):
    # With 3 tokens each tile is one row, and with 23 it is several.
    layers = [(Layer(**case), 23 if number % 2 else 3) for number, case in enumerate(cases)]
    g, feed = Graph(), {}
    model = g.finish(*(layer.add_to(g, str(n), tokens) for n, (layer, tokens) in enumerate(layers)))
    for number, (layer, tokens) in enumerate(layers):
        feed |= layer.draw(tokens, str(number))
    expected = [layer.evaluate(feed, str(number)) for number, (layer, _) in enumerate(layers)]
    actual = Bundle(model, sys.argv[1], "reference").run(feed)
    for case, got, want in zip(cases, actual, expected, strict=True):
        assert_close(got, want, tolerance, case)
    if runtime_tolerance:
        for case, got, want in zip(cases, oracle.run(model, feed), expected, strict=True):
            assert_close(got, want, runtime_tolerance, ("ONNX Runtime", case))


check(ON_CPU_KERNEL, 1e-5, 1e-5)
check(ON_OTHER_CPU_KERNELS, 3e-3, 0.05)
check(ONLY_ON_GPUS, 1e-5)
