"""Holds the compiler's cost model to the formula that the script fits, and tests the fit."""

# RUN: %python %s %t

import re
import subprocess
import sys
from pathlib import Path

import numpy as np

sys.path.append(str(Path(__file__).parents[2] / "benchmarks"))
from fit_cost_model import SIZES, TERMS, combine, count_work, read_rates

SCRIPT = Path(__file__).parents[2] / "benchmarks/fit_cost_model.py"
folder = Path(sys.argv[1])
folder.mkdir(parents=True, exist_ok=True)

MATMUL = """
func.func @main(%a: tensor<{m}x{k}xi8>, %b: tensor<{n}x{k}xi8>) -> tensor<{m}x{n}xi32> {{
  %zeros = arith.constant dense<0> : tensor<{m}x{n}xi32>
  %0 = linalg.matmul indexing_maps = [affine_map<(m, n, k) -> (m, k)>,
      affine_map<(m, n, k) -> (n, k)>, affine_map<(m, n, k) -> (m, n)>]
      ins(%a, %b : tensor<{m}x{k}xi8>, tensor<{n}x{k}xi8>)
      outs(%zeros : tensor<{m}x{n}xi32>) -> tensor<{m}x{n}xi32>
  return %0 : tensor<{m}x{n}xi32>
}}"""


def get_remarks(chip, m, n, k):
    command = ["qdq-opt", f"--qdq-to-plan=chip={chip}", "--remarks-filter-passed=qdq"]
    source = MATMUL.format(m=m, n=n, k=k)
    return subprocess.run(command, input=source, capture_output=True, text=True, check=True).stderr


def check_formula(chip, units, timed_chip, m, n, k):
    """The script has no term for other instructions or for LDS, and takes the compiler's."""
    remarks = get_remarks(chip, m, n, k)
    tile = [int(size) for size in re.search(r"tile = \[(.*?)\]", remarks)[1].split(",")]
    parts = int((re.search(r"Parts=(\d+)", remarks) or [0, 1])[1])
    theirs = {x.lower(): float(y) for x, y in re.findall(r"Estimate(\w*)=([\d.]+)", remarks)}
    work = count_work(chip, units, "i8", np.array([[m, n, k, *tile, parts]], float))
    ours = work / read_rates()[timed_chip]
    # Unlike the timed kernels, ours may have too few waves for a compute unit's SIMDs.
    waves = np.prod([int(x) for x in re.search(r"waves = \[(.*?)\]", remarks)[1].split(",")])
    waves *= -(-int(re.search(r"(\d+) workgroups", remarks)[1]) // units)
    simds = 4 if chip.startswith("gfx9") else 2
    ours[0, TERMS.index("matrix")] *= np.ceil(waves / simds) * simds / waves
    for term, time in zip(TERMS[1:], ours[0, 1:], strict=True):
        assert np.isclose(theirs[term], time, atol=1e-3), (chip, term, time, remarks)
    [total] = combine(np.insert(ours, 1, [[theirs["others"]], [theirs["lds"]]], axis=1))
    assert np.isclose(theirs[""], total, atol=1e-2), (chip, total, remarks)
    assert "the next best tile" in remarks, remarks
    return parts


for chip in (
    ("gfx942", 304, "gfx942"),
    ("gfx950", 256, "gfx950"),
    ("gfx1100", 96, "gfx1101"),
    ("gfx1201", 64, "gfx1201"),
):
    assert check_formula(*chip, 500, 1000, 2048) == 1
    assert check_formula(*chip, 16, 64, 262144) > 1

# Times that the formula gives, with 3% of noise, lead back to its rates.
rng = np.random.default_rng(0)
sizes = 2.0 ** rng.integers([0, 6, 7, 4, 4, 6, 0], [13, 14, 14, 9, 9, 9, 1], (300, 7))
rates = np.array([0.25, 1000, 40e3, 8e3, 3, 7e3])
times = combine(count_work("gfx942", 304, "i8", sizes) / rates) * rng.normal(1, 0.03, len(sizes))
rows = [["chip", "cus", "type", "family", *SIZES, "us"]]
rows += [["gfx942", 304, "i8", "made", *row, time] for row, time in zip(sizes, times, strict=True)]
(folder / "made.tsv").write_text("".join("\t".join(map(str, row)) + "\n" for row in rows))

command = [sys.executable, SCRIPT, f"--timings={folder}", f"--write={folder / 'rates.inc'}"]
printed = subprocess.run(command, capture_output=True, text=True, check=True).stdout
assert 1 < float(re.search(r"300 +([\d.]+)%", printed)[1]) < 3, printed
assert np.allclose(read_rates(folder / "rates.inc")["gfx942"], rates, rtol=0.1)

(folder / "made.tsv").write_text("chip\tus\ngfx942\t1\n")
refused = subprocess.run(command, capture_output=True, text=True, check=False)
assert refused.returncode == 1 and "made.tsv has no column K" in refused.stderr, refused.stderr
