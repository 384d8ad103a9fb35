"""Builds models of sorts, scans, scatters and suppression, and checks them against NumPy.

A suite is a function that adds cases to a `Cases`. The command line has a folder, and then the
places to run: `reference`, `cpu`, a chip, or `constants`, where the compiler folds every case.
"""

import subprocess
import sys

import ml_dtypes
import numpy as np
import onnx
from gpu_graphs import Graph, compile_bundle, folder, get_flags, rng
from onnx import numpy_helper

REDUCTIONS = {"add": np.add, "mul": np.multiply, "max": np.maximum, "min": np.minimum}


def is_float(dtype):
    return np.issubdtype(dtype, np.floating) or dtype == ml_dtypes.bfloat16


def draw(dtype, *shape, spread=None):
    """With a `spread`, there are only so many values, and so many ties."""
    if dtype == np.bool_:
        return rng.random(shape) < 0.5
    if is_float(dtype):
        values = rng.integers(-spread, spread, shape) / 4 if spread else rng.standard_normal(shape)
        return values.astype(dtype)
    limits = np.iinfo(dtype)
    values = rng.integers(limits.min, limits.max, spread or shape, dtype, endpoint=True)
    return rng.choice(values, shape) if spread else values


class Cases:
    """`names` makes a case's dimensions symbolic: it has a name or None for each."""

    def __init__(self, name, as_constants=False):
        self.graph, self.as_constants = Graph(name), as_constants
        self.expected = {}

    def input(self, array, names=None):
        if self.as_constants:
            return array
        shape = names and [name or size for name, size in zip(names, array.shape, strict=True)]
        return self.graph.input(np.asarray(array), shape)

    def top_k(self, x, k, axis=-1, largest=1, names=None, k_is_input=False):
        wide = x.astype(np.float64) if is_float(x.dtype) else x
        # These count NaN as the largest, and the two zeros as equal.
        ranks = np.unique(wide, return_inverse=True)[1].reshape(x.shape)
        order = np.argsort(-ranks if largest else ranks, axis, kind="stable").take(range(k), axis)
        k = self.input(np.array([k])) if k_is_input else np.array([k])
        x_name = self.input(x, names)
        values, positions = self.graph("TopK", x_name, k, axis=axis, largest=largest, results=2)
        self.expected |= {values: np.take_along_axis(x, order, axis), positions: order}

    def scan(self, op, x, axis, exclusive=0, reverse=0, names=None):
        function = np.add if op == "CumSum" else np.multiply
        wide = x.astype(np.float32) if is_float(x.dtype) and x.itemsize == 2 else x
        rows = np.moveaxis(wide, axis, 0)[:: -1 if reverse else 1]
        neutral = np.full((1, *rows.shape[1:]), function.identity, rows.dtype)
        totals = function.accumulate(np.concatenate([neutral, rows]), dtype=rows.dtype)
        totals = (totals[:-1] if exclusive else totals[1:])[:: -1 if reverse else 1]
        y = self.graph(
            op, self.input(x, names), np.int64(axis), exclusive=exclusive, reverse=reverse
        )
        self.expected[y] = np.moveaxis(totals, 0, axis).astype(x.dtype)

    def scatter(self, op, x, indices, updates, reduction, names=(None,) * 3, **attributes):
        if op == "ScatterND":
            at = list(np.moveaxis(indices, -1, 0))
        else:
            at = list(np.indices(indices.shape))
            at[attributes.get("axis", 0)] = indices
        expected = x.copy()
        if reduction == "none":
            expected[tuple(at)] = updates
        else:
            with np.errstate(all="ignore"):
                REDUCTIONS[reduction].at(expected, tuple(at), updates)
        operands = map(self.input, (x, indices, updates), names)
        self.expected[self.graph(op, *operands, reduction=reduction, **attributes)] = expected

    def suppress(self, boxes, scores, limit, overlap, least=None, centers=0, names=(None,) * 2):
        first, second = boxes[..., :2], boxes[..., 2:]
        low = first - second / 2 if centers else np.minimum(first, second)
        high = first + second / 2 if centers else np.maximum(first, second)
        areas = (high - low).prod(-1)
        selected = []
        for batch, kind in np.ndindex(scores.shape[:2]):
            own, kept = scores[batch, kind], []
            for i in np.argsort(-own, kind="stable"):
                if len(kept) >= limit or not (least is None or own[i] > np.float32(least)):
                    continue
                sides = np.minimum(high[batch, kept], high[batch, i])
                shared = (sides - np.maximum(low[batch, kept], low[batch, i])).clip(0).prod(-1)
                with np.errstate(invalid="ignore"):
                    ratios = shared / (areas[batch, kept] + areas[batch, i] - shared)
                if not (ratios > np.float32(overlap)).any():
                    kept.append(i)
            selected += [(batch, kind, i) for i in kept]
        operands = [*map(self.input, (boxes, scores), names), np.array([limit])]
        if names[0]:
            operands[2] = self.input(operands[2])
        operands += [self.input(np.float32([x])) for x in (overlap, least) if x is not None]
        y = self.graph("NonMaxSuppression", *operands, center_point_box=centers)
        self.expected[y] = np.array(selected, np.int64).reshape(-1, 3)

    def save(self):
        return self.graph.save(list(self.expected), opset=26)

    def compare(self, path, place):
        flags = [f"--device={place}"] if place in ("cpu", "reference") else get_flags(place)
        for tensor in self.graph.inputs:
            onnx.save_tensor(tensor, folder / f"{tensor.name}.pb")
            flags.append(f"--input={folder / tensor.name}.pb")
        outputs = [f"--output-dir={folder}/out", "--output-format=pb"]
        done = subprocess.run(["qdq-run", path, *flags, *outputs], capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        for number, (name, expected) in enumerate(self.expected.items()):
            actual = numpy_helper.to_array(onnx.load_tensor(folder / f"out/output_{number}.pb"))
            if is_float(expected.dtype):
                actual, expected = actual.astype(np.float64), expected.astype(np.float64)
            np.testing.assert_array_equal(actual, expected, f"{name} on {place}", strict=True)


def check(suite):
    for place in sys.argv[2:]:
        cases = Cases(suite.__name__, as_constants=place == "constants")
        suite(cases)
        cases.compare(cases.save(), "cpu" if cases.as_constants else place)


def check_symbolic(suite, *runs):
    """Calls `suite` with each of `runs`, and runs them all from one bundle."""
    for place in sys.argv[2:]:
        if place == "constants":
            continue
        path = None
        for sizes in runs:
            cases = Cases(suite.__name__)
            suite(cases, *sizes)
            if not path:
                path = cases.save()
                path = path if place == "reference" else compile_bundle(path, place)
            cases.compare(path, place)
