#!/usr/bin/env python3
"""Compiles each full-size model once, and checks that bundle against ONNX Runtime at many sizes.

The folder is the one that full_size_models.py makes. The fully convolutional network is its
ResNet-50 up to the last pooling, and is left there as resnet50_qdq/trunk.onnx. Its scales are
rounded to powers of two, so that ONNX Runtime's float arithmetic is exact and all codes match.

Needs: pip install -r scripts/requirements.txt
"""

import argparse
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import onnx
import oracle
from numpy.typing import NDArray
from onnx import TensorProto, helper, numpy_helper

ROOT = Path(__file__).resolve().parents[1]

Feed = dict[str, NDArray[Any]]


def make_sentences(batch: int, length: int) -> Feed:
    """The first sentence has the whole length, and the others are padded to it."""
    random = np.random.default_rng([batch, length])
    tokens = random.integers(1000, 30000, (batch, length))
    ends = np.r_[length, random.integers(1, length + 1, batch - 1)]
    mask = (np.arange(length) < ends[:, None]).astype(np.int64)
    return {"input_ids": tokens, "attention_mask": mask, "token_type_ids": np.zeros_like(tokens)}


def make_images(batch: int, height: int = 224, width: int = 224) -> Feed:
    """Noise with the falling spectrum of a photograph, as the model was calibrated on."""
    shape = batch, 3, height, width
    noise = np.fft.fft2(np.random.default_rng(shape).normal(size=shape))
    frequencies = np.hypot(np.fft.fftfreq(height)[:, None], np.fft.fftfreq(width))
    images = np.fft.ifft2(noise / (frequencies + 1 / 224)).real
    return {"image": (images / images.std()).astype(np.float32)}


def write_trunk(resnet: Path, path: Path) -> None:
    model = onnx.load(resnet)
    graph = model.graph
    [features] = [node.input[0] for node in graph.node if node.op_type == "GlobalAveragePool"]
    scales = {node.input[1] for node in graph.node if node.op_type.endswith("uantizeLinear")}
    for tensor in graph.initializer:
        if tensor.name in scales:
            rounded = np.exp2(np.round(np.log2(numpy_helper.to_array(tensor))))
            tensor.CopyFrom(numpy_helper.from_array(np.asarray(rounded), tensor.name))
    del graph.value_info[:], graph.input[:], graph.output[:]
    describe = helper.make_tensor_value_info
    graph.input.append(describe("image", TensorProto.FLOAT, ["batch", 3, "height", "width"]))
    graph.output.append(describe(features, TensorProto.FLOAT, [None] * 4))
    onnx.save(onnx.utils.Extractor(model).extract_model(["image"], [features]), path)


class Case(NamedTuple):
    model: str
    make_feed: Callable[..., Feed]
    sizes: list[tuple[int, ...]]


SENTENCES: list[tuple[int, ...]] = [
    *((1, length) for length in (1, 2, 3, 4, 5, 6, 7, 9, 11, 16, 31, 64, 65, 127, 257, 511, 512)),
    *[(2, 1), (3, 17), (5, 100), (7, 33), (8, 8), (13, 3), (31, 12), (32, 1), (32, 512)],
]
IMAGES: list[tuple[int, ...]] = [
    *[(1, 1, 1), (1, 2, 75), (1, 90, 3), (3, 31, 33), (1, 32, 32), (2, 97, 64), (1, 224, 224)],
    *[(1, 225, 223), (1, 130, 351), (1, 480, 640)],
]
CASES = {
    "minilm_int4": Case("minilm_int4/model.onnx", make_sentences, SENTENCES),
    "resnet50": Case("resnet50_qdq/model.onnx", make_images, [(1,), (2,), (3,), (7,), (16,)]),
    "resnet50_trunk": Case("resnet50_qdq/trunk.onnx", make_images, IMAGES),
}


def run_bundle(options: argparse.Namespace, work: Path, feed: Feed) -> NDArray[Any]:
    command = [options.bin / "qdq-run", work / "bundle", f"--output-dir={work}"]
    for name, array in feed.items():
        np.save(work / f"{name}.npy", array)
        command.append(f"--input={name}={work}/{name}.npy")
    subprocess.run([*command, "--output-format=pb"], check=True, capture_output=True)
    return numpy_helper.to_array(onnx.load_tensor(work / "output_0.pb"))


def measure_error(got: NDArray[Any], want: NDArray[Any]) -> float:
    """The greatest relative L2 error in the batch, so that no member hides behind the others."""
    if got.shape != want.shape:
        return np.inf
    difference, size = (np.linalg.norm(x.reshape(len(x), -1), axis=1) for x in (got - want, want))
    return float(np.max(difference / size))


def check(options: argparse.Namespace, name: str, work: Path) -> bool:
    case = CASES[name]
    path = options.folder / case.model
    if path.name == "trunk.onnx":
        write_trunk(path.with_name("model.onnx"), path)
        tolerance = 0.0
    else:
        tolerance = float(path.with_name("tolerance.txt").read_text())
    flags = [f"--target={options.target}", "-o", f"{work}/bundle"]
    subprocess.run([options.bin / "qdq-compile", path, *flags], check=True, capture_output=True)
    peer = oracle.load(onnx.load(path))
    passed = True
    for size in case.sizes:
        feed = case.make_feed(*size)
        error = measure_error(run_bundle(options, work, feed), peer.run(None, feed)[0])
        verdict = "ok" if error <= tolerance else "FAILED"
        label = "x".join(map(str, size))
        print(f"{name} at {label}: error {error:.2g}, limit {tolerance:g}: {verdict}", flush=True)
        passed &= error <= tolerance
    return passed


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("folder", type=Path, help="where the models are kept")
    parser.add_argument("--model", action="append", choices=CASES, help="all by default")
    parser.add_argument("--target", default="cpu")
    parser.add_argument("--bin", type=Path, default=ROOT / "build/bin")
    options = parser.parse_args()

    passed = True
    for name in options.model or CASES:
        try:
            with tempfile.TemporaryDirectory() as work:
                passed &= check(options, name, Path(work))
        except subprocess.CalledProcessError as failure:
            print(f"{name}: {failure.stderr.decode().strip()}: FAILED")
            passed = False
    return 0 if passed else 1


if __name__ == "__main__":
    sys.exit(main())
