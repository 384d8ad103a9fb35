"""Holds the launches and the counts of matmuls with few rows, and of int8 activations."""

# REQUIRES: emulator
# RUN: %python %s %t gfx942 gfx950 gfx1100 gfx1201 gfx90a gfx1030 gfx908

import json
import subprocess
import sys
from pathlib import Path

import numpy as np

sys.path.append(str(Path(__file__).parent / "Inputs"))
from gpu_graphs import Graph, codes, compile_bundle, folder, reals, scales

MICROSOFT = {"domain": "com.microsoft"}


def project(g, x, real, k, n, bits=4, block=32, zero_points=False, bias=False, **attributes):
    blocks = -(-k // block)
    operands = [
        codes(np.uint8, n, blocks, block * bits // 8),
        scales(real, n, blocks) / real(2 ** (bits - 4)),
        codes(np.uint8, n, -(-blocks * bits // 8)) if zero_points else "",
        "",
        reals(real, n) if bias else "",
    ]
    sizes = {"K": k, "N": n, "bits": bits, "block_size": block}
    return g("MatMulNBits", x, *operands, **sizes, **attributes, **MICROSOFT)


def add_layer(g, x, real, norm, **options):
    """A decoder's layer, in which one softmax stands for attention."""
    width, hidden = 192, 320

    def normalize(x):
        return g(norm, x, *(reals(real, width) for _ in range(1 + norm.startswith("Layer"))))

    y = normalize(x)
    parts = [project(g, y, real, width, n, **options) for n in (96, 48, 48)]
    y = g("Softmax", g("Concat", *parts, axis=-1), axis=-2)
    x = g("Add", x, project(g, y, real, width, width, **options))
    y = normalize(x)
    gate, up = (project(g, y, real, width, hidden, **options) for _ in range(2))
    y = g("Mul", g("Mul", gate, g("Sigmoid", gate)), up)
    return g("Add", x, project(g, y, real, hidden, width, **options))


def count_matmuls(launches):
    return sum(launch["kernel"].startswith("matmul") for launch in launches)


def list_products(launches):
    names = {name for launch in launches for name in launch["mnemonics"]}
    return {name for name in names if any(kind in name for kind in ("mfma", "wmma", "dot4"))}


def fixed_layer(chip, real, rows, norm, **options):
    g = Graph("layer")
    y = add_layer(g, g.input(reals(real, 1, rows, 192)), real, norm, **options)
    launches = g.run(y, chip, "--verify")
    assert count_matmuls(launches) == 4 and len(launches) <= 5, [x["kernel"] for x in launches]


def symbolic_layer(chip, real, **options):
    g = Graph("symbolic")
    x = g.input(reals(real, 1, 1, 192), ["batch", "sequence", 192])
    y = add_layer(g, x, real, "RMSNormalization", **options)
    runs = [[reals(real, *shape, 192)] for shape in ((1, 1), (2, 3), (1, 9))]
    one, few, many = g.run_symbolic(y, chip, *runs)
    assert len(one) <= 5 and len(few) <= 5, [x["kernel"] for x in one + few]
    # With more rows, each workgroup would repeat too much.
    assert count_matmuls(many) == 4 and len(many) > 5


def decoder(chip, real):
    """Real attention and its caches, in a symbolic bundle that keeps them as states."""
    g = Graph("decoder")
    x = g.input(reals(real, 1, 1, 192), ["batch", "sequence", 192])
    past = [g.input(reals(real, 1, 1, 5, 64), ["batch", 1, "past", 64]) for _ in range(2)]
    last, mask = g.input(np.int32([5]), ["batch"]), g.input(np.ones(6, np.int8), ["total"])
    total = g("Cast", g("Gather", g("Shape", mask), np.int64(0)), to=6)
    y = g("RMSNormalization", x, reals(real, 192))
    parts = [project(g, y, real, 192, n) for n in (192, 64, 64)]
    tables = reals(real, 16, 32), reals(real, 16, 32)
    heads = {"num_heads": 3, "kv_num_heads": 1, "do_rotary": 1, **MICROSOFT}
    y, *present = g("GroupQueryAttention", *parts, *past, last, total, *tables, results=3, **heads)
    path = g.save([g("Add", x, project(g, y, real, 192, 192)), *present])
    states = [f"--state={old}={new}" for old, new in zip(past, present)]
    launches = g.run_file(compile_bundle(path, chip, *states), chip, f"--verify-against={path}")
    kinds = [launch["kernel"].split("_")[0] for launch in launches if launch["workgroups"]]
    assert kinds.count("matmul") == 2 and kinds[-2:] == ["attention", "matmul"], kinds


def symbolic_product(chip, **options):
    g = Graph("rows")
    x = g(
        "RMSNormalization", g.input(reals(np.float32, 1, 96), ["rows", 96]), reals(np.float32, 96)
    )
    y = project(g, x, np.float32, 96, 40, **options)
    runs = [[reals(np.float32, rows, 96)] for rows in (1, 8, 9, 70)]
    assert [len(launches) for launches in g.run_symbolic(y, chip, *runs)] == [1, 1, 2, 2]


def static_quantization(chip):
    """Siblings on codes, each with a result's scale and zero point of its own."""
    g = Graph("static")
    x = g("RMSNormalization", g.input(reals(np.float32, 2, 256)), reals(np.float32, 256))
    x = g.round_trip(x, 0.03, np.uint8(120))
    parts = []
    for n, scale, zero in (48, 0.5, 3), (16, 0.3, -7), (9, 0.4, 3):
        w = g("DequantizeLinear", codes(np.int8, 256, n), scales(np.float32, n))
        parts.append(g.round_trip(g("MatMul", x, w), scale, np.int8(zero)))
    assert count_matmuls(g.run(g("Concat", *parts, axis=1), chip, "--verify")) == 1


def long_row(chip, real):
    """The loop prefetches, the norm spreads with it, and the weights are read once."""
    g = Graph("long_row")
    k, n = 8192 + 96, 512
    x = g("RMSNormalization", g.input(reals(real, 1, k)), reals(real, k))
    y = project(g, x, real, k, n, block=128, zero_points=True)
    (launch,) = g.run(y, chip, "--profile-sample=2")
    assert launch["workgroups"] >= 32 and not launch["stalls"], launch["stalls"]
    assert launch["lds_conflict_cycles"] < 0.05 * launch["lds_cycles"]


def int8_activations(chip, real, rows, k, n, **options):
    g = Graph("int8")
    x = g.input(reals(real, rows, k))
    launches = g.run(project(g, x, real, k, n, accuracy_level=4, **options), chip, "--verify")
    products = list_products(launches)
    assert products and all("i8" in name or "iu8" in name for name in products), products
    assert not any("dot4" in name for name in products) or rows < 16, products
    return products


def int8_prefill(chip, rows, k, n, **options):
    """Neither zero points nor a buffer's address make the loop wait for its prefetches."""
    g = Graph("int8_prefill")
    x = g.input(reals(np.float16, rows, k))
    y = project(g, x, np.float16, k, n, zero_points=True, accuracy_level=4, **options)
    (launch,) = g.run(y, chip, "--profile-sample=1")
    assert not launch["stalls"], launch["stalls"]


def heavy_prologue(chip):
    """The best schedule spills, so a lighter one takes its place."""
    g = Graph("heavy")
    x = g("Softmax", g.input(reals(np.float16, 1, 4864)))
    y = project(g, x, np.float16, 4864, 128, bits=8, zero_points=True, bias=True)
    assert len(g.run(y, chip, "--verify")) == 1


def int8_by_flag(chip):
    """Weights with a scale for each channel, whose products the report must all own up to."""
    g = Graph("flag")
    x = g("RMSNormalization", g.input(reals(np.float32, 1, 77)), reals(np.float32, 77))
    weights = [g("DequantizeLinear", codes(np.int8, 77, n), scales(np.float32, n)) for n in (9, 5)]
    y = g("Concat", *(g("MatMul", x, w) for w in weights), axis=1)
    assert not any("i8" in name for name in list_products(g.run(y, chip, "--verify")))
    path = folder / "flag.onnx"
    launches = g.run_file(path, chip, "--verify", "--int8-activations")
    assert count_matmuls(launches) == 1 and any("i8" in x for x in list_products(launches))
    command = ["qdq-compile", path, f"--target={chip}", "-o", folder / "flag", "--report=json"]
    report = subprocess.run([*command, "--int8-activations"], capture_output=True, check=True)
    nodes = json.loads(report.stdout)["nodes"]
    assert sum(node.get("precision", "").endswith("in int8") for node in nodes) == 2, nodes


CHIPS = sys.argv[2:]
LAYERS = [
    (np.float32, 1, "RMSNormalization", {}),
    (np.float16, 1, "RMSNormalization", {"zero_points": True}),
    (np.float32, 3, "LayerNormalization", {"bias": True, "bits": 8, "block": 128}),
    (np.float16, 5, "LayerNormalization", {"bias": True, "zero_points": True}),
    (np.float32, 1, "RMSNormalization", {"accuracy_level": 4}),
]
PRODUCTS = [
    (np.float32, 1, 2500, 24, {"zero_points": True}),
    (np.float16, 5, 100, 37, {"block": 16}),
    (np.float32, 70, 333, 50, {"bits": 8, "block": 64, "zero_points": True}),
    (np.float32, 64, 256, 64, {"bits": 2, "block": 16}),
    (np.float16, 67, 640, 80, {"block": 256, "bias": True}),
]
# Each chip takes one of each kind, in turn.
for number, chip in enumerate(CHIPS):
    real, rows, norm, options = LAYERS[number % len(LAYERS)]
    fixed_layer(chip, real, rows, norm, **options)
    real, rows, k, n, options = PRODUCTS[number % len(PRODUCTS)]
    int8_activations(chip, real, rows, k, n, **options)
    long_row(chip, (np.float16, np.float32, np.float16)[number % 3])
symbolic_layer(CHIPS[0], np.float16)
decoder(CHIPS[1 % len(CHIPS)], np.float32)
symbolic_product(CHIPS[-2 % len(CHIPS)], accuracy_level=4)
symbolic_product(CHIPS[-3 % len(CHIPS)])
# Here several steps of a wave share a scale.
g = Graph("shared_scales")
y = project(g, g.input(reals(np.float16, 1, 4096)), np.float16, 4096, 4096, 4, 128, True)
assert not g.run(y, "gfx1100", "--profile-sample=1")[0]["stalls"]
int8_by_flag(CHIPS[0])
int8_prefill("gfx950", 1000, 1024, 1000, bits=8, block=16)
int8_prefill("gfx1201", 1000, 3584, 896, block=128, bias=True)
heavy_prologue("gfx1201")
# A lane's weights have several zero points of 2 bits, and need no scratch memory for them.
g = Graph("two_bits")
y = project(g, g.input(reals(np.float16, 2, 1024)), np.float16, 1024, 48, 2, 16, True)
g.run(y, "gfx1100", "--verify")
# Nor do the codes of a K that is cut into padded parts.
g = Graph("padded_parts")
y = project(g, g.input(reals(np.float16, 3, 30011)), np.float16, 30011, 20, zero_points=True)
g.run(y, "gfx942", "--verify")
static_quantization(CHIPS[0])
assert all("dot4" in name for name in int8_activations("gfx1100", np.float32, 1, 1024, 256))
