# RUN: rm -rf %t && mkdir %t && cd %t && %python %s %gpu
# RUN: cd %t && %python %s --device=cpu
"""Each elementary function against numpy, in units in the last place."""

import math
import subprocess
import sys
from pathlib import Path

import numpy as np

UNARY = {
    "exp": np.exp,
    "exp2": np.exp2,
    "expm1": np.expm1,
    "log": np.log,
    "log2": np.log2,
    "log10": np.log10,
    "log1p": np.log1p,
    "sin": np.sin,
    "cos": np.cos,
    "tan": np.tan,
    "asin": np.arcsin,
    "acos": np.arccos,
    "atan": np.arctan,
    "sinh": np.sinh,
    "cosh": np.cosh,
    "tanh": np.tanh,
    "asinh": np.arcsinh,
    "acosh": np.arccosh,
    "atanh": np.arctanh,
    "erf": np.vectorize(math.erf),
    "cbrt": np.cbrt,
    "sqrt": np.sqrt,
    "rsqrt": lambda x: 1 / np.sqrt(x),
}
BINARY = {"powf": np.power, "atan2": np.arctan2, "remf": np.fmod}
FUNCTIONS = UNARY | BINARY

LIMIT = 8
OTHER_LIMITS = {("f32", "remf"): 0, ("f64", "remf"): 0, ("f64", "powf"): 1024, ("f64", "erf"): 32}
PERIODIC_RANGE = 2.0**50


def make_operands(dtype):
    """Every pair of special values, then ordinary and extreme magnitudes."""
    info, random = np.finfo(dtype), np.random.default_rng(0)
    special = np.array([0, info.smallest_subnormal, 0.5, 1, 2, 3, info.max, np.inf])
    special = np.concatenate([special, -special, [np.nan]])
    exponents = [random.uniform(-12, 15, 400), random.uniform(info.minexp, info.maxexp - 1, 200)]
    sizes = np.exp2(np.concatenate(exponents))
    near_one = 1 + np.exp2(-random.uniform(1, info.nmant, 100)) * random.choice([-1, 1], 100)
    edges = [math.log(info.max) + 0.5, math.log(info.smallest_normal) - 3, math.pi, 355]
    values = np.concatenate([sizes, near_one, edges, random.uniform(0, 7, 300)])
    values = np.concatenate([values, -values])
    x = np.concatenate([np.repeat(special, len(special)), values])
    y = np.concatenate([np.tile(special, len(special)), random.permutation(values)])
    return x.astype(dtype), y.astype(dtype)


def write_model(element, count):
    tensor = f"tensor<{count}x{element}>"
    tensors = ", ".join([tensor] * len(FUNCTIONS))
    lines = [f"func.func @main(%x: {tensor}, %y: {tensor}) -> ({tensors}) {{"]
    for name in FUNCTIONS:
        op = "arith.remf" if name == "remf" else f"math.{name}"
        lines.append(f"%{name} = {op} %x{', %y' * (name in BINARY)} : {tensor}")
    lines.append(f"return %{', %'.join(FUNCTIONS)} : {tensors} }}")
    Path("model.mlir").write_text("\n".join(lines))


def count_ulps(got, exact):
    want = exact.astype(got.dtype)
    unit = np.abs(want) - np.nextafter(np.abs(want), got.dtype.type(-1))
    largest = np.finfo(got.dtype).max
    errors = np.nan_to_num(np.abs(np.clip(got, -largest, largest) - exact) / unit, nan=np.inf)
    errors[(got == want) | (np.isnan(got) & np.isnan(want))] = 0
    return errors


np.seterr(all="ignore")
passed = True
for element, dtype in {"f16": np.float16, "f32": np.float32, "f64": np.float64}.items():
    x, y = make_operands(dtype)
    np.save("x.npy", x)
    np.save("y.npy", y)
    write_model(element, len(x))
    files = ["model.mlir", "--input=x.npy", "--input=y.npy", "--output-dir=."]
    subprocess.run(["qdq-run", *files, *sys.argv[1:]], check=True, stdout=subprocess.DEVNULL)
    for index, (name, function) in enumerate(FUNCTIONS.items()):
        got = np.load(f"output_{index}.npy")
        exact = function(
            *(operand.astype(np.float64) for operand in (x, y)[: 1 + (name in BINARY)])
        )
        errors = count_ulps(got, exact)
        if name in ("sin", "cos", "tan"):
            errors[np.isfinite(x) & (np.abs(x) > PERIODIC_RANGE) & ~np.isnan(got)] = 0
        if name != "erf":
            errors[(exact == 0) & (np.signbit(got) != np.signbit(exact))] = np.inf
        worst = errors.argmax()
        fits = errors[worst] <= OTHER_LIMITS.get((element, name), LIMIT)
        passed &= fits
        print(
            f"{'ok' if fits else 'FAILED'} {element} {name}: {errors[worst]:.3g} ulp "
            f"at {x[worst]}, {y[worst]}: {got[worst]}, expected {exact[worst]}"
        )
sys.exit(0 if passed else 1)
