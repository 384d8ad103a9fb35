# RUN: %python %s %source/docs/Passes.md
"""Each pass leaves or refuses valid IR that it was not written for, and never crashes."""

import re
import subprocess
import sys
from pathlib import Path

ELEMENTS = ["f128", "f80", "tf32", "i128", "i3", "ui8", "complex<f32>", "vector<4xf32>"]
TENSORS = [f"tensor<4x{element}>" for element in ELEMENTS] + ['tensor<4xf32, "tiled">']
TENSORS += ["tensor<*xf32>", "tensor<0xf32>"]
FUNCTIONS = [
    "func.func private @declared(tensor<4xf32>) -> tensor<4xf32>",
    "func.func @nothing() { return }",
    """func.func @blocks(%x: tensor<4xf32>) -> tensor<4xf32> {
         cf.br ^next
       ^next:
         return %x : tensor<4xf32> }""",
    *(f"func.func @same(%x: {type}) -> {type} {{ return %x : {type} }}" for type in TENSORS),
    *(
        f"""func.func @math(%x: {type}) -> {type} {{
              %0 = math.sin %x : {type}
              %1 = math.exp %0 : {type}
              %2 = math.tanh %1 : {type}
              %3 = math.erfc %2 : {type}
              %4 = math.roundeven %3 : {type}
              %5 = math.fma %4, %x, %x : {type}
              %6 = arith.remf %5, %x : {type}
              %7 = math.isinf %6 : {type}
              %8 = arith.select %7, %x, %6 : {re.sub(r"b?f[0-9]+|f8E5M2", "i1", type)}, {type}
              return %8 : {type} }}"""
        for type in [
            *("f128", "f80", "vector<2x2xf16>", "vector<[4]xf32>", "vector<f32>"),
            *(
                "tensor<4xf32>",
                "tensor<4xbf16>",
                "tensor<?xf16>",
                "tensor<*xf32>",
                "tensor<4xf128>",
            ),
            'tensor<4xf32, "tiled">',
        ]
    ),
]
MODULES = FUNCTIONS + [f"gpu.module @kernels {{ {function} }}" for function in FUNCTIONS]
TEXT = "\n// -----\n".join(MODULES)


def run(*flags):
    command = ["qdq-opt", "--split-input-file", "--mlir-disable-threading", *flags]
    return subprocess.run(command, input=TEXT, capture_output=True, text=True, check=False)


assert run().returncode == 0, run().stderr
sections = re.findall(
    r"^## `-([\w-]+)`(.*?)(?=^## |\Z)", Path(sys.argv[1]).read_text(), re.M | re.S
)
assert len(sections) > 30
flags = ["--qdq-to-hsaco=chip=gfx942", "--qdq-to-host"]
for name, text in sections:
    flags.append(f"--{name}=chip=gfx942" if re.search(r"^-chip ", text, re.M) else f"--{name}")
crashes = [
    f"{flag}:\n{done.stderr[-6000:]}"
    for flag in flags
    if (done := run(flag)).returncode not in (0, 1)
]
assert not crashes, "\n".join(crashes)
