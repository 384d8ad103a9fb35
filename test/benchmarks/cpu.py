# RUN: rm -rf %t && env PYTHONPATH=%source/benchmarks %python -B %s %t | FileCheck %s
"""Takes made-up times through the CPU benchmark's data files to its summary."""

import sys
from pathlib import Path

import cpu_page
import cpu_report
from cpu_report import Report, Result

folder = Path(sys.argv[1])
results = [
    Result("gemm_a", "gemm", 1, 1, 2, (1.5, 3), 10**8, 0, ""),
    Result("gemm_b", "gemm", 1, 1, 8, (7, 9), 10**8, 0, "QDQ is off, by far"),
]
limits = {"1": {"int8": 400.0, "f32": 100.0, "read": 30.0, "write": 20.0}}
cpu_report.write(Report(results, limits, "1.0"), folder)
print((folder / "cpu-times.csv").read_text())
cpu_page.write(folder, None)

# CHECK: gemm_a,gemm,1,1.00,2.00,2.000,1.50,3.00,50%,
# CHECK: | int8 GEMM | **4.00** | 2.00 |
# CHECK: - `gemm_b`: QDQ is off, by far.
