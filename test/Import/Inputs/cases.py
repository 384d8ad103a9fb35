"""Runs the models in a file of ONNX's text syntax, which blank lines separate.

    cases.py translate FILE [FLAG...]   prints each model's IR or error
    cases.py optimize FILE              prints each model's IR after --qdq-optimize
    cases.py compare FILE [FLAG...]     compares qdq-run with ONNX Runtime
    cases.py save FOLDER FILE...        writes each model as an .onnx file

A model with no header has opset 21. Inputs get seeded random values.
"""

import re
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import helper, numpy_helper

HEADER = '<ir_version: 10, opset_import: ["": 21, "com.microsoft": 1]>\n'
CLOSENESS = {"float32": 1e-5, "float16": 1e-2}


def parse(text: str) -> onnx.ModelProto:
    return onnx.parser.parse_model(text if text.startswith("<") else HEADER + text)


def read_models(file: str) -> Iterator[onnx.ModelProto]:
    text = re.sub(r"(?m)^ *#.*\n", "", Path(file).read_text())
    return (parse(chunk.strip()) for chunk in text.split("\n\n") if chunk.strip())


def run(title: str, *command: str | Path) -> bool:
    """Prints what a tool says, which must be a result or a clean refusal."""
    done = subprocess.run(command, capture_output=True, check=False)
    print(f"--- {title}\n{(done.stdout + done.stderr).decode(errors='replace')}")
    assert done.returncode == int(b"error" in done.stderr), f"exit status {done.returncode}"
    return done.returncode == 0


def make_input(value: onnx.ValueInfoProto, random: np.random.Generator) -> NDArray[Any]:
    """Bytes take any value, and wider integers those that can index any two elements."""
    dtype = helper.tensor_dtype_to_np_dtype(value.type.tensor_type.elem_type)
    shape = [dim.dim_value for dim in value.type.tensor_type.shape.dim]
    if dtype.kind == "f":
        return np.asarray(random.normal(size=shape)).astype(dtype)
    low, high = (0, 2) if dtype.kind == "b" else (0, 256) if dtype.itemsize == 1 else (-2, 2)
    return np.asarray(random.integers(low, high, shape)).astype(dtype)


def compare(
    model: onnx.ModelProto, folder: Path, flags: list[str], file: str = "model.onnx"
) -> None:
    import oracle

    random = np.random.default_rng(0)
    feed = {value.name: make_input(value, random) for value in model.graph.input}
    expected = oracle.run(model, feed)

    for name, value in feed.items():
        onnx.save_tensor(numpy_helper.from_array(value), folder / f"{name}.pb")
    inputs = [f"--input={folder}/{name}.pb" for name in feed]
    outputs = [f"--output-dir={folder}", "--output-format=pb"]
    assert run(model.graph.name, "qdq-run", folder / file, *inputs, *outputs, *flags)
    for index, want in enumerate(expected):
        got = numpy_helper.to_array(onnx.load_tensor(folder / f"output_{index}.pb"))
        where = f"{model.graph.name}: {model.graph.output[index].name}"
        assert (got.dtype, got.shape) == (want.dtype, want.shape), where
        limit = CLOSENESS.get(want.dtype.name, 0)
        np.testing.assert_allclose(got, want, rtol=limit, atol=limit, err_msg=where)


def save(folder: str, *files: str) -> None:
    for file in files:
        for index, model in enumerate(read_models(file)):
            onnx.save(model, Path(folder) / f"{Path(file).stem}-{index}.onnx")


def main(action: str, file: str, *flags: str) -> None:
    if action == "save":
        return save(file, *flags)
    for model in read_models(file):
        with tempfile.TemporaryDirectory() as name:
            path = Path(name) / "model.onnx"
            onnx.save(model, path)
            if action == "compare":
                compare(model, path.parent, list(flags))
            elif action == "optimize":
                module = path.with_suffix(".mlir")
                subprocess.run(["qdq-translate", path, "-o", module], check=True)
                assert run(model.graph.name, "qdq-opt", "--qdq-optimize", module)
            else:
                run(model.graph.name, "qdq-translate", "--import-onnx", path, *flags)


if __name__ == "__main__":
    main(*sys.argv[1:])
