"""A model may ask for int8 activations. --verify names that loss, and a flag turns it off."""

# REQUIRES: avx2
# RUN: %python %s %t.onnx
# RUN: not qdq-run %t.onnx --target=cpu:avx2 --verify 2>&1 | FileCheck %s
# RUN: qdq-run %t.onnx --target=cpu:avx2 --verify --int8-activations=false
# RUN: qdq-compile %t.onnx --target=cpu:avx2 -o %t.bundle
# RUN: not qdq-run %t.bundle --verify-against=%t.onnx 2>&1 | FileCheck %s
# RUN: qdq-run %t.bundle --int8-activations=false 2>&1 | FileCheck %s --check-prefix=BUNDLE
# RUN: not qdq-run %t.bundle --verify-against=%t.onnx --int8-activations=false 2>&1 \
# RUN:   | FileCheck %s --check-prefix=LAYERS

# CHECK: note: accuracy_level 4 {{.*}} the model with --int8-activations=false
# CHECK: error: the outputs differ from the reference

# BUNDLE: warning: --int8-activations=false does not change a bundle
# LAYERS: error: {{.*}} though no layer does when each is observed

import sys

import numpy as np
import onnx
import onnx.parser

model = onnx.parser.parse_model("""
    <ir_version: 10, opset_import: ["": 21, "com.microsoft": 1]>
    g (float[2, 128] x) => (float[2, 64] y) {
      y = com.microsoft.MatMulNBits<K = 128, N = 64, bits = 4, block_size = 32,
                                    accuracy_level = 4>(x, codes, scales)
    }""")
rng = np.random.default_rng(0)
model.graph.initializer.extend(
    [
        onnx.numpy_helper.from_array(rng.integers(0, 256, (64, 4, 16), np.uint8), "codes"),
        onnx.numpy_helper.from_array(rng.random((64, 4), np.float32), "scales"),
    ]
)
onnx.save(model, sys.argv[1])
