"""Prints what benchmarks/gpu.py has measured, and writes it to data files."""

import math
import statistics
from collections.abc import Callable
from pathlib import Path

from bundles import get_wave_size
from gpu_results import CHIPS, COMPILERS, MAIN_CHIPS, Results, Run
from tables import Row, format_count, write_rows
from workloads import WORKLOADS, Conversion, Gemm, Int4Matmul, Workload

BY_NAME = {workload.name: workload for workload in WORKLOADS}
PEERS = list(COMPILERS)[1:]
METRICS = "others", "bytes"


def format_ratio(ratio: float) -> str:
    return "-" if math.isnan(ratio) else f"{ratio:.2f}"


def list_figures(workload: Workload | None, chip: str) -> dict[str, Callable[[Run], str]]:
    """The figures by which this kind of kernel is judged."""
    if isinstance(workload, Conversion):
        return {"bytes over the tensors' size": lambda run: f"{run.bytes / workload.size:.3f}"}
    if isinstance(workload, Int4Matmul) and workload.m == 1:
        count, lanes = workload.k * workload.n, get_wave_size(chip)
        return {
            "vector instructions a weight": lambda run: format_ratio(
                run.sum("instructions", "vector") * lanes / count
            ),
            "bytes of weights, scales and zero points over the packed weights": lambda run: (
                f"{run.get_weight_bytes() / (count / 2):.3f}"
            ),
        }
    if isinstance(workload, Int4Matmul):
        size = workload.m * workload.n * int(workload.real[1:]) // 8
        return {
            "others for each 16x16x16 in the main loop": lambda run: format_ratio(
                run.get_loop_ratio(16**3)
            ),
            "bytes written over the result's size": lambda run: format_ratio(
                run.sum("global", "bytes_written") / size
            ),
        }
    if workload:
        return {
            "others for each 16x16x32 in the main loop": lambda run: format_ratio(
                run.get_loop_ratio(16 * 16 * 32)
            ),
            "bank conflicts' share of LDS cycles": lambda run: f"{run.conflicts:.1%}",
        }
    return {}


def compare(results: Results, name: str, chip: str, metric: str, is_filled: bool = False) -> float:
    """QDQ over the better peer. `is_filled` holds Triton to tiles that fill the chip as ours do."""
    if not (ours := results.get_best(name, chip, "qdq")):
        return math.nan
    workgroups = min(ours.main["workgroups"], ours.main["compute_units"]) if is_filled else 0
    peers = [results.get_best(name, chip, peer, workgroups) for peer in PEERS]
    least = min((getattr(run, metric) for run in peers if run), default=math.nan)
    return float(getattr(ours, metric) / least)


def describe(results: Results, name: str, chip: str, is_verbose: bool) -> str:
    """A few lines for the terminal."""
    figures = list_figures(BY_NAME.get(name), chip)
    others, traffic = (format_ratio(compare(results, name, chip, metric)) for metric in METRICS)
    lines = [f"{name} {chip}: QDQ over the better peer: others {others}, bytes {traffic}"]
    if figures:
        lines[0] += f"  [{'; '.join(figures)}]"

    def add(label: str, run: Run) -> None:
        if run.error:
            lines.append(f"  {label:7}FAILED ({run.setting}): {run.error}")
            return
        lines.append(
            f"  {label:7}others {format_count(run.others):>5}  bytes {format_count(run.bytes):>5}"
            f"  [{'; '.join(figure(run) for figure in figures.values())}]"
            f"  launches {len(run.launches)}  groups {run.main['workgroups']}"
            f"x{run.main['waves_per_workgroup']}  vgprs {run.main['vector_registers']}"
            f"  spills {run.sum('spilled_registers')}  scratch {run.sum('scratch_bytes')}"
            f"  {run.setting}" + ("" if run.is_checked else "  UNCHECKED")
        )

    for compiler in COMPILERS:
        runs = results.get_runs(name, chip, compiler)
        for run in runs if is_verbose else runs[:1]:
            add(compiler, run)
        for launch in runs[0].launches if runs and is_verbose and compiler == "qdq" else []:
            for part in "instructions", "main_loop":
                counts = [f"{key} {format_count(n)}" for key, n in launch[part].items() if n]
                lines.append(f"    {launch['kernel']} {part}: {', '.join(counts)}")
    return "\n".join(lines)


def get_counts(run: Run) -> Row:
    """Empty for a compiler that gave no kernels."""
    return {metric: f"{getattr(run, metric):.3g}" if run.launches else "" for metric in METRICS}


def get_verdict(run: Run) -> Row:
    status = "fails" if run.error else "right" if run.is_checked else "unchecked"
    return {"status": status, "error": run.error[:100]}


def list_kernels(results: Results) -> list[Row]:
    return [
        {"workload": name, "chip": chip, "compiler": compiler}
        | get_counts(run)
        | {"tile": run.setting.partition(" ")[2] if compiler == "triton" else ""}
        | get_verdict(run)
        for chip in MAIN_CHIPS
        for name in BY_NAME
        for compiler in COMPILERS
        for run in results.get_runs(name, chip, compiler)[:1]
    ]


def list_models(results: Results) -> list[Row]:
    chip, both, rows = MAIN_CHIPS[0], ["qdq", "iree"], []
    for name in sorted({name for each in both for name in results.list_names(each)} - set(BY_NAME)):
        for compiler in both:
            seconds = results.load(name, chip, "seconds").get(compiler)
            rows += [
                {"workload": name, "chip": chip, "compiler": compiler}
                | {"launches": str(len(run.launches) or "")}
                | get_counts(run)
                | {
                    f"{key}_seconds": f"{seconds[key]:.1f}" if seconds else ""
                    for key in ("wall", "cpu")
                }
                | get_verdict(run)
                for run in results.get_runs(name, chip, compiler)[:1]
            ]
    return rows


def list_chosen_figures(results: Results) -> list[Row]:
    chip, rows = MAIN_CHIPS[0], []
    chosen: list[Workload] = [Gemm(4096, 4096, 4096)]
    chosen += [Int4Matmul(m, 4096, 4096, 128, "f16") for m in (1, 512)]
    chosen += [each for each in WORKLOADS if isinstance(each, Conversion)]
    for workload in chosen:
        best = {each: results.get_best(workload.name, chip, each) for each in COMPILERS}
        for title, figure in list_figures(workload, chip).items():
            cells = {compiler: figure(run) if run else "-" for compiler, run in best.items()}
            rows.append({"workload": workload.name, "chip": chip, "figure": title} | cells)
    return rows


def list_filled_means(results: Results) -> list[Row]:
    """These need each tile that Triton tried, where `list_kernels` has only its best."""
    rows = []
    for chip in MAIN_CHIPS:
        row = {"chip": chip}
        for metric in METRICS:
            ratios = [compare(results, name, chip, metric, is_filled=True) for name in BY_NAME]
            known = [ratio for ratio in ratios if not math.isnan(ratio)]
            row["workloads"] = str(len(known))
            row[metric] = f"{statistics.geometric_mean(known):.2f}" if known else "-"
        rows.append(row)
    return rows


def list_spills(results: Results) -> list[Row]:
    rows = []
    for chip in CHIPS:
        records = [results.load(name, chip, "spills") for name in results.list_names("spills")]
        records = [each for each in records if each]
        rows.append(
            {
                "chip": chip,
                "workloads": str(len(records)),
                "kernels": str(sum(each["kernels"] for each in records)),
                "spilling_kernels": str(sum(len(each["spills"]) for each in records)),
            }
        )
    return rows


def write(results: Results, folder: Path) -> None:
    write_rows(folder / "gpu-kernels.csv", list_kernels(results))
    write_rows(folder / "gpu-models.csv", list_models(results))
    write_rows(folder / "gpu-figures.csv", list_chosen_figures(results))
    write_rows(folder / "gpu-filled.csv", list_filled_means(results))
    write_rows(folder / "gpu-spills.csv", list_spills(results))
