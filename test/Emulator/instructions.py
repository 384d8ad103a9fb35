# RUN: %python %s
"""Checks instructions that plain LLVM IR does not lead to, and so differential.py cannot reach.

Each case starts with random words in v0, v1, v2 and v3, and names what v3 must then hold.
"""

import re
from collections.abc import Iterator
from typing import Any

import ml_dtypes
import numpy as np
from wrapping import CDNA, CHIPS, SINCE_RDNA3, Array, run_on_registers, wait_for_all, wave_size

Cases = Iterator[tuple[str, Array]]


def elements(words: Array, bits: int, signed: bool = False) -> Array:
    """Splits each lane's word: the result is indexed by element and lane."""
    parts = words.astype(np.int64) >> np.arange(0, 32, bits)[:, None] & (1 << bits) - 1
    return parts - (parts >> (bits - 1) << bits if signed else 0)


def bits_of(values: Array, dtype: Any) -> Array:
    return values.astype(dtype).view(f"u{np.dtype(dtype).itemsize}").astype(np.uint32)


def cross_lane(chip: str, a: Array, b: Array, c: Array, old: Array) -> Cases:
    lane = np.arange(len(a))
    row, position = lane & ~15, lane % 16
    move = "v_mov_b32_dpp v3, v0"
    yield f"{move} quad_perm:[1,3,0,0]", a[lane & ~3 | np.array([1, 3, 0, 0])[lane % 4]]
    yield f"{move} row_shr:3", np.where(position >= 3, np.roll(a, 3), old)
    yield f"{move} row_shl:2 bound_ctrl:1", np.where(position < 14, np.roll(a, -2), 0)
    yield f"{move} row_ror:5", a[row + (position - 5) % 16]
    yield f"{move} row_half_mirror", a[lane & ~7 | 7 - lane % 8]
    yield (
        "v_sub_u32_dpp v3, v0, v1 row_mirror row_mask:0x2 bank_mask:0x5",
        np.where((row == 16) & (position % 8 < 4), a[row + 15 - position] - b, old),
    )
    even = "s_mov_b32 exec_lo, 0x55555555\n s_mov_b32 exec_hi, 0x55555555\n"
    yield f"{even} {move} row_shr:1", old
    yield "ds_swizzle_b32 v3, v0 offset:swizzle(SWAP,16)", a[lane ^ 16]
    yield "ds_swizzle_b32 v3, v0 offset:swizzle(BROADCAST,8,5)", a[lane & ~7 | 5]
    yield "ds_swizzle_b32 v3, v0 offset:swizzle(QUAD_PERM,3,2,1,0)", a[lane ^ 3]
    yield "ds_bpermute_b32 v3, v1, v0 offset:8", a[(b // 4 + 2) % len(a)]
    yield "v_lshlrev_b32 v1, 2, v94\n ds_permute_b32 v3, v1, v0 offset:4", np.roll(a, 1)
    yield "v_readlane_b32 s8, v0, 7\n v_writelane_b32 v3, s8, 9", np.where(lane == 9, a[7], old)
    yield "v_mbcnt_lo_u32_b32 v3, -1, v0\n v_mbcnt_hi_u32_b32 v3, -1, v3", a + lane
    yield "v_swap_b32 v3, v0\n v_sub_u32 v3, v3, v0", a - old
    if chip in CDNA:
        yield f"{move} row_bcast:15 row_mask:0xa", np.where(row & 16, a[row - 1], old)
        yield f"{move} row_bcast:31 row_mask:0xc", np.where(lane >= 32, a[31], old)
        yield f"{move} wave_ror:1", np.roll(a, 1)
        yield f"{move} wave_shl:1", np.where(lane < 63, np.roll(a, -1), old)
    else:
        yield f"{move} row_xmask:9", a[lane ^ 9]
        yield f"{move} row_share:6", a[row + 6]
        yield f"{move} dpp8:[7,6,5,4,3,2,1,0]", a[lane ^ 7]
        yield f"{even} {move} row_xmask:1 fi:1", np.where(lane % 2, old, a[lane ^ 1])
        reverse = "s_mov_b32 s8, 0x89abcdef\n s_mov_b32 s9, 0x01234567\n"
        yield reverse + "v_permlane16_b32 v3, v0, s8, s9", a[lane ^ 15]
        yield reverse + "v_permlanex16_b32 v3, v0, s8, s9", a[lane ^ 31]
    if chip in CDNA[1:]:
        yield f"{move} row_newbcast:6", a[row + 6]
    if chip in SINCE_RDNA3:
        yield "v_dual_mov_b32 v0, v3 :: v_dual_add_nc_u32 v3, v0, v1", a + b
    if chip == "gfx950":
        yield "v_permlane32_swap_b32 v3, v0", np.where(lane & 32, a[lane ^ 32], old)
        yield "v_permlane16_swap_b32 v0, v3", np.where(lane & 16, old, a[lane ^ 16])


def dot_products(chip: str, a: Array, b: Array, c: Array, old: Array) -> Cases:
    for count, bits in ((4, 8), (8, 4)):
        unsigned_a, signed_a = (elements(a, bits, signed) for signed in (False, True))
        unsigned_b, signed_b = (elements(b, bits, signed) for signed in (False, True))
        yield f"v_dot{count}_u32_u{bits} v3, v0, v1, v2", (unsigned_a * unsigned_b).sum(0) + c
        if chip in SINCE_RDNA3:
            mixed = f"v_dot{count}_i32_iu{bits} v3, v0, v1, v2 neg_lo:[0,1,0]"
            yield mixed, (unsigned_a * signed_b).sum(0) + c
            continue
        products = (signed_a * signed_b).sum(0)
        if chip in CDNA or count == 4:
            yield f"v_dot{count}c_i32_i{bits} v3, v0, v1", products + old
        yield (
            f"s_mov_b32 s8, 0x7fffffff\n v_dot{count}_i32_i{bits} v3, v0, v1, s8 clamp",
            np.minimum(products, 0) + 0x7FFFFFFF,
        )
    if chip not in SINCE_RDNA3:
        pairs = elements(a, 16, signed=True) * elements(b, 16, signed=True)
        yield "v_dot2_i32_i16 v3, v0, v1, v2", pairs.sum(0) + c
    # These halves are between 1 and 2.
    halves = "".join(
        f"v_and_b32 v{i}, 0x3ff03ff, v{i}\n v_or_b32 v{i}, 0x3c003c00, v{i}\n" for i in "01"
    )
    x, y = (1 + (elements(words, 16) & 0x3FF) / 1024 for words in (a, b))
    yield (
        halves + "v_dot2_f32_f16 v3, v0, v1, 4.0 neg_hi:[1,0,0]",
        bits_of(x[0] * y[0] - x[1] * y[1] + 4, np.float32),
    )


def small_floats(chip: str, a: Array, b: Array, c: Array, old: Array) -> Cases:
    formats = {"fp8": ml_dtypes.float8_e4m3fn, "bf8": ml_dtypes.float8_e5m2}
    if chip == "gfx942":
        formats = {"fp8": ml_dtypes.float8_e4m3fnuz, "bf8": ml_dtypes.float8_e5m2fnuz}
    elif chip not in ("gfx950", "gfx1201"):
        return
    to_float = "".join(f"v_bfe_i32 v{i}, v{i}, 0, 8\n v_cvt_f32_i32 v{i}, v{i}\n" for i in "01")
    x, y = (elements(words, 8, signed=True)[0].astype(np.float32) for words in (a, b))
    # No code with this bit clear, and the lowest set, is a NaN.
    finite = "v_and_b32 v0, 0xf7f7f7f7, v0\n v_or_b32 v0, 0x01010101, v0\n"
    for name, dtype in formats.items():
        pair = bits_of(x, dtype) | bits_of(y, dtype) << 8
        target = "v3, v0, v1 op_sel:[0,0,1]" if chip in CDNA else "v3.h, v0, v1"
        yield f"{to_float} v_cvt_pk_{name}_f32 {target}", pair << 16 | old & 0xFFFF
        decoded = elements(a & 0xF7F7F7F7 | 0x01010101, 8).astype(np.uint8).view(dtype)
        byte = "sdwa v3, v0 src0_sel:BYTE_2" if chip in CDNA else "e64 v3, v0 byte_sel:2"
        yield f"{finite} v_cvt_f32_{name}_{byte}", bits_of(decoded[2], np.float32)
        word = "sdwa v[2:3], v0 src0_sel:WORD_1" if chip in CDNA else "e32 v[2:3], v0.h"
        yield f"{finite} v_cvt_pk_f32_{name}_{word}", bits_of(decoded[3], np.float32)
    if chip == "gfx950":
        fp4 = ml_dtypes.float4_e2m1fn
        scaled = bits_of(4 * elements(a, 4).astype(np.uint8).view(fp4).astype(float), np.float16)
        yield "v_cvt_scalef32_pk_f16_fp4 v3, v0, 4.0 op_sel:[0,1,0]", scaled[4] | scaled[5] << 16
        yield (
            f"{to_float} s_mov_b32 s8, 16.0\n"
            "v_cvt_scalef32_pk_fp4_f32 v3, v0, v1, s8 op_sel:[0,0,1,0]",
            bits_of(x / 16, fp4) << 8 | bits_of(y / 16, fp4) << 12 | old & 0xFFFF00FF,
        )


def memory(chip: str, a: Array, b: Array, c: Array, old: Array) -> Cases:
    lane = np.arange(len(a))
    # The input's first 22 words, of which each lane loads two.
    descriptor = "s_mov_b64 s[8:9], s[4:5]\n s_mov_b32 s10, 88\n s_mov_b32 s11, 0x31027000\n"
    yield (
        f"""{descriptor} v_lshlrev_b32 v1, 2, v94
            buffer_load_dwordx2 v[2:3], v1, s[8:11], {"null" if chip == "gfx1201" else 0} offen
            {wait_for_all(chip)}\n v_add_u32 v3, v3, v2""",
        np.where(lane < 22, a, 0) + np.where(lane < 21, np.roll(a, -1), 0),
    )
    # Every lane updates the first word of the output, and gets what the lane before it left.
    returns = {"gfx942": "sc0", "gfx950": "sc0", "gfx1201": "th:TH_ATOMIC_RETURN"}.get(chip, "glc")
    clear = "v_mov_b32 v2, 0\n global_store_dword v2, v2, s[6:7]\n"
    for name, combine in (("add", np.add), ("umax", np.maximum), ("xor", np.bitwise_xor)):
        yield (
            f"{clear} global_atomic_{name} v3, v2, v0, s[6:7] {returns}",
            combine.accumulate(np.insert(a, 0, 0))[:-1],
        )
    if chip == "gfx1030":
        yield (
            f"{clear} v_cvt_f32_u32 v0, v0\n global_atomic_fmax v3, v2, v0, s[6:7] glc",
            bits_of(np.maximum.accumulate(np.insert(a, 0, 0))[:-1], np.float32),
        )
    if chip == "gfx950":
        # Each 16 lanes hold a 4x16 matrix of words' halves, and v3 gets rows 2 and 3 of a column.
        matrices = np.stack([a, b], axis=1).view(np.uint16).reshape(4, 4, 16).astype(np.uint32)
        yield (
            "v_lshlrev_b32 v4, 3, v94\n ds_write_b64 v4, v[0:1]\n ds_read_b64_tr_b16 v[2:3], v4",
            (matrices[:, 2] | matrices[:, 3] << 16).ravel(),
        )


def modifiers(chip: str, a: Array, b: Array, c: Array, old: Array) -> Cases:
    flush = "s_setreg_imm32_b32 hwreg(HW_REG_MODE, 4, 2), 0\n"
    yield "v_and_b32 v0, 0xfffff, v0\n v_add_f32 v3, v0, v0", 2 * (a & 0xFFFFF)
    yield flush + "v_and_b32 v0, 0xfffff, v0\n v_add_f32 v3, v0, v0", 0 * a
    yield (
        "v_cvt_f32_ubyte1 v0, v0\n v_ldexp_f32 v3, v0, -8 clamp mul:2",
        bits_of(np.minimum(elements(a, 8)[1] / 128, 1), np.float32),
    )
    for name, expected in (
        ("exp", 0.5),
        ("log", np.log2(3)),
        ("sin", 1),
        ("cos", -1),
        ("rsq", 0.5),
    ):
        argument = {"exp": -1.0, "log": 3.0, "sin": 0.25, "cos": 0.5, "rsq": 4.0}[name]
        yield f"v_{name}_f32 v3, {argument}", bits_of(np.full(len(a), expected), np.float32)
    if chip in SINCE_RDNA3:
        yield "v_add_nc_u16 v3.h, v0.l, v1.h", (a + (b >> 16)) << 16 | old & 0xFFFF
    else:
        difference = elements(a, 8, signed=True)[1] - elements(b, 16)[1] & 0xFF
        sdwa = "v_sub_u32_sdwa v3, sext(v0), v1 dst_sel:BYTE_2 dst_unused:UNUSED_{} "
        sdwa += "src0_sel:BYTE_1 src1_sel:WORD_1"
        yield sdwa.format("PAD"), difference << 16
        yield sdwa.format("SEXT"), difference.astype(np.int8).astype(np.int32) << 16
        yield sdwa.format("PRESERVE"), difference << 16 | old & 0xFF00FFFF
        yield "v_mad_u16 v3, v0, v1, v2", a * b + c & 0xFFFF | old & 0xFFFF0000
    # Only CDNA clears the other half.
    if chip in CDNA:
        yield "v_add_u16 v3, v0, v1", a + b & 0xFFFF
    elif chip == "gfx1030":
        yield "v_add_nc_u16 v3, v0, v1", a + b & 0xFFFF | old & 0xFFFF0000


for chip in CHIPS:
    registers = np.random.default_rng(0).integers(0, 2**32, (4, wave_size(chip)), np.uint32)
    groups = (cross_lane, dot_products, small_floats, memory, modifiers)
    cases = [case for group in groups for case in group(chip, *registers)]
    # RDNA spells additions without a carry differently.
    programs = [
        text if chip in CDNA else re.sub("v_(add|sub)_u", r"v_\1_nc_u", text) for text, _ in cases
    ]
    results = run_on_registers(chip, [(text, registers) for text in programs])
    for (text, expected), result in zip(cases, results, strict=True):
        np.testing.assert_array_equal(result[3], expected.astype(np.uint32), f"{chip}: {text}")
