# RUN: rm -rf %t
# RUN: %python -B %source/benchmarks/gpu.py gemm_i8_128 decode_f16_9x3 --compiler=qdq \
# RUN:   --chip=gfx942 --bin=%build/bin --work=%t | FileCheck %s
#
# The same as a whole model, with a tolerance that nothing meets.
# RUN: mkdir -p %t/models/strict
# RUN: cp -r %t/gemm_i8_128x384x1536 %t/models/strict/test_data_set_0
# RUN: cp %t/gemm_i8_128x384x1536/model.onnx %t/models/strict
# RUN: echo -1 > %t/models/strict/tolerance.txt
# RUN: not %python -B %source/benchmarks/gpu.py strict --compiler=qdq --models=%t/models \
# RUN:   --chip=gfx1100 --bin=%build/bin --work=%t
#
# RUN: cp %source/docs/Performance.md %t
# RUN: %python -B %source/benchmarks/gpu.py --step=report --work=%t --page=%t/Performance.md
# RUN: FileCheck %s --check-prefix=PAGE < %t/Performance.md
# RUN: FileCheck %s --check-prefix=ROWS < %t/results/gpu-counts.csv
# RUN: env PYTHONPATH=%source/benchmarks %python -B %s
"""Runs the GPU benchmark without its peers, and gives its checks wrong results."""

# CHECK:      decode_f16_9x3x64_2048_of_2048 gfx942
# CHECK-NEXT: qdq busiest_bytes {{.*}} over the live cache 1.{{.*}} default{{$}}
# CHECK-NEXT: gemm_i8_128x384x1536 gfx942
# CHECK-NEXT: qdq busiest_bytes {{.*}} default{{$}}

# PAGE: | `strict`\* | gfx1100 | 246k | {{[0-9.]+k}} | 1 |
# PAGE: | `decode_f16_9x3x64_2048_of_2048` | the busiest unit's bytes | {{[0-9.]+k}} | - |
# PAGE: - QDQ fails on `strict`, gfx1100: `wrong results

# The cache is a state, so only the token's own 3,076 bytes cross to and from the host.
# ROWS:      workload,chip,compiler,version,setting,status,sample,host_bytes,
# ROWS-NEXT: decode_f16_9x3x64_2048_of_2048,gfx942,qdq,,default,right,,30{{[78][0-9]}},
# ROWS-NEXT: gemm_i8_128x384x1536,gfx942,qdq,,default,right,8,

import numpy as np
from bundles import Failure, check_elements

EXPECTED = np.arange(1, 101, dtype=np.float32)


def is_accepted(actual, share):
    try:
        check_elements(actual, EXPECTED, 1, share)
    except Failure:
        return False
    return True


sample = np.where(EXPECTED <= 50, EXPECTED, 0)
assert is_accepted(EXPECTED + 1, share=1)
assert is_accepted(sample, share=0.5)
assert not is_accepted(sample, share=1)
assert not is_accepted(np.where(sample == 7, 9, sample), share=0.5)
assert not is_accepted(np.where(sample == 7, np.nan, sample), share=0.5)
assert not is_accepted(np.where(sample <= 5, sample, 0), share=0.5)
