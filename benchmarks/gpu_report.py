"""Prints what benchmarks/gpu.py has measured, and writes the manual's tables and chart."""

import math
import statistics
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

from bundles import fill_page, get_wave_size
from gpu_results import CHIPS, COMPILERS, MAIN_CHIPS, Results, Run
from workloads import WORKLOADS, Conversion, Gemm, Int4Matmul, Workload

BY_NAME = {workload.name: workload for workload in WORKLOADS}
PEERS = list(COMPILERS)[1:]
METRICS = {"others": "Non-matrix instructions", "bytes": "Global bytes"}
CHART = "gpu-kernels.svg"


def format_count(count: float) -> str:
    power = max(0, int(math.log10(max(count, 1) * 1.0005)) // 3)
    return f"{count / 1000**power:.3g}{' kMGT'[power]}".strip()


def format_ratio(ratio: float) -> str:
    return "-" if math.isnan(ratio) else f"{ratio:.2f}"


def format_table(rows: Sequence[Sequence[str]]) -> str:
    ruler = ["---"] + ["---:"] * (len(rows[0]) - 1)
    return "\n".join(f"| {' | '.join(row)} |" for row in (rows[0], ruler, *rows[1:]))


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


def list_cells(
    results: Results, name: str, chip: str, figure: Callable[[Run], str], compilers: Iterable[str]
) -> list[str]:
    cells = []
    for compiler in compilers:
        runs = results.get_runs(name, chip, compiler)
        if not runs or not runs[0].launches:
            cells.append("fails" if runs else "-")
        elif runs[0].error:
            cells.append(f"{figure(runs[0])} (fails)")
        else:
            cells.append(figure(runs[0]) + ("" if runs[0].is_checked else " (unchecked)"))
    return cells


def list_counts(results: Results, name: str, chip: str, compilers: Sequence[str]) -> list[str]:
    return [
        *list_cells(results, name, chip, lambda run: format_count(run.others), compilers),
        *list_cells(results, name, chip, lambda run: format_count(run.bytes), compilers),
    ]


def tabulate_means(results: Results) -> str:
    rows = [["QDQ over the better peer", "Workloads", *METRICS.values()]]
    for is_filled, tiles in (False, "any tile"), (True, "tiles that fill the chip"):
        for chip in MAIN_CHIPS:
            columns = [
                [compare(results, name, chip, metric, is_filled) for name in BY_NAME]
                for metric in METRICS
            ]
            known = [[ratio for ratio in column if not math.isnan(ratio)] for column in columns]
            means = [f"{statistics.geometric_mean(each):.2f}" if each else "-" for each in known]
            rows.append([f"{chip}, {tiles}", f"{len(known[0])} of {len(BY_NAME)}", *means])
    return format_table(rows)


def tabulate_figures(results: Results) -> str:
    chip = MAIN_CHIPS[0]
    chosen: list[Workload] = [Gemm(4096, 4096, 4096)]
    chosen += [Int4Matmul(m, 4096, 4096, 128, "f16") for m in (1, 512)]
    chosen += [each for each in WORKLOADS if isinstance(each, Conversion)]
    rows = [[f"On {chip}", *COMPILERS.values()]]
    for workload in chosen:
        for title, figure in list_figures(workload, chip).items():
            cells = list_cells(results, workload.name, chip, figure, COMPILERS)
            rows.append([f"`{workload.name}`: {title}", *cells])
    return format_table(rows)


def list_failures(results: Results, names: Iterable[str], chip: str) -> str:
    lines = [""]
    for compiler, title in COMPILERS.items():
        causes: dict[str, list[str]] = {}
        for name in names:
            runs = results.get_runs(name, chip, compiler)
            if runs and runs[0].error:
                causes.setdefault(runs[0].error[:100].replace("`", "'"), []).append(f"`{name}`")
        lines += [f"- {title} fails on {', '.join(on)}: `{cause}`" for cause, on in causes.items()]
    return "\n" + "\n".join(lines) if lines[1:] else ""


def tabulate_kernels(results: Results, chip: str) -> str:
    titles = [f"{title} {what}" for what in ("others", "bytes") for title in COMPILERS.values()]
    rows = [[chip, *titles, "Triton's best"]]
    for name in BY_NAME:
        tile = list_cells(results, name, chip, lambda run: run.setting.split(" ", 1)[1], ["triton"])
        rows.append([f"`{name}`", *list_counts(results, name, chip, list(COMPILERS)), *tile])
    return format_table(rows) + list_failures(results, BY_NAME, chip)


def tabulate_models(results: Results) -> str:
    chip, both = MAIN_CHIPS[0], ["qdq", "iree"]
    names = sorted({name for each in both for name in results.list_names(each)} - set(BY_NAME))
    columns = ("launches", "others", "bytes", "compile seconds (CPU)")
    rows = [[chip, *(f"{COMPILERS[each]} {what}" for what in columns for each in both)]]
    for name in names:
        launches = list_cells(results, name, chip, lambda run: str(len(run.launches)), both)
        seconds = results.load(name, chip, "seconds")
        missing = "fails" if "error" in seconds else "-"
        form = "{wall:.1f} ({cpu:.1f})"
        times = [form.format(**seconds[each]) if each in seconds else missing for each in both]
        rows.append([f"`{name}`", *launches, *list_counts(results, name, chip, both), *times])
    return format_table(rows) + list_failures(results, names, chip)


def tabulate_spills(results: Results) -> str:
    rows = [["Chip", "Workloads and models", "Kernels", "Kernels that spill or use scratch"]]
    for chip in CHIPS:
        records = [results.load(name, chip, "spills") for name in results.list_names("spills")]
        counts = [(1, each["kernels"], len(each["spills"])) for each in records if each]
        rows.append([chip, *(str(sum(each[column] for each in counts)) for column in range(3))])
    return format_table(rows)


def draw_chart(results: Results) -> str:
    """A row for each workload, and a panel for each metric, on a logarithmic axis."""
    left, width, gap, top, step, octaves = 250, 280, 40, 64, 13, 3
    colours = dict(zip(MAIN_CHIPS, ("#1f6fb4", "#d9730d")))
    bottom = top + step * len(BY_NAME)
    shapes = ['<rect width="100%" height="100%" fill="white"/>']

    def add_text(x: float, y: float, text: str, anchor: str = "middle", fill: str = "#222") -> None:
        shapes.append(f'<text x="{x}" y="{y}" text-anchor="{anchor}" fill="{fill}">{text}</text>')

    add_text(left, 18, "QDQ over the better of Triton and IREE; left of 1 is less work", "start")
    for index, (chip, colour) in enumerate(colours.items()):
        add_text(left - 90 + 70 * index, 18, f"&#9679; {chip}", "end", colour)
    for row, name in enumerate(BY_NAME):
        add_text(left - 10, top + step * row + 10, name, "end")
    for panel, (metric, title) in enumerate(METRICS.items()):
        middle = left + panel * (width + gap) + width / 2
        add_text(middle, top - 24, title)
        for octave in range(-octaves, octaves + 1):
            x = round(middle + octave * width / 2 / octaves, 1)
            stroke = "#ddd" if octave else "#222"
            shapes.append(f'<path d="M{x} {top}V{bottom}" stroke="{stroke}"/>')
            label = f"1/{2**-octave}" if octave < 0 else str(2**octave)
            add_text(x, top - 6, {-octaves: "&#8804;", octaves: "&#8805;"}.get(octave, "") + label)
        for row, name in enumerate(BY_NAME):
            for chip, colour in colours.items():
                if not math.isnan(ratio := compare(results, name, chip, metric)):
                    x = middle + max(-1, min(1, math.log2(ratio) / octaves)) * width / 2
                    place = f'cx="{x:.1f}" cy="{top + step * row + 6}"'
                    shapes.append(f'<circle {place} r="4" fill="{colour}" opacity=".8"/>')
    size = f'width="{left + 2 * width + gap + 20}" height="{bottom + 10}"'
    start = (
        f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="11">'
    )
    return "\n".join([start, *shapes, "</svg>\n"])


def write(results: Results, page: Path | None) -> None:
    """Prints the tables, or puts each between `<!-- NAME -->` and `<!-- end -->` in the page."""
    tables = {f"gpu-{chip}": tabulate_kernels(results, chip) for chip in MAIN_CHIPS}
    tables["gpu-models"], tables["gpu-spills"] = tabulate_models(results), tabulate_spills(results)
    tables["gpu-figures"], tables["gpu-means"] = tabulate_figures(results), tabulate_means(results)
    if not page:
        print("\n\n".join(tables.values()))
        return
    tables["gpu-chart"] = f"![QDQ's counts over the better peer's, for each workload]({CHART})"
    fill_page(page, tables)
    page.with_name(CHART).write_text(draw_chart(results))
