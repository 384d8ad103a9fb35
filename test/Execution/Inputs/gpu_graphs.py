"""Builds small ONNX graphs, and runs them on a GPU or its emulator against the reference."""

import json
import subprocess
import sys
from pathlib import Path

import ml_dtypes
import numpy as np
import onnx
from onnx import helper, numpy_helper

rng = np.random.default_rng(0)
folder = Path(sys.argv[1])
folder.mkdir(parents=True, exist_ok=True)


def codes(dtype, *shape):
    limits = ml_dtypes.iinfo(dtype)
    return rng.integers(limits.min, limits.max + 1, shape).astype(dtype)


def reals(dtype, *shape):
    return rng.standard_normal(shape, np.float32).astype(dtype)


def scales(dtype, *shape):
    return rng.uniform(0.01, 0.03, shape).astype(dtype)


def get_flags(chip):
    return ["--device=hip"] if chip == "hip" else ["--device=emulator", f"--target={chip}"]


def compile_bundle(path, chip, *flags):
    bundle = path.with_suffix("")
    command = ["qdq-compile", path, f"--target={chip}", "-o", bundle, *flags]
    subprocess.run(command, check=True, capture_output=True)
    return bundle


class Graph:
    def __init__(self, name):
        self.proto = helper.make_graph([], name, [], [])
        self.inputs = []

    def input(self, array, shape=None):
        """`shape` may name dimensions, which a compiled bundle then keeps symbolic."""
        name = f"x{len(self.inputs)}"
        tensor = numpy_helper.from_array(array, name)
        self.inputs.append(tensor)
        port = helper.make_tensor_value_info(name, tensor.data_type, shape or array.shape)
        self.proto.input.append(port)
        return name

    def name(self, operand):
        """Makes a constant of an array."""
        if isinstance(operand, str):
            return operand
        name = f"c{len(self.proto.initializer)}"
        self.proto.initializer.append(numpy_helper.from_array(np.asarray(operand), name))
        return name

    def __call__(self, op, *operands, results=1, **attributes):
        names = [f"{op}{len(self.proto.node)}.{i}" for i in range(results)]
        operands = [self.name(operand) for operand in operands]
        self.proto.node.append(helper.make_node(op, operands, names, names[0], **attributes))
        return names[0] if results == 1 else names

    def round_trip(self, x, scale, zero):
        quantized = self("QuantizeLinear", x, np.float32(scale), zero)
        return self("DequantizeLinear", quantized, np.float32(scale), zero)

    def save(self, outputs, opset=24):
        outputs = [outputs] if isinstance(outputs, str) else outputs
        self.proto.output.extend(onnx.ValueInfoProto(name=name) for name in outputs)
        opsets = [helper.make_opsetid("", opset), helper.make_opsetid("com.microsoft", 1)]
        path = folder / f"{self.proto.name}.onnx"
        onnx.save(helper.make_model(self.proto, opset_imports=opsets, ir_version=11), path)
        return path

    def run(self, outputs, chip, *flags):
        """Gives the emulator's counts of each launch, or None on a real GPU."""
        path = self.save(outputs)
        if any(dim.dim_param for x in self.proto.input for dim in x.type.tensor_type.shape.dim):
            path = compile_bundle(path, chip)
        return self.run_file(path, chip, *flags)

    def run_symbolic(self, outputs, chip, *inputs):
        """Verifies one bundle on each list of arrays, and gives the launches that ran."""
        path = self.save(outputs)
        bundle = compile_bundle(path, chip)
        for arrays in inputs:
            self.inputs = [numpy_helper.from_array(x, f"x{i}") for i, x in enumerate(arrays)]
            launches = self.run_file(bundle, chip, f"--verify-against={path}")
            yield [launch for launch in launches if launch["workgroups"]]

    def run_file(self, path, chip, *flags):
        command = ["qdq-run", path, *get_flags(chip), "--profile=json", "--print-limit=1", *flags]
        for tensor in self.inputs:
            onnx.save_tensor(tensor, folder / f"{tensor.name}.pb")
            command.append(f"--input={folder / tensor.name}.pb")
        result = subprocess.run(command, capture_output=True, text=True, check=False)
        assert result.returncode == 0, f"{self.proto.name} on {chip}: {result.stderr}"
        if chip == "hip":
            return None
        launches = json.loads(result.stdout)["launches"]
        for launch in launches:
            assert launch["scratch_bytes"] == launch["spilled_registers"] == 0, (
                f"{path} spills on {chip}"
            )
        return launches
