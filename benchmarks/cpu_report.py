"""Turns the times that cpu.py measures into tables and a chart."""

import math
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from statistics import geometric_mean

from bundles import fill_page

CHART = "cpu-speed.svg"


@dataclass
class Result:
    name: str
    # "model", "network", "conversion", or the first word of another workload's name.
    kind: str
    threads: int
    # Milliseconds.
    qdq: float
    peer: float
    # The least and the greatest speed-up among the rounds.
    spread: tuple[float, float]
    multiply_adds: int
    bytes: int
    note: str

    @property
    def speedup(self) -> float:
        return self.peer / self.qdq

    def __str__(self) -> str:
        times = f"{self.qdq:9.4f} ms against {self.peer:9.4f} ms"
        ratios = f"{self.speedup:5.2f}x ({self.spread[0]:.2f} to {self.spread[1]:.2f})"
        return f"{self.name:34} {self.threads} {times} {ratios} {self.note}"


@dataclass
class Report:
    results: list[Result]
    # For each number of threads, what cpu_limits.c prints.
    limits: dict[str, dict[str, float]]
    peer_version: str

    def select(self, accept: Callable[[Result], object]) -> dict[str, list[Result]]:
        """For each name, a result for each number of threads."""
        names = dict.fromkeys(each.name for each in self.results if accept(each))
        return {name: [each for each in self.results if each.name == name] for name in names}

    def name_columns(self, *titles: str) -> list[str]:
        counts = [f"{count} thread{'' if count == '1' else 's'}" for count in self.limits]
        return [
            f"{count}: {titles[0]}" if i == 0 else title
            for count in counts
            for i, title in enumerate(titles)
        ]


def tabulate(header: list[str], rows: Iterable[list[str]]) -> str:
    lines = [header, ["---"] + ["---:"] * (len(header) - 1), *rows]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def show(number: float) -> str:
    """Three significant digits."""
    return f"{number:.{max(2 - math.floor(math.log10(number)), 0)}f}"


def compare_with_limit(report: Report, result: Result) -> str:
    """The share of the limit that QDQ reaches, or its rate where that is bound by memory."""
    if result.kind == "conversion" or "_1x4096x" in result.name:
        return f"{result.bytes / result.qdq / 1e6:.0f} GB/s"
    limit = report.limits[str(result.threads)]["f32" if "int4_f" in result.name else "int8"]
    return f"{2 * result.multiply_adds / result.qdq / 1e6 / limit:.0%}" if limit else ""


def tabulate_times(report: Report, kinds: set[str]) -> str:
    is_kernel = not kinds & {"model", "network"}
    titles = ["QDQ, ms", "ORT, ms", "Speed-up"] + ["Rate"] * is_kernel
    rows, notes = [], {}
    for name, results in report.select(lambda each: each.kind in kinds).items():
        rows.append([f"`{name}`"])
        for each in results:
            if each.note:
                notes[name] = f"- `{name}`: {each.note}."
            rows[-1] += [show(each.qdq), show(each.peer), f"**{each.speedup:.2f}**"]
            rows[-1] += [compare_with_limit(report, each)] if is_kernel else []
    table = tabulate(["Workload", *report.name_columns(*titles)], rows)
    return "\n".join([table, "", *notes.values()]).rstrip()


GROUPS = {
    "int8 GEMM": "gemm_",
    "int8 convolution": "conv_|depthwise_",
    "int4 weights, M = 1, in float": "int4_f.._b\\d+_1x",
    "int4 weights, M = 1, int8 activations": "int4_int8_b\\d+_1x",
    "int4 weights, M = 16 and 512, in float": "int4_f.._b\\d+_\\d\\d+x",
    "int4 weights, M = 16 and 512, int8 activations": "int4_int8_b\\d+_\\d\\d+x",
    "Per-tensor quantize and dequantize, 8 bits": "(de)?quantize_i8_tensor",
    "Full-size models": "model",
    "Small networks": "network",
}


def tabulate_means(report: Report) -> str:
    rows = []
    for title, key in GROUPS.items():
        found = [
            r for r in report.results if key == r.kind or ("_" in key and re.match(key, r.name))
        ]
        if not found:
            continue
        rows.append([title])
        for threads in report.limits:
            ratios = [each.speedup for each in found if each.threads == int(threads)]
            rows[-1] += [f"**{geometric_mean(ratios):.2f}**", f"{min(ratios):.2f}"]
    return tabulate(["Speed-up over ONNX Runtime", *report.name_columns("mean", "least")], rows)


def tabulate_limits(report: Report) -> str:
    titles = {
        "int8": "VNNI, GOP/s",
        "f32": "f32 FMA, GFLOP/s",
        "read": "Reads, GB/s",
        "write": "Writes, GB/s",
    }
    rows = [
        [threads, *(f"{limits[key]:.0f}" for key in titles)]
        for threads, limits in report.limits.items()
    ]
    return tabulate(["Threads", *titles.values()], rows)


def draw_chart(report: Report) -> str:
    """A row for each workload, and a dot for each number of threads, on a logarithmic axis."""
    left, width, top, step, low, high = 250, 480, 48, 13, -1, 5
    rows = report.select(lambda each: each.kind != "network")
    colours = dict(zip(report.limits, ("#1f6fb4", "#d9730d", "#2a9147", "#8a4fb5")))
    bottom = top + step * len(rows)
    shapes = ['<rect width="100%" height="100%" fill="white"/>']

    def add_text(x: float, y: float, text: str, anchor: str, fill: str = "#222") -> None:
        shapes.append(f'<text x="{x}" y="{y}" text-anchor="{anchor}" fill="{fill}">{text}</text>')

    def place(ratio: float) -> float:
        return round(left + width * (min(max(math.log2(ratio), low), high) - low) / (high - low), 1)

    title = f"Speed-up over ONNX Runtime {report.peer_version}; lines span the rounds"
    add_text(left, 18, title, "start")
    for index, (threads, colour) in enumerate(colours.items()):
        label = f"&#9679; {threads} thread{'' if threads == '1' else 's'}"
        add_text(20 + 80 * index, 18, label, "start", colour)
    for octave in range(low, high + 1):
        x, stroke = place(2**octave), "#ddd" if octave else "#222"
        shapes.append(f'<path d="M{x} {top}V{bottom}" stroke="{stroke}"/>')
        add_text(x, top - 6, "&#8805;" * (octave == high) + f"{2**octave:g}", "middle")
    for row, (name, results) in enumerate(rows.items()):
        add_text(left - 10, top + step * row + 10, name, "end")
        for index, (each, colour) in enumerate(zip(results, colours.values())):
            y, (least, most) = top + step * row + 5 + 3 * index, map(place, each.spread)
            shapes.append(f'<path d="M{least} {y}H{most}" stroke="{colour}"/>')
            shapes.append(f'<circle cx="{place(each.speedup)}" cy="{y}" r="3" fill="{colour}"/>')
    size = f'width="{left + width + 30}" height="{bottom + 10}"'
    start = (
        f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="11">'
    )
    return "\n".join([start, *shapes, "</svg>\n"])


def write(report: Report, page: Path | None) -> None:
    """Prints the tables, or puts each between `<!-- NAME -->` and `<!-- end -->` in the page."""
    tables = {
        "cpu-means": tabulate_means(report),
        "cpu-limits": tabulate_limits(report),
        "cpu-models": tabulate_times(report, {"model"}),
        "cpu-int8": tabulate_times(report, {"gemm", "conv", "depthwise"}),
        "cpu-int4": tabulate_times(report, {"int4"}),
        "cpu-conversions": tabulate_times(report, {"conversion"}),
        "cpu-networks": tabulate_times(report, {"network"}),
    }
    if not page:
        print("\n\n".join(tables.values()))
        return
    fill_page(page, tables)
    page.with_name(CHART).write_text(draw_chart(report))
