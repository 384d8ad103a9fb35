# RUN: %python -B %s %source
"""ONNX Runtime gives the same expected values on every CPU, and never reports home."""

import re
import sys
from pathlib import Path

import numpy as np
import oracle
from cases import parse

# Each pair of these products overflows 16 bits.
EXTREMES = """
extremes (uint8[2,64] a, int8[64,16] b, float[2,64] real, uint8[1,64,1,1] x, int8[16,64,1,1] w)
    => (integer, to_float, dynamic, gemm, matmul, conv, conv_integer)
<float one = {1}, float step = {8128}, uint8 uz = {0}, int8 sz = {0}> {
  integer = MatMulInteger(a, b)
  to_float = com.microsoft.MatMulIntegerToFloat(a, b, one, one)
  dynamic = com.microsoft.DynamicQuantizeMatMul(real, b, one)
  gemm = com.microsoft.QGemm(a, one, uz, b, one, sz)
  matmul = QLinearMatMul(a, one, uz, b, one, sz, step, uz)
  conv = QLinearConv(x, one, uz, w, one, sz, step, uz)
  conv_integer = ConvInteger(x, w)
}
"""
feed = {
    "a": np.full((2, 64), 255, np.uint8),
    "b": np.full((64, 16), 127, np.int8),
    "real": np.full((2, 64), 255, np.float32),
    "x": np.full((1, 64, 1, 1), 255, np.uint8),
    "w": np.full((16, 64, 1, 1), 127, np.int8),
}
for output in oracle.run(parse(EXTREMES), feed):
    np.testing.assert_array_equal(output, 255 if output.dtype == np.uint8 else 255 * 127 * 64)

# lit sets this for every test.
for folder in "benchmarks", "examples", "scripts":
    for file in (Path(sys.argv[1]) / folder).rglob("*.py"):
        package = file.with_name("__init__.py")
        text = (package.read_text() if package.exists() else "") + file.read_text()
        if use := re.search(r"(?m)^ *(import|from) onnxruntime\b", text):
            assert 'os.environ["ORT_DISABLE_TELEMETRY"] = "1"' in text[: use.start()], file
