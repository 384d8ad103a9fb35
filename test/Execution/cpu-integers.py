"""Runs each algorithm for integers on the operands that take it nearest to an overflow."""

# RUN: %python %s %t cpu:portable
# RUN: %if avx2 %{ %python %s %t cpu:avx2 %}
# RUN: %if avx2 %{ %python %s %t cpu:avx512bw %}
# RUN: %if avx2 %{ %python %s %t cpu:avx512vnni %}
# RUN: %if avx2 %{ %python %s %t cpu:avxvnni %}

import sys
from pathlib import Path

import numpy as np

sys.path.append(str(Path(__file__).parent / "Inputs"))
from cpu_cases import Input, check, codes, extremes, main, rng, transpose_ends


def push_to_limits(array, low, high):
    """Makes the first slices all of one extreme, so that their sums are the largest."""
    for index, value in enumerate(rng.choice([low, high], min(len(array), 24) - 1)):
        array[index] = value
    return array


def activations(dtype, *shape):
    return push_to_limits(codes(dtype, *shape), np.iinfo(dtype).min, np.iinfo(dtype).max)


def weights(low, high, *shape):
    values = push_to_limits(rng.integers(low, high + 1, shape), low, high)
    return values.astype(np.int8 if low < 0 else np.uint8)


def multiply(a, w, wrap=lambda w: w):
    w = np.ascontiguousarray(w.T)
    check("MatMulInteger", Input(a), wrap(w), expected=(a.astype(float) @ w).astype(np.int32))


def convolve(x, w, pads=(0,) * 4, strides=(1, 1), dilations=(1, 1), group=1):
    """ONNX's own evaluator would take many seconds."""
    real = np.pad(x - 3.0, [(0, 0), (0, 0), pads[::2], pads[1::2]])
    spans = [(taps - 1) * step + 1 for taps, step in zip(w.shape[2:], dilations)]
    windows = np.lib.stride_tricks.sliding_window_view(real, spans, (2, 3))
    windows = windows[..., :: strides[0], :: strides[1], :: dilations[0], :: dilations[1]]
    parts = zip(np.split(windows, group, 1), np.split(w, group))
    sums = np.concatenate([np.tensordot(a, b, ([1, 4, 5], [1, 2, 3])) for a, b in parts], -1)
    geometry = {"pads": pads, "strides": strides, "dilations": dilations, "group": group}
    expected = np.moveaxis(sums, -1, 1).astype(np.int32)
    check("ConvInteger", Input(x), w, np.array(3, x.dtype), expected=expected, **geometry)
    transpose_ends()


# Overlaid columns: the longest blocks along K, ragged ones, and a last panel that is not full.
multiply(activations(np.uint8, 61, 516), weights(-127, 127, 125, 516))
multiply(activations(np.int8, 203, 1037), weights(-127, 127, 64, 1037))
multiply(activations(np.uint8, 61, 510), weights(-128, 127, 125, 510))
multiply(activations(np.int8, 61, 512), weights(0, 255, 128, 512))
multiply(activations(np.int8, 151, 301), weights(-128, 127, 251, 301), Input)
# The zeros that fill a panel of unsigned weights must not become the -128 that these leave out.
multiply(activations(np.int8, 97, 515), weights(1, 255, 121, 515))

# Winograd's: a patch grows most if its signs alternate as the factors' do.
image = extremes(np.uint8, 2, 256, 13, 10)
image[0] = 0
image[0, :, 6:12, :6] = np.outer(*[[1, 1, -1, -1, 1, 1]] * 2).clip(0) * 255
convolve(image, weights(-128, 127, 29, 256, 3, 3), pads=[0, 0, 1, 2])
convolve(codes(np.int8, 1, 68, 35, 38), weights(0, 255, 128, 34, 3, 3), pads=[1] * 4, group=2)
# With VNNI it pays only for many channels and whole patches.
convolve(extremes(np.uint8, 1, 128, 32, 32), weights(-128, 127, 64, 128, 3, 3), pads=[1] * 4)
# These slide in another way.
convolve(codes(np.uint8, 1, 32, 17, 17), weights(-127, 127, 64, 32, 3, 3), dilations=[1, 2])
convolve(codes(np.uint8, 1, 32, 17, 17), weights(-127, 127, 64, 32, 3, 3), strides=[2, 1])

# Chains: small weights with a few large ones, and sums that only just fit, or only just do not.
small = rng.integers(-3, 4, (37, 64, 5)).astype(np.int8)
small[:6, :, 1] = 0
small[:6, :6, 1] = [[64, 64, 0, 0, 1, 0], [-64, -64, 0, 0, -1, 0], [127, 1, 127, 2, -128, -128]] * 2
small[6:, 40:42, 3] = 127
signal = codes(np.uint8, 1, 64, 700)
signal[..., :50] = 255
convolve(signal[:, :, None], small[:, :, None], dilations=[1, 3])
multiply(activations(np.int8, 500, 319), small.reshape(37, -1)[:, :319])

# So few columns that each takes several lanes.
for columns in 1, 2, 3:
    multiply(activations(np.uint8, 23, 301), weights(-128, 127, columns, 301))
multiply(activations(np.int8, 23, 301), weights(-128, 127, 2, 301), Input)
convolve(codes(np.uint8, 1, 32, 9, 9), weights(-128, 127, 4, 32, 3, 3), strides=[2, 2])

# Depthwise windows, whose taps share instructions.
for left, right, window in (np.uint8, np.int8, 3), (np.int8, np.uint8, 2), (np.int8, np.int8, 5):
    convolve(extremes(left, 1, 136, 6, 7), extremes(right, 136, 1, window, window), group=136)

# A quantize spares its division. Next to each tie, it must still round as the quotient does.
for scale in *rng.uniform(0.001, 3, 5).astype(np.float32), np.float32(2 - 2**-23):
    ties = (np.arange(-130, 130, dtype=np.float32) + 0.5) * scale
    x = (ties.view(np.int32) + np.arange(-4, 4, dtype=np.int32)[:, None]).view(np.float32).ravel()
    x = np.r_[x, np.float32([np.inf, -np.inf, 3e38, -3e38] * 4)]
    with np.errstate(over="ignore"):
        expected = (np.rint(x / scale) + 1).clip(-128, 127).astype(np.int8)
    check("QuantizeLinear", Input(x), np.array(scale), np.array(1, np.int8), expected=expected)

ALGORITHMS = {
    "cpu:portable": ["overlaid", "winograd"],
    "cpu:avx2": ["overlaid", "crossed", "winograd", "chained"],
    "cpu:avx512bw": ["overlaid", "winograd", "chained"],
    "cpu:avxvnni": ["winograd"],
    "cpu:avx512vnni": ["winograd"],
}
main([f'algorithm = "{name}"' for name in ALGORITHMS.get(sys.argv[2], [])])
