"""Makes the tables and the chart of docs/Performance.md from the data files."""

import math
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from pathlib import Path
from statistics import geometric_mean

from attention import ATTENTION, Attention, Decode, Prefill
from bundles import get_wave_size
from gpu_results import COLUMNS, COMPILERS, MAIN_CHIPS, PEER_CHIPS, Results, find_least, get_count
from tables import Row, fill_page, format_count, format_table
from workloads import WORKLOADS, Conv, Gemm, Int4Matmul, Workload

BY_NAME: dict[str, Workload] = {each.name: each for each in [*ATTENTION, *WORKLOADS]}
METRICS = {"busiest_bytes": "The busiest unit's bytes", "others": "Non-matrix instructions"}
CHART = "gpu-kernels.svg"


def format_least(
    rows: Sequence[Row], column: str, show: Callable[[float], str] = format_count
) -> str:
    least = find_least(rows, partial(get_count, column=column))
    return "-" if math.isnan(least) else show(least)


def format_ratio(rows: Sequence[Row], column: str, unit: float, digits: int = 2) -> str:
    return format_least(rows, column, lambda count: f"{count / unit:.{digits}f}")


def format_conflicts(rows: Sequence[Row]) -> str:
    return format_least(rows, "conflicts", "{:.1%}".format)


def list_figures(rows: Sequence[Row]) -> dict[str, str]:
    """The figures by which this kind of kernel is judged, each the best of any of the rows."""
    workload = BY_NAME.get(rows[0]["workload"]) if rows else None
    if isinstance(workload, Decode):
        return {
            "bytes over the live cache": format_ratio(rows, "bytes", workload.live_bytes),
            "LDS conflicts": format_conflicts(rows),
        }
    if isinstance(workload, Prefill):
        needed = workload.multiply_adds
        return {
            "matrix work over the needed": format_ratio(rows, "multiply_adds", needed),
            "vector instructions for each needed 16x16x16": format_ratio(
                rows, "vector", needed / 16**3
            ),
            "LDS conflicts": format_conflicts(rows),
        }
    if isinstance(workload, Int4Matmul) and workload.m == 1:
        weights, lanes = workload.k * workload.n, get_wave_size(rows[0]["chip"])
        return {
            "vector instructions a weight": format_ratio(rows, "vector", weights / lanes),
            "bytes of weights, scales and zero points over the packed weights": format_ratio(
                rows, "weight_bytes", weights / 2, digits=3
            ),
        }
    if isinstance(workload, Int4Matmul):
        return {"others for each 16x16x16 in the main loop": format_ratio(rows, "loop_others", 1)}
    if isinstance(workload, Gemm | Conv):
        return {
            "others for each 16x16x32 in the main loop": format_ratio(rows, "loop_others", 1 / 2),
            "LDS conflicts": format_conflicts(rows),
        }
    return {}


def format_stalls(rows: Iterable[Row]) -> str:
    counted = [row for row in rows if row["loops"]]
    stalls, loops = (sum(int(row[key]) for row in counted) for key in ("stalls", "loops"))
    return f"{stalls} of {loops}" if counted else "-"


def format_cell(row: Row, column: str) -> str:
    """Also of a model whose results are wrong."""
    return format_count(float(row[column])) if row[column] else "-"


def tabulate_models(counts: Results) -> str:
    lines = []
    for row in counts.rows:
        if row["workload"] not in BY_NAME and row["launches"]:
            peer = "" if row["compiler"] == "qdq" else f", by {COMPILERS[row['compiler']]}"
            mark = "\\*" if row["status"] == "fails" else ""
            cells = [format_cell(row, key) for key in ("host_bytes", "busiest_bytes", "launches")]
            cells += [
                format_stalls([row]),
                *(format_cell(row, key) for key in ("lone_bytes", "others")),
            ]
            lines.append([f"`{row['workload']}`{peer}{mark}", row["chip"], *cells])
    header = ["Model", "Chip", "Host bytes", "Busiest unit", "Launches", "Stalling loops"]
    return format_table([*header, "Lone workgroup", "Others"], lines)


def tabulate_workloads(
    counts: Results, names: Sequence[str], columns: dict[str, dict[str, str]]
) -> str:
    """The busiest unit and the figures of each workload. `columns` selects rows by their cells."""
    lines = []
    for name in names:
        found = [counts.find(workload=name, **wanted) for wanted in columns.values()]
        cells = [
            {"the busiest unit's bytes": format_least(rows, "busiest_bytes")} for rows in found
        ]
        for own, rows in zip(cells, found):
            if isinstance(BY_NAME[name], Decode):
                own["launches"] = format_least(rows, "launches")
            own |= list_figures(rows)
        for index, title in enumerate(dict.fromkeys(title for own in cells for title in own)):
            label = "" if index else f"`{name}`"
            lines.append([label, title, *(own.get(title, "-") for own in cells)])
    return format_table(["Workload", "Count", *columns], lines, num_labels=2)


def compare(counts: Results, chip: str, metric: str) -> dict[str, float]:
    """QDQ over the best peer, for each workload that both have the count of."""
    ratios = {}
    for name in BY_NAME:
        rows = counts.find(workload=name, chip=chip)
        ours, peers = (
            find_least(
                [row for row in rows if (row["compiler"] == "qdq") == is_ours],
                partial(get_count, column=metric),
            )
            for is_ours in (True, False)
        )
        if not math.isnan(ours / peers):
            ratios[name] = ours / peers
    return ratios


def tabulate_means(counts: Results) -> str:
    def format_mean(ratios: dict[str, float]) -> str:
        return f"{geometric_mean(ratios.values()):.2f} over {len(ratios)}" if ratios else "-"

    lines = [
        [title, *(format_mean(compare(counts, chip, metric)) for chip in PEER_CHIPS)]
        for metric, title in METRICS.items()
    ]
    return format_table(["QDQ over the best peer", *PEER_CHIPS], lines)


def tabulate_loops(counts: Results) -> str:
    """A peer has the setting that stalls least."""
    lines = []
    for compiler, title in COMPILERS.items():
        cells = []
        for chip in MAIN_CHIPS:
            found = (
                counts.find(workload=name, chip=chip, compiler=compiler)
                for name in counts.list_names()
            )
            tried = ([row for row in rows if row["loops"] not in ("", "0")] for rows in found)
            cells.append(
                format_stalls(
                    min(rows, key=lambda row: int(row["stalls"])) for rows in tried if rows
                )
            )
        lines.append([title, *cells])
    return format_table(["Main loops that stall", *MAIN_CHIPS], lines)


def tabulate_headline(counts: Results) -> str:
    decode, prefill = Decode(length=4096).name, Prefill(length=2048).name
    int4 = Int4Matmul(1, 4096, 4096, 128, "f16").name
    # The title, the workload, and a column of the data or one of the workload's figures.
    chosen = [
        ("A token of SmolLM2: bytes between host and card", "smollm2_int4", "host_bytes"),
        ("The same: launches", "smollm2_int4", "launches"),
        ("ResNet-50: the busiest compute unit's bytes", "resnet50_qdq", "busiest_bytes"),
        (
            "int8 GEMM, 4096 cubed: the busiest unit's bytes",
            Gemm(4096, 4096, 4096).name,
            "busiest_bytes",
        ),
        ("Decoding attention, 4,096 tokens: the busiest unit's bytes", decode, "busiest_bytes"),
        ("Causal attention, 2,048 tokens: {}", prefill, "matrix work over the needed"),
        ("The same: {}", prefill, "vector instructions for each needed 16x16x16"),
        ("int4 decoding matmul: {}", int4, "vector instructions a weight"),
    ]
    lines = []
    for title, name, count in chosen:
        found = [
            counts.find(workload=name, chip=PEER_CHIPS[0], compiler=each) for each in COMPILERS
        ]
        cells = [
            format_least(rows, count) if count in COLUMNS else list_figures(rows).get(count, "-")
            for rows in found
        ]
        lines.append([title.format(count), *cells])
    return format_table([f"On {PEER_CHIPS[0]}", *COMPILERS.values()], lines)


def tabulate_seconds(seconds: Results) -> str:
    lines = [
        [f"`{name}`"]
        + [
            "".join(row["wall_seconds"] for row in seconds.find(workload=name, compiler=each))
            or "-"
            for each in ("qdq", "iree")
        ]
        for name in seconds.list_names()
    ]
    return format_table(["Seconds to compile", "QDQ", "IREE"], lines)


def list_misses(counts: Results) -> str:
    """Where no setting of a compiler gives right results."""
    chips: dict[tuple[str, str], list[Row]] = {}
    for row in counts.rows:
        place = {key: row[key] for key in ("workload", "chip", "compiler")}
        tried = counts.find(**place)
        if row is tried[0] and all(each["status"] == "fails" for each in tried):
            chips.setdefault((row["compiler"], row["workload"]), []).append(row)
    lines = [
        f"- {COMPILERS[compiler]} fails on `{name}`, {', '.join(row['chip'] for row in rows)}: "
        f"`{rows[0]['error'].replace('`', '')}`"
        for (compiler, name), rows in chips.items()
    ]
    return "\n".join(lines) or "- None."


def summarize_spills(counts: Results) -> str:
    rows = [row for row in counts.find(compiler="qdq") if row["kernels"]]
    kernels, spills = (sum(int(row[key]) for row in rows) for key in ("kernels", "spills"))
    return f"Of QDQ's {kernels:,} kernels for all of these, {spills} spill or use scratch."


def draw_chart(counts: Results) -> str:
    """A row for each workload, and a panel for each metric, on a logarithmic axis."""
    left, width, gap, top, step, octaves = 250, 280, 40, 64, 13, 3
    colours = dict(zip(PEER_CHIPS, ("#1f6fb4", "#d9730d")))
    names = [name for name in BY_NAME if counts.find(workload=name)]
    bottom = top + step * len(names)
    shapes = ['<rect width="100%" height="100%" fill="white"/>']

    def add_text(x: float, y: float, text: str, anchor: str = "middle", fill: str = "#222") -> None:
        shapes.append(f'<text x="{x}" y="{y}" text-anchor="{anchor}" fill="{fill}">{text}</text>')

    add_text(left, 18, "QDQ over the best peer; left of 1 is less work", "start")
    for index, (chip, colour) in enumerate(colours.items()):
        add_text(left - 90 + 70 * index, 18, f"&#9679; {chip}", "end", colour)
    for row, name in enumerate(names):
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
        ratios = {chip: compare(counts, chip, metric) for chip in colours}
        for row, name in enumerate(names):
            for chip, colour in colours.items():
                if ratio := ratios[chip].get(name):
                    x = middle + max(-1, min(1, math.log2(ratio) / octaves)) * width / 2
                    place = f'cx="{x:.1f}" cy="{top + step * row + 6}"'
                    shapes.append(f'<circle {place} r="4" fill="{colour}" opacity=".8"/>')
    size = f'width="{left + 2 * width + gap + 20}" height="{bottom + 10}"'
    start = (
        f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="11">'
    )
    return "\n".join([start, *shapes, "</svg>\n"])


def write(folder: Path, page: Path | None) -> None:
    """Prints the tables, or puts them in the page and the chart beside it."""
    counts = Results(folder / "gpu-counts.csv")
    chips = {chip: {"chip": chip, "compiler": "qdq"} for chip in MAIN_CHIPS}
    peers = {title: {"chip": PEER_CHIPS[0], "compiler": each} for each, title in COMPILERS.items()}
    attention = [name for name, each in BY_NAME.items() if isinstance(each, Attention)]
    matmuls = [Gemm(4096, 4096, 4096).name, Gemm(512, 1024, 1024).name]
    matmuls += [Int4Matmul(m, 4096, 4096, 128, "f16").name for m in (1, 512)]
    others = {title: peers[title] for title in ("Triton", "AITER")}
    tables = {
        "gpu-models": tabulate_models(counts),
        "gpu-attention": tabulate_workloads(counts, attention, chips | others),
        "gpu-matmuls": tabulate_workloads(counts, matmuls, peers),
        "gpu-means": tabulate_means(counts),
        "gpu-loops": tabulate_loops(counts),
        "gpu-spills": summarize_spills(counts),
        "gpu-misses": list_misses(counts),
        "gpu-seconds": tabulate_seconds(Results(folder / "gpu-seconds.csv")),
    }
    if not page:
        print("\n\n".join(tables.values()))
        return
    fill_page(page, tables)
    page.with_name(CHART).write_text(draw_chart(counts))


def write_headline(folder: Path, readme: Path) -> None:
    fill_page(readme, {"gpu-headline": tabulate_headline(Results(folder / "gpu-counts.csv"))})
