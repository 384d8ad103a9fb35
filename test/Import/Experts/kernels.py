# REQUIRES: emulator
# RUN: %python -B %s %t cpu gfx942 gfx1100
"""One bundle serves any number of tokens, and reads and multiplies only what they choose."""

import sys

import numpy as np
import oracle
from experts import Layer
from graphs import RANDOM, Bundle, Graph, assert_close, list_matrix_instructions, normal

FOLDER, *TARGETS = sys.argv[1:]
SWIGLU = {"activation_type": "swiglu", "swiglu_fusion": 1}


def count_weight_bytes(bundle):
    return (bundle.path / "weights.bin").stat().st_size


def check_sizes(target, tolerance, **options):
    layer = Layer(**options)
    bundle = Bundle(layer.make_model(), FOLDER, target)
    for tokens in 0, 1, 5, 6, 47:
        feed = layer.draw(tokens)
        assert_close(bundle.run(feed)[0], layer.evaluate(feed), tolerance, (target, tokens))
    # Every token wants the same two experts.
    feed["logits"][:, 1:3] += 20
    assert_close(bundle.run(feed)[0], layer.evaluate(feed), tolerance, target)


def check_counts(target):
    experts, width, inner, k = 16, 512, 256, 2
    layer = Layer(sizes=(experts, width, inner), real=np.float16, block_size=32, k=k, **SWIGLU)
    bundle = Bundle(layer.make_model(), FOLDER, target)
    one = sum(matrices.count_bytes_of_one() for matrices in layer.matrices)
    assert count_weight_bytes(bundle) <= 1.01 * experts * one

    feed = layer.draw(1)
    read = bundle.profile(feed)["total"]["global"]["bytes_read"]
    print(f"{target}: one token reads {read / (k * one):.3f} of its experts' bytes")
    assert_close(bundle.read_outputs()[0], layer.evaluate(feed), 3e-3)
    assert read <= 1.1 * k * one

    tokens = 48
    profile = bundle.profile(layer.draw(tokens))
    assert profile["total"]["useful_multiply_adds"] <= 1.5 * tokens * k * 3 * width * inner
    assert list_matrix_instructions(profile)


def check_spelled_out(target):
    """A product with gathered weights, as a plain export has it."""
    g, codes = Graph(), RANDOM.integers(-127, 128, (6, 64, 32), np.int8)
    x, chosen = g.input("x", [3, 1, 1, 64]), g.input("chosen", [3, 2], np.int64)
    weights = g("Gather", g("DequantizeLinear", codes, 0.5), chosen)
    bundle = Bundle(g.finish(g("MatMul", x, weights)), FOLDER, target)
    feed = {"x": normal(3, 1, 1, 64), "chosen": np.array([[0, 5], [-1, 2], [3, 3]])}
    assert_close(bundle.run(feed)[0], feed["x"] @ (codes[feed["chosen"]] / 2), 1e-5)
    assert count_weight_bytes(bundle) < 2 * codes.size


def check_bnb4_stays_packed(target):
    g, codes, scales = Graph(), RANDOM.integers(0, 256, 96 * 64, np.uint8), normal(96 * 2)
    sizes = {"K": 128, "N": 96, "block_size": 64, "quant_type": 1}
    model = g.finish(g("com.microsoft.MatMulBnb4", g.input("x", [3, 128]), codes, scales, **sizes))
    bundle, feed = Bundle(model, FOLDER, target), {"x": normal(3, 128)}
    assert_close(bundle.run(feed)[0], oracle.run(model, feed)[0], 1e-5)
    assert count_weight_bytes(bundle) < 1.2 * (codes.nbytes + scales.nbytes)


for target in TARGETS:
    check_spelled_out(target)
    check_bnb4_stays_packed(target)
    check_sizes(target, 1e-5, zero_points=True, bias=True, block_size=32, **SWIGLU)
    if target != "gfx1100":
        check_sizes(target, 0.03, accuracy_level=4, block_size=32, sizes=(5, 32, 32))
    if target.startswith("gfx"):
        check_counts(target)
