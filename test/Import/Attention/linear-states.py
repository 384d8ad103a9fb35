# REQUIRES: emulator
# RUN: %python -B %s %t cpu gfx942
"""A gated delta layer goes on from its states, at a cost that is linear in its tokens."""

import sys

import numpy as np
from graphs import Bundle, Graph, assert_close, normal
from onnx.reference import ReferenceEvaluator

FOLDER, *TARGETS = sys.argv[1:]
TAPS, DECAY, RATE = normal(48, 1, 4) / 4, normal(48, 2) / 8, normal(48, 2)
STATES = {"past_recent": (48, 3), "past_memory": (2, 8, 8)}


def make_model(domain="", window=None):
    g = Graph(opset=27)
    options, slots = ({"state_window": window}, [window]) if window else ({}, [])
    x = g.input("x", ["batch", "tokens", 48])
    recent, memory = (g.input(name, [*slots, "batch", *shape]) for name, shape in STATES.items())
    planes = g("Transpose", x, perm=[0, 2, 1])
    operands = planes, TAPS, None, recent
    y, recent = g(
        domain + "CausalConvWithState", *operands, outputs=2, activation="silu", **options
    )
    parts = g("Split", g("Transpose", y, perm=[0, 2, 1]), axis=2, num_outputs=3, outputs=3)
    gates = g("Neg", g("Softplus", g("MatMul", x, DECAY))), g("Sigmoid", g("MatMul", x, RATE))
    options |= {"q_num_heads": 2, "kv_num_heads": 2}
    y, memory = g(domain + "LinearAttention", *parts, memory, *gates, outputs=2, **options)
    for source, name in zip((recent, memory), STATES, strict=True):
        g("Identity", source)
        g.graph.node[-1].output[0] = name.replace("past", "present")
    return g.finish(y, "present_recent", "present_memory")


def evaluate(x):
    zeros = {name: np.zeros((len(x), *shape), np.float32) for name, shape in STATES.items()}
    return ReferenceEvaluator(make_model()).run(None, {"x": x, **zeros})


X = normal(2, 9, 48)
for target in TARGETS:
    bundle = Bundle(make_model(), FOLDER, target, "--state=past*=present*")
    # A prompt, and then single tokens.
    states = {}
    for start, end in (0, 7), (7, 8), (8, 9):
        y, *present = bundle.run({"x": X[:, start:end], **states})
        states = dict(zip(STATES, present, strict=True))
        assert_close(y, evaluate(X)[0][:, start:end], 1e-5, target)
    for actual, expected in zip(present, evaluate(X)[1:], strict=True):
        assert_close(actual, expected, 1e-5, target)
    if target != "cpu":
        short, long = (bundle.profile({"x": normal(1, n, 48)})["total"] for n in (4, 40))
        assert long["global"]["bytes_read"] <= 10 * short["global"]["bytes_read"]
        assert long["host"]["reads"] == 0

# A window holds the states after the last tokens, and zeros for those of earlier runs.
bundle = Bundle(make_model("com.microsoft.", window=3), FOLDER, "reference")
past = [np.stack([normal(*state.shape)] * 2 + [state]) for state in evaluate(X[:, :7])[1:]]
_, *present = bundle.run({"x": X[:, 7:], **dict(zip(STATES, past, strict=True))})
for actual, *slots in zip(present, evaluate(X[:, :8])[1:], evaluate(X)[1:], strict=True):
    assert_close(actual, [0 * slots[0], *slots], 1e-5)
