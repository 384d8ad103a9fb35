"""The attention workloads: GroupQueryAttention in f16, for one sequence."""

from dataclasses import dataclass

import numpy as np
import onnx
from workloads import Array, Tensors, Workload

# The step between an int8 cache's codes.
CACHE_SCALE = 1 / 32


@dataclass(frozen=True, kw_only=True)
class Attention(Workload):
    # The keys, of which the last ones are new.
    length: int
    heads: int = 32
    kv_heads: int = 8
    depth: int = 128
    # How many keys a query sees, its own included; 0 for all before it.
    window: int = 0

    @property
    def queries(self) -> int:
        return self.length

    @property
    def shape_name(self) -> str:
        window = f"_window{self.window}" if self.window else ""
        return f"{self.heads}x{self.kv_heads}x{self.depth}_{self.length}{window}"

    def get_mask(self) -> Array:
        distances = np.arange(self.length)[-self.queries :, None] - np.arange(self.length)
        return (distances >= 0) & (distances < (self.window or self.length))

    @property
    def multiply_adds(self) -> int:
        """Of both products, over the keys that each query sees."""
        return 2 * self.heads * self.depth * int(self.get_mask().sum())

    def make_step(self, rng: np.random.Generator, total: int) -> Tensors:
        """Queries are large enough that a few keys matter most, so a wrong mask shows."""
        shape = 1, self.queries, self.kv_heads * self.depth
        q = 3 * rng.standard_normal((1, self.queries, self.heads * self.depth), np.float32)
        k, v = ((rng.integers(-56, 57, shape) * CACHE_SCALE).astype(np.float16) for _ in "kv")
        lengths = {
            "last": np.array([self.length - 1], np.int32),
            "total": np.array(total, np.int32),
        }
        return {"q": q.astype(np.float16), "k": k, "v": v} | lengths

    def make_node(self, inputs: list[str], outputs: list[str], **more: object) -> onnx.NodeProto:
        more |= {"num_heads": self.heads, "kv_num_heads": self.kv_heads}
        more |= {"local_window_size": self.window or -1}
        op, domain = "GroupQueryAttention", "com.microsoft"
        return onnx.helper.make_node(op, inputs, outputs, "attention", None, domain, None, **more)

    def split_heads(self, tensor: Array) -> Array:
        """From [1, token, head and depth] to [head, token, depth]."""
        return tensor.reshape(tensor.shape[1], -1, self.depth).swapaxes(0, 1)

    def attend(self, q: Array, keys: Array, values: Array) -> Array:
        """`keys` and `values` are [head, token, depth]. The result has the type of `q`."""
        bias, rows = np.where(self.get_mask(), np.float32(0), -np.inf), []
        for head, queries in enumerate(self.split_heads(q).astype(np.float32)):
            k, v = (
                each[head * self.kv_heads // self.heads].astype(np.float32)
                for each in (keys, values)
            )
            scores = queries @ k.T * np.float32(self.depth**-0.5) + bias.astype(np.float32)
            weights = np.exp(scores - scores.max(axis=1, keepdims=True))
            rows.append(weights @ v / weights.sum(axis=1, keepdims=True))
        return np.stack(rows, axis=1).reshape(q.shape).astype(q.dtype)

    def get_tolerance(self, expected: Array) -> float:
        return float(np.abs(expected).max()) * 4e-3


class Prefill(Attention):
    """A whole prompt, under a causal mask."""

    @property
    def name(self) -> str:
        return f"prefill_{self.shape_name}"

    @property
    def inputs(self) -> list[str]:
        return ["q", "k", "v"]

    def make_tensors(self) -> Tensors:
        return self.make_step(np.random.default_rng(0), self.length)

    def make_nodes(self) -> list[onnx.NodeProto]:
        return [self.make_node(["q", "k", "v", "", "", "last", "total"], ["y", "keys", "values"])]

    def compute(self, tensors: Tensors) -> Array:
        return self.attend(tensors["q"], *(self.split_heads(tensors[name]) for name in "kv"))


@dataclass(frozen=True, kw_only=True)
class Decode(Attention):
    """One token, which is added to a cache of `capacity` that is a state."""

    capacity: int = 4096
    is_int8: bool = False

    @property
    def name(self) -> str:
        return f"decode_{'i8' if self.is_int8 else 'f16'}_{self.shape_name}_of_{self.capacity}"

    @property
    def queries(self) -> int:
        return 1

    @property
    def inputs(self) -> list[str]:
        return ["q", "k", "v", "past_k", "past_v", "last"]

    @property
    def flags(self) -> list[str]:
        return ["--state=past*=present*"]

    @property
    def live_bytes(self) -> int:
        """Of the keys and values that the token sees."""
        return 2 * self.kv_heads * self.depth * int(self.get_mask().sum()) * (2 - self.is_int8)

    def store(self, reals: Array) -> Array:
        return (reals / CACHE_SCALE).astype(np.int8) if self.is_int8 else reals.astype(np.float16)

    def make_tensors(self) -> Tensors:
        rng = np.random.default_rng(0)
        tensors = self.make_step(rng, self.capacity)
        for name in "past_k", "past_v":
            reals = (
                rng.integers(-56, 57, (1, self.kv_heads, self.capacity, self.depth)) * CACHE_SCALE
            )
            reals[:, :, self.length - 1 :] = 0
            tensors[name] = self.store(reals)
        return tensors | ({"scale": np.array([CACHE_SCALE], np.float32)} if self.is_int8 else {})

    def make_nodes(self) -> list[onnx.NodeProto]:
        inputs, outputs = [*self.inputs, "total"], ["y", "present_k", "present_v"]
        if not self.is_int8:
            return [self.make_node(inputs, outputs)]
        kinds = {"k_quant_type": "PER_TENSOR", "v_quant_type": "PER_TENSOR"}
        inputs += [""] * 5 + ["scale"] * 2
        return [self.make_node(inputs, outputs, kv_cache_bit_width=8, **kinds)]

    def update_caches(self, tensors: Tensors) -> list[Array]:
        caches = [tensors[f"past_{name}"].copy() for name in "kv"]
        for name, cache in zip("kv", caches):
            cache[0, :, self.length - 1] = self.store(self.split_heads(tensors[name])[:, 0])
        return caches

    def compute(self, tensors: Tensors) -> Array:
        scale = np.float32(CACHE_SCALE if self.is_int8 else 1)
        live = (cache[0, :, : self.length] * scale for cache in self.update_caches(tensors))
        return self.attend(tensors["q"], *live)

    def compute_outputs(self, tensors: Tensors) -> Tensors:
        keys, values = self.update_caches(tensors)
        return {"y": self.compute(tensors), "present_k": keys, "present_v": values}


ATTENTION: list[Attention] = [
    Decode(length=4096),
    Decode(length=16),
    Decode(length=4096, is_int8=True),
    Decode(length=4096, window=1024),
    Decode(length=2048, capacity=2048, heads=9, kv_heads=3, depth=64),
    Prefill(length=2048),
    Prefill(length=2048, window=512),
    Prefill(length=1000, heads=12, kv_heads=12, depth=64),
]
