# REQUIRES: avx2
# RUN: %python %s %t.onnx --target=cpu:avx2
# RUN: %python %s %t.onnx --device=cpu
"""With int8 activations, an infinity still gives what it gives in floats."""

import subprocess
import sys

import numpy as np
import onnx
import onnx.parser

path, *flags = sys.argv[1:]
rng = np.random.default_rng(0)
codes = rng.integers(0, 16, (16, 64), np.uint8)
scales = rng.choice(np.float32([-0.5, 0.25, 2]), (16, 2))
model = onnx.parser.parse_model("""
    <ir_version: 10, opset_import: ["": 21, "com.microsoft": 1]>
    g (float[4, 64] x) => (float[4, 16] y) {
      y = com.microsoft.MatMulNBits<K = 64, N = 16, bits = 4, block_size = 32,
                                    accuracy_level = 4>(x, codes, scales)
    }""")
packed = (codes[:, ::2] | codes[:, 1::2] << 4).reshape(16, 2, 16)
for name, weight in ("codes", packed), ("scales", scales):
    model.graph.initializer.append(onnx.numpy_helper.from_array(weight, name))
onnx.save(model, path)

x = rng.standard_normal((4, 64), np.float32)
x[0, 3], x[1, 40], x[2, 7], x[3, 0] = np.inf, -np.inf, np.inf, np.nan
# No finite neighbour outweighs an infinity.
x[2, 8:32] = 3e38
np.save(f"{path}.npy", x)
command = ["qdq-run", path, f"--input={path}.npy", f"--output-dir={path}.out", *flags]
subprocess.run(command, check=True)

weights = (codes - 8.0) * np.repeat(scales, 32, axis=1)
with np.errstate(invalid="ignore"):
    expected = (x[:, None, :] * weights).sum(axis=2)
np.testing.assert_array_equal(np.load(f"{path}.out/output_0.npy"), expected)
