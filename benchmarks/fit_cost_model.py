#!/usr/bin/env python3
"""Fits the GPU cost model to matmul times that were measured on cards.

FOLDER holds tab-separated files with a row for each time, under this header. Lines that start
with # are skipped, and so are files that have no column `us`.

    chip  cus  type  family  M  N  K  tile_m  tile_n  tile_k  split_k  us

The rows that agree in the first four, up to the family's first _, are a table. Each table gets a
fit of its own, and the compiler takes that of each chip's largest one.
"""

import argparse
import csv
import re
import sys
import zlib
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]
Row = dict[str, str]

CONSTANTS = Path(__file__).resolve().parents[1] / "lib/Conversion/LinalgToGPU/Matmul/Rates.inc"
HEADER = """\
// Written by benchmarks/fit_cost_model.py. TimeModel.cpp says what a row means.
"""

# The multiply-adds on bytes that a compute unit's matrix instructions do in a cycle.
PEAKS = {"gfx90a": 512, "gfx942": 2048, "gfx950": 4096, "gfx11": 256, "gfx12": 1024}
OPERAND_BYTES = {"i8": 1, "f8": 1, "f8b": 1, "f4": 0.5}
RESULT_BYTES = 2
SIZES = "M", "N", "K", "tile_m", "tile_n", "tile_k", "split_k"
TERMS = "launch", "matrix", "unit", "memory", "latency", "epilogue"
# Where the search starts, and where a rate stays that no row depends on.
FIRST_GUESS = np.array([0.3, 1500, 50e3, 15e3, 5, 10e3])
MIN_ROWS, FOLDS = 25, 5


def count_work(chip: str, units: int, kind: str, sizes: Array) -> Array:
    """For each row of `sizes`, the amount of work in each of TERMS on the busiest compute unit."""
    m, n, k, tile_m, tile_n, tile_k, parts = sizes.T
    width = OPERAND_BYTES[kind]
    peak = next(peak for name, peak in PEAKS.items() if chip.startswith(name)) / width
    workgroups = np.ceil(np.ceil(m / tile_m) * np.ceil(n / tile_n) * parts / units)
    trips = np.ceil(k / parts / tile_k)
    rows, columns = np.minimum(m, tile_m), np.minimum(n, tile_n)
    return np.column_stack(
        [
            np.ones_like(m),
            workgroups * tile_m * tile_n * trips * tile_k / peak,
            workgroups * (rows + columns) * trips * tile_k * width,
            ((m + n) * k * width + m * n * parts * RESULT_BYTES) / units,
            trips,
            workgroups * rows * columns,
        ]
    )


def combine(times: Array) -> Array:
    """Adds the first and the last column to the others, which overlap, but not perfectly."""
    total: Array = times[:, 0] + np.cbrt((times[:, 1:-1] ** 3).sum(axis=1)) + times[:, -1]
    return total


def fit(work: Array, measured: Array) -> Array:
    """The rates with the least absolute error in log time, by reweighted Gauss-Newton steps."""
    prior, damping, noise, nudge = 0.3, 1.3, 0.03, 1e-5

    def get_errors(logs: Array) -> Array:
        return np.log(combine(work / (FIRST_GUESS * np.exp(logs))) / measured)

    logs, identity = np.zeros(len(TERMS)), np.eye(len(TERMS))
    for _ in range(40):
        errors = get_errors(logs)
        slopes = np.column_stack([get_errors(logs + nudge * x) - errors for x in identity]) / nudge
        weighted = slopes.T / np.maximum(np.abs(errors), noise)
        matrix = weighted @ slopes + damping * identity
        logs -= np.linalg.solve(matrix, weighted @ errors + prior * logs).clip(-0.5, 0.5)
    rates: Array = FIRST_GUESS * np.exp(logs)
    return rates


@dataclass
class Table:
    chip: str
    units: int
    kind: str
    family: str
    rows: list[Row]

    def fit(self) -> tuple[Array, float]:
        """The rates, and the median error on shapes that were held out of a fit."""
        sizes = np.array([[float(row[key]) for key in SIZES] for row in self.rows])
        measured = np.array([float(row["us"]) for row in self.rows])
        if not ((sizes > 0).all() and (measured > 0).all()):
            raise ValueError(f"expected sizes and times above 0 for {self.chip}")
        work = count_work(self.chip, self.units, self.kind, sizes)
        shapes = [",".join(row[key] for key in "MNK") for row in self.rows]
        folds = np.array([zlib.crc32(shape.encode()) % FOLDS for shape in shapes])
        errors = np.zeros_like(measured)
        for held in (folds == fold for fold in range(FOLDS)):
            rates = fit(work[~held], measured[~held])
            errors[held] = combine(work[held] / rates) / measured[held] - 1
        return fit(work, measured), float(np.median(np.abs(errors)))


def read_tables(folder: Path) -> list[Table]:
    """From the smallest to the largest."""
    groups = defaultdict(list)
    for path in sorted(folder.glob("*.tsv")):
        lines = [line for line in path.read_text().splitlines() if not line.startswith("#")]
        for row in csv.DictReader(lines, delimiter="\t", restval=""):
            if "us" not in row:
                break
            if missing := {"chip", "cus", "type", "family", *SIZES} - set(row):
                raise ValueError(f"{path} has no column {min(missing)}")
            if not row["chip"].startswith(tuple(PEAKS)) or row["type"] not in OPERAND_BYTES:
                raise ValueError(f"{path}: no peak is known for {row['type']} on {row['chip']}")
            key = row["chip"], int(row["cus"]), row["type"], row["family"].split("_")[0]
            groups[key].append(row)
    tables = [Table(*key, rows) for key, rows in groups.items() if len(rows) >= MIN_ROWS]
    if not tables:
        raise ValueError(f"{folder} has no table of {MIN_ROWS} times or more")
    return sorted(tables, key=lambda table: len(table.rows))


def read_rates(path: Path = CONSTANTS) -> dict[str, Array]:
    rows = re.findall(r'^\{"(\w+)", (.*)\},$', path.read_text(), re.MULTILINE)
    return {chip: np.array(rates.split(", "), float) for chip, rates in rows}


def write_rates(path: Path, rates: dict[str, Array]) -> None:
    def spell(rate: float) -> str:
        return f"{float(f'{rate:.3g}'):g}"

    rows = [f'{{"{chip}", {", ".join(map(spell, own))}}},\n' for chip, own in sorted(rates.items())]
    path.write_text(HEADER + "".join(rows))


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--timings", type=Path, required=True, metavar="FOLDER")
    parser.add_argument(
        "--write",
        type=Path,
        nargs="?",
        const=CONSTANTS,
        metavar="FILE",
        help="update these chips' rates, by default in the compiler's source",
    )
    options = parser.parse_args()
    try:
        tables = read_tables(options.timings)
        rates = read_rates(options.write) if options.write and options.write.exists() else {}
        print(f"{'chip':8}{'units':>6}  {'type':5}{'family':9}{'rows':>5}{'held-out error':>16}")
        for table in tables:
            rates[table.chip], error = table.fit()
            name = f"{table.chip:8}{table.units:6}  {table.kind:5}{table.family:9}"
            print(f"{name}{len(table.rows):5}{error:16.1%}")
        if options.write:
            write_rates(options.write, rates)
    except (OSError, ValueError) as error:
        print(f"error: {error}", file=sys.stderr)
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
