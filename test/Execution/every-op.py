# RUN: rm -rf %t && mkdir %t && cd %t && %python %s %gpu
# RUN: cd %t && %python %s --device=cpu
"""The ops of arith and math that math-functions.py leaves out, against the reference."""

import itertools
import string
import subprocess
import sys
from pathlib import Path

import numpy as np

# `$t` is the type under test, and `$n` and `$b` are tensors of i32 and i1.
FLOAT_OPS = [
    *(f"math.{op} %x : $t" for op in "absf ceil floor round roundeven trunc exp".split()),
    *(f"arith.{op}f %x, %y : $t" for op in "add sub mul div rem".split()),
    *(f"arith.{op}f %x, %y : $t" for op in "maximum minimum maxnum minnum".split()),
    "math.copysign %x, %y : $t",
    "math.fma %x, %y, %x : $t",
    "math.fpowi %x, %n : $t, $n",
    "math.clampf %x to [%low, %high] : $t",
    "math.erfc %x : $t",
    "arith.select %isLess, %x, %y : $b, $t",
    "arith.negf %x : $t",
]
FLOAT_TESTS = [f"math.is{kind} %x : $t" for kind in "nan inf finite normal".split()]
INTEGER_OPS = [
    *(f"math.{op} %x : $t" for op in "absi ctlz cttz ctpop".split()),
    *(f"arith.{op}i %x, %y : $t" for op in "add sub mul and or xor".split()),
    *(
        f"arith.{op}{sign}i %x, %y : $t"
        for op in "min max div rem ceildiv".split()
        for sign in "su"
    ),
    *(f"arith.{op}i %x, %low : $t" for op in "shl shrs shru".split()),
    "arith.floordivsi %x, %y : $t",
    "math.ipowi %y, %x : $t",
]
FLOATS = [0, -0.0, 0.5, -0.5, 1, -1.5, 2.5, 3, -7, 2**-9, np.inf, -np.inf, np.nan]
INTEGERS = [0, 1, -1, 2, -3, 5, 7, -7]
TOLERANCES = {"f64": 1e-14, "f32": 1e-5, "f16": 4e-3, "bf16": 3e-2}


def run(element, ops, tests, pairs, flags):
    def tensor(element):
        return f"tensor<{len(pairs)}x{element}>"

    t, point = tensor(element), ".0" * (element in TOLERANCES)
    types = ", ".join([t] * len(ops) + [tensor("i1")] * len(tests))
    less = "cmpf olt" if point else "cmpi slt"
    lines = [
        f"func.func @main(%x: {t}, %y: {t}, %n: {tensor('i32')}) -> ({types}) {{",
        f"%low = arith.constant dense<1{point}> : {t}",
        f"%high = arith.constant dense<2{point}> : {t}",
        f"%isLess = arith.{less}, %x, %y : {t}",
        *(f"%{index} = {op}" for index, op in enumerate(ops + tests)),
        f"return {', '.join(f'%{index}' for index in range(len(ops + tests)))} : {types} }}",
    ]
    template = string.Template("\n".join(lines))
    Path("model.mlir").write_text(template.substitute(t=t, n=tensor("i32"), b=tensor("i1")))
    exponents = [index % 11 - 5 for index in range(len(pairs))]
    inputs = [f"--input={list(values)}" for values in (*zip(*pairs, strict=True), exponents)]
    command = ["qdq-run", "model.mlir", *inputs, "--output-dir=.", *flags]
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    return [np.load(f"output_{index}.npy") for index in range(len(ops + tests))]


def check(element, ops, tests, pairs):
    results = (run(element, ops, tests, pairs, f) for f in (sys.argv[1:], ["--device=reference"]))
    for op, got, want in zip(ops + tests, *results, strict=True):
        message = f"{op} on {element}"
        if element in TOLERANCES:
            np.testing.assert_allclose(got, want, TOLERANCES[element], 1e-30, err_msg=message)
        else:
            np.testing.assert_array_equal(got, want, err_msg=message)


for element in TOLERANCES:
    ops = [op for op in FLOAT_OPS if element != "f64" or "erfc" not in op]
    check(element, ops, FLOAT_TESTS, list(itertools.product(FLOATS, FLOATS)))
for element in "i4", "i8", "i16", "i32", "i64":
    check(element, INTEGER_OPS, [], list(itertools.product(INTEGERS, INTEGERS[1:])))
