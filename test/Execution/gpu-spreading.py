"""No launch that moves over 256 KB has one workgroup, whatever its kind of kernel."""

# REQUIRES: emulator
# RUN: %python %s %t gfx942 gfx1100

import sys
from pathlib import Path

import numpy as np

sys.path.append(str(Path(__file__).parent / "Inputs"))
from gpu_graphs import Graph, reals

F32 = np.float32


def expect_spread(name, launches, least):
    """The launch that moves most has at least so many workgroups."""

    def count_bytes(launch):
        return launch["global"]["bytes_read"] + launch["global"]["bytes_written"]

    summary = name, [(x["kernel"], x["workgroups"], count_bytes(x)) for x in launches]
    assert all(x["workgroups"] > 1 or count_bytes(x) <= 1 << 18 for x in launches), summary
    assert max(launches, key=count_bytes)["workgroups"] >= least, summary


def add_norm(g, x, width):
    return g("RMSNormalization", x, reals(F32, width))


# For each graph, its inputs' shapes, which dimension of the first may be symbolic, and its op.
GRAPHS = {
    "softmax": ([(1, 50257)], 0, lambda g, x: g("Softmax", x)),
    "softmax_of_sum": ([(1, 32000)] * 3, None, lambda g, *x: g("Softmax", g("Sum", *x))),
    "argmax": ([(1, 70001)], 0, lambda g, x: g("ArgMax", x, axis=1)),
    "any_length": ([(1, 70001)], 1, lambda g, x: g("Softmax", x)),
    "argmax_of_any": ([(1, 70001)], 1, lambda g, x: g("ArgMax", x, axis=1)),
    "maximum": ([(3, 40000)], None, lambda g, x: g("ReduceMax", x)),
    "between_norms": (
        [(1, 512)],
        0,
        lambda g, x: add_norm(g, g("MatMul", add_norm(g, x, 512), reals(F32, 512, 768)), 768),
    ),
    "given_weights": (
        [(1, 512), (512, 768)],
        None,
        lambda g, x, w: add_norm(g, g("MatMul", add_norm(g, x, 512), w), 768),
    ),
    "deep": ([(3, 16384)], 0, lambda g, x: g("MatMul", x, reals(F32, 16384, 16) / 64)),
    "deep_and_odd": ([(9, 10007), (10007, 12)], None, lambda g, x, w: g("MatMul", x, w)),
}

CHIPS = sys.argv[2:]
for number, (name, (shapes, dim, build)) in enumerate(GRAPHS.items()):
    arrays = [reals(F32, *shape) for shape in shapes]
    g = Graph(name)
    launches = g.run(build(g, *map(g.input, arrays)), CHIPS[number % len(CHIPS)], "--verify")
    expect_spread(name, launches, 12)
    if dim is None:
        continue
    g = Graph(name)
    x = g.input(arrays[0], ["n" if own == dim else size for own, size in enumerate(shapes[0])])
    (launches,) = g.run_symbolic(build(g, x), CHIPS[(number + 1) % len(CHIPS)], arrays)
    expect_spread(f"symbolic {name}", launches, 12)
