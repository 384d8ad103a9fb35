# REQUIRES: emulator
# RUN: %python -B %s %t cpu gfx942 gfx1100
"""One bundle serves any number of tokens, and reads and multiplies only what they choose."""

import sys

import numpy as np
from experts import Layer
from graphs import Bundle, assert_close, list_matrix_instructions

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


for target in TARGETS:
    check_sizes(target, 1e-5, zero_points=True, bias=True, block_size=32, **SWIGLU)
    if target.startswith("gfx"):
        check_counts(target)
