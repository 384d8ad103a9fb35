#!/usr/bin/env python3
"""Writes the fuzzers' first inputs to FOLDER/{bundle,npy,onnx}. Needs qdq-compile on the PATH."""

import json
import re
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

ROOT = Path(__file__).parent.parent


def write_plans(folder: Path) -> None:
    with tempfile.TemporaryDirectory() as bundle:
        model = ROOT / "examples/digits/model.onnx"
        flags = ["--target=gfx942", "--dim=batch=2", "-o", bundle]
        subprocess.run(["qdq-compile", str(model), *flags], check=True)
        plan = json.loads((Path(bundle) / "plan.json").read_text())
    # With its hash, every change to the plan would be refused at once.
    del plan["plan_hash"]
    (folder / "compiled.json").write_text(json.dumps(plan))

    # The tests' hand-written plans have what the compiler's lack.
    for test in sorted((ROOT / "unittests/Runtime/Plans").glob("*.cpp")):
        plans = re.findall(r'R"\((\s+"symbols".*?)\)"', test.read_text(), re.S)
        for index, members in enumerate(plans):
            text = f'{{"format_version": 2, "target": "", "weights_size": 16, {members}}}'
            (folder / f"{test.stem}{index}.json").write_text(text)


def write_arrays(folder: Path) -> None:
    values = np.arange(12).reshape(2, 3, 2)
    for index, dtype in enumerate(["<f4", ">f8", "<f2", "<i8", ">i2", "u1", "?"]):
        array = values.astype(dtype, order="F" if index % 2 else "C")
        with (folder / f"{index}.npy").open("wb") as file:
            np.lib.format.write_array(file, array, version=(1 + index % 3, 0))
    (folder / "list.txt").write_text("[[1, -2.5e3], [true, nan]]")


def write_models(folder: Path) -> None:
    tests = ROOT / "test/Import"
    files = map(str, sorted(tests.rglob("*.onnxtxt")))
    subprocess.run([sys.executable, tests / "Inputs/cases.py", "save", folder, *files], check=True)


if __name__ == "__main__":
    for name, write in {"bundle": write_plans, "npy": write_arrays, "onnx": write_models}.items():
        folder = Path(sys.argv[1]) / name
        folder.mkdir(parents=True, exist_ok=True)
        write(folder)
