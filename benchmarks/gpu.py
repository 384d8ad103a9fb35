#!/usr/bin/env python3
"""Counts what the kernels of QDQ, Triton and IREE execute, and checks their results.

The peers' counts are kept in the work folder and reused; QDQ is measured each time. There,
NAME/model.onnx is a workload, and NAME/CHIP/COMPILER is a bundle that qdq-run takes.
scripts/full_size_models.py makes the folder for --models.

Needs: pip install -r benchmarks/requirements.txt
"""

import argparse
import importlib.metadata
import itertools
import json
import os
import re
import shutil
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import gpu_page
import gpu_report
import onnx
from bundles import Case, Failure, Json, check_elements, check_norms, emulate, find_llvm_tool, run
from gpu_results import CHIPS, COMPILERS, MAIN_CHIPS, Results, Run
from workloads import WORKLOADS, Array, Conversion, Workload, is_selected

ROOT = Path(__file__).resolve().parents[1]
PACKAGES = {"triton": "triton", "iree": "iree-base-compiler"}
# Larger contractions are counted on a sample of workgroups.
MAX_MULTIPLY_ADDS = 10**9
SAMPLE = 8

Builders = dict[str, Callable[[Path], None]]


@dataclass
class Job:
    """A workload or, if there is none, a whole model."""

    name: str
    case: Case
    workload: Workload | None = None

    def check(self, outputs: list[Array], share: float) -> None:
        """`share` is the part of the workgroups that ran."""
        expected = self.case.load("output")
        if self.workload:
            tolerance = self.workload.get_tolerance(expected[0])
            check_elements(outputs[0], expected[0], tolerance, share)
        else:
            tolerance = float(self.case.model.with_name("tolerance.txt").read_text())
            check_norms(outputs, expected, tolerance)


def get_dimension_flags(case: Case) -> list[str]:
    sizes = {}
    for port, array in zip(
        onnx.load(case.model, load_external_data=False).graph.input, case.load("input")
    ):
        names = [each.dim_param for each in port.type.tensor_type.shape.dim]
        sizes.update({name: size for name, size in zip(names, array.shape) if name})
    return [f"--dim={name}={size}" for name, size in sizes.items()]


def read_spills(notes: str) -> dict[str, dict[str, int]]:
    """Each kernel's spilled registers, and its scratch, which also holds arrays."""
    keys = "sgpr_spill_count", "vgpr_spill_count", "private_segment_fixed_size"
    columns = [re.findall(rf"\.{key}: +(\d+)", notes) for key in keys]
    kernels = zip(re.findall(r"\.symbol: +(\S+)\.kd", notes), *columns, strict=True)
    return {name: dict(zip(keys, map(int, counts))) for name, *counts in kernels}


@contextmanager
def measure_time(record: Json, key: str) -> Iterator[None]:
    """Records the seconds on the clock, and the processor seconds of child processes."""
    start = os.times()
    yield
    _, _, user, system, wall = (after - before for before, after in zip(start, os.times()))
    record[key] = {"wall": round(wall, 2), "cpu": round(user + system, 2)}


class Benchmark:
    def __init__(self, options: argparse.Namespace) -> None:
        self.options = options
        self.results = Results(options.work)
        self.runner = options.bin / "qdq-run"

    def build_with_qdq(self, job: Job, chip: str, folder: Path) -> None:
        flags = [f"--target={chip}", *([] if job.workload else get_dimension_flags(job.case))]
        run(self.options.bin / "qdq-compile", job.case.model, *flags, "--cache=false", "-o", folder)

    def list_builders(self, compiler: str, job: Job, chip: str) -> Builders:
        """Imports a peer only when it is needed."""
        if compiler == "qdq":
            return {"default": partial(self.build_with_qdq, job, chip)}
        if compiler == "triton" and job.workload:
            from peers import with_triton

            return with_triton.list_builders(job.workload, job.case, chip)
        from peers import with_iree

        if job.workload:
            return with_iree.list_builders(job.workload, job.case, chip)
        return {x: partial(with_iree.build_model, job.case, chip, x) for x in with_iree.SETTINGS}

    def choose_sample(self, compiler: str, job: Job, num_launches: int) -> int:
        """A sample can be checked only if no launch reads another's results."""
        if self.options.quick:
            return SAMPLE
        if self.options.full or not job.workload or num_launches > 1:
            return 0
        if isinstance(job.workload, Conversion):
            return 0 if compiler == "qdq" else 4 * SAMPLE
        is_small = job.workload.multiply_adds <= MAX_MULTIPLY_ADDS
        return 0 if is_small and (compiler == "qdq" or "int4" not in job.name) else SAMPLE

    def count(self, compiler: str, job: Job, bundle: Path) -> Json:
        num_launches = len(json.loads((bundle / "plan.json").read_text())["launches"])
        wrapping = bundle / "wrapping.json"
        notes = json.loads(wrapping.read_text()) if wrapping.exists() else {}
        needs_host = notes.get("needs_host", False)
        sample = 4 * SAMPLE if needs_host else self.choose_sample(compiler, job, num_launches)
        launches, outputs = emulate(self.runner, bundle, job.case, sample)
        share = min(each["emulated_workgroups"] / each["workgroups"] for each in launches)
        is_checked = (share == 1 or num_launches == 1) and not needs_host
        if notes:
            launches = list(itertools.compress(launches, notes["is_counted"]))
        try:
            if is_checked:
                job.check(outputs, share)
        except Failure as failure:
            return {"launches": launches, "error": str(failure)}
        return {"launches": launches, "is_checked": is_checked}

    def measure(self, compiler: str, job: Job, chip: str) -> None:
        """Tries each configuration, and keeps the bundle of the best."""
        version = importlib.metadata.version(PACKAGES[compiler]) if compiler != "qdq" else ""
        known = self.results.load(job.name, chip, compiler)
        if version and known.get("version") == version and not self.options.refresh:
            return
        kept, runs = self.results.locate(job.name, chip, compiler), []
        kept.parent.mkdir(parents=True, exist_ok=True)
        for setting, build in self.list_builders(compiler, job, chip).items():
            with tempfile.TemporaryDirectory(dir=kept.parent) as folder:
                trial = Path(folder, compiler)
                try:
                    build(trial)
                    runs.append(Run(setting, **self.count(compiler, job, trial)))
                except Failure as failure:
                    runs.append(Run(setting, error=str(failure)))
                if min(runs, key=Run.rank) is runs[-1]:
                    shutil.rmtree(kept, ignore_errors=True)
                    if trial.exists():
                        trial.rename(kept)
            if not job.workload and not runs[-1].error:
                break
        self.results.save_runs(job.name, chip, compiler, version, runs)

    def count_kernels(self, jobs: list[Job]) -> bool:
        passed = True
        for job in jobs:
            for chip in self.options.chip or MAIN_CHIPS[: 2 if job.workload else 1]:
                compilers = self.options.compiler or COMPILERS
                for compiler in compilers:
                    if job.workload or compiler != "triton":
                        self.measure(compiler, job, chip)
                print(gpu_report.describe(self.results, job.name, chip, self.options.verbose))
                sys.stdout.flush()
                ours = self.results.get_best(job.name, chip, "qdq")
                passed &= "qdq" not in compilers or ours is not None
        return passed

    def find_spills(self, jobs: list[Job]) -> bool:
        passed = True
        for job in jobs:
            for chip in self.options.chip or CHIPS:
                with tempfile.TemporaryDirectory() as folder:
                    self.build_with_qdq(job, chip, Path(folder, "bundle"))
                    code = Path(folder, "bundle/kernels.hsaco")
                    notes = run(find_llvm_tool("llvm-readelf"), "--notes", code).stdout
                kernels = read_spills(notes)
                spills = {name: each for name, each in kernels.items() if any(each.values())}
                record = {"kernels": len(kernels), "spills": spills}
                self.results.save(job.name, chip, "spills", record)
                print(f"{job.name} {chip}: {spills or 'no spills'}", flush=True)
                passed &= not spills
        return passed

    def time_compilers(self, jobs: list[Job]) -> bool:
        from peers import with_iree

        chip = (self.options.chip or MAIN_CHIPS)[0]
        for job in jobs:
            with tempfile.TemporaryDirectory() as folder:
                model, source, output = (Path(folder, name) for name in ("m.onnx", "m.mlir", "m"))
                with_iree.make_static(job.case, model)
                flags = [f"--target={chip}", "--cache=false", *get_dimension_flags(job.case)]
                best = self.results.get_best(job.name, chip, "iree")
                setting = best.setting if best else "O3"
                record: Json = {}
                with measure_time(record, "qdq"):
                    run(self.options.bin / "qdq-compile", job.case.model, *flags, "-o", output)
                try:
                    with measure_time(record, "iree"):
                        with_iree.import_model(model, source)
                        with_iree.compile_source(source, chip, setting, output.with_suffix(".vmfb"))
                except Failure as failure:
                    record["error"] = str(failure)
            self.results.save(job.name, chip, "seconds", record)
            print(f"{job.name} {chip}: {record}", flush=True)
        return True


def list_jobs(options: argparse.Namespace) -> list[Job]:
    jobs = []
    for workload in WORKLOADS if options.step != "compile-time" else []:
        if is_selected(workload.name, options.names):
            folder = workload.write(options.work)
            jobs.append(Job(workload.name, Case(folder / "model.onnx", folder), workload))
    for model in (path for each in options.models for path in sorted(each.glob("*/model.onnx"))):
        if is_selected(model.parent.name, options.names):
            jobs.append(Job(model.parent.name, Case(model, model.with_name("test_data_set_0"))))
    return jobs


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add("names", nargs="*", help="beginnings of names, such as gemm or 'int4_f16*_1x'")
    add(
        "--step",
        choices=("all", "count", "spills", "compile-time", "report"),
        help="`count` if there are names, else `all`: count, spills, compile-time and report",
    )
    add("--chip", action="append", choices=CHIPS, help="default: gfx942 and gfx1100")
    add("--compiler", action="append", choices=COMPILERS, help="measure only this one")
    add("--models", action="append", type=Path, default=[], help="a folder of whole models")
    add("--bin", type=Path, default=ROOT / "build/bin", help="where QDQ's tools are")
    add("--work", type=Path, default=ROOT / "build/benchmarks", help="the work folder")
    add("--results", type=Path, help="where `report` writes data files; WORK/results by default")
    add("--page", type=Path, help="the page whose summary `report` rewrites, with its chart")
    add("--quick", action="store_true", help="always sample, even if that prevents a check")
    add("--full", action="store_true", help="never sample")
    add("--refresh", action="store_true", help="measure the peers again")
    add("-v", "--verbose", action="store_true", help="show each tile tried, and QDQ's launches")
    options = parser.parse_args()
    options.step = options.step or ("count" if options.names else "all")

    benchmark, passed = Benchmark(options), True
    steps: dict[str, Callable[[list[Job]], bool]] = {
        "count": benchmark.count_kernels,
        "spills": benchmark.find_spills,
        "compile-time": lambda jobs: benchmark.time_compilers([j for j in jobs if not j.workload]),
    }
    try:
        if options.step != "report":
            if not (jobs := list_jobs(options)):
                raise Failure("no workload or model has such a name")
            for step in steps if options.step == "all" else [options.step]:
                passed &= steps[step](jobs)
        if options.step in ("all", "report"):
            folder = options.results or options.work / "results"
            gpu_report.write(benchmark.results, folder)
            gpu_page.write(folder, options.page)
    except (Failure, OSError, ImportError) as failure:
        print(f"error: {failure}", file=sys.stderr)
        return 1
    return 0 if passed else 1


if __name__ == "__main__":
    sys.exit(main())
