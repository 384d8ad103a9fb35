"""A model may ask for int8 activations. --verify allows for them, and a flag turns them off."""

# REQUIRES: avx2
# RUN: rm -rf %t && mkdir %t && cd %t && %python %s
# DEFINE: %{run} = qdq-run --target=cpu:avx2 --print-limit=1
# RUN: %{run} asks.onnx --verify | FileCheck %s -DSIZE=32
# RUN: %{run} plain.onnx --verify --int8-activations | FileCheck %s -DSIZE=32
# RUN: %{run} uniform.onnx --verify | FileCheck %s -DSIZE=128
# RUN: %{run} asks.onnx --verify --int8-activations=false | FileCheck %s --check-prefix=FLOAT
# RUN: not %{run} asks.onnx --verify=exact

# CHECK: the device quantizes the activations of 2 of the matmuls to int8, {{.*}} of [[SIZE]]
# CHECK: verify: the outputs agree with the reference
# FLOAT-NOT: int8
# FLOAT: verify: the outputs agree with the reference

# RUN: qdq-compile asks.onnx --target=cpu:avx2 -o bundle
# RUN: %{run} bundle --verify-against=asks.onnx | FileCheck %s -DSIZE=32
# RUN: %{run} bundle --int8-activations=false 2>&1 | FileCheck %s --check-prefix=BUNDLE
# RUN: not %{run} bundle --verify-against=other.onnx 2>&1 | FileCheck %s --check-prefix=DIFFER
# RUN: not %{run} bundle --verify-against=plain.onnx 2>&1 | FileCheck %s --check-prefix=DIFFER
# RUN: not %{run} bundle --verify-against=asks.onnx --int8-activations=false 2>&1 \
# RUN:   | FileCheck %s --check-prefix=DIFFER

# BUNDLE: warning: --int8-activations=false does not change a bundle
# DIFFER: error: {{.*}} though no layer does when each is observed

import numpy as np
import onnx
import onnx.parser

rng = np.random.default_rng(0)
codes = rng.integers(0, 256, (128, 4, 16), np.uint8)
scales = rng.random((128, 4), np.float32) / 32


def save(name, level, scales):
    product = f"""com.microsoft.MatMulNBits<K = 128, N = 128, bits = 4, block_size = 32,
                                            accuracy_level = {level}>"""
    model = onnx.parser.parse_model(f"""
        <ir_version: 10, opset_import: ["": 21, "com.microsoft": 1]>
        g (float[2, 128] x) => (float[2, 128] y) {{
          sums = {product}(x, codes, scales)
          hidden = Tanh(sums)
          y = {product}(hidden, codes, scales)
        }}""")
    for key, weight in ("codes", codes), ("scales", scales):
        model.graph.initializer.append(onnx.numpy_helper.from_array(weight, key))
    onnx.save(model, f"{name}.onnx")


save("asks", 4, scales)
save("plain", 0, scales)
# Equal scales let the compiler merge the blocks.
save("uniform", 4, np.full_like(scales, 0.02))
# This differs by less than int8 loses.
save("other", 4, scales * np.float32(1.001))
