# RUN: %python %s %t 0 10 cpu
# RUN: %python %s %t 10 14 gfx942
# RUN: %python %s %t 14 18 gfx1100
"""Compiles random graphs once, and runs each at random sizes: FOLDER FIRST_SEED END_SEED TARGET

ONNX's own evaluator gives the expected values. Each is a small integer, so the results are exact
in any order. The models that fail stay in FOLDER.
"""

import math
import random
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
from onnx import helper, numpy_helper
from onnx.reference import ReferenceEvaluator

OPSET = 21
RUNS = 5
SYMBOLS = ["a", "b", "c"]
SYMBOLIC_SIZES = [0, 1, 1, 2, 3, 5, 7, 8, 9, 16, 17, 31, 37, 64, 70]
FIXED_SIZES = [1, 2, 3, 4, 8, 12, 16, 32, 33, 64]
MAX_ELEMENTS = 40000


class UnfitError(Exception):
    """A step does not suit its operand at some of the sizes."""


class Graph:
    """Evaluates each node as it is added, at the sizes of every run. A value is its name."""

    def __init__(self, seed):
        random.seed(seed)
        self.numbers = np.random.default_rng(seed)
        self.proto = helper.make_graph([], f"seed {seed}", [], [])
        self.values, self.inputs = {}, []
        self.runs = [{s: random.choice(SYMBOLIC_SIZES) for s in SYMBOLS} for _ in range(RUNS)]
        # At these two, no size is like another by chance.
        self.runs += [
            dict(zip(SYMBOLS, sizes, strict=True)) for sizes in ([6, 11, 13], [19, 4, 10])
        ]

    def define(self, arrays):
        name = f"v{len(self.values)}"
        self.values[name] = [np.array(array, order="C") for array in arrays]
        return name

    def dtype(self, x):
        return self.values[x][0].dtype

    def shape(self, x):
        """Each dimension as a number, a symbol, or None if it is some other function of them."""
        symbols = {tuple(run[s] for run in self.runs): s for s in SYMBOLS}
        sizes = zip(*(array.shape for array in self.values[x]), strict=True)
        return [each[0] if len(set(each)) == 1 else symbols.get(each) for each in sizes]

    def draw(self, shape, dtype):
        low = 0 if np.dtype(dtype).kind == "u" else -3
        return self.numbers.integers(low, 4, shape).astype(dtype)

    def constant(self, value, dtype=np.int64):
        name = self.define([np.asarray(value, dtype)] * len(self.runs))
        self.proto.initializer.append(numpy_helper.from_array(self.values[name][0], name))
        return name

    def data(self, shape, dtype):
        if all(isinstance(size, int) for size in shape) and random.random() < 0.8:
            return self.constant(self.draw(shape, dtype), dtype)
        shapes = [[run.get(size, size) for size in shape] for run in self.runs]
        if None in shape or max(map(math.prod, shapes)) > MAX_ELEMENTS:
            raise UnfitError
        name = self.define(self.draw(each, dtype) for each in shapes)
        self.inputs.append(name)
        kind = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
        self.proto.input.append(helper.make_tensor_value_info(name, kind, shape))
        return name

    def add(self, op, *inputs, **attributes):
        """A list among the inputs is a constant of i64."""
        names = [x if isinstance(x, str) else self.constant(x) for x in inputs]
        node = helper.make_node(op, names, [f"v{len(self.values)}"], **attributes)
        ports = [onnx.ValueInfoProto(name=name) for name in set(names)]
        graph = helper.make_graph([node], op, ports, [onnx.ValueInfoProto(name=node.output[0])])
        evaluator = ReferenceEvaluator(graph, opsets={"": OPSET})
        results = []
        for run in range(len(self.runs)):
            results.append(evaluator.run(None, {x: self.values[x][run] for x in names})[0])
            if results[-1].size > MAX_ELEMENTS:
                raise UnfitError
        # The evaluator gives some empty results the wrong rank.
        if len({result.ndim for result in results}) > 1:
            raise UnfitError
        self.proto.node.append(node)
        return self.define(results)

    def cast(self, x, dtype):
        if np.dtype(dtype).kind == "u":
            x = self.add("Abs", x)
        return self.add("Cast", x, to=helper.np_dtype_to_tensor_dtype(np.dtype(dtype)))

    def tame(self, x):
        """Keeps every later sum and product exact."""
        ends = (self.constant(end, np.float32) for end in (-9, 9))
        return self.add("Clip", self.cast(x, np.float32), *ends)

    def rank(self, x):
        return self.values[x][0].ndim

    def axis(self, x):
        return random.randrange(self.rank(x))

    def axes(self, x):
        return random.sample(range(self.rank(x)), random.randint(1, self.rank(x)))

    def size(self, x, axis):
        return self.add("Gather", self.add("Shape", x), [axis])


def choose_size():
    return random.choice(random.choice([SYMBOLS, FIXED_SIZES]))


def arithmetic(g, x):
    shape = [random.choice([size, size, 1]) or 1 for size in g.shape(x)]
    other = g.data(shape[random.randint(0, len(shape)) :], np.float32)
    return g.add(random.choice(["Add", "Sub", "Mul", "Max"]), x, other)


def transpose(g, x):
    return g.add("Transpose", x, perm=random.sample(range(g.rank(x)), g.rank(x)))


def merge(g, x):
    axis = g.axis(x)
    if axis == 0:
        return g.add("Unsqueeze", x, [g.axis(x)])
    sizes = [g.size(x, each) for each in range(g.rank(x))]
    sizes[axis - 1 : axis + 1] = [g.add("Mul", *sizes[axis - 1 : axis + 1])]
    merged = g.add("Reshape", x, g.add("Concat", *sizes, axis=0), allowzero=1)
    if random.random() < 0.5:
        return merged
    return g.add("Reshape", g.tame(arithmetic(g, merged)), g.add("Shape", x), allowzero=1)


def strided_slice(g, x):
    start, end = random.choice([(0, 5), (1, 10**9), (-4, 10**9), (0, -1), (2, 20)])
    return g.add("Slice", x, [start], [end], [g.axis(x)], [random.choice([1, 1, 2, 3])])


def pad(g, x):
    pads = [random.choice([0, 0, 1, 2, 4]) for _ in range(2 * g.rank(x))]
    return g.add("Pad", x, pads, g.data([], np.float32))


def concat(g, x):
    axis, shape = g.axis(x), g.shape(x)
    shape[axis] = choose_size()
    parts = [x, g.data(shape, np.float32), g.add("Neg", x)]
    return g.add("Concat", *random.sample(parts, random.randint(2, 3)), axis=axis)


def look_up(g, x):
    table = g.data([32, *random.choice([[], [4], [3]])], np.float32)
    return g.add("Gather", table, g.cast(x, np.int32))


def count(g, x):
    length = g.add("Squeeze", g.size(x, g.rank(x) - 1))
    return g.add("Add", x, g.cast(g.add("Range", g.constant(0), length, g.constant(1)), np.float32))


def reduce(g, x):
    op = random.choice(["ReduceSum", "ReduceMax"])
    return g.add(op, x, g.axes(x), keepdims=random.randint(0, 1))


def normalize(g, x):
    return g.add("Sub", x, g.add(random.choice(["ReduceSum", "ReduceMax"]), x, g.axes(x)))


def make_factors(g, x, shape):
    if random.random() < 0.4:
        return x, g.data(shape, np.float32)
    scale = g.constant(1, np.float32)
    zero = g.constant(10, random.choice([np.int8, np.uint8]))
    if random.random() < 0.7:
        x = g.add("DequantizeLinear", g.add("QuantizeLinear", x, scale, zero), scale, zero)
    return x, g.add("DequantizeLinear", g.data(shape, np.int8), scale)


def matmul(g, x):
    *batch, k = g.shape(x)
    shape = [*random.choice([[], batch[:-1]]), k, choose_size()]
    return g.add("MatMul", *make_factors(g, x, shape))


def convolve(g, x):
    channels = g.shape(x)[1] if g.rank(x) in (3, 4) else None
    if not isinstance(channels, int) or any(array.size == 0 for array in g.values[x]):
        raise UnfitError
    group = random.choice([1, 1, channels])
    window = [random.choice([1, 3]) for _ in range(g.rank(x) - 2)]
    shape = [group * random.choice([1, 4, 5]), channels // group, *window]
    strides = [random.choice([1, 1, 2]) for _ in window]
    pads = [size // 2 for size in window * 2]
    return g.add("Conv", *make_factors(g, x, shape), group=group, pads=pads, strides=strides)


STEPS = [arithmetic, transpose, merge, strided_slice, pad, concat, look_up, count]
STEPS += [reduce, normalize, matmul, matmul, convolve, convolve]


def build(seed):
    g = Graph(seed)
    live, wanted = [], random.randint(3, 8)
    for _ in range(100):
        x = live[-1] if live else None
        try:
            if x is None or g.rank(x) == 0:
                shape = [
                    random.choice(SYMBOLS),
                    *(choose_size() for _ in range(random.randrange(4))),
                ]
                live.append(g.data(random.sample(shape, len(shape)), np.float32))
            elif g.rank(x) <= 5:
                live.append(g.tame(random.choice(STEPS)(g, x)))
        except UnfitError:
            continue
        if len(live) > wanted:
            break
    outputs = dict.fromkeys([live[-1], *(x for x in live[1:] if random.random() < 0.2)])
    g.proto.output.extend(onnx.ValueInfoProto(name=name) for name in outputs)
    return g


def call(*command):
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    return done.returncode and f"{command[0]} gives status {done.returncode}: {done.stderr[:400]}"


def find_fault(g, folder, target):
    model = helper.make_model(g.proto, opset_imports=[helper.make_opsetid("", OPSET)])
    onnx.save(model, folder / "model.onnx")
    bundle = folder / "bundle"
    if fault := call("qdq-compile", folder / "model.onnx", f"--target={target}", "-o", bundle):
        return fault
    for run, sizes in enumerate(g.runs):
        for name in g.inputs:
            np.save(folder / f"{name}.npy", g.values[name][run])
        inputs = [f"--input={name}={folder}/{name}.npy" for name in g.inputs]
        if fault := call(
            "qdq-run", bundle, *inputs, f"--output-dir={folder}", "--output-format=pb"
        ):
            return f"at {sizes}, {fault}"
        for index, output in enumerate(g.proto.output):
            got = numpy_helper.to_array(onnx.load_tensor(folder / f"output_{index}.pb"))
            if not np.array_equal(got, g.values[output.name][run]):
                return f"at {sizes}, {output.name} differs"
    return None


def main(root, first, end, target):
    shutil.rmtree(root, ignore_errors=True)
    passed = True
    for seed in range(int(first), int(end)):
        folder = Path(root) / str(seed)
        folder.mkdir(parents=True)
        if fault := find_fault(build(seed), folder, target):
            print(f"seed {seed}: {fault}", flush=True)
            passed = False
        else:
            shutil.rmtree(folder)
    return 0 if passed else 1


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
