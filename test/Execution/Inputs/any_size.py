"""Compiles each model once, and runs it at many sizes against ONNX's own evaluator.

Between them the sizes must reach every variant of every kernel. Set ONLY to a part of a case's
name to run just that.
"""

import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import numpy as np
import onnx
from onnx import helper, numpy_helper, parser
from onnx.reference import ReferenceEvaluator

RANDOM = np.random.default_rng(0)


def integers(*shape):
    return RANDOM.integers(-7, 8, shape).astype(np.int8)


def call(*command):
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr[:2000]
    return done.stdout


def make_model(text, weights):
    inputs, outputs, body = re.fullmatch(r"(?s)\s*(\(.*?\)) => \((.*?)\)(.*)", text).groups()
    model = parser.parse_model(f'<ir_version: 10, opset_import: ["": 21]> g {inputs} => () {body}')
    model.graph.output.extend(onnx.ValueInfoProto(name=name) for name in outputs.split(", "))
    for name, value in weights.items():
        tensor = numpy_helper.from_array(value) if isinstance(value, np.ndarray) else value
        tensor.name = name
        model.graph.initializer.append(tensor)
    return model


def draw(port, sizes):
    tensor = port.type.tensor_type
    shape = [sizes.get(dim.dim_param, dim.dim_value) for dim in tensor.shape.dim]
    dtype = helper.tensor_dtype_to_np_dtype(tensor.elem_type)
    return integers(*shape) if dtype == np.int8 else RANDOM.uniform(-1, 1, shape).astype(dtype)


def find_launched(device, profile):
    """The kernels that had work."""
    if device == "cpu":
        return {each["kernel"] for each in profile["kernels"]}
    for launch in profile["launches"]:
        assert launch["spilled_registers"] == 0, launch["kernel"]
    return {launch["kernel"] for launch in profile["launches"] if launch["workgroups"]}


def check(folder, target, text, weights, symbols, runs, tolerance, *options):
    model = make_model(text, weights)
    onnx.save(model, folder / "model.onnx")
    bundle = folder / "bundle"
    device = "cpu" if target.startswith("cpu") else "emulator"
    call("qdq-compile", folder / "model.onnx", f"--target={target}", "-o", bundle, *options)
    unused = {each["kernel"] for each in json.loads((bundle / "plan.json").read_text())["launches"]}
    for run in runs:
        sizes = dict(zip(symbols, np.atleast_1d(run), strict=True))
        feed = {port.name: draw(port, sizes) for port in model.graph.input}
        flags = [f"--device={device}", "--profile=json", f"--output-dir={folder}"]
        for name, value in feed.items():
            np.save(folder / f"{name}.npy", value)
            flags.append(f"--input={name}={folder}/{name}.npy")
        unused -= find_launched(device, json.loads(call("qdq-run", bundle, *flags)))
        for index, expected in enumerate(ReferenceEvaluator(model).run(None, feed)):
            actual = np.load(folder / f"output_{index}.npy").astype(np.float64)
            error = tolerance * np.abs(expected).max(initial=0)
            assert actual.shape == expected.shape, run
            np.testing.assert_allclose(actual, expected, rtol=0, atol=error, err_msg=str(run))
    # These need a tensor of 2 GiB.
    unused = {name for name in unused if not name.endswith("_wide")}
    assert not unused, f"no run reaches {unused}"


def main(cases, root, *targets):
    shutil.rmtree(root, ignore_errors=True)
    failures = 0
    for target in targets:
        for name, case in cases.items():
            if os.environ.get("ONLY", "") not in name:
                continue
            folder = Path(root) / f"{name}-{target}"
            folder.mkdir(parents=True)
            try:
                check(folder, target, *case)
            except AssertionError as error:
                print(f"{name} on {target}: {error}", flush=True)
                failures += 1
    return failures and 1
