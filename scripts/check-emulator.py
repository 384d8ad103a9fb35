#!/usr/bin/env python3
"""Checks the emulator against numpy, on kernels that Triton and IREE compiled.

Those compilers are proven on hardware, so a mismatch means that we misread the ISA.
Needs qdq-run and LLVM's tools on the PATH, and benchmarks/requirements.txt, but no GPU.
"""

import argparse
import re
import subprocess
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import triton
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "test/Emulator/Inputs"))
import triton_kernels
from wrapping import CHIPS, Array, EmulatorError, Json, Plan, scalar, wave_size

RNG = np.random.default_rng(0)
WARPS = 4


def compile_triton(
    chip: str, function: Any, types: list[str], constants: dict[str, Any], **options: int
) -> tuple[Plan, Callable[..., None]]:
    """Returns a plan, and a function of a grid and arguments that adds a launch to it."""
    signature = dict(zip(function.arg_names, types + ["constexpr"] * len(constants), strict=True))
    hints = {(index,): [["tt.divisibility", 16]] for index in range(len(types))}
    kernel = triton.compile(
        ASTSource(function, signature, constants, hints),
        target=GPUTarget("hip", chip, wave_size(chip)),
        options={"num_warps": WARPS, "enable_fp_fusion": True, **options},
    )
    plan = Plan(chip, kernel.asm["hsaco"])

    def launch(grid: list[int], *arguments: Json) -> None:
        # Triton appends two pointers to scratch space, which these kernels do not use.
        unused = [scalar("u64", 0)] * 2
        block, shared = [WARPS * wave_size(chip)], kernel.metadata.shared
        plan.add_launch(kernel.name, grid, block, *arguments, *unused, lds_bytes=shared)

    return plan, launch


def make_factors(element: str, m: int, k: int, n: int) -> tuple[Array, Array]:
    if element == "i8":
        return RNG.integers(-128, 128, (m, k), np.int8), RNG.integers(-128, 128, (k, n), np.int8)
    # Multiples of 1/8 keep every sum exact, so the order of summation does not matter.
    a, b = (RNG.integers(-64, 64, shape) / 8 for shape in ((m, k), (k, n)))
    return a.astype(np.float16), b.astype(np.float16)


def check_product(plan: Plan, a: Array, b: Array) -> Plan:
    (product,) = plan.run("--profile=json")
    np.testing.assert_array_equal(product, a.astype(np.float64) @ b.astype(np.float64))
    return plan


def triton_gemm(chip: str, element: str, tile: int, side: int, transposed: bool) -> Plan:
    m, k, n = 208, 336, 144
    a, b = make_factors(element, m, k, n)
    total = "i32" if element == "i8" else "fp32"
    plan, launch = compile_triton(
        chip,
        triton_kernels.gemm,
        [f"*{element}", f"*{element}", f"*{total}", "i32", "i32", "i32"],
        {"TILE": tile, "DEPTH": 64, "TRANSPOSED": transposed},
        matrix_instr_nonkdim=side,
    )
    launch(
        [-(-m // tile), -(-n // tile)],
        plan.add_input(a),
        plan.add_input(b.T if transposed else b),
        plan.add_output(np.int32 if element == "i8" else np.float32, m, n),
        *(scalar("i32", size) for size in (m, k, n)),
    )
    return check_product(plan, a, b)


def triton_softmax(chip: str) -> Plan:
    x = (4 * RNG.normal(size=(37, 784))).astype(np.float32)
    types = ["*fp32", "*fp32", "i32"]
    plan, launch = compile_triton(chip, triton_kernels.softmax, types, {"BLOCK": 1024})
    launch([len(x)], plan.add_input(x), plan.add_output(np.float32, *x.shape), scalar("i32", 784))
    powers = np.exp(x.astype(np.float64) - x.max(axis=1, keepdims=True))
    (result,) = plan.run("--profile=json")
    np.testing.assert_allclose(result, powers / powers.sum(axis=1, keepdims=True), rtol=1e-5)
    return plan


def make_block_scaled(form: str, rows: int, k: int) -> tuple[Array, Array, Array]:
    """Returns the packed codes, their E8M0 scales and the values that both stand for."""
    codes = RNG.integers(0, 16, (rows, k), np.uint8)
    magnitudes = np.array([0, 0.5, 1, 1.5, 2, 3, 4, 6])
    scales = RNG.integers(125, 130, (rows, k // 32), np.uint8)
    values = np.concatenate([magnitudes, -magnitudes])[codes]
    values *= np.repeat(2.0 ** (scales.astype(int) - 127), 32, axis=1)
    if form == "e2m1":
        return codes[:, ::2] | codes[:, 1::2] << 4, scales, values
    same_in_e4m3 = np.array([0, 0x30, 0x38, 0x3C, 0x40, 0x44, 0x48, 0x4C], np.uint8)
    return same_in_e4m3[codes % 8] | codes // 8 << 7, scales, values


def triton_scaled_gemm(chip: str, a_form: str, b_form: str, side: int) -> Plan:
    tile, k = 64, 256
    (*a_buffers, a), (*b_buffers, b) = (make_block_scaled(f, tile, k) for f in (a_form, b_form))
    plan, launch = compile_triton(
        chip,
        triton_kernels.scaled_gemm,
        ["*u8"] * 4 + ["*fp32"],
        {"TILE": tile, "DEPTH": k, "A_FORM": a_form, "B_FORM": b_form},
        matrix_instr_nonkdim=side,
    )
    inputs = [plan.add_input(array) for array in a_buffers + b_buffers]
    launch([1], *inputs, plan.add_output(np.float32, tile, tile))
    return check_product(plan, a, b.T)


def iree_matmul(chip: str, element: str) -> Plan:
    m, k, n = 256, 384, 128
    a, b = make_factors(element, m, k, n)
    total, zero = ("i32", "0") if element == "i8" else ("f32", "0.0")
    lhs, rhs = f"tensor<{m}x{k}x{element}>", f"tensor<{k}x{n}x{element}>"
    out = f"tensor<{m}x{n}x{total}>"
    source = f"""
        func.func @main(%a: {lhs}, %b: {rhs}) -> {out} {{
          %zero = arith.constant dense<{zero}> : {out}
          %c = linalg.matmul ins(%a, %b : {lhs}, {rhs}) outs(%zero : {out}) -> {out}
          return %c : {out}
        }}"""
    with tempfile.TemporaryDirectory() as folder:
        flags = ["--iree-hal-target-device=hip", f"--iree-rocm-target={chip}", "--compile-to=hal"]
        flags += ["--iree-opt-level=O3", f"--iree-hal-dump-executable-binaries-to={folder}"]
        command = [sys.executable, "-m", "iree.compiler.tools.scripts.iree_compile", "-", *flags]
        host = subprocess.check_output(command, input=source, text=True)
        (path,) = Path(folder).glob("*.hsaco")
        plan = Plan(chip, path.read_bytes())
        notes = subprocess.check_output(["llvm-readelf", "--notes", path], text=True)

    def find_numbers(pattern: str, text: str) -> list[int]:
        (found,) = re.findall(pattern, text)
        return [int(number) for number in re.findall(r"\d+", found)]

    plan.add_launch(
        re.findall(r"\.symbol: +(\w+)", notes)[0],
        find_numbers(r"workgroups\(\[(.*?)\]", host),
        find_numbers(r"reqd_workgroup_size:((?:\s+- \d+)+)", notes),
        plan.add_input(a),
        plan.add_input(b),
        plan.add_output(np.int32 if element == "i8" else np.float32, m, n),
    )
    return check_product(plan, a, b)


def list_checks(chip: str) -> list[partial[Plan]]:
    checks = [partial(triton_softmax, chip)]
    for tile, side in ((64, 16), (128, 32 if wave_size(chip) == 64 else 16)):
        checks += [
            partial(triton_gemm, chip, element, tile, side, transposed)
            for element in ("i8", "fp16")
            for transposed in (False, True)
        ]
    if chip == "gfx942":
        checks += [partial(iree_matmul, chip, element) for element in ("i8", "f16")]
    if chip == "gfx950":
        checks += [
            partial(triton_scaled_gemm, chip, *forms, side)
            for forms in (("e2m1", "e2m1"), ("e4m3", "e4m3"), ("e4m3", "e2m1"))
            for side in (16, 32)
        ]
    return checks


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    # Triton 3.9 does not compile for RDNA2.
    parser.add_argument("--chips", nargs="+", default=[x for x in CHIPS if x != "gfx1030"])
    checks = [check for chip in parser.parse_args().chips for check in list_checks(chip)]
    failures = 0
    for check in checks:
        try:
            (profile,) = check().get_profiles()
            matrix = [name for name in profile["mnemonics"] if re.match("v_(mfma|wmma)", name)]
            verdict = " ".join(["ok", *matrix])
        except (AssertionError, EmulatorError) as error:
            verdict = f"FAILED {error}"
            failures += 1
        print(f"{check.func.__name__}{check.args}: {verdict}", flush=True)
    print(f"{len(checks) - failures} of {len(checks)} agree with numpy")
    return int(failures != 0)


if __name__ == "__main__":
    sys.exit(main())
