"""DETR with a ResNet-50, followed by NonMaxSuppression, for photographs of any size."""

from pathlib import Path

import numpy as np
import onnx
from onnxruntime import quantization

from .building import Graph
from .classifiers import add_resnet_features
from .model import Array, Feed, Model

DETR = "facebook/detr-resnet-50"
WIDTH, HEADS, LAYERS, CLASSES = 256, 8, 6, 91
# Photographs that come with scikit-image, with the height and the width to give them.
PHOTOS = [("coffee", 400, 600), ("astronaut", 333, 333), ("chelsea", 96, 144)]


class Transformer:
    """Adds DETR's layers to a graph. Each node is named after its weights."""

    def __init__(self, graph: Graph) -> None:
        self.add, self.weights = graph.add, graph.weights

    def sum(self, x: str, y: str, name: str) -> str:
        return self.add("Add", name, x, y)

    def linear(self, x: str, name: str) -> str:
        product = self.add("MatMul", f"{name}.product", x, self.weights[f"{name}.weight"].T)
        return self.add("Add", name, product, self.weights[f"{name}.bias"])

    def normalize(self, x: str, name: str) -> str:
        parameters = self.weights[f"{name}.weight"], self.weights[f"{name}.bias"]
        return self.add("LayerNormalization", name, x, *parameters)

    def attend(self, x: str, query: str, key: str, value: str, name: str) -> str:
        def project(source: str, kind: str, order: list[int]) -> str:
            y = self.linear(source, f"{name}.{kind}_proj")
            y = self.add("Reshape", f"{y}.heads", y, np.array([1, -1, HEADS, WIDTH // HEADS]))
            return self.add("Transpose", f"{y}.transposed", y, perm=order)

        scale = np.array((WIDTH // HEADS) ** -0.5, np.float32)
        y = self.add("Mul", f"{name}.scaled", project(query, "q", [0, 2, 1, 3]), scale)
        y = self.add("MatMul", f"{name}.scores", y, project(key, "k", [0, 2, 3, 1]))
        y = self.add("Softmax", f"{name}.softmax", y)
        y = self.add("MatMul", f"{name}.mixed", y, project(value, "v", [0, 2, 1, 3]))
        y = self.add("Transpose", f"{name}.tokens", y, perm=[0, 2, 1, 3])
        y = self.add("Reshape", f"{name}.joined", y, np.array([1, -1, WIDTH]))
        y = self.sum(x, self.linear(y, f"{name}.out_proj"), name)
        return self.normalize(y, f"{name}_layer_norm")

    def attend_to_self(self, x: str, positions: str, layer: str) -> str:
        placed = self.sum(x, positions, f"{layer}.placed")
        return self.attend(x, placed, placed, x, f"{layer}.self_attn")

    def feed_forward(self, x: str, layer: str) -> str:
        y = self.add("Relu", f"{layer}.relu", self.linear(x, f"{layer}.fc1"))
        y = self.sum(x, self.linear(y, f"{layer}.fc2"), f"{layer}.residual")
        return self.normalize(y, f"{layer}.final_layer_norm")

    def encode_positions(self, features: str) -> str:
        """Sines and cosines of each pixel's row, and then of its column."""
        sizes = self.add("Shape", "grid", features, start=2)
        one = onnx.numpy_helper.from_array(np.ones(1, np.float32))
        ones = self.add("ConstantOfShape", "ones", sizes, value=one)
        ones = self.add("Unsqueeze", "pixels", ones, np.array([2]))
        channels = np.arange(WIDTH // 2)
        rates = (2 * np.pi / 10000 ** (channels // 2 * 4 / WIDTH)).astype(np.float32)
        phases = (channels % 2 * np.pi / 2).astype(np.float32)
        halves = []
        for axis, name in enumerate(["rows", "columns"]):
            y = self.add("CumSum", name, ones, np.array(axis))
            last = self.add("ReduceMax", f"{name}.last", y, np.array([axis]))
            y = self.add("Mul", f"{name}.turns", self.add("Div", f"{name}.share", y, last), rates)
            halves.append(
                self.add("Sin", f"{name}.sin", self.add("Add", f"{y}.shifted", y, phases))
            )
        both = self.add("Concat", "positions.grid", *halves, axis=2)
        return self.add("Reshape", "positions", both, np.array([1, -1, WIDTH]))

    def decode(self, features: str, queries: str, zeros: str) -> str:
        positions = self.encode_positions(features)
        x = self.add("Reshape", "flattened", features, np.array([1, WIDTH, -1]))
        memory = self.add("Transpose", "tokens", x, perm=[0, 2, 1])
        for index in range(LAYERS):
            layer = f"model.encoder.layers.{index}"
            memory = self.feed_forward(self.attend_to_self(memory, positions, layer), layer)
        x, keys = zeros, self.sum(memory, positions, "keys")
        for index in range(LAYERS):
            layer = f"model.decoder.layers.{index}"
            x = self.attend_to_self(x, queries, layer)
            query = self.sum(x, queries, f"{layer}.query")
            x = self.feed_forward(
                self.attend(x, query, keys, memory, f"{layer}.encoder_attn"), layer
            )
        return self.normalize(x, "model.decoder.layernorm")


def build_detr(least_score: float) -> onnx.ModelProto:
    """Gives the class, the score and the box of each detection. A box is its center and its sizes,
    as shares of the image's."""
    graph = Graph(DETR)
    add, weights, transformer = graph.add, graph.weights, Transformer(graph)
    x = graph.input("image", [1, 3, "height", "width"])
    x = add_resnet_features(graph, x, "model.backbone.conv_encoder.model.")
    x = add(
        "Conv", "features", x, *(weights[f"model.input_projection.{n}"] for n in ("weight", "bias"))
    )
    queries = weights["model.query_position_embeddings.weight"][None]
    x = transformer.decode(
        x, graph.constant("queries", queries), graph.constant("zeros", 0 * queries)
    )

    scores = add("Softmax", "shares", transformer.linear(x, "class_labels_classifier"))
    # The last class is "no object".
    scores = add("Slice", "objects", scores, *np.array([[0], [CLASSES], [2]]))
    scores = add("Transpose", "all_scores", scores, perm=[0, 2, 1])
    for index, activation in enumerate(["Relu", "Relu", "Sigmoid"]):
        x = add(activation, f"box{index}", transformer.linear(x, f"bbox_predictor.layers.{index}"))
    limits = np.array([100]), np.array([0.5], np.float32), np.array([least_score], np.float32)
    kept = add("NonMaxSuppression", "kept", x, scores, *limits, center_point_box=1)
    classes = add("Gather", "class_numbers", kept, np.array(1), axis=1)
    return graph.finish(
        [
            add("Cast", "classes", classes, to=onnx.TensorProto.FLOAT),
            add("GatherND", "scores", scores, kept),
            add("GatherND", "boxes", x, add("Gather", "places", kept, np.array([0, 2]), axis=1)),
        ]
    )


def load_photo(name: str, height: int, width: int) -> Feed:
    # Only preparing these models needs it.
    import skimage

    pixels: Array = skimage.transform.resize(getattr(skimage.data, name)(), (height, width))
    pixels = (pixels - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]
    return {"image": np.ascontiguousarray(pixels.transpose(2, 0, 1)[None], np.float32)}


class Calibration(quantization.CalibrationDataReader):
    def __init__(self) -> None:
        self.images = (load_photo(name, 256, 256) for name, _, _ in PHOTOS)

    def get_next(self) -> Feed | None:
        return next(self.images, None)


def prepare_float(path: Path) -> list[Feed]:
    """The threshold is low, as for measuring accuracy, so that there are boxes to suppress."""
    onnx.save(build_detr(least_score=0.02), path)
    return [load_photo(*photo) for photo in PHOTOS]


def prepare_int8(path: Path) -> list[Feed]:
    """Only the ResNet is quantized. Its rounding would change which faint boxes pass."""
    model = build_detr(least_score=0.7)
    names = [node.name for node in model.graph.node]
    quantization.quantize_static(
        model,
        path,
        Calibration(),
        per_channel=True,
        activation_type=quantization.QuantType.QUInt8,
        nodes_to_quantize=names[: names.index("features")],
    )
    return [load_photo(*photo) for photo in PHOTOS]


MODELS = {"detr_f32": Model(prepare_float, 1e-4), "detr_int8": Model(prepare_int8, 0.05)}
