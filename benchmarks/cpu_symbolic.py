#!/usr/bin/env python3
"""Times one bundle with symbolic sizes against bundles specialized for each size, on the CPU.

For example, with a model from scripts/full_size_models.py:

    cpu_symbolic.py minilm_int8/model.onnx --dim batch_size=1,2,5 --dim sequence_length=7,64,300

The lists of sizes are taken side by side, and a short one starts again. Both bundles run in this
process on one thread, in turns, and each one's least processor time counts.
"""

import argparse
import ctypes
import os
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from statistics import geometric_mean

import numpy as np
import onnx
from bundles import Failure, run
from c_session import CSession
from workloads import Array

ROOT = Path(__file__).resolve().parents[1]
# A turn's first run fills the caches, so it has a second unless the first takes this long.
LONG_RUN_SECONDS = 0.05
TURN_SECONDS = 0.005

Sizes = dict[str, int]


@dataclass
class Bundle:
    folder: Path
    # Processor time, of all threads.
    compile_seconds: float

    @property
    def weight_bytes(self) -> int:
        return (self.folder / "weights.bin").stat().st_size


class Session(CSession):
    """The outputs stay in the session."""

    def take_turn(self, inputs: list[Array]) -> float:
        """The least of some runs' times, in seconds."""
        shapes = [np.array(array.shape, np.int64) for array in inputs]
        # The words of each QDQInputBinding, and of each QDQOutputBinding.
        words = [
            (0, array.ctypes.data, array.nbytes, shape.ctypes.data, array.ndim)
            for array, shape in zip(inputs, shapes, strict=True)
        ]
        outputs = np.zeros((self.library.qdqModelGetNumOutputs(self.model), 3), np.uintp)
        bindings = np.array(words, np.uintp), outputs
        arguments = [word for each in bindings for word in (each.ctypes, each.ctypes.shape[0])]
        times: list[float] = []
        while sum(times) < (LONG_RUN_SECONDS if len(times) < 2 else TURN_SECONDS):
            start = time.thread_time()
            self.call("qdqSessionRun", self.session, *arguments)
            times.append(time.thread_time() - start)
        return min(times)


def compile_bundle(options: argparse.Namespace, build: Path, folder: Path, sizes: Sizes) -> Bundle:
    flags = [f"--target={options.target}", *(f"--dim={name}={n}" for name, n in sizes.items())]
    start = os.times()
    run(build / "bin/qdq-compile", options.model, *flags, "-o", folder)
    end = os.times()
    return Bundle(folder, sum(end[2:4]) - sum(start[2:4]))


def make_inputs(graph: onnx.GraphProto, sizes: Sizes) -> list[Array]:
    """Integers are ones, which are valid as indices and as masks."""
    constants = {each.name for each in graph.initializer}
    inputs = []
    for index, port in enumerate(each for each in graph.input if each.name not in constants):
        tensor = port.type.tensor_type
        for dim in tensor.shape.dim:
            if not dim.HasField("dim_value") and dim.dim_param not in sizes:
                raise Failure(f"expected a --dim for '{dim.dim_param}' of the input '{port.name}'")
        shape = [sizes[d.dim_param] if d.dim_param else d.dim_value for d in tensor.shape.dim]
        dtype = onnx.helper.tensor_dtype_to_np_dtype(tensor.elem_type)
        values = np.random.default_rng(index).random(shape) if dtype.kind == "f" else np.ones(shape)
        inputs.append(values.astype(dtype))
    return inputs


def time_in_turns(
    library: ctypes.CDLL, bundles: list[Bundle], inputs: list[Array], turns: int
) -> list[float]:
    """Each bundle's least time, in milliseconds."""
    sessions = [Session(library, bundle.folder, threads=1) for bundle in bundles]
    times = [[each.take_turn(inputs) for each in sessions] for _ in range(turns)]
    return list(np.min(times, axis=0) * 1e3)


def compare(options: argparse.Namespace, runs: list[Sizes], work: Path) -> None:
    graph = onnx.load(options.model, load_external_data=False).graph
    library = ctypes.CDLL(str(options.build / "lib/libQDQ.so"))
    symbolic = None if options.against else compile_bundle(options, options.build, work / "own", {})
    times, weights, seconds = [], [], []
    for sizes in runs:
        inputs = make_inputs(graph, sizes)
        own = symbolic or compile_bundle(options, options.build, work / "own", sizes)
        other = compile_bundle(options, options.against or options.build, work / "other", sizes)
        own_ms, other_ms = time_in_turns(library, [own, other], inputs, options.turns)
        times.append(own_ms / other_ms)
        weights.append(own.weight_bytes / other.weight_bytes if other.weight_bytes else 1)
        seconds.append(own.compile_seconds / other.compile_seconds)
        label = " ".join(map(str, sizes.values()))
        print(f"{label:>12}: {times[-1]:.3f} ({own_ms:.3f} ms against {other_ms:.3f})", flush=True)
    for name, ratios in ("time", times), ("weights", weights), ("compile time", seconds):
        print(f"{name}: {geometric_mean(ratios):.3f} (worst {max(ratios):.3f})")


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("model", type=Path)
    parser.add_argument("--dim", action="append", required=True, metavar="NAME=SIZE,SIZE,...")
    parser.add_argument("--target", default="cpu")
    parser.add_argument("--turns", type=int, default=5)
    parser.add_argument(
        "--against",
        type=Path,
        metavar="BUILD",
        help="time specialized bundles instead, against those that another build compiles",
    )
    parser.add_argument("--build", type=Path, default=ROOT / "build")
    options = parser.parse_args()
    os.environ["QDQ_CACHE"] = "0"

    lists = {name: text.split(",") for name, text in (dim.rsplit("=", 1) for dim in options.dim)}
    runs = [
        {name: int(sizes[index % len(sizes)]) for name, sizes in lists.items()}
        for index in range(max(map(len, lists.values())))
    ]
    try:
        with tempfile.TemporaryDirectory() as work:
            compare(options, runs, Path(work))
    except Failure as failure:
        print(f"error: {failure}", file=sys.stderr)
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
