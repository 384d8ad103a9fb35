"""What full_size_models.py knows of a model."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Feed = dict[str, Array]


def relative_error(got: Array, want: Array) -> float:
    """In the L2 norm. Infinite if the shapes differ."""
    if got.shape != want.shape:
        return np.inf
    difference = np.linalg.norm(got.astype(np.float64) - want)
    return float(difference and difference / np.linalg.norm(want.astype(np.float64)))


class Model(NamedTuple):
    # Writes the model to a path, and returns its data sets. Benchmarks time the first.
    prepare: Callable[[Path], list[Feed]]
    # Where activations are quantized, a value that rounds the other way moves
    # by a whole step, and later layers spread that.
    tolerance: float
    # Compares one of our outputs with ONNX Runtime's.
    error: Callable[[Array, Array], float] = relative_error
