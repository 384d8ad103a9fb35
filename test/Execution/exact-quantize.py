"""Quantizes the values next to every tie, where a quotient that is off by one bit would show."""

# RUN: %python %s %t %chips

import sys
from pathlib import Path

import numpy as np

sys.path.append(str(Path(__file__).parent / "Inputs"))
from gpu_graphs import Graph, codes, rng

np.seterr(all="ignore")
TINY, HUGE = np.finfo(np.float32).smallest_subnormal, np.finfo(np.float32).max
ODD = np.float32([0, -0.0, TINY, 3 * TINY, 1e-38, HUGE, -HUGE, np.inf, -np.inf, np.nan])
# A mantissa of all ones is the hardest for division by a reciprocal.
HARD = np.float32([np.nextafter(np.float32(2), np.float32(0)), 0.1, 1 / 255, 1e-17, 3e17])


def near_ties(scale):
    """One row for each scale."""
    ties = (np.float32(np.arange(-203, 203) + 0.5) * scale[:, None]).astype(np.float32)
    below, above = (np.nextafter(ties, np.float32(side)) for side in (-np.inf, np.inf))
    odd = np.resize(ODD, (len(scale), 62))
    return np.concatenate([ties, below, above, odd], axis=1)


for chip in sys.argv[2:]:
    g = Graph("ties")
    outputs = [
        g("QuantizeLinear", g.input(near_ties(scale[None])), scale, zero)
        for scale, zero in zip(HARD, codes(np.int8, len(HARD)), strict=True)
    ]
    scale = np.concatenate([ODD, HARD, -HARD, rng.integers(0, 1 << 32, 200, np.uint32).view("f4")])
    x, scale_input = g.input(near_ties(scale)), g.input(scale)
    for storage in np.uint8, np.int16:
        outputs.append(g("QuantizeLinear", x, scale_input, codes(storage, len(scale)), axis=0))
    g.run(outputs, chip, "--verify=exact")
