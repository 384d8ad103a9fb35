"""Runs each kind of GPU kernel against the reference, and checks which instructions it took."""

# RUN: %python %s %t %chips

import sys
from pathlib import Path

import ml_dtypes
import numpy as np

sys.path.append(str(Path(__file__).parent / "Inputs"))
from gpu_graphs import Graph, codes, reals, rng, scales

FP4, E8M0 = ml_dtypes.float4_e2m1fn, ml_dtypes.float8_e8m0fnu
FP8, FP8_FNUZ = ml_dtypes.float8_e4m3fn, ml_dtypes.float8_e4m3fnuz


def expect_kernels(launches, *kinds):
    if launches is not None:
        found = [launch["kernel"].rsplit("_", 1)[0] for launch in launches]
        assert found == list(kinds), found


def expect_product(launches, *fragments):
    """Each matrix instruction, or else each dot product, has one of the fragments in its name."""
    if launches is not None:
        names = {name for launch in launches for name in launch["mnemonics"]}
        products = {name for name in names if "mfma" in name or "wmma" in name}
        products = products or {name for name in names if "_dot" in name}
        assert products and all(any(part in name for part in fragments) for name in products), names


def chain(chip):
    for real, heads, queries, length, depth in (
        (np.float16, 3, 64, 64, 32),
        # These sizes fit no strip and no vector.
        (np.float32, 3, 37, 37, 24),
        # LDS has room for few such rows.
        (np.float32, 3, 22, 1024, 16),
        # And for none of these, which go through it in blocks. The last block may be short.
        (np.float16, 1, 20, 6144, 16),
        (np.float32, 1, 21, 3001, 12),
    ):
        g = Graph("chain")
        q, k, v = (g.input(reals(real, heads, rows, depth)) for rows in (queries, length, length))
        scores = g("MatMul", q, g("Transpose", k, perm=[0, 2, 1]))
        scores = g("Add", g("Mul", scores, real(0.2)), g.input(reals(real, length)))
        # Weights that change after the softmax are not those of qdq.attention.
        weights = g("Sqrt", g("Softmax", scores))
        expect_kernels(g.run(g("MatMul", weights, v), chip, "--verify"), "chain")


def quantized_attention(chip):
    for queries, length, step in (48, 48, 1 / 255), (16, 4000, 1 / 16384):
        g = Graph("quantized_attention")
        q, k, v = (
            g("DequantizeLinear", g.input(codes(np.int8, 2, *shape)), np.float32(0.01), zero)
            for shape, zero in zip(((queries, 32), (32, length), (length, 32)), np.int8([0, 0, 3]))
        )
        weights = g("Softmax", g.round_trip(g("MatMul", q, k), 0.1, np.int8(5)))
        y = g("MatMul", g.round_trip(weights, step, np.int8(-128)), v)
        launches = g.run(g("QuantizeLinear", y, np.float32(0.01)), chip, "--verify")
        # The sums of the values' columns, for the zero point, come first.
        expect_kernels(launches, "reduction", "chain")
        expect_product(launches, "i8", "iu8")


def dynamic_quantization(chip):
    g = Graph("dynamic")
    x = g.input(reals(np.float32, 33, 256))
    q, scale, zero = g("DynamicQuantizeLinear", x, results=3)
    sums = g("Cast", g("MatMulInteger", q, codes(np.int8, 256, 80), zero), to=1)
    launches = g.run(g("Mul", sums, scale), chip, "--verify")
    assert launches is None or len(launches) <= 3


def range_in_producer(chip):
    """Each schedule finds the range of what it writes, and of nothing past a ragged edge."""

    def attend(g, change="Identity"):
        q, k, v = (g.input(reals(np.float32, 2, 37, 40)) for _ in range(3))
        weights = g("Softmax", g("MatMul", q, g("Transpose", k, perm=[0, 2, 1])))
        return g("MatMul", g(change, weights), v)

    def multiply(g):
        sums = g("MatMulInteger", g.input(codes(np.int8, 45, 96)), codes(np.int8, 96, 100))
        return g("Cast", sums, to=1)

    for produce, kinds in (
        (lambda g: g("Add", *(g.input(reals(np.float32, 31, 130)) for _ in "ab")), ["pointwise"]),
        (lambda g: g("Softmax", g.input(reals(np.float32, 45, 100))), ["reduction"]),
        (multiply, ["matmul"]),
        (attend, ["attention"]),
        (lambda g: attend(g, "Sqrt"), ["chain"]),
        # So many workgroups leave a launch that finishes their shares.
        (
            lambda g: g("Softmax", g.input(reals(np.float32, 4500, 64))),
            ["reduction", "reduction_1"],
        ),
    ):
        g = Graph("range")
        y = produce(g)
        quantized, scale, _ = g("DynamicQuantizeLinear", y, results=3)
        launches = g.run([y, quantized, scale], chip, "--verify")
        expect_kernels(launches, *kinds, "reduction", "reduction")


def sum_in_producer(chip):
    """Unlike a range, a sum shows an element that two threads count."""

    def counts(g, *shape):
        return g.input(rng.integers(1, 100, shape, np.int32))

    def centre(g):
        x = counts(g, 333, 117)
        return g("Sub", g("ReduceSum", x, [1]), x)

    def attend(g):
        q, k, v = (g.input(reals(np.float32, 9, 74, 56)) for _ in range(3))
        y = g("MatMul", g("Softmax", g("MatMul", q, g("Transpose", k, perm=[0, 2, 1]))), v)
        return g("Cast", g("Greater", y, np.float32(-100)), to=6)

    for produce in (
        lambda g: g("Pad", counts(g, 183, 203), np.array([1, 2, 1, 2]), np.int32(7)),
        lambda g: g("MatMulInteger", g.input(codes(np.int8, 185, 40)), codes(np.int8, 40, 207)),
        centre,
        attend,
    ):
        g = Graph("sum")
        y = produce(g)
        launches = g.run([y, g("ReduceSum", y)], chip, "--verify=exact")
        # No later launch reads the tensor.
        assert launches is None or sum(x["global"]["bytes_read"] for x in launches[1:]) < 16384


def long_reductions(chip):
    g = Graph("long")
    x = g.input(codes(np.int32, 2, 3 << 14))
    outputs = [g("ReduceSum", x, [1]), g("ReduceMax", x)]
    expect_kernels(g.run(outputs, chip, "--verify=exact"), *["reduction"] * 4)
    # No number of parts divides a prime.
    g = Graph("prime")
    launches = g.run(g("ReduceSum", g.input(codes(np.int32, 65537))), chip, "--verify=exact")
    assert launches is None or launches[0]["workgroups"] > 16


def split_depth(chip):
    g = Graph("split")
    product = g("MatMulInteger", g.input(codes(np.int8, 16, 131072)), codes(np.int8, 131072, 64))
    launches = g.run(product, chip, "--verify=exact")
    expect_kernels(launches, "matmul", "reduction")
    assert launches is None or launches[0]["workgroups"] >= 0.8 * launches[0]["compute_units"]


def weights_in_blocks(chip):
    for real, rows, storage in (
        (np.float16, 1, ml_dtypes.uint4),
        (np.float16, 70, ml_dtypes.int4),
        (np.float32, 2, ml_dtypes.int4),
        (np.float32, 19, ml_dtypes.uint2),
    ):
        g = Graph("blocks")
        parameters = scales(real, 8, 96), codes(storage, 8, 96)
        w = g("DequantizeLinear", codes(storage, 256, 96), *parameters, axis=0, block_size=32)
        launches = g.run(g("MatMul", g.input(reals(real, rows, 256)), w), chip, "--verify")
        assert launches is None or len(launches) == 1


def transposed_operands(chip):
    g = Graph("transposed")
    a, b = g.input(codes(np.int8, 72, 132)), g.input(codes(np.uint8, 72, 136))
    product = g("MatMulInteger", g("Transpose", a), b)
    planar = g.input(codes(np.uint8, 1, 32, 12, 12))
    convolved = g("ConvInteger", planar, codes(np.int8, 24, 32, 3, 3), pads=[1] * 4)
    g.run([g("Transpose", product), convolved], chip, "--verify=exact")


def narrow_formats(chip):
    native = {"gfx942": FP8_FNUZ, "gfx950": FP8, "gfx1201": FP8}
    for storage in FP8, FP8_FNUZ, ml_dtypes.int4:
        g = Graph("narrow")
        a, b = g.input(reals(storage, 20, 96)), reals(storage, 96, 40)
        product = g("MatMul", *(g("DequantizeLinear", x, np.float32(0.5)) for x in (a, b)))
        launches = g.run(product, chip, "--verify")
        if storage is ml_dtypes.int4:
            expect_product(launches, *(["iu4", "i4"] if chip.startswith("gfx1") else ["i8"]))
        else:
            own = "16x16x128_f8f6f4" if chip == "gfx950" else "fp8"
            expect_product(launches, own if native.get(chip) is storage else "f16")


def block_scaled_formats(chip):
    def powers(*shape):
        return rng.integers(124, 131, shape, np.uint8).view(E8M0)

    for storage in FP4, FP8:
        g = Graph("scaled")
        a = g.input(reals(storage, 40, 288)), g.input(powers(40, 9))
        b = reals(storage, 288, 48), powers(9, 48)
        a = g("DequantizeLinear", *a, axis=1, block_size=32, output_dtype=1)
        b = g("DequantizeLinear", *b, axis=0, block_size=32, output_dtype=1)
        launches = g.run(g("MatMul", a, b), chip, "--verify")
        # RDNA2 has no instruction for bf16.
        if chip != "gfx1030":
            expect_product(launches, "mfma_scale" if chip == "gfx950" else "bf16")


for chip in sys.argv[2:]:
    chain(chip)
    quantized_attention(chip)
    dynamic_quantization(chip)
    range_in_producer(chip)
    sum_in_producer(chip)
    long_reductions(chip)
    weights_in_blocks(chip)
    transposed_operands(chip)
    narrow_formats(chip)
    block_scaled_formats(chip)
split_depth(sys.argv[-1])
