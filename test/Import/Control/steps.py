# RUN: %python -B %s %t

"""A recurrent layer has the same few launches, whatever the number of steps."""

import json
import subprocess
import sys
from pathlib import Path

import onnx
from cases import parse

folder = Path(sys.argv[1])
folder.mkdir(exist_ok=True)
model = parse("""layer (float[steps,1,16] x, float[1,64,16] w, float[1,64,16] r) => (y) {
  y = LSTM<hidden_size = 16>(x, w, r)
}""")
onnx.save(model, folder / "model.onnx")


def count_launches(steps):
    command = ["qdq-compile", folder / "model.onnx", "--target=cpu", f"--dim=steps={steps}"]
    subprocess.run([*command, "-o", folder / "bundle"], check=True)
    programs = json.loads((folder / "bundle/plan.json").read_text())["programs"]
    return [sum("launch" in step for step in program["steps"]) for program in programs]


few, many = count_launches(64), count_launches(1_000_000)
assert few == many and len(few) == 2 and few[1] <= 4, (few, many)
