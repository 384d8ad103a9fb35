#!/usr/bin/env python3
"""Counts what the kernels of QDQ, Triton, IREE and AITER execute, and checks their results.

Each measurement replaces its rows in the data files. QDQ is measured each time, and a peer only
if it has no rows of this version. In the work folder, NAME/model.onnx is a workload, and
NAME/CHIP/COMPILER is a bundle that qdq-run takes. scripts/full_size_models.py makes the folder
for --models.

Needs: pip install -r benchmarks/requirements.txt
"""

import argparse
import hashlib
import importlib.metadata
import itertools
import json
import math
import os
import re
import shutil
import sys
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import gpu_page
import onnx
from attention import ATTENTION, Decode, Prefill
from bundles import (
    Builders,
    Case,
    Failure,
    Json,
    check_elements,
    check_norms,
    emulate,
    find_llvm_tool,
    run,
)
from gpu_results import CHIPS, COLUMNS, COMPILERS, MAIN_CHIPS, PEER_CHIPS, Results, count_launches
from tables import Row, format_count
from workloads import WORKLOADS, Array, Conversion, Workload, is_selected

ROOT = Path(__file__).resolve().parents[1]
PACKAGES = {"triton": "triton", "iree": "iree-base-compiler"}
# The workgroups that most kernels are counted on.
SAMPLE = 8
# A decoder is also counted this far into a text.
LONG_TEXT = 2048


@dataclass
class Job:
    """A workload or, if there is none, a whole model."""

    name: str
    case: Case
    flags: list[str]
    workload: Workload | None = None
    # These replace the case's inputs, and leave nothing to check against.
    own_inputs: list[str] | None = None

    def check(self, outputs: list[Array], share: float) -> None:
        """`share` is the part of the workgroups that ran."""
        expected = self.case.load("output")
        if not self.workload:
            tolerance = float(self.case.model.with_name("tolerance.txt").read_text())
            return check_norms(outputs, expected, tolerance)
        check_elements(outputs[0], expected[0], self.workload.get_tolerance(expected[0]), share)
        for cache, wanted in zip(outputs[1:], expected[1:], strict=True):
            check_elements(cache, wanted, tolerance=0, share=1)


def get_dimension_flags(case: Case) -> list[str]:
    sizes = {}
    for port, array in zip(
        onnx.load(case.model, load_external_data=False).graph.input, case.load("input")
    ):
        names = [each.dim_param for each in port.type.tensor_type.shape.dim]
        sizes.update({name: size for name, size in zip(names, array.shape) if name})
    return [f"--dim={name}={size}" for name, size in sizes.items()]


def list_model_jobs(model: Path) -> Iterator[Job]:
    """A decoder is compiled as it is served: for any length, with its cache as a state."""
    name, case = model.parent.name, Case(model, model.with_name("test_data_set_0"))
    ports = {port.name: port for port in onnx.load(model, load_external_data=False).graph.input}
    pasts = [port for name, port in ports.items() if name.startswith("past")]
    length = pasts[0].type.tensor_type.shape.dim[-2].dim_param if pasts else ""
    if not length:
        yield Job(name, case, get_dimension_flags(case))
        return
    job = Job(name, case, ["--state=past*=present*"])
    yield job
    if len(ports) == len(pasts) + 2 and {"input_ids", "attention_mask"} <= ports.keys():
        inputs = ["--input=input_ids=[[1]]", f"--input=attention_mask={[[1] * LONG_TEXT]}"]
        inputs.append(f"--dim={length}={LONG_TEXT - 1}")
        yield replace(job, name=f"{name}_at_{LONG_TEXT}", own_inputs=inputs)


def count_spills(bundle: Path) -> dict[str, float]:
    """Of all kernels, also the variants that did not run. Scratch also holds arrays."""
    notes = run(find_llvm_tool("llvm-readelf"), "--notes", bundle / "kernels.hsaco").stdout
    keys = "sgpr_spill_count", "vgpr_spill_count", "private_segment_fixed_size"
    kernels = list(zip(*(re.findall(rf"\.{key}: +(\d+)", notes) for key in keys), strict=True))
    return {"kernels": len(kernels), "spills": sum(any(map(int, each)) for each in kernels)}


def describe(row: Row) -> str:
    """A line for the terminal."""
    label = f"  {row['compiler']:7}"
    if row["error"]:
        return f"{label}FAILED ({row['setting']}): {row['error']}"
    counts = [f"{key} {format_count(float(row[key]))}" for key in ("busiest_bytes", "others")]
    counts += [
        f"{key} {row[key]}" for key in ("launches", "workgroups", "stalls", "spills") if row[key]
    ]
    counts += [f"{title} {text}" for title, text in gpu_page.list_figures([row]).items()]
    mark = "" if row["status"] == "right" else "  UNCHECKED"
    return f"{label}{'; '.join(counts)}  {row['setting']}{mark}"


def rank(row: Row) -> tuple[bool, float]:
    """Right results first, then wrong ones, which still have counts."""
    return bool(row["error"]), float(row["busiest_bytes"] or math.inf)


class Benchmark:
    def __init__(self, options: argparse.Namespace) -> None:
        self.options = options
        self.counts = Results(options.results / "gpu-counts.csv")
        self.seconds = Results(options.results / "gpu-seconds.csv")

    def build_with_qdq(self, job: Job, chip: str, folder: Path) -> None:
        flags = [f"--target={chip}", *job.flags, "--cache=false"]
        run(self.options.bin / "qdq-compile", job.case.model, *flags, "-o", folder)

    def list_builders(self, compiler: str, job: Job, chip: str) -> Builders:
        """Imports a peer only when it is needed."""
        if compiler == "qdq":
            return {"default": partial(self.build_with_qdq, job, chip)}
        if compiler == "iree":
            from peers import with_iree

            if job.workload:
                return with_iree.list_builders(job.workload, job.case, chip)
            settings = [] if job.own_inputs else with_iree.SETTINGS
            return {each: partial(with_iree.build_model, job.case, chip, each) for each in settings}
        if not job.workload:
            return {}
        if compiler == "triton":
            from peers import with_triton

            return with_triton.list_builders(job.workload, job.case, chip)
        from peers import with_aiter

        return with_aiter.list_builders(job.workload, chip, self.options.aiter)

    def get_version(self, compiler: str) -> str:
        """AITER's kernels ship as binaries, and go by a hash of them."""
        if compiler in PACKAGES:
            return importlib.metadata.version(PACKAGES[compiler])
        if compiler == "qdq":
            return ""
        folders = "i8gemm", "fmha_v3_fwd", "pa"
        paths = [
            p for each in folders for p in self.options.aiter.glob(f"hsa/gfx942/{each}/**/*.co")
        ]
        return hashlib.sha256(b"".join(path.read_bytes() for path in sorted(paths))).hexdigest()[:8]

    def choose_sample(self, compiler: str, job: Job, num_launches: int) -> int:
        """A sample can be checked only if no launch reads another's results."""
        if self.options.full:
            return 0
        if not job.workload:
            return SAMPLE if self.options.quick else 0
        if num_launches > 1 or isinstance(job.workload, Decode):
            return 0
        if isinstance(job.workload, Prefill):
            # A peer's grid has the same work throughout each of this many stretches.
            return 8 * SAMPLE if compiler == "qdq" else 2 * SAMPLE
        return 4 * SAMPLE if isinstance(job.workload, Conversion) else SAMPLE

    def count(self, compiler: str, job: Job, bundle: Path) -> Row:
        num_launches = len(json.loads((bundle / "plan.json").read_text())["launches"])
        wrapping = bundle / "wrapping.json"
        notes: Json = json.loads(wrapping.read_text()) if wrapping.exists() else {}
        needs_host = notes.get("needs_host", False)
        sample = 4 * SAMPLE if needs_host else self.choose_sample(compiler, job, num_launches)
        case = Case(bundle, bundle) if "tolerance" in notes else job.case
        inputs = job.own_inputs or case.get_input_flags()
        profile, outputs = emulate(self.options.bin / "qdq-run", bundle, inputs, sample)

        launches = profile["launches"]
        share = min(each["emulated_workgroups"] / each["workgroups"] for each in launches)
        is_checked = (share == 1 or len(launches) == 1) and not needs_host and not job.own_inputs
        if "is_counted" in notes:
            launches = list(itertools.compress(launches, notes["is_counted"]))
        counts = count_launches(launches)
        if compiler == "qdq":
            host = profile["total"]["host"]
            counts["host_bytes"] = host["bytes_to_device"] + host["bytes_to_host"]
            counts |= count_spills(bundle)
        row = {key: f"{count:.5g}" for key, count in counts.items()}
        row["sample"] = str(sample) if share < 1 else ""
        try:
            if is_checked and "tolerance" in notes:
                check_elements(outputs[0], case.load("output")[0], notes["tolerance"], share)
            elif is_checked:
                job.check(outputs, share)
        except Failure as failure:
            return row | {"status": "fails", "error": str(failure)[:100]}
        return row | {"status": "right" if is_checked else "unchecked"}

    def measure(self, compiler: str, job: Job, chip: str) -> list[Row]:
        """Tries each setting, and keeps the bundle of the best."""
        place = {"workload": job.name, "chip": chip, "compiler": compiler}
        place["version"] = self.get_version(compiler)
        known = [row for row in self.counts.find(**place) if row["busiest_bytes"] or row["error"]]
        if known and compiler != "qdq" and not self.options.refresh:
            return known
        kept, rows = self.options.work / job.name / chip / compiler, []
        kept.parent.mkdir(parents=True, exist_ok=True)
        for setting, build in self.list_builders(compiler, job, chip).items():
            row = dict.fromkeys(COLUMNS, "") | place | {"setting": setting}
            with tempfile.TemporaryDirectory(dir=kept.parent) as folder:
                trial = Path(folder, compiler)
                try:
                    build(trial)
                    row |= self.count(compiler, job, trial)
                except Failure as failure:
                    row |= {"status": "fails", "error": str(failure)[:200]}
                rows.append(row)
                if min(rows, key=rank) is row:
                    shutil.rmtree(kept, ignore_errors=True)
                    if trial.exists():
                        trial.rename(kept)
            if not job.workload and not row["error"]:
                break
        if rows:
            self.counts.replace(rows)
        return rows

    def list_compilers(self, job: Job, chip: str) -> list[str]:
        peers = PEER_CHIPS if job.workload else PEER_CHIPS[:1]
        return [
            each
            for each in self.options.compiler or COMPILERS
            if each == "qdq" or self.options.chip or chip in peers
            if each != "aiter" or self.options.aiter
        ]

    def count_kernels(self, jobs: list[Job]) -> bool:
        """Whether QDQ is right throughout, and never spills."""
        passed = True
        for job, chip in itertools.product(jobs, self.options.chip or MAIN_CHIPS):
            compilers = self.list_compilers(job, chip)
            if compilers:
                print(job.name, chip, flush=True)
            for compiler in compilers:
                rows = sorted(self.measure(compiler, job, chip), key=rank)
                for row in rows if self.options.verbose else rows[:1]:
                    print(describe(row), flush=True)
                    passed &= compiler != "qdq" or (not row["error"] and row["spills"] == "0")
        return passed

    def time_compiler(self, job: Job, chip: str, compiler: str, work: Callable[[], object]) -> None:
        """Records the seconds on the clock, and the processor seconds of child processes."""
        start = os.times()
        try:
            work()
        except Failure as failure:
            return print(f"{job.name} {chip} {compiler}: {failure}")
        _, _, user, system, wall = (after - before for before, after in zip(start, os.times()))
        row = {"workload": job.name, "chip": chip, "compiler": compiler}
        row |= {"wall_seconds": f"{wall:.1f}", "cpu_seconds": f"{user + system:.1f}"}
        self.seconds.replace([row])
        print(*row.values(), flush=True)

    def time_compilers(self, job: Job, folder: Path) -> None:
        from peers import with_iree

        chip = (self.options.chip or PEER_CHIPS)[0]
        model, source = folder / "model.onnx", folder / "model.mlir"
        with_iree.make_static(job.case, model)
        tried = self.counts.find(workload=job.name, chip=chip, compiler="iree")
        setting = min(tried, key=rank)["setting"] if tried else "O3"

        def compile_with_iree() -> None:
            with_iree.import_model(model, source)
            with_iree.compile_source(source, chip, setting, folder / "model.vmfb")

        fixed = replace(job, flags=get_dimension_flags(job.case))
        self.time_compiler(
            job, chip, "qdq", partial(self.build_with_qdq, fixed, chip, folder / "qdq")
        )
        self.time_compiler(job, chip, "iree", compile_with_iree)


def list_jobs(options: argparse.Namespace) -> list[Job]:
    jobs = []
    for workload in [*ATTENTION, *WORKLOADS] if options.step != "compile-time" else []:
        if is_selected(workload.name, options.names):
            folder = workload.write(options.work)
            jobs.append(
                Job(workload.name, Case(folder / "model.onnx", folder), workload.flags, workload)
            )
    for model in (path for each in options.models for path in sorted(each.glob("*/model.onnx"))):
        if is_selected(model.parent.name, options.names):
            jobs += list_model_jobs(model)
    if not jobs:
        raise Failure("no workload or model has such a name")
    return jobs


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add("names", nargs="*", help="beginnings of names, such as gemm or 'int4_f16*_1x'")
    add(
        "--step",
        choices=("count", "compile-time", "report"),
        default="count",
        help="by default, count",
    )
    add("--chip", action="append", choices=CHIPS, help="default: four for QDQ, and two for peers")
    add("--compiler", action="append", choices=COMPILERS, help="measure only this one")
    add(
        "--aiter",
        type=Path,
        metavar="FOLDER",
        help="a checkout of AITER, which it is left out without",
    )
    add("--models", action="append", type=Path, default=[], help="a folder of whole models")
    add("--bin", type=Path, default=ROOT / "build/bin", help="where QDQ's tools are")
    add("--work", type=Path, default=ROOT / "build/benchmarks", help="the work folder")
    add("--results", type=Path, help="the folder of the data files; WORK/results by default")
    add("--page", type=Path, help="the page whose tables and chart to rewrite at the end")
    add("--quick", action="store_true", help="sample whole models, which prevents a check")
    add("--full", action="store_true", help="never sample")
    add("--refresh", action="store_true", help="measure the peers again")
    add("-v", "--verbose", action="store_true", help="show each tile tried")
    options = parser.parse_args()
    options.results = options.results or options.work / "results"
    if "aiter" in (options.compiler or []) and not options.aiter:
        parser.error("--compiler=aiter needs --aiter=FOLDER")
    return options


def main() -> int:
    options, passed = parse_options(), True
    try:
        benchmark = Benchmark(options)
        if options.step == "count":
            passed = benchmark.count_kernels(list_jobs(options))
        for job in list_jobs(options) if options.step == "compile-time" else []:
            if not job.own_inputs:
                with tempfile.TemporaryDirectory() as folder:
                    benchmark.time_compilers(job, Path(folder))
        if options.page or options.step == "report":
            gpu_page.write(options.results, options.page)
    except (Failure, OSError, ImportError) as failure:
        print(f"error: {failure}", file=sys.stderr)
        return 1
    return 0 if passed else 1


if __name__ == "__main__":
    sys.exit(main())
