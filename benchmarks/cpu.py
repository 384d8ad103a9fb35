#!/usr/bin/env python3
"""Times QDQ's CPU back end against ONNX Runtime, OpenVINO and llama.cpp, and checks the results.

The first two run in QDQ's process on the same memory, and take turns with it in short bursts.
scripts/full_size_models.py makes the folder for --models. A few workloads take seconds:

    cpu.py gemm_u8_128 minilm_int8 --models=build/models --threads=1

Needs: pip install -r benchmarks/cpu-requirements.txt
"""

import argparse
import json
import multiprocessing
import os
import re
import statistics
import sys
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field, replace
from importlib import metadata
from pathlib import Path

import cpu_decoder
import cpu_page
import cpu_report
import numpy as np
import onnx
from attention import Prefill
from bundles import Case, Failure, check_elements, find_llvm_tool, run
from cpu_report import PEERS, Result
from cpu_runtimes import (
    INSTRUCTION_SETS,
    Buffer,
    OnnxRuntime,
    OpenVino,
    Problem,
    Qdq,
    Runtime,
    list_host_targets,
    read_cpu_info,
)
from cpu_timing import take_turns
from workloads import (
    WORKLOADS,
    Array,
    Conversion,
    Int4Matmul,
    Int8Layer,
    Tensors,
    Workload,
    is_selected,
)

ROOT = Path(__file__).resolve().parents[1]
# Activations on a grid of 255 steps are this far from the float product.
INT8_ACTIVATION_ERROR = 0.02
# Every runtime may compile these for their inputs' shapes. Other models keep symbolic sizes.
SPECIALIZED_MODELS = "minilm_", "resnet50_", "smollm2_"
LOADERS = {"ort": OnnxRuntime.load, "openvino": OpenVino.load}
PACKAGES = {"ort": "onnxruntime", "openvino": "openvino"}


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


class FloatPrefill(Prefill):
    @property
    def name(self) -> str:
        return f"attention_f32_{self.shape_name}"

    def make_tensors(self) -> Tensors:
        tensors = super().make_tensors()
        return tensors | {name: tensors[name].astype(np.float32) for name in self.inputs}

    def get_tolerance(self, expected: Array) -> float:
        return float(np.abs(expected).max()) * 1e-4


def list_workloads() -> Iterator[Workload]:
    """With the unsigned activations that suit x86, and each f32 matmul also in int8."""
    for workload in WORKLOADS:
        # These take long, and say no more than those with fewer columns.
        if isinstance(workload, Int4Matmul) and workload.m == 512 and workload.n > workload.k:
            continue
        yield replace(workload, is_unsigned=True) if isinstance(workload, Int8Layer) else workload
        if isinstance(workload, Int4Matmul) and workload.real == "f32":
            yield Int8Activations(**asdict(workload))
    yield FloatPrefill(length=5120, heads=9, kv_heads=3, depth=64)


@dataclass
class Job:
    name: str
    kind: str
    case: Case
    workload: Workload | None = None

    def load(self) -> Problem:
        inputs, outputs = ([Buffer(a) for a in self.case.load(k)] for k in ("input", "output"))
        is_specialized = self.kind != "model" or self.name.startswith(SPECIALIZED_MODELS)
        return Problem(self.case.model, inputs, outputs, is_specialized)

    def find_error(self, outputs: list[Array], expected: list[Array]) -> str:
        """Empty if the results are right."""
        if self.workload:
            try:
                tolerance = self.workload.get_tolerance(expected[0])
                check_elements(outputs[0], expected[0], tolerance, share=1)
            except Failure as failure:
                return str(failure).removeprefix("wrong results: ")
            return ""
        # This takes a second to import, which layers need not wait for.
        from families.model import relative_error
        from full_size_models import MODELS

        folder = self.case.model.parent
        compare = MODELS[folder.name].error if folder.name in MODELS else relative_error
        for got, want in zip(outputs, expected, strict=True):
            # A voice's measure allows for speech of another length.
            if got.shape != want.shape and compare is relative_error:
                return f"the shape {got.shape}, not {want.shape}"
        error = np.max([compare(got, want) for got, want in zip(outputs, expected, strict=True)])
        tolerance = float((folder / "tolerance.txt").read_text())
        return "" if error <= tolerance else f"an error of {error:.3g}, above {tolerance:g}"

    def locate_bundle(self, work: Path, target: str) -> Path:
        return work / self.name / target.replace(":", "-")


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
            is_wanted = number == "0" or (kind == "model" and name.startswith(SPECIALIZED_MODELS))
            if is_wanted and is_selected(name, args.patterns):
                yield Job(name, kind, Case(data.parent / "model.onnx", data))


def compile_job(job: Job, target: str, args: argparse.Namespace) -> None:
    bundle = job.locate_bundle(args.work, target)
    if args.reuse and bundle.exists():
        return
    problem, flags = job.load(), [f"--target={target}"]
    for name, buffer in zip(problem.input_names, problem.inputs):
        if problem.is_specialized and buffer.shape:
            flags.append(f"--shape={name}={'x'.join(map(str, buffer.shape))}")
    bundle.parent.mkdir(parents=True, exist_ok=True)
    run(args.build / "bin/qdq-compile", job.case.model, *flags, "-o", bundle)


def summarize(error: Exception) -> str:
    """The line of a peer's message that says most, without its place in the peer's source."""
    lines = [line.strip(" -") for line in str(error).splitlines() if line.strip()]
    causes = [line for line in lines if not re.search(r"\.[ch]pp:\d+|^Summary|^To facil", line)]
    named = [line for line in causes if re.search("operation|operator|support", line)]
    return re.sub(r"/\S*/|;", "", (named or causes or lines or [repr(error)])[-1])[:120].rstrip(".")


def measure(job: Job, target: str, threads: int, args: argparse.Namespace) -> Result:
    problem, expected = job.load(), job.case.load("output")
    bundle = job.locate_bundle(args.work, target)
    ours = Qdq(problem, threads, args.build / "lib/libQDQ.so", bundle)
    own_error = job.find_error(ours.compute(), expected)
    # Where activations are quantized, a network's tolerance can be lost to drift alone.
    if own_error and job.workload:
        raise Failure(f"wrong results on {target}: {own_error}")
    notes = [f"QDQ misses ({own_error})"] if own_error else []

    # Without VNNI, both peers add pairs of products in 16 bits.
    best = list_host_targets()[0]
    sets = {"ort": INSTRUCTION_SETS[best], "openvino": INSTRUCTION_SETS[target]}
    peers: list[tuple[str, Runtime]] = []
    for peer in args.peers:
        may_saturate = problem.multiplies_bytes and not sets[peer].has_vnni and not own_error
        try:
            for runtime in LOADERS[peer](problem, threads):
                if error := job.find_error(runtime.compute(), expected):
                    verb = "saturates" if may_saturate else "misses"
                    notes.append(f"{PEERS[peer]} {verb} ({error})")
                peers.append((peer, runtime))
        except Exception as error:  # noqa: BLE001 (each peer has its own kinds)
            notes.append(f"{PEERS[peer]} cannot run it ({summarize(error)})")

    own, theirs = take_turns(ours.run, [each.run for _, each in peers], args.rounds, args.burst)
    fastest: dict[str, list[float]] = {}
    for (peer, _), times in zip(peers, theirs):
        fastest[peer] = min(fastest.get(peer, times), times, key=statistics.median)
    moved = sum(buffer.bytes.size for buffer in problem.inputs + problem.outputs)
    return Result(
        name=job.name,
        kind=job.kind,
        target=target,
        threads=threads,
        qdq=own,
        peers=fastest,
        unheld=[] if target == best else ["ort"],
        multiply_adds=job.workload.multiply_adds if job.workload else 0,
        bytes=moved + (bundle / "weights.bin").stat().st_size,
        notes=list(dict.fromkeys(notes)),
    )


@dataclass
class Outcome:
    results: list[Result] = field(default_factory=list)
    # Each peer's version.
    versions: dict[str, str] = field(default_factory=dict)
    has_failed: bool = False

    def add(self, result: Result) -> None:
        print(result, file=sys.stderr, flush=True)
        self.results.append(result)

    @contextmanager
    def attempt(self, name: str) -> Iterator[None]:
        """One workload's failure does not cost the others' times."""
        try:
            yield
        except Failure as failure:
            print(f"error: {name}: {failure}", file=sys.stderr, flush=True)
            self.has_failed = True


def measure_target(target: str, args: argparse.Namespace) -> Outcome:
    """Needs a process of its own, since OpenVINO keeps one instruction set."""
    is_best = target == list_host_targets()[0]
    if not is_best:
        os.environ["ONEDNN_MAX_CPU_ISA"] = INSTRUCTION_SETS[target].onednn
    jobs = list(list_jobs(args))
    has_decoder = args.models and (args.models / cpu_decoder.MODEL).exists()
    tasks = [t for t in cpu_decoder.TASKS if has_decoder and is_selected(t.name, args.patterns)]
    if not jobs and not tasks:
        raise Failure(f"no workload starts with {' or '.join(args.patterns)}")

    outcome = Outcome(versions={peer: find_version(PACKAGES[peer]) for peer in args.peers})
    counts = [] if args.prepare_only else args.threads
    for job in jobs:
        with outcome.attempt(job.name):
            compile_job(job, target, args)
            for threads in counts:
                outcome.add(measure(job, target, threads, args))
    if not tasks:
        return outcome
    decoder = cpu_decoder.Decoder(args.models, args.work, args.build, args.llama_bench)
    with outcome.attempt("generating text"):
        decoder.prepare(tasks, target, args.reuse)
        for task in tasks if counts else []:
            for result in decoder.measure(task, target, counts, is_best):
                outcome.add(result)
    if decoder.peer_version:
        outcome.versions["llama"] = decoder.peer_version
    return outcome


def find_version(package: str) -> str:
    try:
        return metadata.version(package)
    except metadata.PackageNotFoundError:
        raise Failure(
            f"{package} is missing; install it, or name the others with --peers"
        ) from None


def measure_limits(args: argparse.Namespace) -> dict[str, dict[str, float]]:
    program = args.work / "limits"
    source = Path(__file__).with_name("cpu_limits.c")
    run(find_llvm_tool("clang"), "-O2", "-march=native", "-pthread", source, "-o", program)
    return {str(threads): json.loads(run(program, str(threads)).stdout) for threads in args.threads}


def describe_host() -> dict[str, str]:
    name, family, model = (read_cpu_info(key) for key in ("model name", "cpu family", "model"))
    return {
        "cpu": f"{name} (family {family}, model {model})",
        "best_target": list_host_targets()[0],
    }


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("patterns", nargs="*", help="the starts of names to time; all by default")
    parser.add_argument("--build", type=Path, default=ROOT / "build", help="QDQ's build tree")
    parser.add_argument("--work", type=Path, default=ROOT / "build/cpu-benchmarks")
    parser.add_argument("--models", type=Path, help="a folder of full-size models")
    parser.add_argument("--networks", type=Path, help="a folder of other networks, likewise")
    parser.add_argument("--llama-bench", type=Path, help="llama.cpp's program, built for this CPU")
    parser.add_argument("--peers", nargs="*", choices=LOADERS, default=list(LOADERS))
    parser.add_argument(
        "--target",
        action="append",
        choices=["cpu", *INSTRUCTION_SETS],
        help="by default each x86 set that the host can run",
    )
    parser.add_argument("--threads", type=int, action="append", help="1 and 2 by default")
    parser.add_argument("--rounds", type=int, default=5, help="the bursts of each runtime")
    parser.add_argument("--burst", type=float, default=0.02, help="a burst's length in seconds")
    parser.add_argument("--prepare-only", action="store_true", help="compile, and time nothing")
    parser.add_argument("--reuse", action="store_true", help="keep the bundles of an earlier run")
    parser.add_argument(
        "--results",
        type=Path,
        help="a folder whose data files get these rows; WORK/results if all workloads run",
    )
    parser.add_argument("--page", type=Path, help="put the summary, and a chart, in this page")
    args = parser.parse_args()
    args.threads = args.threads or [1, 2]
    host = list_host_targets()
    args.target = [host[0] if name == "cpu" else name for name in args.target or host]
    if not args.results and (args.page or not args.patterns):
        args.results = args.work / "results"
    return args


def main() -> int:
    args = parse_arguments()
    sys.path.append(str(ROOT / "scripts"))
    outcomes = []
    try:
        for target in args.target:
            with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
                outcomes.append(process.submit(measure_target, target, args).result())
        results = [result for outcome in outcomes for result in outcome.results]
        if args.results and results:
            setup = describe_host() | outcomes[0].versions
            cpu_report.write(cpu_report.Report(results, measure_limits(args), setup), args.results)
            cpu_page.write(args.results, args.page)
    except Failure as failure:
        print(f"error: {failure}", file=sys.stderr)
        return 1
    return int(any(outcome.has_failed for outcome in outcomes))


if __name__ == "__main__":
    sys.exit(main())
