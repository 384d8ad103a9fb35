# RUN: rm -rf %t && env PYTHONPATH=%source/benchmarks %python -B %s %t | FileCheck %s
# RUN: %python -B %source/benchmarks/cpu.py gemm_u8_128 --peers ort --target=cpu --threads=1 \
# RUN:   --rounds=1 --build=%build --work=%t/work 2>&1 | FileCheck %s --check-prefix=LAYER
# LAYER: gemm_u8_128x384x1536 cpu:{{.*}} 1 qdq {{.*}} ort {{.*}} ms
"""Takes made-up times through the CPU benchmark's data files to its summary, and times a layer."""

import sys
from pathlib import Path

import cpu_page
import cpu_report
from cpu_report import Report, Result

folder = Path(sys.argv[1])
limits = {"1": {"int8": 400.0, "f32": 100.0, "read": 30.0, "write": 20.0}}
setup = {"cpu": "A chip", "best_target": "cpu:avxvnni", "ort": "1.0"}
best, lesser = ("gemm", "cpu:avxvnni", 1, [1, 1, 1]), ("gemm", "cpu:avx2", 1, [1, 1, 1])


def write(*results, **changes):
    cpu_report.write(Report(list(results), limits, setup | changes), folder)


write(Result("gemm_of_another_cpu", *best, {"ort": [1]}), cpu="Another chip")
write(
    Result("gemm_a", *best, {"ort": [5], "openvino": [1.5, 2, 3]}, multiply_adds=10**8),
    Result("gemm_b", *best, {"ort": [100]}),
    Result("gemm_a", *lesser, {"ort": [0.5], "openvino": [3]}, unheld=["ort"]),
    Result("lonely", "model", *best[1:], {}, notes=["OpenVINO cannot run it (no Loop)"]),
)
write(Result("gemm_b", *best, {"ort": [8]}, notes=["ONNX Runtime saturates (off by 9)"]))
print((folder / "cpu-times.csv").read_text())
cpu_page.write(folder, None)

# CHECK-NOT: gemm_of_another_cpu
# CHECK:      gemm_a,gemm,cpu:avxvnni,1,1.00,5.00,2.00,,2.000,1.500,3.000,50%,
# CHECK-NEXT: gemm_b,gemm,cpu:avxvnni,1,1.00,8.00,,,8.000,
# CHECK: Measured on A chip
# CHECK:      | int8 GEMM | `cpu:avxvnni` | **4.00** | 2.00 |
# CHECK-NEXT: | int8 GEMM | `cpu:avx2` | **3.00** | 3.00 |
# CHECK: | `lonely` | `cpu:avxvnni` | 1 | 1.00 | - | - | - |
# CHECK:      - On `cpu:avxvnni`, ONNX Runtime saturates: `gemm_b`.
# CHECK-NEXT: - On `cpu:avxvnni`, OpenVINO cannot run: `lonely`.
