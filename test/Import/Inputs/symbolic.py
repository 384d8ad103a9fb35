"""Imports each model once with symbolic sizes, and compares that IR with ONNX Runtime at several.

    symbolic.py sizes FILE    at those of the model's line `# SIZES: n=0 m=2; n=3 m=1`
    symbolic.py loosen FILE   at those that the model states, with a symbol for each above 1

The IR is optimized, checked and lowered while it is symbolic; qdq-run then specializes it for the
reference. Sizes that end in `!` must be refused, and the error is printed.
"""

import copy
import re
import subprocess
import sys
import tempfile
from pathlib import Path

import onnx
from cases import compare, parse, read_models, run

PASSES = [
    "--qdq-check-slices",
    "--qdq-normalize",
    "--qdq-insert-checks",
    "--qdq-optimize",
    "--convert-qdq-to-linalg=expand-narrow-floats=false",
]


def get_dimensions(model):
    return [dim for value in model.graph.input for dim in value.type.tensor_type.shape.dim]


def fix(model, sizes):
    fixed = copy.deepcopy(model)
    for dim in get_dimensions(fixed):
        if dim.dim_param in sizes:
            dim.dim_value = sizes[dim.dim_param]
    return fixed


def translate(model, folder):
    """Writes the lowered module to model.mlir, or gives the importer's error."""
    onnx.save(model, folder / "model.onnx")
    done = subprocess.run(
        ["qdq-translate", folder / "model.onnx"], capture_output=True, check=False
    )
    if done.returncode != 0:
        assert done.returncode == 1, done.stderr
        return done.stderr.decode()
    command = ["qdq-opt", *PASSES, "--mlir-print-debuginfo", "-o", folder / "model.mlir"]
    subprocess.run(command, input=done.stdout, check=True)
    return None


def run_at_sizes(text, folder):
    model = parse(re.sub(r"(?m)^ *#.*\n", "", text).strip())
    error = translate(model, folder)
    assert not error, error
    for case in re.search(r"# SIZES: (.*)", text)[1].split("; "):
        sizes = {name: int(size) for name, size in re.findall(r"(\w+)=(\d+)", case)}
        print(model.graph.name, case, flush=True)
        if case.endswith("!"):
            flags = [f"--dim={name}={size}" for name, size in sizes.items()]
            assert not run(
                "refused", "qdq-run", folder / "model.mlir", "--device=reference", *flags
            )
        else:
            compare(fix(model, sizes), folder, ["--device=reference"], "model.mlir")


def loosen(model, folder):
    loose, sizes = copy.deepcopy(model), {}
    for dim in get_dimensions(loose):
        if dim.dim_value > 1:
            sizes[f"n{len(sizes)}"] = dim.dim_value
            dim.dim_param = f"n{len(sizes) - 1}"
    while error := translate(loose, folder):
        if "depends on the data" in error:
            return
        needed = re.findall(r"--dim=(\w+)=N", error)
        assert needed, error
        print("needs a number:", error.split(": ", 2)[2], end="")
        loose = fix(loose, {name: sizes[name] for name in needed})
    compare(model, folder, ["--device=reference"], "model.mlir")


def main(action, *files):
    with tempfile.TemporaryDirectory() as name:
        for file in files:
            if action == "loosen":
                for model in read_models(file):
                    loosen(model, Path(name))
            else:
                for text in Path(file).read_text().split("\n\n"):
                    if "# SIZES:" in text:
                        run_at_sizes(text, Path(name))


if __name__ == "__main__":
    main(*sys.argv[1:])
