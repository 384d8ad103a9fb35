"""SmolLM2, a language model with a KV cache."""

import json
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import oracle
from huggingface_hub import hf_hub_download
from onnx import TensorProto

from .building import Graph, quantize_to_int4
from .model import Feed, Model

DECODER = "HuggingFaceTB/SmolLM2-135M-Instruct"


def build_decoder(config: dict[str, Any]) -> onnx.ModelProto:
    """A Llama, from the operators that onnxruntime-genai's model builder uses."""
    graph = Graph(DECODER)
    heads, key_heads = config["num_attention_heads"], config["num_key_value_heads"]
    width, epsilon = config["hidden_size"] // heads, config["rms_norm_eps"]

    def project(x: str, name: str) -> str:
        return graph.add("MatMul", name, x, graph.weights[f"{name}.weight"].T)

    def add_and_normalize(total: str, x: str, name: str) -> tuple[str, str]:
        outputs = [name, "", "", f"{name}.sum"]
        op = "com.microsoft.SkipSimplifiedLayerNormalization"
        graph.add(op, outputs, total, x, graph.weights[f"{name}.weight"], epsilon=epsilon)
        return outputs[3], name

    tokens = graph.input("input_ids", ["batch", "sequence"], TensorProto.INT64)
    mask = graph.input("attention_mask", ["batch", "total"], TensorProto.INT64)
    counts = graph.add("ReduceSum", "counts", mask, np.array([1]), keepdims=0)
    last = graph.add("Sub", "last", counts, np.array([1]))
    longest = graph.add("Gather", "longest", graph.add("Shape", "shape", mask), np.array(1))
    lengths = [graph.add("Cast", f"{x}.i32", x, to=TensorProto.INT32) for x in (last, longest)]
    angles = np.outer(np.arange(2048), config["rope_theta"] ** -(np.arange(0, width, 2) / width))
    tables = [graph.constant(f.__name__, f(angles).astype(np.float32)) for f in (np.cos, np.sin)]

    total = graph.add("Gather", "embed", graph.weights["model.embed_tokens.weight"], tokens)
    gain = graph.weights["model.layers.0.input_layernorm.weight"]
    x = graph.add("SimplifiedLayerNormalization", "norm", total, gain, epsilon=epsilon)
    count, outputs = config["num_hidden_layers"], []
    for index in range(count):
        layer = f"model.layers.{index}"
        caches = [f"{index}.key", f"{index}.value"]
        past = [graph.input(f"past.{x}", ["batch", key_heads, "past", width]) for x in caches]
        outputs += [f"present.{x}" for x in caches]
        x = graph.add(
            "com.microsoft.GroupQueryAttention",
            [f"{layer}.attention", *outputs[-2:]],
            *[project(x, f"{layer}.self_attn.{part}_proj") for part in "qkv"],
            *[*past, *lengths, *tables],
            num_heads=heads,
            kv_num_heads=key_heads,
            do_rotary=1,
        )
        x = project(x, f"{layer}.self_attn.o_proj")
        total, x = add_and_normalize(total, x, f"{layer}.post_attention_layernorm")
        gate = project(x, f"{layer}.mlp.gate_proj")
        gate = graph.add("Mul", f"{gate}.silu", gate, graph.add("Sigmoid", f"{gate}.sigmoid", gate))
        x = graph.add("Mul", f"{layer}.mlp", gate, project(x, f"{layer}.mlp.up_proj"))
        norm = f"model.layers.{index + 1}.input_layernorm" if index + 1 < count else "model.norm"
        total, x = add_and_normalize(total, project(x, f"{layer}.mlp.down_proj"), norm)
    logits = graph.add("MatMul", "logits", x, graph.weights["model.embed_tokens.weight"].T)
    return graph.finish([logits, *outputs])


def prepare_decoder(path: Path) -> list[Feed]:
    """The inputs are one decoding step, and the prompt of 16 tokens before it."""
    config = json.loads(Path(hf_hub_download(DECODER, "config.json")).read_text())
    model = quantize_to_int4(build_decoder(config))
    onnx.save(model, path, save_as_external_data=True, location="model.onnx.data")

    tokens = np.random.default_rng(0).integers(100, 20000, (1, 16))
    caches = [value.name for value in model.graph.input[2:]]
    width = config["hidden_size"] // config["num_attention_heads"]
    empty = np.zeros((1, config["num_key_value_heads"], 0, width), np.float32)
    prompt = {"input_ids": tokens, "attention_mask": np.ones_like(tokens)}
    prompt |= dict.fromkeys(caches, empty)
    logits, *present = oracle.run(onnx.load(path), prompt)
    step = {"input_ids": logits[:, -1:].argmax(-1), "attention_mask": np.ones((1, 17), np.int64)}
    return [step | dict(zip(caches, present, strict=True)), prompt]


MODELS = {"smollm2_int4": Model(prepare_decoder, 1e-4)}
