"""Makes the summary and the chart of docs/Performance.md from the data files."""

import math
from pathlib import Path
from statistics import geometric_mean

from gpu_results import COMPILERS, MAIN_CHIPS
from tables import Row, fill_page, format_count, format_table, read_rows

METRICS = {"others": "Non-matrix instructions", "bytes": "Global bytes"}
CHART = "gpu-kernels.svg"


def compare(kernels: list[Row], chip: str, metric: str) -> dict[str, float]:
    """QDQ over the better peer, for each workload that both have computed."""
    ours: dict[str, float] = {}
    peers: dict[str, float] = {}
    for each in kernels:
        if each["chip"] == chip and each["status"] != "fails":
            least, name = ours if each["compiler"] == "qdq" else peers, each["workload"]
            least[name] = min(least.get(name, math.inf), float(each[metric]))
    return {name: count / peers[name] for name, count in ours.items() if name in peers}


def tabulate_means(kernels: list[Row], filled: list[Row]) -> str:
    rows = []
    for chip in MAIN_CHIPS:
        columns = [compare(kernels, chip, metric).values() for metric in METRICS]
        means = [f"{geometric_mean(ratios):.2f}" if ratios else "-" for ratios in columns]
        rows.append([f"{chip}, any tile", str(len(columns[0])), *means])
    for each in filled:
        title = f"{each['chip']}, tiles that fill the chip"
        rows.append([title, each["workloads"], *(each[metric] for metric in METRICS)])
    return format_table(["QDQ over the better peer", "Workloads", *METRICS.values()], rows)


def tabulate_figures(figures: list[Row]) -> str:
    """Those of the matmuls."""
    rows = [
        [f"`{each['workload']}`: {each['figure']}", *(each[compiler] for compiler in COMPILERS)]
        for each in figures
        if "quantize" not in each["workload"]
    ]
    return format_table([f"On {MAIN_CHIPS[0]}", *COMPILERS.values()], rows)


def format_cell(model: Row, key: str) -> str:
    if not (cell := model.get(key)):
        return "-"
    mark = "\\*" if key == "launches" and model["status"] != "right" else ""
    return (format_count(float(cell)) if key in METRICS else cell) + mark


def tabulate_models(models: list[Row]) -> str:
    rows = []
    for name in dict.fromkeys(each["workload"] for each in models):
        found = {each["compiler"]: each for each in models if each["workload"] == name}
        cells = [
            " / ".join(format_cell(found.get(compiler, {}), key) for compiler in ("qdq", "iree"))
            for key in ("launches", "others", "bytes", "wall_seconds")
        ]
        rows.append([f"`{name}`", *cells])
    header = [f"QDQ / IREE on {MAIN_CHIPS[0]}", "Launches", "Others", "Bytes", "Compile seconds"]
    return format_table(header, rows)


def list_misses(rows: list[Row]) -> str:
    lines = []
    for each in rows:
        compiler, place = COMPILERS[each["compiler"]], f"`{each['workload']}`, {each['chip']}"
        if each["status"] == "fails":
            cause = each["error"].replace("`", "'")
            lines.append(f"- {compiler} fails on {place}: `{cause}`")
        elif each["status"] == "unchecked":
            lines.append(f"- {compiler} is not checked on {place}")
    return "\n".join(lines) or "- None."


def summarize_spills(spills: list[Row]) -> str:
    kernels, spilling = (
        sum(int(each[key]) for each in spills) for key in ("kernels", "spilling_kernels")
    )
    return f"Of {kernels:,} kernels for {len(spills)} chips, {spilling} spill or use scratch."


def draw_chart(kernels: list[Row]) -> str:
    """A row for each workload, and a panel for each metric, on a logarithmic axis."""
    left, width, gap, top, step, octaves = 250, 280, 40, 64, 13, 3
    colours = dict(zip(MAIN_CHIPS, ("#1f6fb4", "#d9730d")))
    names = dict.fromkeys(each["workload"] for each in kernels)
    bottom = top + step * len(names)
    shapes = ['<rect width="100%" height="100%" fill="white"/>']

    def add_text(x: float, y: float, text: str, anchor: str = "middle", fill: str = "#222") -> None:
        shapes.append(f'<text x="{x}" y="{y}" text-anchor="{anchor}" fill="{fill}">{text}</text>')

    add_text(left, 18, "QDQ over the better of Triton and IREE; left of 1 is less work", "start")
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
        ratios = {chip: compare(kernels, chip, metric) for chip in colours}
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
    """Prints the summary, or puts it in the page and the chart beside it."""
    kernels, filled, figures, models, spills = (
        read_rows(folder / f"gpu-{name}.csv")
        for name in ("kernels", "filled", "figures", "models", "spills")
    )
    tables = {
        "gpu-means": tabulate_means(kernels, filled),
        "gpu-figures": tabulate_figures(figures),
        "gpu-models": tabulate_models(models),
        "gpu-misses": list_misses(kernels + models),
        "gpu-spills": summarize_spills(spills),
    }
    if not page:
        print("\n\n".join(tables.values()))
        return
    fill_page(page, tables)
    page.with_name(CHART).write_text(draw_chart(kernels))
