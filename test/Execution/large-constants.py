# RUN: rm -rf %t && mkdir %t && cd %t && %python %s
"""A few bytes may describe a huge constant. Kernels compute it, so the compiler need not."""

import subprocess
from pathlib import Path

import onnx

BODIES = [
    "r = Range(zero, huge, one) t = ReduceSum(r) c = Cast<to = 1>(t)",
    "w = ConstantOfShape(shape) z = EyeLike(w) u = Trilu(z) p = MatMul(u, u) c = ReduceSum(p)",
]
for body in BODIES:
    model = onnx.parser.parse_model(f"""
        <ir_version: 10, opset_import: ["": 21]> g (float[1] x) => (y)
        <int64 zero = {{0}}, int64 one = {{1}}, int64 huge = {{8000000000}},
         int64[2] shape = {{20000, 20000}}> {{ {body} y = Add(x, c) }}""")
    onnx.save(model, "model.onnx")
    subprocess.run(["qdq-compile", "model.onnx", "--target=gfx942", "-o", "bundle"], check=True)
    assert Path("bundle/weights.bin").stat().st_size == 0
