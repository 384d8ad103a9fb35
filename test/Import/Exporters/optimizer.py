# RUN: %python -B %s %t
"""What ONNX Runtime's optimizer saves, at each level, gives the results of the model as it was."""

import sys
from pathlib import Path

import numpy as np
import onnx
import oracle
from graphs import RANDOM, Bundle, Graph, assert_close, normal
from oracle import onnxruntime

FOLDER = Path(sys.argv[1])
LEVEL = onnxruntime.GraphOptimizationLevel


def convolve(g, x, channels, filters, size, group=1, **attributes):
    weight = normal(filters, channels // group, size, size) / np.float32(size * channels**0.5)
    return g("Conv", x, weight, normal(filters), pads=[size // 2] * 4, group=group, **attributes)


def make_float_model():
    g = Graph(opset=17)
    x = g("Relu", convolve(g, g.input("x", ["batch", 3, 12, 12]), 3, 32, 3))
    x = g("MaxPool", x, kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4)
    y = g("Clip", convolve(g, x, 32, 32, 3, group=32), 0, 0.5)
    x = g("Relu", g("Add", convolve(g, y, 32, 32, 1), x))
    gate = g("HardSigmoid", convolve(g, g("GlobalAveragePool", x), 32, 32, 1), alpha=0.3)
    x = g("Add", g("Mul", x, gate), g("GlobalMaxPool", y))
    y = g("LeakyRelu", convolve(g, x, 32, 32, 3, group=2), alpha=0.2)
    x = g("Concat", x, g("AveragePool", y, kernel_shape=[3, 3], pads=[1] * 4), axis=1)
    x = g("Tanh", convolve(g, x, 64, 20, 3))
    image = g("Transpose", g("Sigmoid", convolve(g, x, 20, 5, 1)), perm=[0, 2, 3, 1])
    y = g("Flatten", x)
    for name, attributes in ("Selu", {}), ("HardSigmoid", {"beta": 0.1}), ("Elu", {"alpha": 0.5}):
        width = 8 if name != "Selu" else 720
        y = g(
            name, g("Gemm", y, normal(width, 8) / np.float32(width**0.5), normal(8)), **attributes
        )
    return g.finish(image, y)


def make_upsampling_model():
    g, name = Graph(), "com.microsoft.nchwc."
    planes = g("Tile", g.input("x", ["batch", 3, 12, 12]), np.array([1, 1, 1, 2]))
    x = g(name + "ReorderInput", planes, channels_last=1)
    linear = {"mode": "linear", "coordinate_transformation_mode": "half_pixel"}
    for attributes in {}, {"mode": "linear"}, linear:
        x = g(name + "Upsample", x, scales=[1, 1, 2, 1], **attributes)
    return g.finish(g(name + "ReorderOutput", x, channels=24))


def make_quantized_model():
    g = Graph(opset=17)

    def requantize(x, scale):
        codes = g("QuantizeLinear", x, scale, np.uint8(128))
        return g("DequantizeLinear", codes, scale, np.uint8(128))

    def draw(*shape):
        # ONNX Runtime sums pairs of products in 16 bits on some processors.
        codes = RANDOM.integers(-31, 32, shape).astype(np.int8)
        return g("DequantizeLinear", codes, 2**-7, np.int8(0))

    x = requantize(g.input("x", ["batch", 3, 12, 12]), 2**-5)
    x = requantize(g("Conv", x, draw(8, 3, 3, 3), pads=[1] * 4), 0.03)
    x = requantize(g("MaxPool", x, kernel_shape=[2, 2], strides=[2, 2]), 0.03)
    y = requantize(g("Conv", x, draw(8, 1, 3, 3), pads=[1] * 4, group=8), 0.03)
    return g.finish(requantize(g("Add", x, y), 0.05))


def optimize(model, level):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = level
    options.optimized_model_filepath = str(FOLDER / "saved.onnx")
    options.log_severity_level = 3
    onnxruntime.InferenceSession(model.SerializeToString(), options)
    return onnx.load(FOLDER / "saved.onnx")


FOLDER.mkdir(exist_ok=True)
seen, feed = set(), {"x": normal(2, 3, 12, 12)}
# A tie may move a code by one.
for model, tolerance in (make_float_model(), 1e-5), (make_quantized_model(), 0.02):
    for level, target in (LEVEL.ORT_ENABLE_EXTENDED, "reference"), (LEVEL.ORT_ENABLE_ALL, "cpu"):
        saved = optimize(model, level)
        seen |= {f"{node.domain}.{node.op_type}" for node in saved.graph.node}
        outputs = Bundle(saved, FOLDER, target).run(feed)
        for actual, expected in zip(outputs, oracle.run(model, feed), strict=True):
            assert_close(actual, expected, tolerance, level)

model = make_upsampling_model()
assert_close(Bundle(model, FOLDER, "reference").run(feed), oracle.run(model, feed), 1e-5)

# Blocks of either size, whatever this processor has: stated, or shown by the channels.
for size, channels, attributes in (8, 16, {"__block_size": 8}), (8, 24, {}), (16, 5, {}):
    g, weight = Graph(), normal(-(-channels // size) * size, 3, 1, 1)
    blocks = weight.reshape(-1, size, 3).swapaxes(1, 2).reshape(weight.shape)
    y = g("com.microsoft.nchwc.Conv", g.input("x", feed["x"].shape), blocks, **attributes)
    model = g.finish(g("com.microsoft.nchwc.ReorderOutput", y, channels=channels))
    expected = np.einsum("bcyx,fc->bfyx", feed["x"], weight[:channels, :, 0, 0])
    assert_close(Bundle(model, FOLDER, "reference").run(feed)[0], expected, 1e-5, size)

blocked = "Conv MaxPool AveragePool GlobalAveragePool GlobalMaxPool ReorderOutput"
wanted = ["FusedConv", "FusedGemm", *(f"nchwc.{name}" for name in blocked.split())]
assert seen >= {f"com.microsoft.{name}" for name in wanted}
