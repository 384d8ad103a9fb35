# RUN: %python %s %t 0 8 cpu
# RUN: %if emulator %{ %python %s %t 8 12 gfx942 %}
"""Random 16-bit graphs that leave f16's range: FOLDER FIRST_SEED END_SEED TARGET...

Each graph has branches, and values from 1e-3 to 1e9. It runs in f16 as it is and stripped, and in
f32 with --precision=f16. Every output must be within 0.5% of exact arithmetic, in L2 norm. Twenty
graphs share a model, and the models that fail stay in FOLDER.
"""

import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
from numpy.lib.stride_tricks import sliding_window_view
from onnx import helper, numpy_helper

LIMIT = 0.005
BATCH = 20
CHANNELS, SIDE = 8, 8
MODES = {
    "default": (np.float16, []),
    "stripped": (np.float16, ["--qdq-strip=16"]),
    "narrowed": (np.float32, ["--qdq-strip=16", "--precision=f16"]),
}


def round_up_to_half(value):
    return np.maximum(np.asarray(value) * 1.001, 2.0**-24).astype(np.float16).astype(np.float64)


class Graph:
    """Evaluates each node in f64 as it is added. A value is its name."""

    def __init__(self, seed):
        self.seed, self.random = seed, np.random.default_rng(seed)
        self.values, self.constants, self.nodes = {}, [], []
        self.input = self.define(self.draw((1, CHANNELS, SIDE, SIDE), self.pick_peak(-2, 4.8)))
        self.values[self.input] = self[self.input].astype(np.float16).astype(np.float64)

    def __getitem__(self, name):
        return self.values[name]

    def pick(self, choices):
        return choices[self.random.integers(len(choices))]

    def pick_peak(self, least=-3, greatest=9):
        return 10 ** self.random.uniform(least, greatest)

    def peak(self, x):
        return np.abs(self[x]).max()

    def draw(self, shape, peak):
        numbers = self.random.normal(size=shape)
        return numbers / np.abs(numbers).max() * peak

    def define(self, value):
        name = f"g{self.seed}/v{len(self.values)}"
        self.values[name] = np.asarray(value)
        return name

    def constant(self, value):
        self.constants.append(self.define(value))
        return self.constants[-1]

    def add(self, op, value, *inputs, **attributes):
        name = self.define(value)
        self.nodes.append(helper.make_node(op, inputs, [name], name, **attributes))
        return name

    def weights(self, values, dtype=np.int8):
        """Their scale is an f16, so they lie between 1e-5 and 1e6."""
        most = np.iinfo(dtype).max
        scale = round_up_to_half(min(np.abs(values).max() / most, 6e4))
        codes = np.clip(np.rint(values / scale), -most, most)
        inputs = self.constant(codes.astype(dtype)), self.constant(scale)
        return self.add("DequantizeLinear", codes * scale, *inputs)

    def pair(self, x):
        """Calibrated on x, with room to spare or with the top few values cut off."""
        dtype = self.pick([np.uint16, np.uint16, np.int16])
        codes = np.iinfo(dtype)
        room = self.pick([0.9, 1, 1, 1.5, 4])
        low, high = min(self[x].min(), 0) * room, max(self[x].max(), 0) * room
        scale = round_up_to_half(min((high - low) / 65535, 6e4))
        zero = np.clip(np.rint(codes.min - low / scale), codes.min, codes.max)
        parameters = self.constant(scale), self.constant(zero.astype(dtype))
        quantized = np.clip(np.rint(self[x] / scale) + zero, codes.min, codes.max)
        q = self.add("QuantizeLinear", quantized, x, *parameters)
        return self.add("DequantizeLinear", (quantized - zero) * scale, q, *parameters)

    def find_gain(self, x, peak):
        return np.clip(peak / self.peak(x), 1e-5, 1e6)


def get_windows(x, fill):
    padded = np.pad(x, [(0, 0), (0, 0), (1, 1), (1, 1)], constant_values=fill)
    return sliding_window_view(padded, (3, 3), axis=(2, 3))


def matmul(g, x, _=None, peak=None):
    w = g.weights(g.draw((SIDE, SIDE), g.find_gain(x, peak or g.pick_peak(-2, 8))))
    return g.add("MatMul", g[x] @ g[w], x, w)


def convolve(g, x, _):
    gain = g.find_gain(x, g.pick_peak(-2, 8))
    w = g.weights(g.draw((CHANNELS, CHANNELS, 3, 3), gain))
    bias = g.weights(g.draw(CHANNELS, gain * g.peak(x)), np.int16)
    sums = np.einsum("ncyxij,ocij->noyx", get_windows(g[x], 0), g[w])
    return g.add("Conv", sums + g[bias][:, None, None], x, w, bias, pads=[1] * 4)


def resize_to(g, x, peak):
    """A layer that brings x near to `peak`, in two steps if one cannot."""
    while not 1e-5 <= peak / g.peak(x) <= 1e6:
        x = g.pair(matmul(g, x, peak=peak))
    return g.pair(matmul(g, x, peak=peak))


def add(g, x, y):
    if g.random.random() < 0.7:
        y = resize_to(g, y, min(g.peak(x), 1e8))
    return g.add("Add", g[x] + g[y], x, y)


def multiply(g, x, y):
    if not 1e-2 < g.peak(x) * g.peak(y) < 1e8:
        x, y = resize_to(g, x, 1e5), resize_to(g, y, 10)
    if g.random.random() < 0.5:
        return g.add("Mul", g[x] * g[y], x, y)
    return g.add("MatMul", g[x] @ g[y], x, y)


def relu(g, x, _):
    return g.add("Relu", np.maximum(g[x], 0), x) if g[x].max() > g.peak(x) / 4 else x


def pool(g, x, _):
    window = {"kernel_shape": [3, 3], "pads": [1] * 4}
    if g.random.random() < 0.5:
        return g.add("MaxPool", get_windows(g[x], -np.inf).max((-2, -1)), x, **window)
    means = get_windows(g[x], 0).mean((-2, -1))
    return g.add("AveragePool", means, x, count_include_pad=1, **window)


def add_sum(g, x, _):
    total = g.add("ReduceSum", g[x].sum(1, keepdims=True), x, g.constant(np.array([1])))
    return g.add("Sub", g[x] - g[total], x, total)


def transpose(g, x, _):
    order = [0, *(int(axis) for axis in g.random.permutation(3) + 1)]
    return g.add("Transpose", g[x].transpose(order), x, perm=order)


def splice(g, x, y):
    both = g.add("Concat", np.concatenate([g[x], g[y]], 1), x, y, axis=1)
    start = CHANNELS // 2
    bounds = (g.constant(np.array([n])) for n in (start, start + CHANNELS, 1))
    return g.add("Slice", g[both][:, start : start + CHANNELS], both, *bounds)


def normalize(g, x, _):
    """With an epsilon that is large enough to matter."""
    epsilon = float(np.float32((g.peak(x) * g.pick([0.05, 0.3])) ** 2))
    peak = g.pick_peak(-1, 7)
    gain, bias = (g.weights(g.draw(SIDE, size), np.int16) for size in (peak, peak / 4))
    op, axes, shape = g.pick(
        [("LayerNormalization", -1, [-1]), ("InstanceNormalization", (2, 3), [-1, 1, 1])]
    )
    centered = g[x] - g[x].mean(axes, keepdims=True)
    unit = centered / np.sqrt((centered**2).mean(axes, keepdims=True) + epsilon)
    y = unit * g[gain].reshape(shape) + g[bias].reshape(shape)
    return g.add(op, y, x, gain, bias, epsilon=epsilon)


def activate(g, x, _):
    """These are not homogeneous."""
    x = resize_to(g, x, 1)
    weights = np.exp(g[x])
    op, y = g.pick(
        [
            ("Sigmoid", weights / (1 + weights)),
            ("Tanh", np.tanh(g[x])),
            ("Softmax", weights / weights.sum(-1, keepdims=True)),
        ]
    )
    return g.add(op, y, x)


STEPS = [matmul, matmul, convolve, add, add, multiply, relu, pool, add_sum, transpose, splice]
STEPS += [normalize, activate]


def build(seed):
    g = Graph(seed)
    live = [g.pair(g.input)]
    live.append(resize_to(g, live[0], g.pick_peak(5.2, 8)))
    for _ in range(g.random.integers(4, 9)):
        y = g.pick(STEPS)(g, live[-1], g.pick(live))
        if not 1e-2 < g.peak(y) < 3e8:
            y = resize_to(g, y, 1e6)
        # Some values have no quantizer, and so only the range that can be proved.
        live.append(g.pair(y) if g.random.random() < 0.8 else y)
    g.output = resize_to(g, add(g, live[-1], g.pick(live[:-1])), g.pick_peak(0, 3))
    return g


def save(graphs, real, folder):
    def to_tensor(g, name):
        value = g[name].astype(real) if g[name].dtype.kind == "f" else g[name]
        return numpy_helper.from_array(value, name)

    def describe(g, name):
        dtype = helper.np_dtype_to_tensor_dtype(np.dtype(real))
        return helper.make_tensor_value_info(name, dtype, g[name].shape)

    graph = helper.make_graph(
        [node for g in graphs for node in g.nodes],
        "ranges",
        [describe(g, g.input) for g in graphs],
        [describe(g, g.output) for g in graphs],
        [to_tensor(g, name) for g in graphs for name in g.constants],
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 21)])
    onnx.save(model, folder / "model.onnx")
    for index, g in enumerate(graphs):
        np.save(folder / f"input_{index}.npy", g[g.input].astype(real))


def measure_errors(graphs, folder, flags):
    inputs = [f"--input={folder}/input_{index}.npy" for index in range(len(graphs))]
    command = ["qdq-run", folder / "model.onnx", *inputs, f"--output-dir={folder}/out", *flags]
    done = subprocess.run(command, stdout=subprocess.DEVNULL, check=False)
    assert done.returncode == 0, f"{folder}: exit status {done.returncode}"
    for index, g in enumerate(graphs):
        difference = np.load(folder / f"out/output_{index}.npy") - g[g.output]
        yield np.nan_to_num(np.linalg.norm(difference) / np.linalg.norm(g[g.output]), nan=np.inf)


def main(root, first, end, *targets):
    shutil.rmtree(root, ignore_errors=True)
    seeds, worst, passing = range(int(first), int(end)), {}, 0
    for start in range(0, len(seeds), BATCH):
        graphs = [build(seed) for seed in seeds[start : start + BATCH]]
        passing += sum(any(g.peak(x) > 65504 for x in find_reals(g)) for g in graphs)
        for mode, (real, flags) in MODES.items():
            folder = Path(root) / f"{seeds[start]}-{mode}"
            folder.mkdir(parents=True)
            save(graphs, real, folder)
            is_right = True
            for target in targets:
                device = "cpu" if target == "cpu" else "emulator"
                place = [f"--device={device}", f"--target={target}"]
                for g, error in zip(graphs, measure_errors(graphs, folder, flags + place)):
                    worst[mode, target] = max(worst.get((mode, target), 0), error)
                    if error > LIMIT:
                        print(f"seed {g.seed}, {mode}, {target}: error {error:.2g}", flush=True)
                        is_right = False
            if is_right:
                shutil.rmtree(folder)
    print(f"{passing} of {len(seeds)} graphs have values past f16's range")
    for (mode, target), error in worst.items():
        print(f"{mode} on {target}: at most {error:.2%}")
    return 0 if passing and max(worst.values()) <= LIMIT else 1


def find_reals(g):
    return [node.output[0] for node in g.nodes if node.op_type != "QuantizeLinear"]


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
