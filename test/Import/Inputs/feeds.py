"""Compiles each model of a file once for each target, and compares its runs with ONNX Runtime's.

    feeds.py FILE TARGET...     where a target is `reference`, `cpu` or a chip

Each line `# FEED: n=3, x=(4, 5), pads=[1, 2]` of a model is a run. A tuple is the shape of random
values, and so is the declared one of an input that is left out. A line that ends in `!` must be
refused, and the error is printed. `# FLAGS:` go to the compiler.
"""

import json
import re
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import onnx
import oracle
from cases import make_input, parse
from onnx import helper, numpy_helper


def make_feed(model, line):
    given = eval(f"dict({line})", {"nan": np.nan, "inf": np.inf})
    random = np.random.default_rng(0)
    feed = {}
    for declared in model.graph.input:
        element = declared.type.tensor_type.elem_type
        value = given.get(declared.name)
        if isinstance(value, tuple):
            declared = helper.make_tensor_value_info(declared.name, element, value)
        feed[declared.name] = (
            make_input(declared, random)
            if value is None or isinstance(value, tuple)
            else np.array(value, helper.tensor_dtype_to_np_dtype(element))
        )
    return feed


def build(folder, target, flags):
    """Gives the arguments of qdq-run. The reference gets MLIR, which has no data to go by."""
    if target == "reference":
        command = ["qdq-translate", folder / "model.onnx", *flags]
        subprocess.run([*command, "-o", folder / "model.mlir"], check=True)
        return [folder / "model.mlir", "--device=reference"]
    command = ["qdq-compile", folder / "model.onnx", *flags, f"--target={target}"]
    subprocess.run([*command, "-o", folder / target], check=True)
    return [folder / target, "--device=cpu" if target == "cpu" else "--device=emulator"]


def run(model, line, folder, arguments):
    feed = make_feed(model, line.rstrip("!"))
    for name, value in feed.items():
        onnx.save_tensor(numpy_helper.from_array(value), folder / f"{name}.pb")
    inputs = [f"--input={name}={folder}/{name}.pb" for name in feed]
    outputs = [f"--output-dir={folder}", "--output-format=pb"]
    done = subprocess.run(
        ["qdq-run", *arguments, *inputs, *outputs], capture_output=True, text=True, check=False
    )
    where = f"{model.graph.name}({line}) on {arguments[0].name}"
    assert done.returncode == line.endswith("!"), f"{where}: {done.stderr}"
    if done.returncode:
        return done.stderr
    for index, want in enumerate(oracle.run(model, feed)):
        got = numpy_helper.to_array(onnx.load_tensor(folder / f"output_{index}.pb"))
        what = f"{where}: {model.graph.output[index].name}"
        assert (got.dtype, got.shape) == (want.dtype, want.shape), f"{what} is {got.shape}"
        limit = 1e-5 if want.dtype.kind == "f" else 0
        np.testing.assert_allclose(got, want, rtol=limit, atol=limit, err_msg=what)
    return ""


def check(text, folder, targets):
    """Prints the reads and the errors of the first target."""
    model = parse(re.sub(r"(?m)^ *#.*\n", "", text).strip())
    onnx.save(model, folder / "model.onnx")
    flags = " ".join(re.findall(r"# FLAGS: (.*)", text)).split()
    for target in targets:
        arguments = build(folder, target, flags)
        errors = [run(model, line, folder, arguments) for line in re.findall("# FEED: (.*)", text)]
        if target == targets[0]:
            plan = json.loads((folder / target / "plan.json").read_text())
            reads = sum("read" in step for own in plan["programs"] for step in own["steps"])
            print(f"--- {model.graph.name}, reads: {reads}\n{''.join(errors)}", flush=True)


if __name__ == "__main__":
    for chunk in Path(sys.argv[1]).read_text().split("\n\n"):
        if "# FEED:" in chunk:
            with tempfile.TemporaryDirectory() as name:
                check(chunk, Path(name), sys.argv[2:])
