# REQUIRES: emulator
# RUN: rm -rf %t && mkdir %t && cd %t
# RUN: %python %s --device=cpu "%gpu(gfx1201)"
"""Attention as ONNX models write it becomes one kernel, which agrees with ONNX Runtime."""

import subprocess
import sys

import ml_dtypes
import numpy as np
import onnx
import onnxruntime

numbers = np.random.default_rng(0)
HEADER = '<ir_version: 10, opset_import: ["": 21, "com.microsoft": 1]>\n'


def draw(*shape):
    return numbers.standard_normal(shape, np.float32)


def build(nodes, outputs, inputs, constants, opset=21, dims=None):
    model = onnx.parser.parse_model(f"{HEADER} main () => ({outputs}) {{ {nodes} }}")
    for name, array in inputs.items():
        kind = onnx.helper.np_dtype_to_tensor_dtype(array.dtype)
        model.graph.input.append(
            onnx.helper.make_tensor_value_info(name, kind, (dims or {}).get(name, array.shape))
        )
    model.opset_import[0].version = opset
    model.graph.initializer.extend(
        onnx.numpy_helper.from_array(np.asarray(array), name) for name, array in constants.items()
    )
    return model


def run_peer(model, inputs):
    return onnxruntime.InferenceSession(model.SerializeToString()).run(None, inputs)


def check(model, inputs, expected, *flags, op=None):
    """`op` is what the plan's qdq.attention must show."""
    onnx.save(model, "model.onnx")
    for name, array in inputs.items():
        onnx.save_tensor(onnx.numpy_helper.from_array(array), f"{name}.pb")
    if op:
        subprocess.run(
            ["qdq-translate", "--import-onnx", "model.onnx", "-o", "model.mlir"], check=True
        )
        plan = subprocess.check_output(
            ["qdq-opt", "model.mlir", "--qdq-optimize", "--qdq-to-plan=chip=gfx942"], text=True
        )
        [line] = [line for line in plan.splitlines() if "qdq.attention" in line]
        assert op in line and plan.count("plan.dispatch") == 1, plan
    for device in sys.argv[1:]:
        given = [f"--input={name}.pb" for name in inputs]
        command = ["qdq-run", "model.onnx", *device.split(), *given, *flags, "--output-dir=out"]
        subprocess.run(command, check=True)
        for i, want in enumerate(expected):
            got = np.load(f"out/output_{i}.npy").astype(np.float32)
            np.testing.assert_allclose(got, want.astype(np.float32), 1e-4, 1e-5, err_msg=device)


def check_spelled_out(nodes, inputs, constants, op):
    model = build(nodes, "y", inputs, constants)
    check(model, inputs, run_peer(model, inputs), op=op)


# Keys that are repeated for a group are shared, and a constant causal mask is a band.
hidden = np.triu(np.full((40, 45), np.finfo(np.float32).min), 6)
check_spelled_out(
    """
    wide_k = Expand(k, grouped)
    wide_v = Expand(v, grouped)
    all_k = Reshape(wide_k, heads)
    all_v = Reshape(wide_v, heads)
    keys = Transpose<perm = [0, 1, 3, 2]>(all_k)
    products = MatMul(q, keys)
    scaled = Div(products, four)
    scores = Add(scaled, mask)
    weights = Softmax(scores)
    y = MatMul(weights, all_v)""",
    {"q": draw(1, 6, 40, 16), "k": draw(1, 2, 1, 45, 16), "v": draw(1, 2, 1, 45, 16)},
    {"grouped": [1, 2, 3, 45, 16], "heads": [1, 6, 45, 16], "four": np.float32(4), "mask": hidden},
    op="scale 2.500000e-01 ahead 5 outs",
)

# PyTorch's form, in which a query that sees nothing gives zeros. The band is no longer all.
seen = np.triu(np.tril(np.ones((20, 20), bool)), -3)
bias = draw(2, 1, 20, 20)
bias[1, 0, 7] = -np.inf
check_spelled_out(
    """
    products = MatMul(q, k)
    biased = Add(products, bias)
    scores = Where(seen, biased, lowest)
    shares = Softmax(scores)
    is_nan = IsNaN(shares)
    weights = Where(is_nan, zero, shares)
    y = MatMul(weights, v)""",
    {"q": draw(2, 3, 20, 8), "k": draw(2, 3, 8, 20), "v": draw(2, 3, 20, 24), "bias": bias},
    {"seen": seen, "lowest": np.float32(-np.inf), "zero": np.float32(0)},
    op="behind 3 ahead 0 zeroes_nan ins",
)

# Constant queries, as in pooling by attention.
check_spelled_out(
    "scores = MatMul(q, k)\nweights = Softmax(scores)\ny = MatMul(weights, v)",
    {"k": draw(2, 8, 33), "v": draw(2, 33, 8)},
    {"q": draw(2, 3, 8)},
    op="scale 1.000000e+00 outs",
)


def make_layer(new, past, bits, mode):
    """Gives a model, and its inputs with 5 positions of each cache to spare."""
    total = past.shape[2] - 5
    angles = draw(total, 16)
    inputs = {"qkv": draw(1, new, 8 * 32), "pk": past, "pv": past[::-1, ::-1].copy()}
    inputs["last"] = np.int32([total - 1])
    # Powers of two, so that nobody's quotient rounds another way.
    scales = np.exp2(numbers.integers(-4, 0, 1 if mode == "PER_TENSOR" else (1, 2, 1, 32)))
    constants = {"total": np.int32(total), "cos": np.cos(angles), "sin": np.sin(angles)}
    constants["scale"] = scales.astype(np.float32)
    nodes = f"""y, k, v = com.microsoft.GroupQueryAttention<num_heads = 4, kv_num_heads = 2,
        do_rotary = 1, kv_cache_bit_width = {bits},
        k_quant_type = "{mode}", v_quant_type = "{mode}">(
            qkv, "", "", pk, pv, last, total, cos, sin, "", "", "", scale, scale)"""
    return build(nodes, "y, k, v", inputs, constants), inputs, constants


# Quantized caches, which the kernel updates in place: for one token over split keys, and for
# more tokens than a tile has rows.
for new, length, bits, mode in (1, 330, 8, "PER_CHANNEL"), (70, 90, 4, "PER_TENSOR"):
    past = numbers.integers(0, 256, (1, 2, length, 4 * bits), np.uint8)
    past[:, :, -5:] = 0
    model, inputs, _ = make_layer(new, past.view(np.int8) if bits == 8 else past, bits, mode)
    check(model, inputs, run_peer(model, inputs), "--state=pk=k", "--state=pv=v")

# A cache that grows with no state is copied, by the splits that go on to read it.
inputs = {"q": draw(2, 4, 1, 32), "k": draw(2, 2, 1, 32), "v": draw(2, 2, 1, 32)}
inputs |= {"pk": draw(2, 2, 600, 32), "pv": draw(2, 2, 600, 32)}
model = build('y, ok, ov = Attention(q, k, v, "", pk, pv)', "y, ok, ov", inputs, {}, opset=23)
check(model, inputs, run_peer(model, inputs), op="outs")


def check_bundles(model, inputs, expected):
    onnx.save(model, "model.onnx")
    for name, array in inputs.items():
        np.save(f"{name}.npy", array)
    for target in "cpu", "gfx942":
        subprocess.run(["qdq-compile", "model.onnx", f"--target={target}", "-o", "b"], check=True)
        given = [f"--input={name}.npy" for name in inputs]
        subprocess.run(["qdq-run", "b", *given, "--output-dir=out"], check=True)
        for i, want in enumerate(expected):
            np.testing.assert_allclose(np.load(f"out/output_{i}.npy"), want, 1e-4, 1e-5)


# The caches are written even where no query reads them.
model.graph.input[0].type.tensor_type.shape.dim[2].dim_param = "queries"
inputs["q"] = draw(2, 4, 0, 32)
caches = [np.concatenate([inputs["p" + name], inputs[name]], 2) for name in "kv"]
check_bundles(model, inputs, [inputs["q"], *caches])

# A mask that compares positions is causal at any size. With no keys, the sums are zeros.
CAUSAL = """
    m = Size(rows)
    n = Size(columns)
    past = Sub(n, m)
    queries = Range(past, n, one)
    keys = Range(zero, n, one)
    own = Unsqueeze(queries, axes)
    seen = LessOrEqual(keys, own)
    mask = Where(seen, nothing, lowest)
    products = MatMul(q, k)
    scores = Add(products, mask)
    weights = Softmax(scores)
    y = MatMul(weights, v)"""
constants = {
    "zero": 0,
    "one": 1,
    "axes": [1],
    "nothing": np.float32(0),
    "lowest": np.float32(-np.inf),
}
dims = {"q": ["m", 8], "k": [8, "n"], "v": ["n", 8], "rows": ["m"], "columns": ["n"]}
for m, n in (21, 150), (3, 0):
    inputs = {
        "q": draw(m, 8),
        "k": draw(8, n),
        "v": draw(n, 8),
        "rows": draw(m),
        "columns": draw(n),
    }
    model = build(CAUSAL, "y", inputs, constants, dims=dims)
    if n:
        check(model, inputs, run_peer(model, inputs), op="ahead 0")
    check_bundles(model, inputs, run_peer(model, inputs) if n else [np.zeros((m, 8))])

# A model's own rounding of the scores stays.
inputs = {"q": draw(2, 5, 8), "k": draw(2, 8, 33), "v": draw(2, 33, 8)}
scores = (inputs["q"] @ inputs["k"]).astype(ml_dtypes.float8_e5m2).astype(np.float32)
nodes = """products = MatMul(q, k)
    coarse = Cast<to = 19, saturate = 0>(products)
    scores = Cast<to = 1>(coarse)
    weights = Softmax(scores)
    y = MatMul(weights, v)"""
weights = np.exp(scores) / np.exp(scores).sum(2, keepdims=True)
check(build(nodes, "y", inputs, {}), inputs, [weights @ inputs["v"]])

# ONNX Runtime has no fp8 cache on the CPU, so NumPy stands in.
past = (draw(1, 2, 25, 32) * 8).astype(ml_dtypes.float8_e4m3fn)
past[:, :, -5:] = 0
model, inputs, constants = make_layer(1, past, 8, "PER_TENSOR")
query, key, value = np.split(inputs["qkv"].reshape(8, 32), [4, 6])
cos, sin = constants["cos"][-1], constants["sin"][-1]
query, key = (
    np.concatenate([x[:, :16] * cos - x[:, 16:] * sin, x[:, 16:] * cos + x[:, :16] * sin], 1)
    for x in (query, key)
)
caches = [inputs["pk"].copy(), inputs["pv"].copy()]
for cache, rows in zip(caches, (key, value), strict=True):
    cache[0, :, 19] = rows / constants["scale"]
keys, values = (x[0, :, :20].astype(np.float32).repeat(2, 0) * constants["scale"] for x in caches)
weights = np.exp(np.einsum("hd,hnd->hn", query, keys) / np.sqrt(32))
y = np.einsum("hn,hnd->hd", weights / weights.sum(1, keepdims=True), values)
check(model, inputs, [y.reshape(1, 1, -1), *caches])
