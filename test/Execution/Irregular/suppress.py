"""NonMaxSuppression keeps the boxes that the plain greedy algorithm does, in its order."""

# REQUIRES: emulator
# RUN: %python %s %t constants reference cpu gfx942 gfx1100

import sys
from pathlib import Path

import numpy as np

sys.path.append(str(Path(__file__).parents[1] / "Inputs"))
from gpu_graphs import rng
from irregular_cases import check, check_symbolic, draw


def draw_boxes(batch, count, centers=0):
    """On a grid, so that some are equal, some are empty and some overlap by just the threshold."""
    first, sizes = rng.integers(0, 40, (batch, count, 2)), rng.integers(-6, 7, (batch, count, 2))
    return np.concatenate([first, abs(sizes) if centers else first + sizes], -1).astype(np.float32)


def fixed(cases):
    scores = draw(np.float32, 2, 3, 300, spread=20)
    cases.suppress(draw_boxes(2, 300), scores, 2**63 - 1, 0.25)
    scores = scores.copy()
    scores[0, 1], scores[1, 2, :70] = -1, np.nan
    cases.suppress(draw_boxes(2, 300, centers=1), scores, 9, 0.0, least=0.5, centers=1)
    cases.suppress(draw_boxes(1, 5), scores[:1, :, :5], 0, 0.5)


def symbolic(cases, batch, classes, count, limit):
    names = ("batch", "count", None), ("batch", "classes", "count")
    scores = draw(np.float32, batch, classes, count)
    cases.suppress(draw_boxes(batch, count), scores, limit, 0.5, least=0.0, names=names)


check(fixed)
check_symbolic(
    symbolic,
    (1, 1, 1, 5),
    (2, 0, 9, 5),
    (1, 2, 0, 5),
    (1, 2, 9, -1),
    (3, 2, 70, 4),
    (1, 1, 2100, 200),
)
