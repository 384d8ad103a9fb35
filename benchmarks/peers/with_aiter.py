"""Wraps the assembly kernels in a checkout of AITER, AMD's library, which has them for CDNA.

They take their own layouts, and mostly bf16, so each has an answer of its own.
"""

import csv
import math
import re
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import ml_dtypes
import numpy as np
from attention import Decode, Prefill
from bundles import Builders, Failure, Json, Plan, find_llvm_tool, run, write_own_case
from workloads import Array, Gemm, Workload

BF16 = ml_dtypes.bfloat16
# A bf16 has 8 bits, and attention rounds its probabilities to those as well.
BF16_TOLERANCE = 2**-6
PAGE = 16
NULL = {"type": "u64", "value": 0}

Argument = Json | int | float


def read_table(path: Path, **wanted: object) -> list[dict[str, str]]:
    """The rows that have the `wanted` values, from a list of kernels."""
    if not path.exists():
        return []
    with path.open(newline="") as file:
        rows = list(csv.DictReader(file))
    return [row for row in rows if all(row[key] == str(value) for key, value in wanted.items())]


def spread(arguments: Sequence[Argument], code: Path) -> list[Json]:
    """AITER gives each argument 16 bytes. A kernel gets as many as it declares, and those that
    are left out here, for ragged batches and fp8, are zero."""
    notes = run(find_llvm_tool("llvm-readelf"), "--notes", code).stdout
    count = int(re.findall(r"kernarg_segment_size: +(\d+)", notes)[0]) // 16
    words = []
    for each in [*arguments, *[0] * count][:count]:
        if not isinstance(each, dict):
            each = {"type": "f32" if isinstance(each, float) else "u32", "value": each}
        words += [each, NULL]
    return words


def drop_accumulators(code: Path) -> bytes:
    """Gives a descriptor all its registers as vector ones. Attention for gfx942 declares some as
    accumulators, and names them as vector registers, which the emulator refuses."""
    sections = run(find_llvm_tool("llvm-readelf"), "--sections", code).stdout
    descriptor = int(re.findall(r"\.rodata +PROGBITS +\w+ (\w+)", sections)[0], 16)
    contents = bytearray(code.read_bytes())
    # ACCUM_OFFSET, in COMPUTE_PGM_RSRC3.
    contents[descriptor + 44] |= 0x3F
    return bytes(contents)


def tighten_wait(code: Path) -> bytes:
    """Paged attention uses its load of the page table after `s_waitcnt vmcnt(24)`, which leaves
    just that one in flight, and the emulator refuses it. This makes it 23."""
    loose, tight = (word.to_bytes(4, "little") for word in (0xBF8C4F78, 0xBF8C4F77))
    return code.read_bytes().replace(loose, tight)


def start_plan(chip: str, folder: Path, expected: Array, share: float) -> Plan:
    tolerance = share * float(np.abs(expected.astype(np.float32)).max())
    return Plan(chip, write_own_case(folder, expected, tolerance))


def build_gemm(workload: Gemm, chip: str, kernel: dict[str, str], code: Path, folder: Path) -> None:
    """It has a scale for each row and each column, and writes bf16 where QDQ requantizes."""
    tensors, m, k, n = workload.make_tensors(), workload.m, workload.k, workload.n
    x, w = tensors["x"], tensors["w"]
    row_scales = np.full(m, tensors["x_scale"])
    zero_terms = w.sum(axis=0, dtype=np.int32) * int(tensors["x_zero"])
    bias = ((tensors["b"] - zero_terms) * tensors["b_scale"]).astype(np.float32)
    y = x.astype(np.float32) @ w.astype(np.float32) * tensors["b_scale"] + bias
    plan = start_plan(chip, folder, y.astype(BF16), BF16_TOLERANCE)

    # Each 16 columns by 16 steps of K lie together.
    shuffled = w.T.reshape(n // 16, 16, k // 16, 16).swapaxes(1, 2)
    operands = map(plan.add_weights, (x, shuffled, row_scales, tensors["w_scale"], bias))
    grid = n // int(kernel["tile_n"]), math.ceil(m / int(kernel["tile_m"]))
    # The last says that K is in one part.
    arguments = spread([*plan.outputs, *operands, m, n, k, k, k, 2 * n, 1], code)
    plan.add_launch(kernel["knl_name"], grid, [256], *arguments)
    plan.write(folder, code.read_bytes())


def build_prefill(
    workload: Prefill, chip: str, kernel: dict[str, str], code: Path, folder: Path
) -> None:
    tensors, length, rows = workload.make_tensors(), workload.length, int(kernel["ts_qo"])
    q, k, v = (tensors[name].astype(BF16) for name in "qkv")
    plan = start_plan(chip, folder, workload.compute({"q": q, "k": k, "v": v}), BF16_TOLERANCE)

    # The bytes from one token to the next, from one head to the next, and in all.
    wide, narrow = ([2 * x.shape[-1], 2 * workload.depth, x.nbytes] for x in (q, k))
    # How workgroups are spread over the chiplets.
    order = 5 if workload.heads % 8 == 0 else 3
    arguments: list[Argument] = [*plan.outputs, *map(plan.add_weights, (q, k, v)), NULL]
    arguments += [workload.depth**-0.5, length, wide[0], rows * wide[0], *wide[1:]]
    arguments += [workload.heads // workload.kv_heads, *narrow, order, 0, length]
    arguments += [workload.depth, workload.depth, workload.heads, *narrow, *wide]
    # A workgroup takes a block of queries from each end, so all have the same work.
    grid = math.ceil(length / rows / 2), workload.heads
    plan.add_launch(kernel["knl_name"], grid, [512], *spread(arguments, code))
    plan.write(folder, drop_accumulators(code) if chip == "gfx942" else code.read_bytes())


def build_decode(
    workload: Decode, chip: str, kernel: dict[str, str], code: Path, folder: Path
) -> None:
    """Its cache is in pages, and already holds the new token."""
    tensors, heads, depth = workload.make_tensors(), workload.kv_heads, workload.depth
    expected = workload.compute(tensors)
    plan = Plan(chip, write_own_case(folder, expected, workload.get_tolerance(expected)))

    pages = workload.capacity // PAGE
    k, v = workload.update_caches(tensors)
    # To [page, head, depth / 8, token, 8] and [page, head, token / 8, depth, 8].
    k = k.reshape(heads, pages, PAGE, depth // 8, 8).transpose(1, 0, 3, 2, 4)
    v = v.reshape(heads, pages, PAGE // 8, 8, depth).transpose(1, 0, 2, 4, 3)
    table, lengths = np.arange(pages, dtype=np.int32), np.array([workload.length], np.int32)
    arguments: list[Argument] = [*plan.outputs]
    arguments += [*map(plan.add_weights, (tensors["q"], k, v, table, lengths)), NULL, NULL]
    arguments += [math.log2(math.e) / depth**0.5, pages, heads, tensors["q"].nbytes]
    arguments += [k[0].nbytes, k[0, 0].nbytes, 0, workload.heads // heads, NULL]
    plan.add_launch(kernel["knl_name"], [heads], [256], *spread(arguments, code))
    plan.write(folder, tighten_wait(code))


def list_builders(workload: Workload, chip: str, checkout: Path) -> Builders:
    if not (checkout / "hsa").is_dir():
        raise Failure(f"expected a checkout of AITER, but {checkout} has no folder hsa")
    root = checkout / "hsa" / chip
    if isinstance(workload, Gemm):
        return {
            f"{row['tile_m']}x{row['tile_n']}": partial(
                build_gemm, workload, chip, row, root / "i8gemm" / row["co_name"]
            )
            for row in read_table(root / "i8gemm/i8gemm_bf16_perTokenI8.csv")
            if workload.n % int(row["tile_n"]) == 0 and workload.k % 128 == 0
        }
    if not isinstance(workload, Prefill | Decode) or workload.depth != 128 or workload.window:
        return {}
    if isinstance(workload, Prefill):
        folder = root / "fmha_v3_fwd"
        rows = read_table(folder / "fmha_fwd.csv", dtype="bf16", hdim_q=128, mask=2, mode=0)
        folder /= "MI300" if chip == "gfx942" else ""
        return {
            Path(row["co_name"]).stem: partial(
                build_prefill, workload, chip, row, folder / row["co_name"]
            )
            for row in rows
        }
    group = 8 * math.ceil(workload.heads / workload.kv_heads / 8)
    rows = read_table(root / "pa/pa_asm.csv", qType="fp16", kvType="fp16", Gqa=group, Mtp=0, ps=0)
    return {
        Path(row["co_name"]).stem: partial(
            build_decode, workload, chip, row, root / "pa" / row["co_name"]
        )
        for row in rows
        if not workload.is_int8
    }
