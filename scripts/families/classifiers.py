"""ResNet-50, quantized statically by ONNX Runtime."""

from pathlib import Path

import numpy as np
import onnx
from onnxruntime import quantization

from .building import Graph
from .model import Feed, Model

RESNET = "timm/resnet50.a1_in1k"


def add_resnet_features(graph: Graph, image: str, prefix: str = "") -> str:
    """Adds ResNet-50 up to its last convolution. Its weights' names start with `prefix`."""
    weights = graph.weights

    def convolve(x: str, conv: str, norm: str, stride: int = 1) -> str:
        conv, norm = prefix + conv, prefix + norm
        gain = weights[f"{norm}.weight"] / np.sqrt(weights[f"{norm}.running_var"] + 1e-5)
        kernel = weights[f"{conv}.weight"] * gain[:, None, None, None]
        bias = weights[f"{norm}.bias"] - weights[f"{norm}.running_mean"] * gain
        pads = [kernel.shape[-1] // 2] * 4
        return graph.add("Conv", conv, x, kernel, bias, pads=pads, strides=[stride] * 2)

    def relu(x: str) -> str:
        return graph.add("Relu", f"{x}.relu", x)

    x = relu(convolve(image, "conv1", "bn1", 2))
    x = graph.add("MaxPool", "maxpool", x, kernel_shape=[3, 3], pads=[1] * 4, strides=[2, 2])
    for layer, depth in enumerate([3, 4, 6, 3], start=1):
        for index in range(depth):
            block, stride = f"layer{layer}.{index}", 2 if layer > 1 and index == 0 else 1
            y = relu(convolve(x, f"{block}.conv1", f"{block}.bn1"))
            y = relu(convolve(y, f"{block}.conv2", f"{block}.bn2", stride))
            y = convolve(y, f"{block}.conv3", f"{block}.bn3")
            if index == 0:
                x = convolve(x, f"{block}.downsample.0", f"{block}.downsample.1", stride)
            x = relu(graph.add("Add", block, x, y))
    return x


def build_resnet() -> onnx.ModelProto:
    graph = Graph(RESNET)
    weights = graph.weights
    x = add_resnet_features(graph, graph.input("image", ["batch", 3, 224, 224]))
    x = graph.add("Flatten", "flatten", graph.add("GlobalAveragePool", "pool", x))
    logits = graph.add("Gemm", "logits", x, weights["fc.weight"], weights["fc.bias"], transB=1)
    return graph.finish([logits])


def make_image(seed: int) -> Feed:
    """Noise with the falling spectrum of a photograph."""
    noise = np.fft.fft2(np.random.default_rng(seed).normal(size=(1, 3, 224, 224)))
    frequencies = np.fft.fftfreq(224)
    image = np.fft.ifft2(noise / (np.hypot(frequencies[:, None], frequencies) + 1 / 224)).real
    return {"image": (image / image.std()).astype(np.float32)}


class Calibration(quantization.CalibrationDataReader):
    def __init__(self) -> None:
        self.images = map(make_image, range(1, 9))

    def get_next(self) -> Feed | None:
        return next(self.images, None)


def prepare_resnet(path: Path, activations: str) -> list[Feed]:
    kind = quantization.QuantType[activations]
    quantization.quantize_static(
        build_resnet(), path, Calibration(), per_channel=True, activation_type=kind
    )
    return [make_image(0)]


MODELS = {
    "resnet50_qdq": Model(lambda path: prepare_resnet(path, "QInt8"), 0.05),
    # The form that ONNX Runtime is fastest on, on x86.
    "resnet50_qdq_u8": Model(lambda path: prepare_resnet(path, "QUInt8"), 0.05),
}
