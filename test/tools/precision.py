# RUN: rm -rf %t && mkdir %t && cd %t && env PYTHONPATH=%source/scripts %python %s %gpu
# REQUIRES: emulator
"""Values past f16's range, and --precision, as the tools' users meet them."""

import json
import os
import subprocess
import sys

import numpy as np
import onnx
import oracle
from onnx import numpy_helper

GPU = sys.argv[1:]
random = np.random.default_rng(0)


def save(name, text, **constants):
    header = '<ir_version: 10, opset_import: ["": 21, "com.microsoft": 1]>\n'
    model = onnx.parser.parse_model(header + text)
    model.graph.initializer.extend(numpy_helper.from_array(v, k) for k, v in constants.items())
    onnx.save(model, name)
    return model


def call(*command, status=0):
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert done.returncode == status, done.stdout + done.stderr
    return done.stdout + done.stderr


def run(model, feed, *flags):
    for name, value in feed.items():
        np.save(f"{name}.npy", value)
    inputs = [f"--input={name}={name}.npy" for name in feed]
    text = call("qdq-run", model, *inputs, "--output-dir=out", *flags)
    return [np.load(f"out/output_{i}.npy") for i in range(text.count(" in out/"))], text


def expect_near(got, want, limit):
    error = np.linalg.norm(got - want) / np.linalg.norm(want)
    assert got.shape == want.shape and error <= limit, error


def draw(*shape, deviation=1.0):
    return random.normal(0, deviation, shape).astype(np.float32)


# The hidden layer reaches 4e5.
LAYERS = """layers (REAL[16, 32] x) => (REAL[16, 8] y) {
  xq = QuantizeLinear(x, s0, z)
  xd = DequantizeLinear(xq, s0, z)
  w1d = DequantizeLinear(w1, t1)
  hidden = MatMul(xd, w1d)
  hq = QuantizeLinear(hidden, s1, z)
  hd = DequantizeLinear(hq, s1, z)
  active = Relu(hd)
  w2d = DequantizeLinear(w2, t2)
  y = MatMul(active, w2d)
}"""
scales = {"s0": 2**-6, "t1": 2, "s1": 16, "t2": 2**-14}
codes = {"w1": random.integers(-127, 128, (32, 32), np.int8), "z": np.array(32768, np.uint16)}
codes["w2"] = random.integers(-127, 128, (32, 8), np.int8)
half, single = (
    save(
        f"{name}.onnx",
        LAYERS.replace("REAL", name),
        **codes,
        **{key: np.array(value, real) for key, value in scales.items()},
    )
    for name, real in [("float16", np.float16), ("float", np.float32)]
)
x = draw(16, 32, deviation=128).clip(-500, 500).astype(np.float16)
(exact,) = oracle.run(single, {"x": x.astype(np.float32)})

(y,), text = run("float16.onnx", {"x": x}, *GPU, "--verify", "--report")
expect_near(y, exact, 0.001)
assert "verify: the graph as written overflows at 'hidden', whose values reach" in text, text
assert "Tensors kept in f32:\n  hidden (f32): its values may pass f16's range" in text, text
_, text = run("float16.onnx", {"x": x / 64}, "--device=cpu", "--verify")
assert "overflows" not in text and "the outputs agree" in text, text

(y,), text = run("float16.onnx", {"x": x}, *GPU, "--qdq-strip=16", "--verify")
expect_near(y, exact, 0.001)
assert "warning" not in text and "overflows" not in text, text
# With no clamp, the pairs still give the ranges.
(y,), _ = run(
    "float.onnx", {"x": np.float32(x)}, "--device=cpu", "--qdq-strip=clamp=false", "--precision=f16"
)
expect_near(y, exact, 0.001)
# Stripped, the only tensor between its kernels is in f16.
call("qdq-translate", "float16.onnx", "-o", "layers.mlir")
plan = call("qdq-opt", "layers.mlir", "--qdq-strip", "--qdq-optimize", "--qdq-to-plan=chip=gfx942")
launches = [line for line in plan.splitlines() if "plan.dispatch" in line]
assert len(launches) == 2 and not any("f32" in line for line in launches), launches

# No range is known for a float input, so it may overflow. --verify then says where.
save(
    "chain.onnx",
    "chain (float[4, 16] x) => (float[4, 16] y) { inner = MatMul(x, w)  y = MatMul(inner, w) }",
    w=draw(16, 16),
)
_, text = run("chain.onnx", {"x": draw(4, 16) * 1e4}, "--device=cpu", "--precision=f16", "--verify")
assert "the graph as written overflows at 'inner'" in text, text

# A decoder's layer, with symbolic sizes and a cache.
decoder = save(
    "decoder.onnx",
    """decoder (float[1, new, 64] x, float[1, 2, past, 16] past_key,
                float[1, 2, past, 16] past_value, int32[1] last, int32 total)
    => (float[1, new, 64] y, float[1, 2, all, 16] present_key, float[1, 2, all, 16] present_value) {
      unit = SimplifiedLayerNormalization<axis = -1>(x, gain)
      packed = MatMul(unit, w1)
      mixed, present_key, present_value = com.microsoft.GroupQueryAttention
          <num_heads = 4, kv_num_heads = 2>(packed, "", "", past_key, past_value, last, total)
      projected = MatMul(mixed, w2)
      y = Add(projected, x)
    }""",
    gain=1 + draw(64, deviation=0.1),
    w1=draw(64, 128, deviation=0.125),
    w2=draw(64, 64, deviation=0.5),
)
feed = {"x": draw(1, 3, 64), "past_key": draw(1, 2, 5, 16), "past_value": draw(1, 2, 5, 16)}
feed |= {"last": np.array([7], np.int32), "total": np.array(8, np.int32)}
expected = oracle.run(decoder, feed)
for precision, target, limit in [("f16", GPU[-1], 0.002), ("bf16", "--target=cpu", 0.02)]:
    flags = [target, f"--precision={precision}", "--state=past*=present*", "--report=json"]
    text = call("qdq-compile", "decoder.onnx", "-o", "bundle", *flags)
    report, _ = json.JSONDecoder().raw_decode(text)
    assert {row["precision"] for row in report["precisions"]} == {
        f"{precision} x {precision} -> f32"
    }, report["precisions"]
    with open("bundle/plan.json") as file:
        assert len(json.load(file)["aliases"]) == 2
    for got, want in zip(run("bundle", feed)[0], expected, strict=True):
        assert got.dtype == np.float32
        expect_near(got, want, limit)

# Each precision has its own entry in the cache.
os.environ |= {"QDQ_CACHE": "1", "QDQ_CACHE_DIR": "cache"}
feed = {"x": draw(4, 16)}
results = {
    run("chain.onnx", feed, "--device=cpu", *flags)[0][0].tobytes()
    for flags in ([], ["--precision=f16"], ["--precision=bf16"], [])
}
assert len(results) == 3

assert "already compiled" in call("qdq-run", "bundle", "--precision=f16", status=1)
assert "'f8'" in call("qdq-compile", "chain.onnx", "-o", "bundle", "--precision=f8", status=1)
text = call("qdq-opt", "layers.mlir", "--qdq-narrow-floats=precision=f32", status=1)
assert "expected a precision of f16 or bf16, but got 'f32'" in text, text
