"""TopK is stable for every type and k, in each regime of both back ends' sorts."""

# REQUIRES: emulator
# RUN: %python %s %t constants reference cpu gfx942 gfx1100

import sys
from pathlib import Path

import ml_dtypes
import numpy as np

sys.path.append(str(Path(__file__).parents[1] / "Inputs"))
from irregular_cases import check, check_symbolic, draw


def fixed(cases):
    special = np.float32([0.0, np.nan, -0.0, np.inf, -np.inf, -np.nan, 1e-45, 0.0, -1e-45, np.inf])
    cases.top_k(special, 10)
    cases.top_k(special.astype(np.float16), 9, largest=0)
    cases.top_k(draw(ml_dtypes.bfloat16, 3, 33, 2, spread=5), 4, axis=1)
    cases.top_k(draw(np.uint8, 70, 1), 1)
    # Many tiles, whose best fit in one.
    cases.top_k(draw(np.float32, 2, 9001, spread=900), 50)
    # An odd number of runs to merge, of which the last is short.
    cases.top_k(draw(np.int64, 2, 4200, spread=3000), 4200, largest=0)
    # Every group of a CPU's first pass but one has a good element, so its bound lets most through.
    rising = np.arange(5000, dtype=np.uint32) + 2**31 - 2500
    rising[::16] = 0
    cases.top_k(rising, 300)


def symbolic(cases, rows, length, k):
    names = "rows", "length"
    cases.top_k(draw(np.int16, rows, length, spread=200), k, names=names, k_is_input=True)
    cases.top_k(draw(np.float64, rows, length), 1, largest=0, names=names)


check(fixed)
check_symbolic(symbolic, (2, 1, 1), (0, 5, 2), (3, 37, 0), (3, 200, 7), (2, 6200, 2100))
