"""Makes the summary and the chart of docs/CPU.md from the data files."""

import math
import re
from pathlib import Path
from statistics import geometric_mean

from tables import Row, fill_page, format_table, read_rows

CHART = "cpu-speed.svg"
# Each is a kind of workload, or a pattern for the start of a name.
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


def name_threads(count: str) -> str:
    return f"{count} thread{'' if count == '1' else 's'}"


def tabulate_means(times: list[Row]) -> str:
    counts = dict.fromkeys(each["threads"] for each in times)
    rows = []
    for title, key in GROUPS.items():
        found = [
            each
            for each in times
            if key == each["kind"] or ("_" in key and re.match(key, each["workload"]))
        ]
        if not found:
            continue
        rows.append([title])
        for count in counts:
            ratios = [float(each["speedup"]) for each in found if each["threads"] == count]
            rows[-1] += [f"**{geometric_mean(ratios):.2f}**", f"{min(ratios):.2f}"]
    columns = [title for count in counts for title in (f"{name_threads(count)}: mean", "least")]
    return format_table(["Speed-up over ONNX Runtime", *columns], rows)


def list_misses(times: list[Row]) -> str:
    lines = dict.fromkeys(
        f"- `{each['workload']}`: {each['note']}." for each in times if each["note"]
    )
    return "\n".join(lines) or "- None."


def draw_chart(times: list[Row], limits: list[Row]) -> str:
    """A row for each workload, and a dot for each number of threads, on a logarithmic axis."""
    left, width, top, step, low, high = 250, 480, 48, 13, -1, 5
    rows: dict[str, list[Row]] = {}
    for each in times:
        if each["kind"] != "network":
            rows.setdefault(each["workload"], []).append(each)
    colours = dict(
        zip((each["threads"] for each in limits), ("#1f6fb4", "#d9730d", "#2a9147", "#8a4fb5"))
    )
    bottom = top + step * len(rows)
    shapes = ['<rect width="100%" height="100%" fill="white"/>']

    def add_text(x: float, y: float, text: str, anchor: str, fill: str = "#222") -> None:
        shapes.append(f'<text x="{x}" y="{y}" text-anchor="{anchor}" fill="{fill}">{text}</text>')

    def place(ratio: float) -> float:
        return round(left + width * (min(max(math.log2(ratio), low), high) - low) / (high - low), 1)

    title = f"Speed-up over ONNX Runtime {limits[0]['ort_version']}; lines span the rounds"
    add_text(left, 18, title, "start")
    for index, (threads, colour) in enumerate(colours.items()):
        label = f"&#9679; {name_threads(threads)}"
        add_text(20 + 80 * index, 18, label, "start", colour)
    for octave in range(low, high + 1):
        x, stroke = place(2**octave), "#ddd" if octave else "#222"
        shapes.append(f'<path d="M{x} {top}V{bottom}" stroke="{stroke}"/>')
        add_text(x, top - 6, "&#8805;" * (octave == high) + f"{2**octave:g}", "middle")
    for row, (name, results) in enumerate(rows.items()):
        add_text(left - 10, top + step * row + 10, name, "end")
        for index, (each, colour) in enumerate(zip(results, colours.values())):
            y, x = top + step * row + 5 + 3 * index, place(float(each["speedup"]))
            if each["least_speedup"]:
                least, most = (
                    place(float(each[f"{end}_speedup"])) for end in ("least", "greatest")
                )
                shapes.append(f'<path d="M{least} {y}H{most}" stroke="{colour}"/>')
            shapes.append(f'<circle cx="{x}" cy="{y}" r="3" fill="{colour}"/>')
    size = f'width="{left + width + 30}" height="{bottom + 10}"'
    start = (
        f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="11">'
    )
    return "\n".join([start, *shapes, "</svg>\n"])


def write(folder: Path, page: Path | None) -> None:
    """Prints the summary, or puts it in the page and the chart beside it."""
    times = read_rows(folder / "cpu-times.csv")
    tables = {"cpu-means": tabulate_means(times), "cpu-misses": list_misses(times)}
    if not page:
        print("\n\n".join(tables.values()))
        return
    fill_page(page, tables)
    page.with_name(CHART).write_text(draw_chart(times, read_rows(folder / "cpu-limits.csv")))
