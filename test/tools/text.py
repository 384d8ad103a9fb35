# RUN: rm -rf %t && mkdir %t && cd %t && %python %s %gpu
"""Names in any script or punctuation, and text files as Windows saves them."""

import json
import os
import subprocess
import sys
from pathlib import Path

import onnx

INPUT, OUTPUT, NODE, ROWS = '入 "%x\\=,\n', "../出{0}/", "ノード @1", "批 = 1"
VALUES, EXPECTED = f"--input={INPUT}=[[1,-2]]", f"{OUTPUT}: 1x2xf32 = [[-1, 2]]"


def run(*command):
    return subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout


model = onnx.parser.parse_model(
    '<ir_version: 10, opset_import: ["": 21]> g (float[n,2] x) => (y) { y = Neg(x) }'
)
graph, node = model.graph, model.graph.node[0]
graph.input[0].name = node.input[0] = INPUT
graph.output[0].name = node.output[0] = OUTPUT
graph.input[0].type.tensor_type.shape.dim[0].dim_param = ROWS
node.name = NODE + "???"
Path("名 a.onnx").write_bytes(model.SerializeToString().replace(b"???", b"\xff\xfe!"))

# Bytes that are not UTF-8 are replaced. No name becomes a symbol or a path.
report = run(
    "qdq-compile", "名 a.onnx", "--target=gfx942", f"--dim={ROWS}=1", "-o", "束", "--report"
)
assert NODE + "\ufffd\ufffd!" in report, report
plan = Path("束/plan.json").read_text()
assert [json.loads(plan)[ports][0]["name"] for ports in ("inputs", "outputs")] == [INPUT, OUTPUT]
run("qdq-run", "名 a.onnx", VALUES, "--output-dir=out", "--output-format=pb", *sys.argv[1:])
assert os.listdir("out") == ["output_0.pb"] and onnx.load_tensor("out/output_0.pb").name == OUTPUT

module = run("qdq-translate", "--import-onnx", "名 a.onnx", f"--dim={ROWS}=1")
for encoding in "utf-8", "utf-8-sig", "utf-16":
    Path("model.mlir").write_text(module, encoding, newline="\r\n")
    Path("束/plan.json").write_text(plan, encoding, newline="\r\n")
    assert "arith.negf" in run("qdq-opt", "model.mlir"), encoding
    assert EXPECTED in run("qdq-run", "model.mlir", VALUES, *sys.argv[1:]), encoding
    assert EXPECTED in run("qdq-run", "束", VALUES, "--device=emulator"), encoding

# No name can control the terminal, and JSON keeps it whole.
CONTROLS, SPELLED = "\x1b[2J\r\x9b", r"\u001b[2J\u000d\u009b"
graph.output[0].name = node.output[0] = node.name = CONTROLS
onnx.save(model, "controls.onnx")
command = ["qdq-run", "controls.onnx", VALUES, *sys.argv[1:]]
printed = run(*command, "--report", "--verify")
assert printed.count(SPELLED) == 3 and "\x1b" not in printed, printed
assert json.loads(run(*command, "--report=json"))["nodes"][0]["name"] == CONTROLS
node.input[0] = "absent"
onnx.save(model, "controls.onnx")
for refused in command, ["qdq-translate", "controls.onnx", f"--dim={ROWS}=1"]:
    done = subprocess.run(refused, capture_output=True, text=True, check=False)
    assert SPELLED in done.stderr and "\x1b" not in done.stderr, done

Path("deep.mlir").write_text("module {" * 100_000)
for tool in "qdq-opt", "qdq-run":
    done = subprocess.run([tool, "deep.mlir"], capture_output=True, text=True, check=False)
    assert done.returncode == 1 and "error: deep.mlir: nested more than" in done.stderr, done
