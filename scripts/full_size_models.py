#!/usr/bin/env python3
"""Fetches and quantizes full-size models, and checks QDQ against ONNX Runtime.

Each model becomes a folder in ONNX's test layout, whose expected outputs come
from ONNX Runtime through oracle.py. A folder that exists is reused.

Needs: pip install -r scripts/model-requirements.txt
"""

import argparse
import json
import logging
import os
import shlex
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

# ONNX Runtime reads this when it starts.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import ml_dtypes  # noqa: F401 (teaches numpy the bfloat16 that safetensors reads)
import numpy as np
import onnx
import oracle
from huggingface_hub import hf_hub_download, list_repo_files
from numpy.typing import NDArray
from onnx import TensorProto, helper, numpy_helper
from onnxruntime import quantization
from onnxruntime.quantization.matmul_nbits_quantizer import MatMulNBitsQuantizer
from onnxruntime.transformers.onnx_model import OnnxModel
from safetensors.numpy import load_file

Array = NDArray[Any]
Feed = dict[str, Array]

MINILM = "Xenova/all-MiniLM-L6-v2"
RESNET = "timm/resnet50.a1_in1k"
DECODER = "HuggingFaceTB/SmolLM2-135M-Instruct"


class Graph:
    """Writes a checkpoint's network as ONNX, which spares installing torch."""

    def __init__(self, repository: str) -> None:
        checkpoint = load_file(hf_hub_download(repository, "model.safetensors"))
        self.weights = {name: value.astype(np.float32) for name, value in checkpoint.items()}
        self.proto = helper.make_graph([], repository, [], [])

    def add(
        self, op: str, outputs: str | list[str], *inputs: str | Array, **attributes: Any
    ) -> str:
        """Adds a node, and returns its first output. An array becomes an initializer."""
        outputs = [outputs] if isinstance(outputs, str) else outputs
        names = [
            value if isinstance(value, str) else self.constant(f"{outputs[0]}.{index}", value)
            for index, value in enumerate(inputs)
        ]
        domain, _, op = op.rpartition(".")
        node = helper.make_node(op, names, outputs, outputs[0], domain=domain, **attributes)
        self.proto.node.append(node)
        return outputs[0]

    def constant(self, name: str, value: Array) -> str:
        self.proto.initializer.append(numpy_helper.from_array(value, name))
        return name

    def input(self, name: str, shape: list[int | str], dtype: int = TensorProto.FLOAT) -> str:
        self.proto.input.append(helper.make_tensor_value_info(name, dtype, shape))
        return name

    def finish(self, outputs: list[str]) -> onnx.ModelProto:
        for name in outputs:
            self.proto.output.append(helper.make_tensor_value_info(name, TensorProto.FLOAT, None))
        opsets = [helper.make_opsetid("", 21), helper.make_opsetid("com.microsoft", 1)]
        return helper.make_model(self.proto, opset_imports=opsets, ir_version=10)


def quantize_to_int4(model: onnx.ModelProto) -> onnx.ModelProto:
    quantizer = MatMulNBitsQuantizer(model, block_size=32, is_symmetric=True)
    quantizer.process()
    quantized: onnx.ModelProto = quantizer.model.model
    return quantized


def prepare_minilm(path: Path, variant: str) -> list[Feed]:
    """Takes the published file, or else makes that variant from the float model."""
    published = f"onnx/model_{variant}.onnx"
    if published in list_repo_files(MINILM):
        shutil.copyfile(hf_hub_download(MINILM, published), path)
    else:
        print(f"{published} is not available; quantizing onnx/model.onnx")
        model = OnnxModel(quantize_to_int4(onnx.load(hf_hub_download(MINILM, "onnx/model.onnx"))))
        if variant.endswith("f16"):
            model.convert_float_to_float16(use_symbolic_shape_infer=False, keep_io_types=True)
        onnx.save(model.model, path)
    tokens = np.random.default_rng(0).integers(1000, 30000, (1, 128))
    mask = (np.arange(128) < 120).astype(np.int64)[None]
    return [{"input_ids": tokens, "attention_mask": mask, "token_type_ids": np.zeros_like(tokens)}]


def build_resnet() -> onnx.ModelProto:
    graph = Graph(RESNET)
    weights = graph.weights

    def convolve(x: str, conv: str, norm: str, stride: int = 1) -> str:
        gain = weights[f"{norm}.weight"] / np.sqrt(weights[f"{norm}.running_var"] + 1e-5)
        kernel = weights[f"{conv}.weight"] * gain[:, None, None, None]
        bias = weights[f"{norm}.bias"] - weights[f"{norm}.running_mean"] * gain
        pads = [kernel.shape[-1] // 2] * 4
        return graph.add("Conv", conv, x, kernel, bias, pads=pads, strides=[stride] * 2)

    def relu(x: str) -> str:
        return graph.add("Relu", f"{x}.relu", x)

    x = relu(convolve(graph.input("image", ["batch", 3, 224, 224]), "conv1", "bn1", 2))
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


class Model(NamedTuple):
    prepare: Callable[[Path], list[Feed]]
    # Relative L2 error. Where activations are quantized, a value that rounds
    # the other way moves by a whole step, and later layers spread that.
    tolerance: float


MODELS = {
    "minilm_int8": Model(lambda path: prepare_minilm(path, "quantized"), 0.05),
    "minilm_int4": Model(lambda path: prepare_minilm(path, "q4"), 1e-4),
    "minilm_int4_f16": Model(lambda path: prepare_minilm(path, "q4f16"), 0.01),
    "resnet50_qdq": Model(lambda path: prepare_resnet(path, "QInt8"), 0.05),
    # The form that ONNX Runtime is fastest on, on x86.
    "resnet50_qdq_u8": Model(lambda path: prepare_resnet(path, "QUInt8"), 0.05),
    "smollm2_int4": Model(prepare_decoder, 1e-4),
}


def prepare(model: Model, folder: Path) -> None:
    """Works in another folder, so that an interrupted run leaves no half case."""
    draft = folder.with_suffix(".partial")
    shutil.rmtree(draft, ignore_errors=True)
    draft.mkdir(parents=True)
    for index, feed in enumerate(model.prepare(draft / "model.onnx")):
        data = draft / f"test_data_set_{index}"
        data.mkdir()
        for position, (name, value) in enumerate(feed.items()):
            onnx.save_tensor(numpy_helper.from_array(value, name), data / f"input_{position}.pb")
        for position, value in enumerate(oracle.run(onnx.load(draft / "model.onnx"), feed)):
            onnx.save_tensor(numpy_helper.from_array(value), data / f"output_{position}.pb")
    (draft / "tolerance.txt").write_text(f"{model.tolerance}\n")
    draft.rename(folder)


def measure_error(command: list[str], data: Path) -> float:
    """The greatest relative L2 error among the outputs; infinite if the command fails."""
    count = len(list(data.glob("input_*.pb")))
    inputs = [f"--input={data}/input_{index}.pb" for index in range(count)]
    with tempfile.TemporaryDirectory() as results:
        outputs = [f"--output-dir={results}", "--output-format=pb"]
        arguments = [*command, str(data.parent / "model.onnx"), *inputs, *outputs]
        if subprocess.run(arguments, stdout=subprocess.DEVNULL, check=False).returncode:
            return np.inf
        errors = []
        for file in data.glob("output_*.pb"):
            want, got = (
                numpy_helper.to_array(onnx.load_tensor(path)).astype(np.float64)
                for path in (file, Path(results) / file.name)
            )
            same_shape = got.shape == want.shape
            errors.append(
                np.linalg.norm(got - want) / np.linalg.norm(want) if same_shape else np.inf
            )
    return float(np.max(np.asarray(errors)))


def judge(command: list[str], data: Path, tolerance: float) -> tuple[bool, str]:
    error = measure_error(command, data)
    summary = f"error {error:.2g}, limit {tolerance:g}"
    if error <= tolerance or not np.isfinite(error):
        return error <= tolerance, summary
    # One code that rounds the other way can move a later dynamic zero point, and with it every
    # value. These two checks tell such drift from a fault, but the limit stands either way.
    reference = measure_error([command[0], "--device=reference"], data)
    verified = np.isfinite(measure_error([*command, "--verify"], data))
    summary += f"; on the reference {reference:.2g}; --verify {'passes' if verified else 'fails'}"
    return False, summary


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("folder", type=Path, help="where the models are kept")
    parser.add_argument("--model", action="append", choices=MODELS, help="all by default")
    parser.add_argument("--prepare-only", action="store_true", help="do not run QDQ")
    parser.add_argument(
        "--run",
        default="build/bin/qdq-run --device=emulator --target=gfx942",
        help="the command to check (default: %(default)s)",
    )
    args = parser.parse_args()
    logging.disable(logging.WARNING)

    passed = True
    for name in args.model or MODELS:
        model, folder = MODELS[name], args.folder / name
        if not folder.exists():
            prepare(model, folder)
        for data in [] if args.prepare_only else sorted(folder.glob("test_data_set_*")):
            ok, summary = judge(shlex.split(args.run), data, model.tolerance)
            print(f"{name}/{data.name}: {summary}: {'ok' if ok else 'FAILED'}")
            passed &= ok
    return 0 if passed else 1


if __name__ == "__main__":
    sys.exit(main())
