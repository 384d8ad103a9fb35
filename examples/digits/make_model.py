#!/usr/bin/env python3
"""Trains a small CNN on handwritten digits and quantizes it with ONNX Runtime.

Writes model.onnx, the first test image of each digit, and their logits.
Needs: pip install numpy onnx onnxruntime scikit-learn
"""

import os
import tempfile
from pathlib import Path

# ONNX Runtime reads this when it starts.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import numpy as np
import onnx
import onnxruntime
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray
from onnx import TensorProto, helper, numpy_helper
from onnxruntime import quantization
from sklearn.datasets import load_digits

Floats = NDArray[np.float32]
Labels = NDArray[np.int64]
Weights = dict[str, Floats]

FOLDER = Path(__file__).parent
SHAPES = {"conv1": (16, 1, 3, 3), "conv2": (32, 16, 3, 3), "dense": (10, 32 * 4 * 4)}
TEST_IMAGES = 360


def windows(images: Floats) -> Floats:
    """The 3x3 window around each pixel: [batch, channel, y, x, 3, 3]."""
    padded = np.pad(images, [(0, 0), (0, 0), (1, 1), (1, 1)])
    return sliding_window_view(padded, (3, 3), axis=(2, 3))


def convolve(images: Floats, filters: Floats) -> Floats:
    result: Floats = np.einsum("ncyxij,ocij->noyx", windows(images), filters, optimize=True)
    return result


def gradients(weights: Weights, images: Floats, labels: Labels) -> Weights:
    """Of the mean cross entropy, for the network that `build_model` spells out."""
    layers = [images]
    for name in "conv1", "conv2":
        bias = weights[f"{name}.bias"][:, None, None]
        layers.append(np.maximum(convolve(layers[-1], weights[f"{name}.weight"]) + bias, 0))
    tiles = layers[-1].reshape(-1, 32, 4, 2, 4, 2)
    pooled = tiles.max(axis=(3, 5), keepdims=True)
    features = pooled.reshape(len(images), -1)
    logits = features @ weights["dense.weight"].T + weights["dense.bias"]

    error = np.exp(logits - logits.max(axis=1, keepdims=True))
    error /= error.sum(axis=1, keepdims=True)
    error[np.arange(len(labels)), labels] -= 1
    error /= len(labels)

    result = {"dense.weight": error.T @ features, "dense.bias": error.sum(axis=0)}
    error = (error @ weights["dense.weight"]).reshape(pooled.shape) * (tiles == pooled)
    for name in "conv2", "conv1":
        output = layers.pop()
        error = error.reshape(output.shape) * (output > 0)
        result[f"{name}.bias"] = error.sum(axis=(0, 2, 3))
        result[f"{name}.weight"] = np.einsum(
            "noyx,ncyxij->ocij", error, windows(layers[-1]), optimize=True
        )
        error = convolve(error, np.flip(weights[f"{name}.weight"], (2, 3)).swapaxes(0, 1))
    return result


def train(images: Floats, labels: Labels, generator: np.random.Generator) -> Weights:
    """Stochastic gradient descent with momentum."""
    weights: Weights = {}
    for name, shape in SHAPES.items():
        deviation = np.sqrt(2 / np.prod(shape[1:]))
        weights[f"{name}.weight"] = generator.normal(0, deviation, shape).astype(np.float32)
        weights[f"{name}.bias"] = np.zeros(shape[0], np.float32)

    velocity = {name: np.zeros_like(weight) for name, weight in weights.items()}
    for rate in np.linspace(0.04, 0.002, 20):
        for batch in np.array_split(generator.permutation(len(images)), len(images) // 32):
            for name, gradient in gradients(weights, images[batch], labels[batch]).items():
                velocity[name] = 0.9 * velocity[name] + gradient
                weights[name] -= float(rate) * velocity[name]
    return weights


def build_model(weights: Weights) -> onnx.ModelProto:
    node = helper.make_node
    pads = [1, 1, 1, 1]
    nodes = [
        node("Conv", ["images", "conv1.weight", "conv1.bias"], ["c1"], "conv1", pads=pads),
        node("Relu", ["c1"], ["r1"], "relu1"),
        node("Conv", ["r1", "conv2.weight", "conv2.bias"], ["c2"], "conv2", pads=pads),
        node("Relu", ["c2"], ["r2"], "relu2"),
        node("MaxPool", ["r2"], ["pooled"], "pool", kernel_shape=[2, 2], strides=[2, 2]),
        node("Flatten", ["pooled"], ["features"], "flatten"),
        node("Gemm", ["features", "dense.weight", "dense.bias"], ["logits"], "dense", transB=1),
        node("ArgMax", ["logits"], ["digits"], "argmax", axis=1, keepdims=0),
    ]
    inputs = [helper.make_tensor_value_info("images", TensorProto.FLOAT, ["batch", 1, 8, 8])]
    outputs = [
        helper.make_tensor_value_info("digits", TensorProto.INT64, ["batch"]),
        helper.make_tensor_value_info("logits", TensorProto.FLOAT, ["batch", 10]),
    ]
    initializers = [numpy_helper.from_array(weight, name) for name, weight in weights.items()]
    graph = helper.make_graph(nodes, "digits", inputs, outputs, initializers)
    return helper.make_model_gen_version(graph, opset_imports=[helper.make_opsetid("", 17)])


class Calibration(quantization.CalibrationDataReader):
    def __init__(self, images: Floats) -> None:
        self.feeds = iter([{"images": images}])

    def get_next(self) -> dict[str, Floats] | None:
        return next(self.feeds, None)


def run(model: Path, images: Floats) -> tuple[Labels, Floats]:
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    digits, logits = onnxruntime.InferenceSession(model, options).run(None, {"images": images})
    return digits, logits


def main() -> None:
    generator = np.random.default_rng(0)
    data = load_digits()
    order = generator.permutation(len(data.images))
    images = (data.images[order, None] / 16).astype(np.float32)
    labels = data.target[order].astype(np.int64)
    test, training = slice(TEST_IMAGES), slice(TEST_IMAGES, None)

    quantized = FOLDER / "model.onnx"
    with tempfile.TemporaryDirectory() as scratch:
        original = Path(scratch) / "float.onnx"
        onnx.save(build_model(train(images[training], labels[training], generator)), original)
        quantization.quantize_static(
            original, quantized, Calibration(images[training]), per_channel=True
        )
        for name, model in ("float", original), ("int8", quantized):
            right = np.sum(run(model, images[test])[0] == labels[test])
            print(f"{name}: {right} of {TEST_IMAGES} test images are right")

    samples = images[np.unique(labels[test], return_index=True)[1]]
    np.save(FOLDER / "images.npy", samples)
    np.save(FOLDER / "logits.npy", run(quantized, samples)[1])


if __name__ == "__main__":
    main()
