"""Layers of MoE and QMoE with random weights, and what they should give."""

import ml_dtypes
import numpy as np
from graphs import RANDOM, Graph, normal

FP4 = np.array([0, 0.5, 1, 1.5, 2, 3, 4, 6, -0, -0.5, -1, -1.5, -2, -3, -4, -6])
ACTIVATIONS = {
    "relu": lambda x: np.maximum(x, 0),
    "relu2": lambda x: np.maximum(x, 0) ** 2,
    "identity": lambda x: x,
    "silu": lambda x: x / (1 + np.exp(-x)),
    "gelu": lambda x: x / 2 * (1 + np.tanh(np.sqrt(2 / np.pi) * (x + 0.044715 * x**3))),
}


def pack(codes, bits):
    """Low bits first, with each row padded to whole bytes."""
    planes = (codes[..., None] >> np.arange(bits)) & 1
    return np.packbits(planes.reshape(*codes.shape[:-1], -1), axis=-1, bitorder="little")


class Matrices:
    """One projection of all experts: its inputs, and the reals that they stand for."""

    def __init__(self, shape, real, bits, zero_points, bias, attributes):
        experts, n, k = shape
        kind = attributes.get("quant_type", "int")
        block = {"fp4": 32, "nvfp4": 16}.get(kind, attributes.get("block_size", k))
        size = np.abs(normal(experts, n, -(-k // block))) / np.sqrt(k) + 0.01
        self.scales = self.zero_points = self.factor = None
        self.bias = normal(experts, n, dtype=real) if bias else None
        if bits is None:
            self.codes = (normal(*shape) / np.sqrt(k)).astype(real)
            self.reals = self.codes.astype(float)
            return
        if kind == "int":
            codes = RANDOM.integers(0, 2**bits, shape)
            points = RANDOM.integers(0, 2**bits, size.shape) if zero_points else 2 ** (bits - 1)
            values = codes - np.broadcast_to(points, size.shape).repeat(block, -1)[..., :k]
            self.codes, size = pack(codes, bits), (size / 2 ** (bits - 2)).astype(real)
            is_blocked = "block_size" in attributes
            self.scales = size if is_blocked else size[..., 0]
            if zero_points:
                self.zero_points = pack(points if is_blocked else points[..., 0], bits)
        elif kind == "fp8":
            self.codes = values = normal(*shape, dtype=ml_dtypes.float8_e4m3fn)
            if "block_size" in attributes:
                self.scales = size[:, ::block].astype(real)
                size = self.scales.repeat(block, 1)[:, :n]
            else:
                self.factor, size = size[:, 0, 0].astype(np.float32), np.ones_like(size)
        else:
            codes = RANDOM.integers(0, 16, shape)
            values, self.factor = FP4[codes], np.abs(normal(experts)) / 2
            is_prepacked = attributes.get("weights_prepacked") == 1
            self.codes = pack(codes if is_prepacked else codes.swapaxes(1, 2), 4)
            self.codes = self.codes.reshape(experts, k, n // 2)
            small = ml_dtypes.float8_e8m0fnu if kind == "fp4" else ml_dtypes.float8_e4m3fn
            self.scales = size = size.astype(small)
        self.reals = values.astype(float) * size.astype(float).repeat(block, -1)[..., :k]
        if self.factor is not None:
            self.reals *= self.factor[:, None, None]

    def apply(self, expert, x):
        return self.reals[expert] @ x + (0 if self.bias is None else self.bias[expert])

    def count_bytes_of_one(self):
        parts = self.codes, self.scales, self.zero_points, self.bias
        return sum(part[0].nbytes for part in parts if part is not None)


class Layer:
    """`bits` is None for MoE. `normalizes` says what the layer does, whatever its attributes."""

    def __init__(
        self,
        bits=4,
        sizes=(5, 64, 96),
        real=np.float32,
        zero_points=False,
        bias=False,
        fc3=False,
        router_weights=False,
        normalizes=True,
        is_sparse=False,
        **attributes,
    ):
        self.experts, self.width, inner = sizes
        self.bits, self.real, self.has_weights = bits, real, router_weights
        self.normalizes, self.is_sparse = normalizes, is_sparse
        self.attributes = {"k": 2, "activation_type": "relu"} | attributes
        self.is_fused = self.attributes["activation_type"].endswith("glu") and not fc3
        shapes = [(inner * (1 + self.is_fused), self.width), (self.width, inner)]
        self.matrices = [
            Matrices(
                (self.experts, *shape),
                real,
                attributes.get(f"fc{number}_expert_weight_bits", bits),
                zero_points,
                bias,
                attributes,
            )
            for number, shape in enumerate(shapes + shapes[:fc3], 1)
        ]

    def add_to(self, g, name="", tokens="tokens"):
        def get(part):
            return [getattr(each, part) for each in self.matrices] + [None] * (
                3 - len(self.matrices)
            )

        x = g.input(f"x{name}", [tokens, self.width], self.real)
        logits = g.input(f"logits{name}", [tokens, self.experts], self.real)
        parts = ["codes", "bias"] if self.bits is None else ["codes", "scales", "bias"]
        inputs = [each for group in zip(*map(get, parts), strict=True) for each in group]
        if self.bits is None:
            return g("com.microsoft.MoE", x, logits, *inputs, **self.attributes)
        weights = None
        if self.has_weights:
            weights = g.input(f"weights{name}", [tokens, self.experts], self.real)
        inputs += [*get("zero_points"), weights, *get("factor")[:2]]
        attributes = self.attributes | {"expert_weight_bits": self.bits}
        return g("com.microsoft.QMoE", x, logits, *inputs, **attributes)

    def make_model(self, tokens="tokens"):
        g = Graph()
        return g.finish(self.add_to(g, tokens=tokens))

    def draw(self, tokens, name=""):
        """The logits are coarse, so that some are equal and some are close."""
        logits = np.round(normal(tokens, self.experts) * 4) / (16 if self.is_sparse else 4)
        feed = {"x": normal(tokens, self.width), "logits": logits + 4 * self.is_sparse}
        if self.has_weights:
            feed["weights"] = normal(tokens, self.experts) + 1
        return {key + name: value.astype(self.real) for key, value in feed.items()}

    def share(self, logits, chosen, weights):
        if self.is_sparse:
            gaps = logits[chosen, None] - logits
            is_near = gaps <= 0.02 * np.maximum(np.abs(logits), logits[chosen, None])
            is_near[1, chosen[0]] = False
            return 1 / (np.exp(-gaps) * is_near).sum(1)
        shares = (np.exp(logits) / np.exp(logits).sum() if weights is None else weights)[chosen]
        return np.maximum(shares / shares.sum() if self.normalizes else shares, 0)

    def activate(self, gate, linear):
        get = self.attributes.get
        name = get("activation_type")
        if name != "swiglu":
            return ACTIVATIONS["gelu" if name == "geglu" else name](gate) * linear
        limit, is_late = get("swiglu_limit", np.inf), get("swiglu_limit_after_activation")
        gate = gate if is_late else np.minimum(gate, limit)
        gate = gate / (1 + np.exp(-get("activation_alpha", 1) * gate))
        return np.minimum(gate, limit) * (
            np.clip(linear, -limit, limit) + get("activation_beta", 0)
        )

    def run_expert(self, expert, x):
        first, down, *up = self.matrices
        gate, linear = first.apply(expert, x), up[0].apply(expert, x) if up else 1
        if self.is_fused:
            is_split = self.attributes.get("swiglu_fusion") == 2
            gate, linear = np.split(gate, 2) if is_split else (gate[::2], gate[1::2])
        return down.apply(expert, self.activate(gate, linear))

    def evaluate(self, feed, name=""):
        x, logits = feed[f"x{name}"].astype(float), feed[f"logits{name}"].astype(float)
        y = np.zeros_like(x)
        for token in range(len(x)):
            chosen = np.argsort(logits[token], kind="stable")[::-1][: self.attributes["k"]]
            weights = feed[f"weights{name}"][token].astype(float) if self.has_weights else None
            shares = self.share(logits[token], chosen, weights)
            for expert, share in zip(chosen, shares, strict=True):
                y[token] += share * self.run_expert(expert, x[token])
        return y
