"""Builds models with constant weights, compiles each once, and runs it."""

import json
import subprocess
from pathlib import Path

import numpy as np
import onnx
from onnx import helper, numpy_helper

RANDOM = np.random.default_rng(0)


def normal(*shape, dtype=np.float32):
    return np.asarray(RANDOM.normal(size=shape)).astype(dtype)


def call(*command):
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr[:2000]
    return done.stdout


class Graph:
    def __init__(self, opset=21):
        self.graph = onnx.GraphProto(name="test")
        self.opsets = {"": opset}

    def input(self, name, shape, dtype=np.float32):
        element = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
        self.graph.input.append(helper.make_tensor_value_info(name, element, shape))
        return name

    def name(self, operand):
        """A name stays, None is an absent input, and anything else becomes a constant."""
        if operand is None or isinstance(operand, str):
            return operand or ""
        value = np.float32(operand) if type(operand) in (int, float) else operand
        name = f"c{len(self.graph.initializer)}"
        self.graph.initializer.append(numpy_helper.from_array(np.asarray(value), name))
        return name

    def __call__(self, operator, *operands, outputs=1, **attributes):
        domain, _, name = operator.rpartition(".")
        self.opsets.setdefault(domain, 1)
        results = [f"{name}{len(self.graph.node)}_{index}" for index in range(outputs)]
        inputs = [self.name(operand) for operand in operands]
        self.graph.node.append(helper.make_node(name, inputs, results, domain=domain, **attributes))
        return results[0] if outputs == 1 else results

    def finish(self, *outputs):
        self.graph.output.extend(onnx.ValueInfoProto(name=name) for name in outputs)
        opsets = [helper.make_opsetid(*each) for each in self.opsets.items()]
        return helper.make_model(self.graph, ir_version=10, opset_imports=opsets)


class Bundle:
    """A model compiled for `target`, or left as it is for the reference."""

    def __init__(self, model, folder, target, *flags):
        self.folder = Path(folder)
        self.folder.mkdir(parents=True, exist_ok=True)
        self.path = self.folder / "model.onnx"
        self.count = len(model.graph.output)
        self.device = "emulator" if target.startswith("gfx") else target.split(":")[0]
        onnx.save(model, self.path)
        if target != "reference":
            call("qdq-compile", self.path, f"--target={target}", "-o", self.folder / target, *flags)
            self.path = self.folder / target

    def call(self, feed, *flags):
        for name, value in feed.items():
            onnx.save_tensor(numpy_helper.from_array(value), self.folder / f"{name}.pb")
        inputs = [f"--input={name}={self.folder}/{name}.pb" for name in feed]
        outputs = [f"--output-dir={self.folder}", "--output-format=pb"]
        return call("qdq-run", self.path, f"--device={self.device}", *inputs, *outputs, *flags)

    def read_outputs(self):
        files = [self.folder / f"output_{index}.pb" for index in range(self.count)]
        return [numpy_helper.to_array(onnx.load_tensor(file)) for file in files]

    def run(self, feed):
        self.call(feed)
        return self.read_outputs()

    def profile(self, feed):
        return json.loads(self.call(feed, "--profile=json"))


def assert_close(actual, expected, tolerance, where=""):
    """The tolerance is a fraction of the largest finite result."""
    actual, expected = np.asarray(actual, np.float64), np.asarray(expected, np.float64)
    assert actual.shape == expected.shape, (where, actual.shape, expected.shape)
    error = tolerance * np.abs(expected[np.isfinite(expected)]).max(initial=0)
    np.testing.assert_allclose(actual, expected, rtol=0, atol=error, err_msg=str(where))


def list_matrix_instructions(profile):
    names = {name for launch in profile["launches"] for name in launch["mnemonics"]}
    return {name for name in names if "mfma" in name or "wmma" in name}
