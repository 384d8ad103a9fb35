"""Writes the times that cpu.py measures to data files."""

import math
from dataclasses import dataclass
from pathlib import Path

from tables import write_rows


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


def show(number: float) -> str:
    """Three significant digits."""
    return f"{number:.{max(2 - math.floor(math.log10(number)), 0)}f}"


def compare_with_limit(report: Report, result: Result) -> str:
    """The share of the limit that QDQ reaches, or its rate where that is bound by memory."""
    if result.kind in ("model", "network"):
        return ""
    if result.kind == "conversion" or "_1x4096x" in result.name:
        return f"{result.bytes / result.qdq / 1e6:.0f} GB/s"
    limit = report.limits[str(result.threads)]["f32" if "int4_f" in result.name else "int8"]
    return f"{2 * result.multiply_adds / result.qdq / 1e6 / limit:.0%}" if limit else ""


def write(report: Report, folder: Path) -> None:
    times = [
        {
            "workload": each.name,
            "kind": each.kind,
            "threads": each.threads,
            "qdq_ms": show(each.qdq),
            "ort_ms": show(each.peer),
            "speedup": f"{each.speedup:.3f}",
            "least_speedup": f"{each.spread[0]:.2f}",
            "greatest_speedup": f"{each.spread[1]:.2f}",
            "rate": compare_with_limit(report, each),
            "note": each.note,
        }
        for each in report.results
    ]
    write_rows(folder / "cpu-times.csv", times)
    limits = [
        {"threads": threads}
        | {key: f"{rates[key]:.0f}" for key in ("int8", "f32", "read", "write")}
        | {"ort_version": report.peer_version}
        for threads, rates in report.limits.items()
    ]
    write_rows(folder / "cpu-limits.csv", limits)
