"""Makes the summary and the chart of docs/CPU.md from the data files."""

import itertools
import math
import re
import textwrap
from pathlib import Path
from statistics import geometric_mean

from cpu_report import PEERS
from tables import Row, fill_page, format_table, read_rows

CHART = "cpu-speed.svg"
COLOURS = "#1f6fb4", "#d9730d", "#2a9147", "#8a4fb5", "#c23b3b", "#17a2b0", "#8c6d31", "#666"
# Each is a kind of workload, or a pattern for the start of a name.
GROUPS = {
    "int8 GEMM": "gemm_",
    "int8 convolution": "conv_|depthwise_",
    "int4 weights, M = 1, in float": "int4_f.._b\\d+_1x",
    "int4 weights, M = 1, int8 activations": "int4_int8_b\\d+_1x",
    "int4 weights, M = 16 and 512, in float": "int4_f.._b\\d+_\\d\\d+x",
    "int4 weights, M = 16 and 512, int8 activations": "int4_int8_b\\d+_\\d\\d+x",
    "Per-tensor quantize and dequantize, 8 bits": "(de)?quantize_i8_tensor",
    "Attention over 5,120 tokens": "attention",
    "Full-size models": "model",
    "Small networks": "network",
}


def name_threads(count: str) -> str:
    return f"{count} thread{'' if count == '1' else 's'}"


def list_columns(times: list[Row]) -> list[tuple[str, str]]:
    """Each target, with each number of threads."""
    return list(dict.fromkeys((each["target"], each["threads"]) for each in times))


def describe_setup(setup: Row) -> str:
    peers = ", ".join(f"{name} {setup[key]}" for key, name in PEERS.items() if key in setup)
    return (
        f"Measured on {setup['cpu']}, whose best set is `{setup['best_target']}`,\nagainst {peers}."
    )


def tabulate_means(times: list[Row]) -> str:
    counts = dict.fromkeys(each["threads"] for each in times)
    rows = []
    for target in dict.fromkeys(each["target"] for each in times):
        for title, key in GROUPS.items():
            found = [
                each
                for each in times
                if each["target"] == target and each["speedup"]
                if key == each["kind"] or ("_" in key and re.match(key, each["workload"]))
            ]
            if not found:
                continue
            rows.append([title, f"`{target}`"])
            for count in counts:
                ratios = [float(each["speedup"]) for each in found if each["threads"] == count]
                mean = f"**{geometric_mean(ratios):.2f}**" if ratios else "-"
                rows[-1] += [mean, f"{min(ratios):.2f}" if ratios else "-"]
    columns = [title for count in counts for title in (f"{name_threads(count)}: mean", "least")]
    return format_table(["Speed-up over the fastest peer", "Set", *columns], rows, num_labels=2)


def tabulate_times(times: list[Row], kind: str, peers: list[str]) -> str:
    rows = [
        [f"`{each['workload']}`", f"`{each['target']}`", each["threads"]]
        + [each[f"{name}_ms"] or "-" for name in ("qdq", *peers)]
        + [f"**{float(each['speedup']):.2f}**" if each["speedup"] else "-"]
        for each in times
        if each["kind"] == kind
    ]
    header = ["In ms", "Set", "Threads", "QDQ", *(PEERS[name] for name in peers), "Speed-up"]
    return format_table(header, rows, num_labels=2)


def list_misses(times: list[Row]) -> str:
    """A line for each way to fall short. The data files have each error's size."""
    found: dict[str, dict[str, None]] = {}
    for each in times:
        for note in filter(None, each["note"].split("; ")):
            what = note.partition(" (")[0].replace("misses", "misses the tolerance")
            key = f"On `{each['target']}`, {what.removesuffix(' it')}"
            found.setdefault(key, {})[f"`{each['workload']}`"] = None
    lines = (f"- {what}: {', '.join(names)}." for what, names in sorted(found.items()))
    return (
        "\n".join(textwrap.fill(line, 100, subsequent_indent="  ") for line in lines) or "- None."
    )


def draw_chart(times: list[Row]) -> str:
    """A row for each workload, and a dot for each set and thread count, on a logarithmic axis."""
    columns = list_columns(times)
    left, width, low, high = 250, 480, -1, 5
    top, step = 34 + 14 * len(columns), 7 + 3 * max(len(columns), 2)
    rows: dict[str, list[Row]] = {}
    for each in times:
        if each["kind"] != "network" and each["speedup"]:
            rows.setdefault(each["workload"], []).append(each)
    colours = dict(zip(columns, itertools.cycle(COLOURS)))
    bottom = top + step * len(rows)
    shapes = ['<rect width="100%" height="100%" fill="white"/>']

    def add_text(x: float, y: float, text: str, anchor: str, fill: str = "#222") -> None:
        shapes.append(f'<text x="{x}" y="{y}" text-anchor="{anchor}" fill="{fill}">{text}</text>')

    def place(ratio: float) -> float:
        return round(left + width * (min(max(math.log2(ratio), low), high) - low) / (high - low), 1)

    add_text(left, 18, "Speed-up over the fastest peer; lines span the rounds", "start")
    for index, ((target, threads), colour) in enumerate(colours.items()):
        label = f"&#9679; {target}, {name_threads(threads)}"
        add_text(20, 18 + 14 * index, label, "start", colour)
    for octave in range(low, high + 1):
        x, stroke = place(2**octave), "#ddd" if octave else "#222"
        shapes.append(f'<path d="M{x} {top}V{bottom}" stroke="{stroke}"/>')
        add_text(x, top - 6, "&#8805;" * (octave == high) + f"{2**octave:g}", "middle")
    for row, (name, results) in enumerate(rows.items()):
        add_text(left - 10, top + step * row + 10, name, "end")
        for each in results:
            column = each["target"], each["threads"]
            y, colour = top + step * row + 5 + 3 * columns.index(column), colours[column]
            x, least, most = (
                place(float(each[f"{s}speedup"])) for s in ("", "least_", "greatest_")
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
    tables = {
        "cpu-setup": describe_setup(read_rows(folder / "cpu-setup.csv")[0]),
        "cpu-means": tabulate_means(times),
        "cpu-models": tabulate_times(times, "model", ["ort", "openvino"]),
        "cpu-decoder": tabulate_times(times, "decoder", ["llama"]),
        "cpu-misses": list_misses(times),
    }
    if not page:
        print("\n\n".join(tables.values()))
        return
    fill_page(page, tables)
    page.with_name(CHART).write_text(draw_chart(times))
