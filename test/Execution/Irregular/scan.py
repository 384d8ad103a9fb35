"""CumSum and CumProd along any axis. The floats here add up exactly, in any order."""

# REQUIRES: emulator
# RUN: %python %s %t constants reference cpu gfx942 gfx1100

import sys
from pathlib import Path

import ml_dtypes
import numpy as np

sys.path.append(str(Path(__file__).parents[1] / "Inputs"))
from gpu_graphs import rng
from irregular_cases import check, check_symbolic, draw


def fixed(cases):
    cases.scan("CumSum", draw(np.float32, 2, 5003, spread=9), 1, exclusive=1, reverse=1)
    cases.scan("CumSum", draw(np.int64, 1, 700, 9), 1)
    cases.scan("CumSum", draw(np.int32, 301, 21), 1, exclusive=1, reverse=1)
    cases.scan("CumSum", draw(np.uint32, 3, 45), 1)
    cases.scan("CumSum", draw(np.float16, 300, 70, spread=40), 0, reverse=1)
    cases.scan("CumSum", draw(ml_dtypes.bfloat16, 5, 1, spread=9), 1, exclusive=1)
    cases.scan("CumProd", rng.choice([0.5, -1, 2], (2, 2100)), -1, exclusive=1)


def symbolic(cases, rows, length):
    names = "rows", "length"
    cases.scan("CumSum", draw(np.float32, rows, length, spread=9), 1, reverse=1, names=names)
    cases.scan("CumSum", draw(np.int32, length, rows), 0, exclusive=1, names=names[::-1])


check(fixed)
check_symbolic(symbolic, (1, 1), (0, 3), (3, 0), (19, 37), (2, 4500))
