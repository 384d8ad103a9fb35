#!/usr/bin/env python3
"""Checks MiniLM in u16 QDQ, with its activations scaled past f16's range.

The residual stream, the values of attention and the outputs of the dense layers are 2^14 times
those of the published model, which computes the same function. It runs in f16 as it is and
stripped, and in f32 with --precision=f16. Each result must be within 0.5%, in L2 norm, of ONNX
Runtime's for the same graph in f32.

Needs: pip install -r scripts/model-requirements.txt
"""

import argparse
import copy
import logging
import re
import subprocess
import sys
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import oracle
from families.encoders import MINILM
from families.model import Array, Feed
from huggingface_hub import hf_hub_download
from onnx import TensorProto, helper, numpy_helper, version_converter

GAIN = 2.0**14
LIMIT = 0.005
MODES = {
    "default": ("f16", []),
    "stripped": ("f16", ["--qdq-strip=16"]),
    "narrowed": ("f32", ["--qdq-strip=16", "--precision=f16"]),
}
# What the constants of a node are multiplied by. The first match counts.
FACTORS = {
    r"layer\.5/output/LayerNorm/(Mul|Add_1)$": 1,
    r"LayerNorm/(Mul|Add_1)$": GAIN,
    r"LayerNorm/Add$": GAIN**2,
    r"_embeddings/Gather$": GAIN,
    r"(query|key|intermediate/dense)/MatMul$": 1 / GAIN,
    r"(value|output/dense)/Add$": GAIN,
    r"layer\.\d/output/dense/MatMul$": GAIN,
}
# A quantizer leaves out the steps of a norm, the mask, and the scores that have the mask in them.
UNQUANTIZED = r"LayerNorm/(?!Add_1$)|attention/self/Add$|^/[^/]*$|^$"


def make_feed(seed: int, length: int) -> Feed:
    tokens = np.random.default_rng(seed).integers(1000, 30000, (1, length))
    mask = (np.arange(length) < length - 4).astype(np.int64)[None]
    return {"input_ids": tokens, "attention_mask": mask, "token_type_ids": np.zeros_like(tokens)}


def load_scaled() -> onnx.ModelProto:
    """The float model, in which every constant is an initializer."""
    model = onnx.load(hf_hub_download(MINILM, "onnx/model.onnx"))
    model = version_converter.convert_version(model, 21)
    model.ir_version = 10
    graph = model.graph
    for node in [node for node in graph.node if node.op_type == "Constant"]:
        graph.initializer.append(node.attribute[0].t)
        graph.initializer[-1].name = node.output[0]
        graph.node.remove(node)
    floats = {t.name: t for t in graph.initializer if t.data_type == TensorProto.FLOAT}
    for node in graph.node:
        factor = next((f for name, f in FACTORS.items() if re.search(name, node.name)), 1)
        for tensor in (floats[name] for name in node.input if name in floats):
            scaled = numpy_helper.to_array(tensor) * np.float32(factor)
            tensor.CopyFrom(numpy_helper.from_array(np.asarray(scaled), tensor.name))
    del graph.value_info[:]
    return model


def calibrate(model: onnx.ModelProto, length: int) -> dict[str, tuple[float, float]]:
    """The range of each activation that is to be quantized, on four other inputs."""
    types = oracle.find_element_types(model)
    names = [
        node.output[0]
        for node in model.graph.node
        if types.get(node.output[0]) == TensorProto.FLOAT and not re.search(UNQUANTIZED, node.name)
    ]
    probe = copy.deepcopy(model)
    del probe.graph.output[:]
    probe.graph.output.extend(map(helper.make_empty_tensor_value_info, names))
    session = oracle.load(probe)
    runs = [session.run(None, make_feed(seed, length)) for seed in range(1, 5)]
    return {
        name: (min(0, *(x.min() for x in values)), max(0, *(x.max() for x in values)))
        for name, *values in zip(names, *runs, strict=True)
    }


def round_up_to_half(scale: float) -> Array:
    return np.array(scale * 1.001 + 2.0**-25).astype(np.float16).astype(np.float32)


def quantize(model: onnx.ModelProto, ranges: dict[str, tuple[float, float]]) -> onnx.ModelProto:
    """Every float constant that is left has a value that f16 holds."""
    graph, nodes, constants = model.graph, [], []

    def define(name: str, value: Array) -> str:
        constants.append(numpy_helper.from_array(value, name))
        return name

    def add(op: str, output: str, *inputs: str) -> None:
        nodes.append(helper.make_node(op, inputs, [output], f"{output}/{op}"))

    for tensor in graph.initializer:
        name, value = tensor.name, numpy_helper.to_array(tensor)
        if value.dtype != np.float32:
            constants.append(tensor)
        elif value.size == 1:
            define(name, np.asarray(np.maximum(value, -65504).astype(np.float16), np.float32))
        else:
            dtype: Any = np.int8 if value.ndim == 2 else np.int16
            scale = round_up_to_half(np.abs(value).max() / np.iinfo(dtype).max)
            codes = define(f"{name}/codes", np.rint(value / scale).astype(dtype))
            add("DequantizeLinear", name, codes, define(f"{name}/scale", scale))
    for node in graph.node:
        nodes.append(node)
        if (name := node.output[0]) in ranges:
            low, high = ranges[name]
            scale = round_up_to_half((high - low) / 65535)
            zero = np.array(np.rint(-low / scale), np.uint16)
            parameters = define(f"{name}/scale", scale), define(f"{name}/zero", zero)
            node.output[0] = f"{name}/real"
            add("QuantizeLinear", f"{name}/codes", node.output[0], *parameters)
            add("DequantizeLinear", name, f"{name}/codes", *parameters)
    result = helper.make_graph(nodes, "minilm_u16", graph.input, graph.output, constants)
    return helper.make_model(result, opset_imports=model.opset_import, ir_version=10)


def convert_to_half(model: onnx.ModelProto) -> onnx.ModelProto:
    model = copy.deepcopy(model)
    for tensor in model.graph.initializer:
        if tensor.data_type == TensorProto.FLOAT:
            half = numpy_helper.to_array(tensor).astype(np.float16)
            tensor.CopyFrom(numpy_helper.from_array(half, tensor.name))
    for node in model.graph.node:
        if node.op_type == "Cast" and node.attribute[0].i == TensorProto.FLOAT:
            node.attribute[0].i = TensorProto.FLOAT16
    model.graph.output[0].type.tensor_type.elem_type = TensorProto.FLOAT16
    return model


def prepare(folder: Path, length: int) -> None:
    scaled = load_scaled()
    ranges = calibrate(scaled, length)
    peaks = [max(-low, high) for low, high in ranges.values()]
    count = sum(peak > 65504 for peak in peaks)
    print(f"{count} of {len(peaks)} activations pass f16's range; they reach {max(peaks):.2g}")
    model, feed = quantize(scaled, ranges), make_feed(0, length)
    folder.mkdir(parents=True, exist_ok=True)
    onnx.save(model, folder / "f32.onnx")
    onnx.save(convert_to_half(model), folder / "f16.onnx")
    for name, value in feed.items():
        np.save(folder / f"{name}.npy", value)
    np.save(folder / "expected.npy", oracle.run(model, feed)[0])


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("folder", type=Path, help="where the model is kept")
    parser.add_argument("targets", nargs="*", help="cpu, or a chip for the emulator")
    parser.add_argument("--tokens", type=int, default=32)
    parser.add_argument("--run", default="build/bin/qdq-run")
    args = parser.parse_args()
    logging.disable(logging.WARNING)
    folder = args.folder / f"minilm_u16_{args.tokens}"
    if not (folder / "expected.npy").exists():
        prepare(folder, args.tokens)

    expected, passed = np.load(folder / "expected.npy"), True
    inputs = [f"--input={name}={folder}/{name}.npy" for name in make_feed(0, 1)]
    for target in args.targets:
        place = [f"--device={'cpu' if target == 'cpu' else 'emulator'}", f"--target={target}"]
        for mode, (real, flags) in MODES.items():
            model, output = f"{folder}/{real}.onnx", f"--output-dir={folder}/outputs"
            command = [args.run, model, *inputs, output, *place, *flags]
            subprocess.run(command, stdout=subprocess.DEVNULL, check=True)
            difference = np.load(folder / "outputs/output_0.npy") - expected
            error = np.linalg.norm(difference) / np.linalg.norm(expected)
            passed &= bool(error <= LIMIT)
            print(f"{mode} on {target}: error {error:.2%}: {'ok' if error <= LIMIT else 'FAILED'}")
    return 0 if passed else 1


if __name__ == "__main__":
    sys.exit(main())
