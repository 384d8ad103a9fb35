"""Collects single nodes in one model, and runs that on one CPU target: FOLDER TARGET.

No result may depend on the number of threads. A target that the host lacks is compiled, and then
runs as AVX2.
"""

import subprocess
import sys
from pathlib import Path

import ml_dtypes
import numpy as np
import onnx
from narrow_to_avx2 import narrow_to_avx2
from onnx import helper, numpy_helper
from onnx.reference import ReferenceEvaluator

rng = np.random.default_rng(0)
graph = helper.make_graph([], "kernels", [], [])
inputs, cases = [], []
OPSETS = {"": 21, "com.microsoft": 1}


class Input:
    def __init__(self, array):
        self.array = array


def describe(name, array):
    element = helper.np_dtype_to_tensor_dtype(array.dtype)
    return helper.make_tensor_value_info(name, element, array.shape)


def check(op, *operands, expected=None, tolerance=0, **attributes):
    """Adds a node. An operand is a constant, unless it is an Input."""
    output = f"{op}_{len(cases)}"
    feed = {}
    for index, operand in enumerate(operands):
        name = f"{output}.{index}"
        feed[name] = operand.array if isinstance(operand, Input) else operand
        if isinstance(operand, Input):
            graph.input.append(describe(name, operand.array))
            inputs.append(numpy_helper.from_array(operand.array, name))
        else:
            graph.initializer.append(numpy_helper.from_array(operand, name))
    node = helper.make_node(op, feed, [output], output, **attributes)
    if expected is None:
        expected = ReferenceEvaluator(node, opsets=OPSETS).run(None, feed)[0]
    graph.node.append(node)
    graph.output.append(describe(output, expected))
    cases.append((output, expected, tolerance))


def transpose_ends():
    """Makes the last node's first input and its output channels last."""
    node, (output, expected, tolerance) = graph.node.pop(), cases.pop()
    name, rank = node.input[0], expected.ndim
    array = np.moveaxis(numpy_helper.to_array(inputs.pop()), 1, -1)
    expected = np.moveaxis(expected, 1, -1)
    inputs.append(numpy_helper.from_array(array, name))
    cases.append((output, expected, tolerance))
    graph.input[-1].CopyFrom(describe(name, array))
    graph.output[-1].CopyFrom(describe(output, expected))
    node.input[0], node.output[0] = f"{name}.planar", f"{output}.planar"
    before = helper.make_node(
        "Transpose", [name], node.input[:1], perm=[0, rank - 1, *range(1, rank - 1)]
    )
    after = helper.make_node("Transpose", node.output, [output], perm=[0, *range(2, rank), 1])
    graph.node.extend([before, node, after])


def codes(dtype, *shape):
    limits = ml_dtypes.iinfo(dtype)
    return rng.integers(limits.min, limits.max + 1, shape).astype(dtype)


def extremes(dtype, *shape):
    """Pairs of these products are beyond a 16-bit sum."""
    limits = np.iinfo(dtype)
    return rng.choice([limits.min, limits.max], shape).astype(dtype)


def call(*command, text=None):
    done = subprocess.run(command, input=text, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr[:2000]
    return done.stdout


def host_has(target):
    flags = Path("/proc/cpuinfo").read_text().replace("_", "").split()
    return target == "cpu:portable" or target.removeprefix("cpu:") in flags


def make_plan(folder, target):
    source = call("qdq-translate", "--import-onnx", folder / "model.onnx")
    return call("qdq-opt", "--qdq-optimize", f"--qdq-to-cpu-plan=target={target}", text=source)


def compile_model(folder, target):
    call("qdq-compile", folder / "model.onnx", f"--target={target}", "-o", folder / "bundle")
    if host_has(target):
        return
    shorten = f"cse,plan-shorten-cpu-quantize{{target={target}}}"
    kernels = f"builtin.module(func.func({shorten},plan-pair-products{{target={target}}}))"
    passes = f"builtin.module(convert-linalg-to-cpu{{target={target}}},{kernels})"
    wide = call("qdq-opt", f"--pass-pipeline={passes}", text=make_plan(folder, target))
    (folder / "narrow.mlir").write_text(narrow_to_avx2(wide))
    call("qdq-compile", folder / "narrow.mlir", "--target=cpu:avx2", "-o", folder / "bundle")


def main(schedules=()):
    """Each of `schedules` is a text that the plan must hold."""
    folder, target = Path(sys.argv[1]), sys.argv[2]
    folder.mkdir(parents=True, exist_ok=True)
    opsets = [helper.make_opsetid(*opset) for opset in OPSETS.items()]
    onnx.save(helper.make_model(graph, opset_imports=opsets), folder / "model.onnx")
    for tensor in inputs:
        onnx.save_tensor(tensor, folder / f"{tensor.name}.pb")
    compile_model(folder, target)
    for threads in 1, 3:
        flags = [f"--input={folder / tensor.name}.pb" for tensor in inputs]
        flags += [f"--threads={threads}", f"--output-dir={folder / str(threads)}"]
        call("qdq-run", folder / "bundle", *flags, "--output-format=pb")

    plan = make_plan(folder, target) if schedules else ""
    faults = [f"no kernel has {text}" for text in schedules if text not in plan]
    for index, (name, expected, tolerance) in enumerate(cases):
        alone, shared = (onnx.load_tensor(folder / f"{n}/output_{index}.pb") for n in (1, 3))
        error = np.abs(numpy_helper.to_array(alone).astype(float) - expected.astype(float)).max()
        if not error <= tolerance * np.abs(expected.astype(float)).max():
            faults.append(f"{name} is off by {error}")
        if alone != shared:
            faults.append(f"{name} depends on the threads")
    sys.exit("\n".join(faults) or 0)
