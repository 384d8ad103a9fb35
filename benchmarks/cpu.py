#!/usr/bin/env python3
"""Times QDQ's CPU back end against ONNX Runtime, and checks the results of both.

Both run in this process on the same memory, with outputs allocated beforehand. They take turns
in short bursts, so that a change in the machine's speed hits them alike.
scripts/full_size_models.py makes the folder for --models.

Needs: pip install -r scripts/requirements.txt
"""

import argparse
import ctypes
import json
import os
import statistics
import sys
import time
from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass, replace
from pathlib import Path

# ONNX Runtime reads this when it starts.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import cpu_page
import cpu_report
import numpy as np
import onnx
import onnxruntime
from bundles import Case, Failure, check_elements, check_norms, find_llvm_tool, run
from cpu_report import Result
from workloads import (
    WORKLOADS,
    Array,
    Conversion,
    Int4Matmul,
    Int8Layer,
    Workload,
    count_bytes,
    is_selected,
    pack_nibbles,
)

ROOT = Path(__file__).resolve().parents[1]
# Activations on a grid of 255 steps are this far from the float product.
INT8_ACTIVATION_ERROR = 0.02
# After this many seconds, a slow workload stops at so few rounds.
PATIENCE, MIN_ROUNDS = 1, 3
# On a busy machine, threads that are not pinned may share a core for a whole burst.
CORES = sorted(os.sched_getaffinity(0))

Runner = Callable[[], object]


@dataclass(frozen=True)
class Int8Activations(Int4Matmul):
    @property
    def name(self) -> str:
        return super().name.replace("int4_f32", "int4_int8")

    def make_nodes(self) -> list[onnx.NodeProto]:
        nodes = super().make_nodes()
        nodes[0].attribute.append(onnx.helper.make_attribute("accuracy_level", 4))
        return nodes

    def get_tolerance(self, expected: Array) -> float:
        return float(np.abs(expected).max()) * INT8_ACTIVATION_ERROR


def list_workloads() -> Iterator[Workload]:
    """With the unsigned activations that suit x86, and each f32 matmul also in int8."""
    for workload in WORKLOADS:
        yield replace(workload, is_unsigned=True) if isinstance(workload, Int8Layer) else workload
        if isinstance(workload, Int4Matmul) and workload.real == "f32":
            yield Int8Activations(**asdict(workload))


@dataclass
class Job:
    name: str
    kind: str
    case: Case
    workload: Workload | None = None

    def check(self, outputs: list[Array]) -> None:
        expected = self.case.load("output")
        if self.workload:
            tolerance = self.workload.get_tolerance(expected[0])
            check_elements(outputs[0], expected[0], tolerance, share=1)
            return
        tolerance = float((self.case.model.parent / "tolerance.txt").read_text())
        check_norms(outputs, expected, tolerance)


class Buffer:
    """A tensor's bytes, packed, and aligned to a cache line as both runtimes prefer."""

    def __init__(self, array: Array) -> None:
        self.shape, self.dtype, size = array.shape, array.dtype, count_bytes(array)
        memory = np.zeros(size + 64, np.uint8)
        self.bytes = memory[-memory.ctypes.data % 64 :][:size]
        flat = array.ravel()
        self.bytes[:] = pack_nibbles(flat) if size < array.nbytes else flat.view(np.uint8)

    def read(self) -> Array:
        if self.dtype.name.endswith("int4"):
            return Int4Matmul.unpack(self.bytes).view(self.dtype).reshape(self.shape)
        return self.bytes.view(self.dtype).reshape(self.shape)


class Bundle:
    """A bundle, loaded through the C API."""

    def __init__(self, library: ctypes.CDLL, folder: Path, threads: int) -> None:
        self.library, self.model = library, ctypes.c_void_p()
        library.qdqModelLoadWithThreads.restype = library.qdqModelRun.restype = ctypes.c_void_p
        library.qdqErrorGetMessage.restype = ctypes.c_char_p
        place = ctypes.byref(self.model)
        if error := library.qdqModelLoadWithThreads(bytes(folder), 0, threads, place):
            raise Failure(library.qdqErrorGetMessage(ctypes.c_void_p(error)).decode())

    def __del__(self) -> None:
        self.library.qdqModelDestroy(self.model)

    def bind(self, inputs: list[Buffer], outputs: list[Buffer]) -> Runner:
        arguments: list[object] = []
        for buffers in inputs, outputs:
            words = [word for each in buffers for word in (each.bytes.ctypes.data, each.bytes.size)]
            arguments += [(ctypes.c_size_t * len(words))(*words), ctypes.c_size_t(len(buffers))]
        return lambda: self.library.qdqModelRun(self.model, *arguments)


def load_peer(
    model: Path, threads: int, inputs: list[Buffer], outputs: list[Buffer], config: dict[str, str]
) -> Runner:
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_ALL
    options.intra_op_num_threads, options.log_severity_level = threads, 3
    if 1 < threads <= len(CORES):
        # It counts cores from 1.
        helpers = ";".join(str(core + 1) for core in CORES[1:threads])
        options.add_session_config_entry("session.intra_op_thread_affinities", helpers)
    for key, value in config.items():
        options.add_session_config_entry(key, value)
    session = onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])
    binding = session.io_binding()
    for bind, ports, buffers in (
        (binding.bind_input, session.get_inputs(), inputs),
        (binding.bind_output, session.get_outputs(), outputs),
    ):
        for port, buffer in zip(ports, buffers, strict=True):
            element = onnx.helper.np_dtype_to_tensor_dtype(buffer.dtype)
            bind(port.name, "cpu", 0, element, list(buffer.shape), buffer.bytes.ctypes.data)
    return lambda: session.run_with_iobinding(binding)


def list_peer_configs(model: Path) -> list[dict[str, str]]:
    """Settings that keep the results' class, of which the fastest is kept."""
    # Without this, it quantizes the activations of DequantizeLinear and MatMul, which is lossy.
    exact = {"session.qdq_matmulnbits_accuracy_level": "1"}
    operators = {node.op_type for node in onnx.load(model, load_external_data=False).graph.node}
    if not {"QuantizeLinear", "DequantizeLinear"} <= operators:
        return [exact]
    return [exact | {"session.qdqisint8allowed": allowed} for allowed in "01"]


def wait_until_idle() -> None:
    """Both runtimes' threads spin for a while after a run, and would slow the other down."""
    for _ in range(100):
        before = time.process_time()
        time.sleep(0.005)
        if time.process_time() - before < 0.001:
            return


def time_burst(runner: Runner, seconds: float) -> float:
    """The median, in milliseconds. The first run only warms up, unless it takes all the time."""
    wait_until_idle()
    os.sched_setaffinity(0, CORES[:1])
    times: list[float] = []
    while sum(times) < seconds or (len(times) < 3 and times[0] < 4 * seconds):
        start = time.perf_counter()
        runner()
        times.append(time.perf_counter() - start)
    os.sched_setaffinity(0, CORES)
    return statistics.median(times[1:] or times) * 1e3


def measure(job: Job, bundle: Path, threads: int, args: argparse.Namespace) -> Result:
    inputs, outputs = ([Buffer(a) for a in job.case.load(kind)] for kind in ("input", "output"))
    library = ctypes.CDLL(str(args.build / "lib/libQDQ.so"))
    runners = [Bundle(library, bundle, threads).bind(inputs, outputs)]
    for config in list_peer_configs(job.case.model):
        runners.append(load_peer(job.case.model, threads, inputs, outputs, config))

    notes = set()
    for index, runner in enumerate(runners):
        for buffer in outputs:
            buffer.bytes.fill(0)
        runner()
        try:
            job.check([buffer.read() for buffer in outputs])
        except Failure as failure:
            # Where activations are quantized, a network's tolerance can be lost to drift alone.
            if index == 0 and job.workload:
                raise
            notes.add(f"{'ONNX Runtime' if index else 'QDQ'} has {str(failure).partition(': ')[2]}")

    rounds: list[list[float]] = []
    deadline = time.monotonic() + PATIENCE
    while len(rounds) < args.rounds and (len(rounds) < MIN_ROUNDS or time.monotonic() < deadline):
        rounds.append([time_burst(each, args.burst) for each in runners])
    ours, *theirs = zip(*rounds)
    peer = min(theirs, key=statistics.median)
    ratios = [other / own for own, other in zip(ours, peer)]
    moved = sum(buffer.bytes.size for buffer in inputs + outputs)
    return Result(
        name=job.name,
        kind=job.kind,
        threads=threads,
        qdq=statistics.median(ours),
        peer=statistics.median(peer),
        spread=(min(ratios), max(ratios)),
        multiply_adds=job.workload.multiply_adds if job.workload else 0,
        bytes=moved + (bundle / "weights.bin").stat().st_size,
        note="; ".join(sorted(notes)),
    )


def list_jobs(args: argparse.Namespace) -> Iterator[Job]:
    for workload in list_workloads():
        if is_selected(workload.name, args.patterns):
            folder = workload.write(args.work)
            kind = "conversion" if isinstance(workload, Conversion) else workload.name.split("_")[0]
            yield Job(workload.name, kind, Case(folder / "model.onnx", folder), workload)
    for kind, root in ("model", args.models), ("network", args.networks):
        for data in sorted(root.glob("*/test_data_set_*")) if root else []:
            number = data.name.rpartition("_")[2]
            name = data.parent.name + ("" if number == "0" else f".{number}")
            if is_selected(name, args.patterns) and (kind == "model" or number == "0"):
                yield Job(name, kind, Case(data.parent / "model.onnx", data))


def compile_job(job: Job, args: argparse.Namespace) -> Path:
    bundle: Path = args.work / job.name / args.target.replace(":", "-")
    if not (args.reuse and bundle.exists()):
        graph = onnx.load(job.case.model, load_external_data=False).graph
        constants = {tensor.name for tensor in graph.initializer}
        names = [port.name for port in graph.input if port.name not in constants]
        shapes = ["x".join(map(str, array.shape)) for array in job.case.load("input")]
        flags = [f"--shape={name}={shape}" for name, shape in zip(names, shapes) if shape]
        compiler = args.build / "bin/qdq-compile"
        run(compiler, job.case.model, f"--target={args.target}", *flags, "-o", bundle)
    return bundle


def measure_limits(args: argparse.Namespace) -> dict[str, dict[str, float]]:
    program = args.work / "limits"
    source = Path(__file__).with_name("cpu_limits.c")
    run(find_llvm_tool("clang"), "-O2", "-march=native", "-pthread", source, "-o", program)
    return {str(threads): json.loads(run(program, str(threads)).stdout) for threads in args.threads}


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("patterns", nargs="*", help="the starts of names to time; all by default")
    parser.add_argument("--build", type=Path, default=ROOT / "build", help="QDQ's build tree")
    parser.add_argument("--work", type=Path, default=ROOT / "build/cpu-benchmarks")
    parser.add_argument("--models", type=Path, help="a folder of full-size models")
    parser.add_argument("--networks", type=Path, help="a folder of other networks, likewise")
    parser.add_argument("--target", default="cpu")
    parser.add_argument("--threads", type=int, action="append", help="1 and 2 by default")
    parser.add_argument("--rounds", type=int, default=5, help="the bursts of each runtime")
    parser.add_argument("--burst", type=float, default=0.02, help="a burst's length in seconds")
    parser.add_argument("--prepare-only", action="store_true", help="compile, and time nothing")
    parser.add_argument("--reuse", action="store_true", help="keep the bundles of an earlier run")
    parser.add_argument("--results", type=Path, help="for the data files; WORK/results by default")
    parser.add_argument("--page", type=Path, help="put the summary, and a chart, in this page")
    args = parser.parse_args()
    args.threads = args.threads or [1, 2]

    try:
        bundles = [(job, compile_job(job, args)) for job in list_jobs(args)]
        if args.prepare_only:
            return 0
        results = []
        for job, bundle in bundles:
            for threads in args.threads:
                results.append(measure(job, bundle, threads, args))
                print(results[-1], file=sys.stderr)
        if not args.patterns:
            report = cpu_report.Report(results, measure_limits(args), onnxruntime.__version__)
            folder = args.results or args.work / "results"
            cpu_report.write(report, folder)
            cpu_page.write(folder, args.page)
    except Failure as failure:
        print(f"error: {failure}", file=sys.stderr)
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
