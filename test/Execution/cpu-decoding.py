# RUN: rm -rf %t && mkdir %t && cd %t && %python %s
"""A decoding step on the CPU, whose work items take several heads of a state, is ONNX Runtime's."""

import subprocess

import numpy as np
import onnx
import onnxruntime

numbers = np.random.default_rng(0)


def check(heads, key_heads, depth, window, batches):
    """Each of `batches` has the length of each sequence, with its new token."""
    cache = f"float[batch, {key_heads}, past, {depth}]"
    model = onnx.parser.parse_model(f"""
        <ir_version: 10, opset_import: ["": 21, "com.microsoft": 1]>
        main (float[batch, 1, {(heads + 2 * key_heads) * depth}] qkv, {cache} past_k,
              {cache} past_v, int32[batch] last, int32 total) => (y, present_k, present_v) {{
          y, present_k, present_v = com.microsoft.GroupQueryAttention<
              num_heads = {heads}, kv_num_heads = {key_heads}, local_window_size = {window}>(
              qkv, , , past_k, past_v, last, total)
        }}""")
    onnx.save(model, "model.onnx")
    flags = ["--target=cpu", "--state=past*=present*"]
    subprocess.run(["qdq-compile", "model.onnx", *flags, "-o", "bundle"], check=True)
    peer = onnxruntime.InferenceSession("model.onnx")
    for lengths in batches:
        past = len(lengths), key_heads, max(lengths) - 1, depth
        inputs = {
            "qkv": numbers.standard_normal((len(lengths), 1, (heads + 2 * key_heads) * depth), "f"),
            "past_k": numbers.standard_normal(past, "f"),
            "past_v": numbers.standard_normal(past, "f"),
            "last": np.int32(lengths) - 1,
            "total": np.array(max(lengths), np.int32),
        }
        for name, array in inputs.items():
            np.save(name, array)
        given = [f"--input={name}.npy" for name in inputs]
        subprocess.run(["qdq-run", "bundle", *given, "--output-dir=out"], check=True)
        expected = peer.run(["y"], inputs)[0]
        np.testing.assert_allclose(np.load("out/output_0.npy"), expected, 1e-4, 1e-5)


# One block of keys, several with a short one, and several splits of which some are empty.
BATCHES = [2], [35], [700], [300, 3]
# An item takes all three heads, and then two of four.
check(9, 3, 40, -1, BATCHES)
check(8, 4, 128, 100, BATCHES)
