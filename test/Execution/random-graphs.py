# RUN: %python %s %t 0 24 %gpu
# RUN: %python %s %t 24 48 --device=cpu
"""Random graphs against ONNX's own evaluator: FOLDER FIRST_SEED END_SEED FLAG...

Every value is a small multiple of a power of two, so the results are exact in any order. The
models that fail stay in FOLDER.
"""

import math
import random
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper
from onnx.reference import ReferenceEvaluator

OPSET = 21
TYPES = [np.float32] * 4 + [np.float16, np.float64, np.int64, np.int32, np.int8, np.uint8]
SIZES = [1, 1, 2, 3, 4, 5, 7, 8, 12, 16, 17, 32, 33, 64, 100, 256]
MAX_ELEMENTS = 20000
INT4, UINT4 = (helper.tensor_dtype_to_np_dtype(t) for t in (TensorProto.INT4, TensorProto.UINT4))


class Graph:
    """Evaluates each node as it is added. A value is its name."""

    def __init__(self, seed):
        random.seed(seed)
        self.numbers = np.random.default_rng(seed)
        self.proto = helper.make_graph([], f"seed {seed}", [], [])
        self.values, self.inputs, self.live = {}, [], []

    def __getitem__(self, name):
        return self.values[name]

    def define(self, value):
        name = f"v{len(self.values)}"
        self.values[name] = np.array(value, order="C")
        return name

    def describe(self, name):
        dtype = helper.np_dtype_to_tensor_dtype(self[name].dtype)
        return helper.make_tensor_value_info(name, dtype, self[name].shape)

    def constant(self, value, dtype=None):
        name = self.define(np.asarray(value, dtype))
        self.proto.initializer.append(numpy_helper.from_array(self[name], name))
        return name

    def data(self, shape, dtype, low=-3, high=4, constant=0.5):
        low = 0 if np.dtype(dtype).name.startswith("uint") else low
        value = np.asarray(self.numbers.integers(low, high, shape)).astype(dtype)
        if random.random() < constant:
            return self.constant(value)
        self.inputs.append(self.define(value))
        self.proto.input.append(self.describe(self.inputs[-1]))
        return self.inputs[-1]

    def add(self, op, *inputs, **attributes):
        """A list among the inputs is a constant of i64."""
        names = [x if isinstance(x, str) else self.constant(x, np.int64) for x in inputs]
        node = helper.make_node(op, names, [f"v{len(self.values)}"], **attributes)
        self.proto.node.append(node)
        ports = [self.describe(name) for name in set(names)]
        graph = helper.make_graph([node], op, ports, [onnx.ValueInfoProto(name=node.output[0])])
        evaluator = ReferenceEvaluator(graph, opsets={"": OPSET})
        return self.define(evaluator.run(None, {name: self[name] for name in names})[0])

    def cast(self, x, dtype):
        if self[x].dtype == dtype:
            return x
        if np.dtype(dtype).kind == "u":
            x = self.add("Abs", x)
        return self.add("Cast", x, to=helper.np_dtype_to_tensor_dtype(np.dtype(dtype)))

    def tame(self, x):
        """Keeps every later sum and product exact, in f16 too."""
        if self[x].dtype.kind == "f" and (self[x] % 1).any():
            x = self.add("Floor", x)
        if self[x].size == 0 or np.abs(self[x].astype(np.float64)).max() <= 30:
            return x
        low = 0 if self[x].dtype.kind == "u" else -20
        return self.add("Clip", x, *(self.constant(end, self[x].dtype) for end in (low, 20)))

    def partner(self, x):
        """An earlier value like `x`, or new data that broadcasts to it."""
        like = self[x]
        twins = [y for y in self.live if (self[y].shape, self[y].dtype) == (like.shape, like.dtype)]
        if twins and random.random() < 0.5:
            return random.choice(twins)
        shape = [random.choice([size, size, 1]) for size in like.shape]
        return self.data(shape[random.randint(0, like.ndim) :], like.dtype)

    def axis(self, x):
        return random.randrange(self[x].ndim)

    def axes(self, x):
        return random.sample(range(self[x].ndim), random.randint(1, self[x].ndim))

    def wide(self, x):
        """`x` in a type that holds its sums."""
        return x if self[x].itemsize >= 4 else self.cast(x, random.choice([np.float32, np.int32]))


def arithmetic(g, x):
    return g.add(random.choice(["Add", "Sub", "Mul", "Max", "Min"]), x, g.partner(x))


def where(g, x):
    return g.add("Where", g.add("Less", x, g.partner(x)), g.partner(x), x)


def cast(g, x):
    return g.cast(x, random.choice(TYPES))


def reshape(g, x):
    shape, rest = [], g[x].size
    for _ in range(random.randint(0, 3)):
        shape.append(random.choice([n for n in range(1, rest + 1) if rest % n == 0]))
        rest //= shape[-1]
    return g.add("Reshape", x, [*shape, rest])


def transpose(g, x):
    return g.add("Transpose", x, perm=random.sample(range(g[x].ndim), g[x].ndim))


def strided_slice(g, x):
    axis, step = g.axis(x), random.choice([1, 1, 1, 2, 3, -1, -2])
    size = g[x].shape[axis]
    start, end = random.randint(0, size // 2), random.randint(size // 2, size)
    if step < 0:
        start, end = end, start
    return g.add("Slice", x, [start], [end], [axis], [step])


def pad(g, x):
    pads = [random.choice([0, 0, 1, 2, 4]) for _ in range(2 * g[x].ndim)]
    mode = random.choice(["constant", "constant", "edge", "wrap"])
    return g.add("Pad", x, pads, g.data([], g[x].dtype), mode=mode)


def concat(g, x):
    axis, shape = g.axis(x), list(g[x].shape)
    shape[axis] = random.choice([0, 1, 3, 8])
    parts = [x, g.data(shape, g[x].dtype), arithmetic(g, x)]
    return g.add("Concat", *random.sample(parts, random.randint(2, 3)), axis=axis)


def tile(g, x):
    return g.add("Tile", x, [random.choice([1, 1, 2, 3]) for _ in g[x].shape])


def gather(g, x):
    axis = g.axis(x)
    size, shape = g[x].shape[axis], random.choice([[], [5], [8], [2, 3]])
    return g.add("Gather", x, g.data(shape, np.int64, -size, size), axis=axis)


def gather_by_value(g, x):
    table = g.data([64, *random.choice([[], [4], [3]])], random.choice(TYPES))
    return g.add("Gather", table, g.cast(x, np.int32))


def reduce(g, x):
    op = random.choice(["ReduceSum", "ReduceMax", "ReduceMin"])
    x = g.wide(x) if op == "ReduceSum" else x
    return g.add(op, x, g.axes(x), keepdims=random.randint(0, 1))


def normalize(g, x):
    op = random.choice(["ReduceSum", "ReduceMax"])
    x = g.wide(x) if op == "ReduceSum" else x
    return g.add("Sub", x, g.add(op, x, g.axes(x)))


def argmax(g, x):
    return g.add("ArgMax", x, axis=g.axis(x), keepdims=random.randint(0, 1))


def cumulative_sum(g, x):
    short = [axis for axis, size in enumerate(g[x].shape) if size <= 33]
    return g.add("CumSum", g.wide(x), g.constant(random.choice(short))) if short else x


def make_quantizer(g, shape, storage):
    """The parameters and the attributes, per tensor, per axis or in blocks."""
    kind = random.choice(["tensor", "tensor", "axis", "blocks"]) if shape else "tensor"
    sizes, attributes = [], {}
    if kind != "tensor":
        axis = attributes["axis"] = random.randrange(len(shape))
        sizes = [shape[axis]]
    if kind == "blocks":
        attributes["block_size"] = random.choice([2, 4, 16])
        sizes = list(shape)
        sizes[axis] = math.ceil(sizes[axis] / attributes["block_size"])
    if math.prod(sizes) == 1:
        sizes, attributes = [], {}
    scale = g.constant(np.exp2(g.numbers.integers(-1, 2, sizes)), np.float32)
    return (scale, g.data(sizes, storage, constant=1)), attributes


def requantize(g, x):
    x = g.cast(x, np.float32)
    storage = random.choice([np.int8, np.uint8, np.int8, np.uint8, np.int16, INT4, UINT4])
    parameters, attributes = make_quantizer(g, g[x].shape, storage)
    codes = g.add("QuantizeLinear", x, *parameters, **attributes)
    return g.add("DequantizeLinear", codes, *parameters, **attributes)


def make_factors(g, x, shape):
    if random.random() < 0.4:
        x = g.wide(x)
        return x, g.data(shape, g[x].dtype)
    storage = random.choice([np.int8, np.int8, np.uint8, INT4, UINT4])
    parameters, attributes = make_quantizer(g, shape, storage)
    codes = g.data(shape, storage, constant=0.8)
    x = requantize(g, x) if random.random() < 0.7 else g.cast(x, np.float32)
    return x, g.add("DequantizeLinear", codes, *parameters, **attributes)


def matmul(g, x):
    *batch, k = g[x].shape
    shape = [*random.choice([[], batch[:-1]]), k, random.choice(SIZES[:-2])]
    if k > 512 or math.prod(shape) > MAX_ELEMENTS:
        return x
    return g.add("MatMul", *make_factors(g, x, shape))


def convolve(g, x):
    if g[x].ndim not in (3, 4) or g[x].shape[1] > 64:
        return x
    _, channels, *sizes = g[x].shape
    group = random.choice([1, 1, channels, math.gcd(channels, 2)])
    window = [min(size, random.choice([1, 2, 3])) for size in sizes]
    shape = [group * random.choice([1, 1, 4, 5]), channels // group, *window]
    pads = [random.randrange(size) for size in window * 2]
    strides = [random.choice([1, 1, 2]) for _ in sizes]
    factors = make_factors(g, g.cast(x, np.float32), shape)
    return g.add("Conv", *factors, group=group, pads=pads, strides=strides)


ON_ANY = [arithmetic, arithmetic, where, cast]
ON_SOME = [*ON_ANY, reshape, requantize, gather_by_value]
ON_ARRAYS = [*ON_SOME, reshape, transpose, transpose, strided_slice, pad, concat, tile, gather]
ON_ARRAYS += [reduce, normalize, argmax, cumulative_sum, matmul, matmul, convolve, convolve]


def build(seed):
    g = Graph(seed)
    shape = [random.choice(SIZES) for _ in range(random.randint(1, 4))]
    while math.prod(shape) > MAX_ELEMENTS // 4:
        shape[shape.index(max(shape))] = random.choice(SIZES)
    g.live = [g.data(shape, random.choice(TYPES), constant=0.05)]
    for _ in range(random.randint(2, 12)):
        x = g.live[-1] if random.random() < 0.8 else random.choice(g.live)
        if g[x].size <= MAX_ELEMENTS and g[x].ndim <= 5:
            steps = ON_ANY if g[x].size == 0 else ON_ARRAYS if g[x].ndim else ON_SOME
            g.live.append(g.tame(random.choice(steps)(g, x)))
    # Also some of the values within the steps, such as codes and booleans.
    inner = [node.output[0] for node in g.proto.node if random.random() < 0.05]
    used = {name for node in g.proto.node for name in node.input}
    outputs = dict.fromkeys([g.live[-1], *(x for x in g.live if x not in used), *inner])
    g.proto.output.extend(map(g.describe, outputs))
    return g


def find_fault(g, folder, flags):
    model = helper.make_model(g.proto, opset_imports=[helper.make_opsetid("", OPSET)])
    onnx.save(model, folder / "model.onnx")
    for name in g.inputs:
        onnx.save_tensor(numpy_helper.from_array(g[name]), folder / f"{name}.pb")
    inputs = [f"--input={folder}/{name}.pb" for name in g.inputs]
    outputs = [f"--output-dir={folder}", "--output-format=pb"]
    command = ["qdq-run", folder / "model.onnx", *inputs, *outputs, *flags]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode:
        return f"exit status {done.returncode}: {done.stderr[:300]}"
    for index, output in enumerate(g.proto.output):
        got = numpy_helper.to_array(onnx.load_tensor(folder / f"output_{index}.pb"))
        if got.dtype != g[output.name].dtype or not np.array_equal(got, g[output.name]):
            return f"{output.name} differs"
    return None


def main(root, first, end, *flags):
    shutil.rmtree(root, ignore_errors=True)
    passed = True
    for seed in range(int(first), int(end)):
        folder = Path(root) / str(seed)
        folder.mkdir(parents=True)
        if fault := find_fault(build(seed), folder, flags):
            print(f"seed {seed}: {fault}", flush=True)
            passed = False
        else:
            shutil.rmtree(folder)
    return 0 if passed else 1


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
