# RUN: rm -rf %t && mkdir %t && cd %t && %python %s %examples/digits
"""Whole models on the CPU: sizes, threads, bindings, options and errors."""

import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import onnxruntime as ort
from hosting import compare, fails, load, parse, random

DIGITS, IMAGES = f"{sys.argv[1]}/model.onnx", np.load(f"{sys.argv[1]}/images.npy")

# One compile serves every size, from any number of threads, and the next session has it cached.
cached = {"cache": True, "cache_dir": "cache"}
session = load(DIGITS, **cached)
assert [origin for _, origin, _ in session.parts] == ["compiled"], session.parts
assert [origin for _, origin, _ in load(DIGITS, **cached).parts] == ["cached"]


def classify(count):
    return session.run(["digits"], {"images": IMAGES[:count]})[0].tolist() == list(range(count))


with ThreadPoolExecutor(4) as pool:
    assert all(pool.map(classify, [*range(11)] * 20))

# The outputs go where they are bound, also over an input.
SHIFT = parse(
    """(float[n,4] x, int64[n] rows) => (float[n,4] y, float[n,4] z) {
      y = Gather(x, rows)  z = MatMul(x, w) }""",
    w=(weights := random(4, 4)),
)
session = load(SHIFT, threads=1, **{"dim.n": "1:8"})
x, z = random(3, 4), np.empty((3, 4), np.float32)
binding = session.io_binding()
shared = ort.OrtValue.ortvalue_from_numpy(x)
binding.bind_ortvalue_input("x", shared)
binding.bind_cpu_input("rows", np.array([2, 0, 1]))
binding.bind_ortvalue_output("y", shared)
binding.bind_output("z", "cpu", 0, np.float32, z.shape, z.ctypes.data)
for _ in range(2):
    before = x.copy()
    session.run_with_iobinding(binding)
    np.testing.assert_array_equal(x, before[[2, 0, 1]])
    np.testing.assert_allclose(z, before @ weights, atol=1e-5)

# A run that fails says why, and leaves the session usable.
with fails("'y': an index is out of range"):
    session.run(None, {"x": x, "rows": np.array([0, 1, 3])})
with fails("from 1 to 8, but got 9"):
    session.run(None, {"x": random(9, 4), "rows": np.arange(9)})
compare(session, SHIFT, x=x, rows=np.array([0, -1, 1]))

# An initializer that is also an input may be replaced.
DEFAULT = parse("(float[2] x, float[2] b) => (float[2] y) { y = Sub(x, b) }", b=random(2))
session = load(DEFAULT)
compare(session, DEFAULT, x=random(2))
compare(session, DEFAULT, x=random(2), b=random(2))

# Scalars, and outputs with no elements.
EDGES = parse("(float s, float[n] x) => (float t, float[n] y) { t = Neg(s)  y = Mul(x, s) }")
session = load(EDGES)
for n in 0, 3:
    compare(session, EDGES, s=random(), x=random(n))

for options, words in [
    ({"thread": 1}, "has no option 'thread'"),
    ({"threads": "many"}, "expected option 'threads' to be a number, but got 'many'"),
    ({"device": "tpu"}, "auto, cpu, hip or emulator"),
    ({"precision": "f8"}, "expected option 'precision' to be f16 or bf16, but got 'f8'"),
    ({"target": "gfx1"}, "gfx1"),
    ({"dim.n": "8:1"}, "bounds such as 1:4096"),
    ({"dim.m": "8"}, "no input or output of the model has that dimension"),
]:
    with fails(words):
        load(SHIFT, falls_back=True, **options)
