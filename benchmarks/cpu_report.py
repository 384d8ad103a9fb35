"""Writes the times that cpu.py measures to data files."""

import math
import statistics
from dataclasses import dataclass, field
from pathlib import Path

from tables import read_rows, write_rows

# Each peer's name in the data files and in flags, and its name for readers.
PEERS = {"ort": "ONNX Runtime", "openvino": "OpenVINO", "llama": "llama.cpp"}


@dataclass
class Result:
    name: str
    # "model", "network", "decoder", "conversion", or the first word of another workload's name.
    kind: str
    target: str
    threads: int
    # The milliseconds of each round.
    qdq: list[float]
    peers: dict[str, list[float]]
    # The peers that had more instructions than the target. They count only if no other ran.
    unheld: list[str] = field(default_factory=list)
    multiply_adds: int = 0
    bytes: int = 0
    notes: list[str] = field(default_factory=list)

    @property
    def ratios(self) -> tuple[float, float, float] | None:
        """The speed-up over the fastest peer, and its least and greatest value in a round."""
        held = [times for name, times in self.peers.items() if name not in self.unheld]
        if not self.peers:
            return None
        peer = min(held or self.peers.values(), key=statistics.median)
        each = [other / own for own, other in zip(self.qdq, peer)]
        return statistics.median(peer) / statistics.median(self.qdq), min(each), max(each)

    def __str__(self) -> str:
        times = "".join(
            f" {name} {show(statistics.median(each)):>6}"
            for name, each in {"qdq": self.qdq, **self.peers}.items()
        )
        ratios = "{:.2f}x ({:.2f} to {:.2f})".format(*self.ratios) if self.ratios else ""
        notes = "; ".join(self.notes)
        return f"{self.name:34} {self.target} {self.threads}{times} ms {ratios} {notes}"


@dataclass
class Report:
    results: list[Result]
    # For each number of threads, what cpu_limits.c prints. It uses the host's best set.
    limits: dict[str, dict[str, float]]
    # The host's `cpu` and `best_target`, and the peers' versions.
    setup: dict[str, str]


def show(number: float) -> str:
    """Three significant digits."""
    return f"{number:.{max(2 - math.floor(math.log10(number)), 0)}f}"


def compare_with_limit(report: Report, result: Result) -> str:
    """The share of the limit that QDQ reaches, or its rate where that is bound by memory."""
    time = statistics.median(result.qdq)
    if result.kind == "conversion" or "_1x4096x" in result.name:
        return f"{result.bytes / time / 1e6:.0f} GB/s"
    if not result.multiply_adds or result.target != report.setup["best_target"]:
        return ""
    is_float = "int4_f" in result.name or result.kind == "attention"
    limit = report.limits[str(result.threads)]["f32" if is_float else "int8"]
    return f"{2 * result.multiply_adds / time / 1e6 / limit:.0%}" if limit else ""


def make_row(report: Report, result: Result) -> dict[str, str]:
    times = {"qdq": result.qdq} | {name: result.peers.get(name, []) for name in PEERS}
    ratios = [f"{ratio:.3f}" for ratio in result.ratios] if result.ratios else [""] * 3
    return {
        "workload": result.name,
        "kind": result.kind,
        "target": result.target,
        "threads": str(result.threads),
        **{f"{name}_ms": show(statistics.median(t)) if t else "" for name, t in times.items()},
        **dict(zip(("speedup", "least_speedup", "greatest_speedup"), ratios)),
        "rate": compare_with_limit(report, result),
        "note": "; ".join(result.notes),
    }


def write(report: Report, folder: Path) -> None:
    """Keeps the rows that were not measured again, if they are of the same CPU."""
    times_file, setup_file = folder / "cpu-times.csv", folder / "cpu-setup.csv"
    setup = read_rows(setup_file)[0] if setup_file.exists() else {}
    is_same_cpu = setup.get("cpu") == report.setup["cpu"]
    rows = read_rows(times_file) if is_same_cpu else []
    rows += [make_row(report, each) for each in report.results]
    newest = {(row["workload"], row["target"], row["threads"]): row for row in rows}
    write_rows(times_file, list(newest.values()))
    write_rows(setup_file, [(setup if is_same_cpu else {}) | report.setup])
    limits = [
        {"threads": threads} | {key: f"{rate:.0f}" for key, rate in rates.items()}
        for threads, rates in report.limits.items()
    ]
    write_rows(folder / "cpu-limits.csv", limits)
