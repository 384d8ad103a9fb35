"""Holds that main loops do matrix work while their loads are in flight.

Each case once made LLVM wait for a load as soon as it was issued.
"""

# REQUIRES: emulator
# RUN: %python %s %t gfx942 gfx950 gfx1100 gfx1201

import sys
from pathlib import Path

import ml_dtypes
import numpy as np

sys.path.append(str(Path(__file__).parent / "Inputs"))
from gpu_graphs import Graph, codes, reals, scales

# A K that needs a loop, and that no parts divide. With these results, it is not padded to parts.
ROWS, LONG, COLUMNS = 112, 257 * 64, 96


def has_main_loop(launch):
    """On RDNA 3, one row takes dot products."""
    has_dots = any("dot2" in name for name in launch["mnemonics"])
    return launch["main_loop"]["total" if has_dots else "multiply_adds"]


def expect_prefetches(graph, output, chip, flag="--profile-sample=1"):
    launches = [x for x in graph.run(output, chip, flag) if has_main_loop(x)]
    what = f"{graph.proto.name} on {chip}"
    assert launches, f"{what} has no main loop"
    for launch in launches:
        assert not launch["stalls"], f"{what}: {launch['stalls']}"
    return launches[0]


def zero_points(chip):
    """Bytes and halves that a loop carries."""
    for rows, depth, columns in (512, 4096, 1024), (1, LONG, 640):
        g = Graph(f"int4_{rows}")
        blocks = depth // 32, columns
        w = codes(ml_dtypes.uint4, depth, columns), scales(np.float16, *blocks)
        w = g("DequantizeLinear", *w, codes(ml_dtypes.uint4, *blocks), axis=0, block_size=32)
        x = g.input(reals(np.float16, rows, depth))
        expect_prefetches(g, g("MatMul", x, w), chip)


def plain_bytes(chip):
    """The first trip's loads must come in the order of the others'."""
    for rows, depth, columns in (ROWS, LONG, COLUMNS), (2048, 2048, 2048):
        g = Graph(f"int8_{rows}")
        x, w = g.input(codes(np.int8, rows, depth)), codes(np.int8, depth, columns)
        launch = expect_prefetches(g, g("MatMulInteger", x, w), chip)
    writes = sum(count for name, count in launch["mnemonics"].items() if "ds_write" in name)
    if chip == "gfx950":
        assert launch["lds_cycles"] and not writes, "the tiles should go straight to LDS"


def branches(chip):
    """The evaluator loads under a condition from a join, and from what may be empty."""
    g = Graph("joined")
    x = g(
        "Concat", *(g.input(codes(np.int8, ROWS, depth)) for depth in (1024, LONG - 1024)), axis=1
    )
    flag = "--verify=exact" if chip == sys.argv[2] else "--profile-sample=1"
    expect_prefetches(g, g("MatMulInteger", x, codes(np.int8, LONG, COLUMNS)), chip, flag)

    g = Graph("any_height")
    x = g.input(codes(np.int8, 1, 2, ROWS, 1024), (1, "h", ROWS, 1024))
    x, w = g("Transpose", x, perm=[0, 3, 1, 2]), codes(np.int8, COLUMNS, 1024, 3, 3)
    expect_prefetches(g, g("ConvInteger", x, w, pads=[1] * 4), chip)


def later_blocks(chip):
    """A mask of any length comes in halves, and the loop branches after it has loaded them."""
    g = Graph("masked")
    q = g.input(reals(np.float16, 64, 256, 32))
    k, v = (g.input(reals(np.float16, 64, 512, 32), (64, "n", 32)) for _ in "kv")
    scores = g("MatMul", q, g("Transpose", k, perm=[0, 2, 1]))
    scores = g("Add", scores, g.input(reals(np.float16, 512), ["n"]))
    expect_prefetches(g, g("MatMul", g("Softmax", scores), v), chip)


for chip in sys.argv[2:]:
    zero_points(chip)
    plain_bytes(chip)
    branches(chip)
    later_blocks(chip)
