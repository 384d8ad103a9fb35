# RUN: %python %s %t %gpu
"""A loop and both sides of a branch compute in int8, from one copy of their weights.

The sides differ in their rows, and so in their tiles.
"""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np

folder, device = Path(sys.argv[1]), sys.argv[2:]
folder.mkdir(exist_ok=True)
SIZE = 128
weights = np.random.default_rng(0).integers(-128, 128, (SIZE, SIZE), dtype=np.int8)


def layer(name, source, rows):
    codes, reals = f"tensor<{rows}x{SIZE}xi8>", f"tensor<{rows}x{SIZE}xf32>"
    return f"""
      %{name}_x = qdq.dequantize signed {source} scale %s : ({codes}, tensor<f32>) -> {reals}
      %{name}_0 = arith.constant dense<0.0> : {reals}
      %{name}_y = linalg.matmul ins(%{name}_x, %w : {reals}, !wf)
          outs(%{name}_0 : {reals}) -> {reals}
      %{name} = qdq.quantize signed %{name}_y scale %s : ({reals}, tensor<f32>) -> {codes}"""


def write_model(count):
    model = folder / f"{count}.mlir"
    model.write_text(f"""
    !w = tensor<{SIZE}x{SIZE}xi8>
    !wf = tensor<{SIZE}x{SIZE}xf32>
    !x = tensor<32x{SIZE}xi8>
    !row = tensor<1x{SIZE}xi8>
    func.func @main(%x: !x, %flag: tensor<i1>) -> !x {{
      %c0 = arith.constant 0 : index
      %c1 = arith.constant 1 : index
      %count = arith.constant {count} : index
      %s = arith.constant dense<0.0009765625> : tensor<f32>
      %codes = arith.constant dense<"0x{weights.tobytes().hex()}"> : !w
      %w = qdq.dequantize signed %codes scale %s : (!w, tensor<f32>) -> !wf
      %repeats = tensor.extract %flag[] : tensor<i1>
      %y = scf.if %repeats -> !x {{
        %last = scf.for %i = %c0 to %count step %c1 iter_args(%h = %x) -> !x {{
          {layer("a", "%h", 32)}
          scf.yield %a : !x
        }}
        scf.yield %last : !x
      }} else {{
        %row = tensor.extract_slice %x[0, 0] [1, {SIZE}] [1, 1] : !x to !row
        {layer("b", "%row", 1)}
        %more = tensor.insert_slice %b into %x[0, 0] [1, {SIZE}] [1, 1] : !row into !x
        scf.yield %more : !x
      }}
      return %y : !x
    }}""")
    return model


def run(*command):
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


for target in "cpu", "gfx942", "gfx1100":
    bundle = folder / target
    text = run(
        "qdq-compile", write_model(10**9), f"--target={target}", "-o", bundle, "--report=json"
    )
    kinds = [finding["kind"] for finding in json.loads(text)["findings"]]
    assert kinds == ["coded-contraction"] * 2, kinds
    assert (bundle / "weights.bin").stat().st_size < 1.1 * weights.size
    assert len(json.loads((bundle / "plan.json").read_text())["launches"]) <= 5

for flags, repeats in (["--device=cpu"], "false"), (device, "true"):
    run("qdq-run", write_model(3), *flags, "--input=random", f"--input={repeats}", "--verify=exact")
