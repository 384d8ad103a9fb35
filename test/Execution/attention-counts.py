"""Holds the emulator's counts of attention, so that they cannot slip back."""

# REQUIRES: emulator
# RUN: %python %s %t

import sys
from pathlib import Path

import numpy as np

sys.path.append(str(Path(__file__).parent / "Inputs"))
from gpu_graphs import Graph, reals

DEPTH = 128


def profile(chip, heads, key_heads, new, capacity, live, *flags):
    g = Graph("attention")
    new_rows = [
        g.input(reals(np.float16, 1, new, n * DEPTH)) for n in (heads, key_heads, key_heads)
    ]
    caches = [g.input(reals(np.float16, 1, key_heads, capacity, DEPTH)) for _ in range(2)]
    tables = [reals(np.float16, capacity, DEPTH // 2) for _ in range(2)]
    outputs = g(
        "GroupQueryAttention",
        *(*new_rows, *caches, g.input(np.int32([live - 1])), np.int32(capacity), *tables),
        results=3,
        domain="com.microsoft",
        num_heads=heads,
        kv_num_heads=key_heads,
        do_rotary=1,
    )
    states = [f"--state={past}={present}" for past, present in zip(caches, outputs[1:])]
    launches = g.run(outputs, chip, *states, *flags)
    assert not any(launch["stalls"] for launch in launches), launches
    return launches


def count_bytes(launches):
    return sum(own["global"]["bytes_read"] + own["global"]["bytes_written"] for own in launches)


for chip in "gfx942", "gfx1201":
    # A token reads the cache once, on most of the chip, and only its live part.
    full = profile(chip, 16, 4, 1, 8192, 8192)
    assert len(full) == 2
    assert count_bytes(full) <= 1.15 * 2 * 4 * 8192 * DEPTH * 2
    assert full[0]["workgroups"] >= 0.8 * full[0]["compute_units"]
    assert count_bytes(profile(chip, 16, 4, 1, 8192, 16)) < 0.02 * count_bytes(full)

for chip in "gfx950", "gfx1100":
    assert len(profile(chip, 4, 1, 1, 200, 200)) == 1

# A prompt skips what its causal mask hides.
for chip, limit in ("gfx942", 3.2), ("gfx950", 3.0), ("gfx1100", 8), ("gfx1201", 6):
    _, prompt = profile(chip, 20, 5, 2048, 2048, 2048, "--profile-sample=8")
    assert prompt["matrix_work_over_useful"] <= 1.15
    assert prompt["lds_conflict_cycles"] <= 0.01 * prompt["lds_cycles"]
    assert prompt["vector_per_useful_16x16x16"] <= limit, prompt["vector_per_useful_16x16x16"]
