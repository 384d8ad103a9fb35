# RUN: rm -rf %t && mkdir %t && cd %t && %python %s
"""However a model spells attention, its memory on the CPU is linear in the length."""

import os
import re
import subprocess

import numpy as np
import onnx
from onnx import numpy_helper

HEADS, DEPTH, LONG = 2, 8, 32768
# The scores of one head would take 1 GiB even as bytes.
MOST_BYTES = 128 << 20
numbers = np.random.default_rng(0)

CONSTANTS = {
    "zero": 0,
    "one": 1,
    "two": 2,
    "first": [0],
    "second": [1],
    "last": [-1],
    "step": np.float32(2**-5),
    "small": np.float32(2**-8),
    "fine": np.float32(2**-12),
    "middle": np.uint8(128),
    "slopes": np.float32([[[-0.01]], [[-0.1]]]),
}
SCORES = "kt = Transpose<perm = [0, 1, 3, 2]>(k)  s = MatMul(q, kt) "
POSITIONS = """
    shape = Shape(q)  n = Gather(shape, two)
    key = Range(zero, n, one)  query = Unsqueeze(key, second)
"""


def build(nodes):
    ports = ", ".join(f"float[batch, {HEADS}, seq, {DEPTH}] {name}" for name in "qkv")
    text = f'<ir_version: 11, opset_import: ["": 23]> main ({ports}) => (y) {{ {nodes} }}'
    model = onnx.parser.parse_model(text)
    for name, value in CONSTANTS.items():
        model.graph.initializer.append(numpy_helper.from_array(np.asarray(value), name))
    onnx.save(model, "model.onnx")


def compile_bundle(*flags):
    command = ["qdq-compile", "model.onnx", "--target=cpu", *flags, "-o", "bundle"]
    return subprocess.check_output(command, text=True, stderr=subprocess.STDOUT)


def run(length, batch=1):
    """Gives the inputs, the result, and the peak bytes. The inputs are on the grid of `step`."""
    inputs = [numbers.integers(-40, 41, (batch, HEADS, length, DEPTH)) / 32 for _ in "qkv"]
    for name, array in zip("qkv", inputs):
        np.save(name, array.astype(np.float32))
    flags = [f"--input={name}.npy" for name in "qkv"]
    child = subprocess.Popen(
        ["qdq-run", "bundle", *flags, "--output-dir=out"], stdout=subprocess.DEVNULL
    )
    _, status, usage = os.wait4(child.pid, 0)
    assert status == 0
    return inputs, np.load("out/output_0.npy"), usage.ru_maxrss * 1024


def check(nodes, compute, tolerance=1e-5):
    """`compute` takes the scores and the values, in f64."""
    build(nodes)
    sizes = re.search(
        r"([\d,]+) of weights, ([\d,]+) of scratch",
        compile_bundle("--dim=batch=1", f"--dim=seq={LONG}"),
    )
    assert sum(int(size.replace(",", "")) for size in sizes.groups()) < MOST_BYTES, nodes
    compile_bundle()
    # One strip, and two that overlap.
    for length, batch in (5, 3), (1101, 1):
        (q, k, v), result, _ = run(length, batch)
        expected = compute(q @ k.swapaxes(2, 3), v)
        np.testing.assert_allclose(result, expected, tolerance, tolerance, err_msg=nodes)


def softmax(scores):
    weights = np.exp(scores - scores.max(-1, keepdims=True))
    return weights / weights.sum(-1, keepdims=True)


def get_distances(scores):
    return np.arange(scores.shape[-1]) - np.arange(scores.shape[-1])[:, None]


def hide_future(scores):
    return np.where(get_distances(scores) <= 0, scores, -np.inf)


def requantize(result, source, grid):
    quantize = f"{result}_q = QuantizeLinear({source}, {grid})"
    return f"{quantize} {result} = DequantizeLinear({result}_q, {grid}) "


# The op, in a run of the full length.
build("y = Attention<is_causal = 1, scale = 1.0>(q, k, v)")
compile_bundle()
(q, k, v), result, peak = run(LONG)
assert peak < 4 * MOST_BYTES, peak
for row in 0, 200, LONG - 1:
    seen = np.s_[:, :, : row + 1]
    expected = softmax(q[:, :, [row]] @ k[seen].swapaxes(2, 3)) @ v[seen]
    np.testing.assert_allclose(result[:, :, [row]], expected, atol=1e-5)

# A bias that is not cheap, and that many layers share.
LAYERS = 9


def apply_layers(scores, v):
    weights = softmax(scores - np.sqrt(np.abs(get_distances(scores))))
    for _ in range(LAYERS):
        v = weights @ v
    return v


check(
    POSITIONS
    + """
    d = Sub(key, query)  a = Abs(d)  f = Cast<to = 1>(a)  root = Sqrt(f)  bias = Neg(root)
    v0 = Identity(v)
    """
    + " ".join(f"v{i + 1} = Attention<scale = 1.0>(q, k, v{i}, bias)" for i in range(LAYERS))
    + f" y = Identity(v{LAYERS})",
    apply_layers,
)

# The rest are not one op. This has a softmax in f64, and a mask that uses its indices.
check(
    "y = Attention<is_causal = 1, scale = 1.0, softmax_precision = 11>(q, k, v)",
    lambda s, v: softmax(hide_future(s)) @ v,
)
# Quantized throughout. A probability may round the other way.
check(
    "".join(requantize(f"{name}d", name, "step, middle") for name in "qkv")
    + "kt = Transpose<perm = [0, 1, 3, 2]>(kd)  s = MatMul(qd, kt)  p = Softmax(s) "
    + requantize("w", "p", "fine")
    + "u = MatMul(w, vd) "
    + requantize("y", "u", "small, middle"),
    lambda s, v: np.rint(softmax(s) * 4096).clip(0, 255) / 4096 @ v,
    tolerance=2**-8,
)
# Transposed, so the queries are the columns of the scores.
check(
    """
    s = Einsum<equation = "bhqd,bhkd->bhkq">(q, k)  l = LogSoftmax<axis = 2>(s)  p = Exp(l)
    vt = Transpose<perm = [0, 1, 3, 2]>(v)  y = MatMul(vt, p)
    """,
    lambda s, v: (softmax(s) @ v).swapaxes(2, 3),
)
# Divided last, with a bias for each head.
check(
    SCORES
    + POSITIONS
    + """
    d = Sub(key, query)  a = Abs(d)  f = Cast<to = 1>(a)  bias = Mul(f, slopes)
    b = Add(s, bias)  e = Exp(b)  u = MatMul(e, v)  t = ReduceSum(e, last)  y = Div(u, t)
    """,
    lambda s, v: softmax(s + np.abs(get_distances(s)) * CONSTANTS["slopes"]) @ v,
)
# A sink that joins the scores.
check(
    SCORES
    + """
    sink = ReduceMax(s, last)  joined = Concat<axis = 3>(s, sink)
    p = Softmax(joined)  w = Slice(p, first, last, last)  y = MatMul(w, v)
    """,
    lambda s, v: softmax(np.concatenate([s, s.max(-1, keepdims=True)], -1))[..., :-1] @ v,
)

# A maximum over all queries keeps the scores whole, and right.
build(SCORES + "most = ReduceMax(s)  p = Div(s, most)  y = MatMul(p, v)")
compile_bundle()
(q, k, v), result, _ = run(1101)
scores = q @ k.swapaxes(2, 3)
np.testing.assert_allclose(result, scores / scores.max() @ v, 1e-4, 1e-4)
