# RUN: rm -rf %t && mkdir %t && cd %t && %python %s --device=reference
# RUN: cd %t && %python %s --device=cpu
# RUN: cd %t && %python %s %gpu(gfx1100)
"""Each rounding mode of `arith.truncf`, against a search in the sorted values of the format."""

import subprocess
import sys
from pathlib import Path

import ml_dtypes
import numpy as np

FORMATS = {
    "f16": np.float16,
    "bf16": ml_dtypes.bfloat16,
    "f8E4M3FN": ml_dtypes.float8_e4m3fn,
    "f8E5M2FNUZ": ml_dtypes.float8_e5m2fnuz,
    "f4E2M1FN": ml_dtypes.float4_e2m1fn,
}
MODES = ["downward", "upward", "toward_zero", "to_nearest_away", "to_nearest_even"]


def list_magnitudes(dtype):
    """From zero to the largest, and then the one that would follow."""
    codes = np.arange(2 ** (ml_dtypes.finfo(dtype).bits - 1), dtype=f"u{np.dtype(dtype).itemsize}")
    values = codes.view(dtype).astype(np.float64)
    values = values[np.isfinite(values)]
    return np.append(values, 2 * values[-1] - values[-2])


def round_to(dtype, x, mode):
    magnitudes, size = list_magnitudes(dtype), np.abs(x)
    below = np.minimum(np.searchsorted(magnitudes, size, side="right") - 1, len(magnitudes) - 2)
    low, high = magnitudes[below], magnitudes[below + 1]
    goes_out = {
        "downward": x < 0,
        "upward": x > 0,
        "toward_zero": False,
        "to_nearest_away": 2 * size >= low + high,
        "to_nearest_even": (2 * size > low + high) | (2 * size == low + high) & (below % 2 == 1),
    }[mode]
    rounded = np.where(np.isinf(x), x, np.copysign(np.where(goes_out & (size > low), high, low), x))
    return rounded.astype(dtype).astype(np.float64)


def pick_inputs(dtype, source):
    """Values of the format, the ties between them, and their neighbours in `source`."""
    magnitudes = list_magnitudes(dtype)
    picked = np.r_[0:3, -4:-1, 0 : len(magnitudes) - 1 : len(magnitudes) // 9 | 1]
    low, high = magnitudes[:-1][picked], magnitudes[1:][picked]
    x = np.r_[low, (low + high) / 2, magnitudes[-2:], magnitudes[-1] * 3, np.inf].astype(source)
    x = np.r_[x, np.nextafter(x, source(0)), np.nextafter(x, source(np.inf))]
    return np.r_[x, -x]


def check(source, name, cases):
    inputs = [pick_inputs(FORMATS[target], source) for target, _ in cases]
    lines, types = [], [f"tensor<{len(x)}x{name}>" for x in inputs]
    for i, (x, (target, mode)) in enumerate(zip(inputs, cases, strict=True)):
        narrow = f"tensor<{len(x)}x{target}>"
        lines.append(f"%n{i} = arith.truncf %x{i} {mode} : {types[i]} to {narrow}")
        lines.append(f"%y{i} = arith.extf %n{i} : {narrow} to {types[i]}")
        np.save(f"x{i}.npy", x)
    arguments = ", ".join(f"%x{i}: {type}" for i, type in enumerate(types))
    lines.append(f"return {', '.join(f'%y{i}' for i in range(len(cases)))} : {', '.join(types)}")
    body = "\n".join(lines)
    Path("m.mlir").write_text(f"func.func @main({arguments}) -> ({', '.join(types)}) {{{body}}}")
    flags = [f"--input=x{i}.npy" for i in range(len(cases))]
    subprocess.run(["qdq-run", "m.mlir", *flags, "--output-dir=out", *sys.argv[1:]], check=True)
    for i, (x, (target, mode)) in enumerate(zip(inputs, cases, strict=True)):
        got = np.load(f"out/output_{i}.npy").astype(np.float64)
        want = round_to(FORMATS[target], x.astype(np.float64), mode)
        message = f"{name} to {target}, {mode}"
        np.testing.assert_array_equal(got, want, err_msg=message)
        zeros = want == 0
        np.testing.assert_array_equal(np.signbit(got[zeros]), np.signbit(want[zeros]), message)


with np.errstate(over="ignore", invalid="ignore"):
    check(np.float32, "f32", [(target, mode) for target in FORMATS for mode in MODES])
    check(np.float64, "f64", [(target, mode) for target in ("f16", "bf16") for mode in MODES])
    check(np.float16, "f16", [("f8E4M3FN", mode) for mode in MODES])
