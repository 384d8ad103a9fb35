"""At ten times the size, each operator takes at most 13 times as many emulated instructions.

Each limit on the instructions for one element is about a tenth above the count.
"""

# REQUIRES: emulator
# RUN: %python %s %t

import sys
from pathlib import Path

import numpy as np

sys.path.append(str(Path(__file__).parents[1] / "Inputs"))
from gpu_graphs import Graph, compile_bundle, reals, rng

SIZE, LANES = 15_000, 64


def top_k(k):
    return lambda g, n: g("TopK", g.input(reals(np.float32, n), ["n"]), np.array([k]), results=2)


def scatter(op, reduction):
    def build(g, n):
        x, updates = (g.input(reals(np.float32, n, 1), ["n", 1]) for _ in range(2))
        return g(op, x, g.input(rng.integers(0, n, (n, 1)), ["n", 1]), updates, reduction=reduction)

    return build


CASES = {
    "top-1": (top_k(1), 105),
    "top-50": (top_k(50), 820),
    "top-1000": (top_k(1000), 1200),
    "cumsum": (lambda g, n: g("CumSum", g.input(reals(np.float32, n), ["n"]), np.int64(0)), 82),
    "replace": (scatter("ScatterND", "none"), 185),
    "add": (scatter("ScatterElements", "add"), 2200),
}
for name, (build, limit) in CASES.items():
    counts, bundle = [], None
    for size in SIZE, 10 * SIZE:
        g = Graph(name)
        outputs = build(g, size)
        bundle = bundle or compile_bundle(g.save(outputs), "gfx942")
        launches = g.run_file(bundle, "gfx942")
        counts.append(sum(launch["instructions"]["total"] for launch in launches))
    each = counts[1] * LANES / size
    print(f"{name}: {counts[1] / counts[0]:.1f} times as many, {each:.0f} for each element")
    assert counts[1] <= 13 * counts[0] and each <= limit, name
    # One long row must not fall to one workgroup.
    busiest = max(launches, key=lambda launch: launch["instructions"]["total"])
    assert busiest["workgroups"] >= 64, name
