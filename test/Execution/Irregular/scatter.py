"""Scatters apply duplicate indices in order, so even float sums have NumPy's bits."""

# REQUIRES: emulator
# RUN: %python %s %t constants reference cpu gfx942 gfx1100

import sys
from pathlib import Path

import ml_dtypes
import numpy as np

sys.path.append(str(Path(__file__).parents[1] / "Inputs"))
from gpu_graphs import rng
from irregular_cases import check, check_symbolic, draw


def elements(cases, dtype, shape, reach, axis, reduction, names=(None,) * 3):
    indices = rng.integers(-shape[axis], shape[axis], reach)
    x, updates = draw(dtype, *shape), draw(dtype, *reach)
    if reduction == "max" and dtype == np.float32:
        updates.flat[::17] = np.nan
    cases.scatter("ScatterElements", x, indices, updates, reduction, names, axis=axis)


def slices(cases, dtype, shape, batch, depth, reduction, names=(None,) * 3):
    indices = np.stack([rng.integers(-size, size, batch) for size in shape[:depth]], -1)
    updates = draw(dtype, *batch, *shape[depth:])
    cases.scatter("ScatterND", draw(dtype, *shape), indices, updates, reduction, names)


def fixed(cases):
    elements(cases, np.float32, [90], [2500], 0, "add")
    elements(cases, np.float32, [2, 30, 3], [2, 40, 3], 1, "max")
    elements(cases, np.float16, [5, 30, 3], [5, 40, 3], 1, "none")
    elements(cases, np.int8, [4, 5, 6], [2, 9, 3], 1, "none")
    elements(cases, np.uint32, [7, 300], [20, 300], 0, "min")
    elements(cases, np.bool_, [6, 9], [6, 4], -1, "add")
    slices(cases, ml_dtypes.bfloat16, [9, 277], [3, 7], 1, "add")
    slices(cases, np.int64, [3, 4, 5], [50], 2, "add")
    slices(cases, np.float64, [3, 4, 5], [5], 3, "mul")
    slices(cases, np.uint8, [11, 40], [30], 1, "none")


def symbolic(cases, length, count, width):
    data, updates = ("length", "width"), ("count", "width")
    shape = [length, width]
    elements(cases, np.float32, shape, [count, width], 0, "none", (data, updates, updates))
    slices(cases, np.float32, shape, [count], 1, "add", (data, ("count", None), updates))


check(fixed)
check_symbolic(symbolic, (1, 1, 1), (4, 0, 3), (4, 3, 0), (9, 40, 37), (50, 2100, 2))
