# Every function of the math dialect, and a matmul large enough to be optimized.
# RUN: %python %s %t

import math
import subprocess
import sys
from pathlib import Path

import numpy as np

folder = Path(sys.argv[1])
folder.mkdir(exist_ok=True)
TYPES = {"float16": "f16", "float32": "f32", "float64": "f64", "int32": "i32", "bool": "i1"}


def spell(array):
    return f"tensor<{'x'.join(map(str, array.shape))}x{TYPES[array.dtype.name]}>"


def run(inputs, body, results):
    """Runs a function of %x0, %x1, ... that returns the named values."""
    arguments = ", ".join(f"%x{i}: {spell(x)}" for i, x in enumerate(inputs))
    types = ", ".join(map(spell, results.values()))
    (folder / "model.mlir").write_text(
        f"func.func @main({arguments}) -> ({types}) {{\n{body}\n"
        f"return {', '.join('%' + name for name in results)} : {types}\n}}"
    )
    command = ["qdq-run", folder / "model.mlir", "--device=reference", f"--output-dir={folder}"]
    for index, array in enumerate(inputs):
        np.save(folder / f"{index}.npy", array)
        command.append(f"--input={folder}/{index}.npy")
    subprocess.run(command, check=True)
    return [np.load(folder / f"output_{index}.npy") for index in range(len(results))]


SAME_NAME = """acos acosh asin asinh atan atanh cbrt ceil cos cosh exp exp2 expm1 floor isfinite
    isinf isnan log log10 log1p log2 sin sinh sqrt tan tanh trunc""".split()
UNARY = {name: getattr(np, name) for name in SAME_NAME} | {
    "absf": np.abs,
    "erf": np.vectorize(math.erf),
    "erfc": np.vectorize(math.erfc),
    "isnormal": lambda x: np.isfinite(x) & (x != 0),
    "round": lambda x: np.trunc(x + np.copysign(0.5, x)),
    "roundeven": np.rint,
    "rsqrt": lambda x: 1 / np.sqrt(x),
}

np.seterr(all="ignore")
for dtype in np.float16, np.float32, np.float64:
    x = np.array([-2.5, -0.75, 2**-14, 0.5, 1.5, 3, np.inf, np.nan], dtype)
    y = np.array([2, -1, 0.5, 3, -0.25, 1, 2, 1], dtype)
    n = np.array([2, 3, 0, 1, 4, 5, 1, 2], np.int32)
    wide = x.astype(np.float64)
    cases = {name: (f"%x0 : {spell(x)}", function(wide)) for name, function in UNARY.items()} | {
        "atan2": (f"%x0, %x1 : {spell(x)}", np.arctan2(wide, y)),
        "copysign": (f"%x0, %x1 : {spell(x)}", np.copysign(wide, y)),
        "powf": (f"%x0, %x1 : {spell(x)}", wide**y),
        "fma": (f"%x0, %x1, %x1 : {spell(x)}", wide * y + y),
        "fpowi": (f"%x0, %x2 : {spell(x)}, {spell(n)}", wide**n),
        "ipowi": (f"%x2, %x2 : {spell(n)}", n**n),
    }
    expected = {
        name: value.astype(dtype) if value.dtype.kind == "f" else value
        for name, (_, value) in cases.items()
    }
    body = "\n".join(f"%{name} = math.{name} {text}" for name, (text, _) in cases.items())
    for (name, want), got in zip(expected.items(), run([x, y, n], body, expected)):
        np.testing.assert_allclose(got, want, rtol=4 * np.finfo(dtype).eps, err_msg=name)

# Each product is rounded to f32, and each sum only once.
generator = np.random.default_rng(0)
a, b = (generator.standard_normal(shape, np.float32) for shape in [(131, 257), (257, 133)])
c = np.ones((131, 133), np.float32)
want = c.astype(np.float64)
for k in range(len(b)):
    want += a[:, k : k + 1] * b[k]
matmul = f"linalg.matmul ins(%x0, %x1 : {spell(a)}, {spell(b)}) outs(%x2 : {spell(c)})"
product, untouched = run([a, b, c], f"%y = {matmul} -> {spell(c)}", {"y": c, "x2": c})
np.testing.assert_array_equal(product, want.astype(np.float32))
np.testing.assert_array_equal(untouched, c)
