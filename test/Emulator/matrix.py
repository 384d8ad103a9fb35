# RUN: %python %s
"""Places matrices in registers by AMD's formulas, and checks each matrix instruction's product.

The formulas are those of AMD's Matrix Instruction Calculator and, for gfx950, of "Matrix Core
Programming on AMD CDNA3 and CDNA4 architecture". Element e of lane l is A[l % N][k] or
B[k][l % N], and register r of lane l is D[row][l % N].
"""

from dataclasses import dataclass
from typing import Any

import ml_dtypes
import numpy as np
from wrapping import CHIPS, Array, run_on_registers, wave_size

RNG = np.random.default_rng(0)
TYPES: dict[str, tuple[Any, int]] = {
    "i4": (ml_dtypes.int4, 4),
    "u4": (ml_dtypes.uint4, 4),
    "i8": (np.int8, 8),
    "u8": (np.uint8, 8),
    "i32": (np.int32, 32),
    "fp4": (ml_dtypes.float4_e2m1fn, 4),
    "fp6": (ml_dtypes.float6_e2m3fn, 6),
    "bf6": (ml_dtypes.float6_e3m2fn, 6),
    "fp8": (ml_dtypes.float8_e4m3fn, 8),
    "bf8": (ml_dtypes.float8_e5m2, 8),
    "fp8uz": (ml_dtypes.float8_e4m3fnuz, 8),
    "bf8uz": (ml_dtypes.float8_e5m2fnuz, 8),
    "f16": (np.float16, 16),
    "bf16": (ml_dtypes.bfloat16, 16),
    "f32": (np.float32, 32),
}
# D comes first, so that its registers are the first rows of the result.
A, B, SCALES = 32, 40, 48


@dataclass
class Case:
    mnemonic: str
    n: int
    k: int
    a: str
    b: str = ""
    modifiers: str = ""
    blocks: int = 1


def both_sizes(template: str, k: int, a: str, b: str = "", modifiers: str = "") -> list[Case]:
    sizes = ((16, k), (32, k // 2))
    return [Case(template.format(f"{n}x{n}x{k}"), n, k, a, b, modifiers) for n, k in sizes]


def list_cases(chip: str) -> list[Case]:
    if chip in ("gfx908", "gfx90a"):
        return [
            *both_sizes("v_mfma_i32_{}i8", 16, "i8"),
            *both_sizes("v_mfma_f32_{}f16", 16, "f16"),
            *both_sizes("v_mfma_f32_{}bf16", 8, "bf16"),
            *(both_sizes("v_mfma_f32_{}bf16_1k", 16, "bf16") if chip == "gfx90a" else []),
            *both_sizes("v_mfma_f32_{}f32", 4, "f32"),
            Case("v_mfma_i32_4x4x4i8", 4, 4, "i8", blocks=16),
        ]
    if chip in ("gfx942", "gfx950"):
        uz = "uz" if chip == "gfx942" else ""
        cases = [
            *both_sizes("v_mfma_i32_{}_i8", 32, "i8"),
            *both_sizes("v_mfma_f32_{}_f16", 16, "f16"),
            *both_sizes("v_mfma_f32_{}_bf16", 16, "bf16"),
            *both_sizes("v_mfma_f32_{}_f32", 4, "f32"),
            *both_sizes("v_mfma_f32_{}_fp8_fp8", 32, "fp8" + uz),
            *both_sizes("v_mfma_f32_{}_bf8_fp8", 32, "bf8" + uz, "fp8" + uz),
            Case("v_mfma_f32_4x4x4_16b_f16", 4, 4, "f16", blocks=16),
            Case("v_mfma_i32_16x16x4_4b_i8", 16, 4, "i8", blocks=4),
            Case("v_mfma_f32_32x32x1_2b_f32", 32, 1, "f32", blocks=2),
        ]
        if chip == "gfx942":
            return cases
        scaled = "v_mfma_scale_f32_{}_f8f6f4"
        bytes_1_and_2 = "op_sel:[1,0,0] op_sel_hi:[0,1,0]"
        return [
            *cases,
            *both_sizes("v_mfma_i32_{}_i8", 64, "i8"),
            *both_sizes("v_mfma_f32_{}_f16", 32, "f16"),
            *both_sizes("v_mfma_f32_{}_bf16", 32, "bf16"),
            *both_sizes("v_mfma_f32_{}_f8f6f4", 128, "bf8", "fp6", "cbsz:1 blgp:2"),
            *both_sizes(scaled, 128, "fp8", "fp8", bytes_1_and_2),
            *both_sizes(scaled, 128, "fp4", "fp8", bytes_1_and_2 + " cbsz:4"),
            *both_sizes(scaled, 128, "bf6", "fp4", bytes_1_and_2 + " cbsz:3 blgp:4"),
        ]
    cases = [
        Case(f"v_wmma_{d}_16x16x16_{a}", 16, 16, a) for a in ("f16", "bf16") for d in ("f32", a)
    ]
    for a, b in ("ii", "iu", "ui", "uu"):
        signs = f"neg_lo:[{int(a == 'i')},{int(b == 'i')},0]"
        for bits, k in ((8, 16), (4, 16), (4, 32))[: 3 if chip == "gfx1201" else 2]:
            cases.append(
                Case(f"v_wmma_i32_16x16x{k}_iu{bits}", 16, k, f"{a}{bits}", f"{b}{bits}", signs)
            )
    if chip == "gfx1201":
        cases.append(Case("v_wmma_f32_16x16x16_fp8_bf8", 16, 16, "fp8", "bf8"))
    return cases


def to_registers(values: Array, kind: str, stride: int = 0) -> Array:
    """Packs values[lane][element], from the low bits of the first register up."""
    dtype, bits = TYPES[kind]
    raw = np.ascontiguousarray(values.astype(dtype))[..., None].view(np.uint8)
    each = np.unpackbits(raw, axis=-1, count=stride or bits, bitorder="little")
    return np.packbits(each.reshape(len(values), -1), axis=-1, bitorder="little").view(np.uint32).T


def make_values(kind: str, *shape: int) -> Array:
    """Floats are halves from -2 to 2, whose sums are exact in any order."""
    if kind[0] in "iu":
        limits = ml_dtypes.iinfo(TYPES[kind][0])
        return RNG.integers(limits.min, limits.max + 1, shape)
    return RNG.integers(-4, 5, shape) / 2


def place_factor(chip: str, case: Case, kind: str, matrix: Array) -> Array:
    width = case.n * case.blocks
    count = case.k if chip == "gfx1100" else case.k * width // wave_size(chip)
    lane, e = np.indices((wave_size(chip), count))
    group = lane // width
    if chip == "gfx1100":
        k = e
    elif chip == "gfx1201" and TYPES[kind][1] == 16:
        k = 8 * (e // 4) + 4 * group + e % 4
    elif "f8f6f4" in case.mnemonic and TYPES[kind][1] == 8:
        k = case.k // 2 * (e // 16) + 16 * group + e % 16
    else:
        k = count * group + e
    return to_registers(matrix[lane % width // case.n, lane % case.n, k], kind)


def place_result(chip: str, case: Case, kind: str, matrix: Array) -> Array:
    lane, r = np.indices((wave_size(chip), matrix.size // wave_size(chip)))
    block, r = np.divmod(r, max(4, case.n**2 // wave_size(chip)))
    if chip == "gfx1100":
        row = 2 * r + lane // 16
    elif chip == "gfx1201":
        row = 8 * (lane // 16) + r
    elif case.n == 4:
        block, row = lane // 4, r
    elif case.n == 16:
        row = 4 * (lane // 16) + r
    else:
        row = 8 * (r // 4) + 4 * (lane // 32) + r % 4
    return to_registers(matrix[block, row, lane % case.n], kind, 32 if chip == "gfx1100" else 0)


def through_accumulators(text: str, d: str) -> str:
    """CDNA1 takes C and D only in its accumulation registers."""
    numbers = range(int(d.split(":")[1].rstrip("]")) + 1)
    before = [f"v_accvgpr_write_b32 a{i}, v{i}" for i in numbers]
    after = [f"v_accvgpr_read_b32 v{i}, a{i}" for i in numbers]
    return "\n".join([*before, text.replace(d, "a" + d[1:]), *after])


def prepare(chip: str, case: Case) -> tuple[tuple[str, Array], Array]:
    """Returns the instruction with its registers, and the registers that D should be."""
    registers = np.zeros((SCALES + 2, wave_size(chip)), np.uint32)
    is_scaled = "_scale_" in case.mnemonic

    def put(first: int, rows: Array) -> str:
        registers[first : first + len(rows)] = rows
        return f"v[{first}:{first + len(rows) - 1}]"

    factors, operands, scales = [], [], []
    for index, (first, kind) in enumerate(((A, case.a), (B, case.b or case.a))):
        factors.append(make_values(kind, case.blocks, case.n, case.k))
        operands.append(put(first, place_factor(chip, case, kind, factors[-1])))
        if is_scaled:
            exponents = RNG.integers(-2, 3, (case.k // 32, case.n))
            scales.append(put(SCALES + index, (exponents.reshape(1, -1) + 127) << 8 * (index + 1)))
            factors[-1] = factors[-1] * np.repeat(2.0**exponents.T, 32, axis=1)

    kind = case.mnemonic.replace("_scale", "").split("_")[2]
    c = make_values(kind, case.blocks, case.n, case.n)
    d = put(0, place_result(chip, case, kind, c))
    text = f"{case.mnemonic} {', '.join([d, *operands, d, *scales])} {case.modifiers}"
    if chip == "gfx908":
        text = through_accumulators(text, d)
    product = c + factors[0] @ factors[1].transpose(0, 2, 1)
    return (text, registers), place_result(chip, case, kind, product)


for chip in (chip for chip in CHIPS if chip != "gfx1030"):
    programs, products = zip(*(prepare(chip, case) for case in list_cases(chip)), strict=True)
    results = run_on_registers(chip, programs)
    for (text, _), expected, result in zip(programs, products, results, strict=True):
        np.testing.assert_array_equal(result[: len(expected)], expected, f"{chip}: {text}")
