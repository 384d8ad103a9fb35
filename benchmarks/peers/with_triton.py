"""Compiles a workload with Triton, once for each of several tiles."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import triton
from attention import CACHE_SCALE, Attention, Decode, Prefill
from bundles import (
    Builders,
    Case,
    Failure,
    Json,
    Plan,
    get_type_name,
    get_wave_size,
    link,
    write_own_case,
)
from peers import triton_attention, triton_kernels
from peers.layouts import prepare_int8_layer
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource
from workloads import (
    Array,
    Conv,
    Conversion,
    Gemm,
    Int4Matmul,
    Tensors,
    Workload,
    load_tensor,
    pack_nibbles,
)

# Rows, columns, depth and waves.
INT8_TILES = [(256, 256, 128, 8), (256, 128, 128, 8), (256, 64, 128, 4), (128, 128, 128, 4)]
INT8_TILES += [(128, 128, 64, 4), (128, 64, 64, 4), (64, 64, 64, 1), (32, 32, 128, 1)]
# With half the registers, RDNA spills at the larger tiles above.
RDNA_INT8_TILES = [(256, 128, 64, 8), (128, 128, 128, 4), (128, 128, 64, 4), (128, 64, 64, 4)]
RDNA_INT8_TILES += [(64, 64, 64, 2), (32, 32, 64, 1)]
# Rows, columns and waves.
INT4_TILES = [(256, 128, 4), (128, 128, 4), (64, 64, 2)]
RDNA_INT4_TILES = [(256, 128, 8), (128, 128, 4), (64, 64, 2)]
# Without a matrix instruction, Triton unrolls every multiply-add of a tile.
VECTOR_UNIT_TILES = [(128, 64, 8), (64, 64, 4)]
SKINNY_TILES = [(16, 256, 4), (16, 64, 1), (16, 16, 1)]
DEPTHWISE_TILES = [(64, 64, 4), (64, 32, 1), (16, 32, 1)]
CONVERSION_TILES = [(1, 4096, 4), (16, 1024, 4), (16, 256, 1)]
# Columns, depth and waves.
MATVEC_TILES = [(8, 2048, 1), (32, 1024, 4)]
# Queries, keys and waves.
PREFILL_TILES = [(256, 64, 8), (128, 64, 4), (128, 32, 8)]
# Splits, keys and waves.
DECODE_TILES = [(64, 64, 4), (32, 64, 2), (16, 32, 1)]


@dataclass
class Candidate:
    kernel: Any
    # The arguments between the input and the output, and those after them.
    weights: list[Array]
    scalars: list[int]
    constants: dict[str, Any]
    extent: tuple[int, int]
    tile: dict[str, int]
    waves: int

    def describe(self) -> str:
        sizes = "x".join(map(str, self.tile.values()))
        return f"{self.kernel.__name__} {sizes}, {self.waves} waves"


def list_int8_layer(workload: Gemm | Conv, tensors: Tensors, is_rdna: bool) -> Iterator[Candidate]:
    w, *vectors = prepare_int8_layer(workload, tensors)
    n = len(w)
    m = workload.m if isinstance(workload, Gemm) else workload.output_size**2
    constants = {"Y_ZERO": float(tensors["y_zero"])}
    if isinstance(workload, Gemm) or workload.window == workload.stride == 1:
        kernel, run = triton_kernels.gemm, w.shape[-1]
        constants |= {"M": m, "K": run, "N": n}
    else:
        constants |= {"SIZE": workload.size, "C": workload.channels, "WINDOW": workload.window}
        constants |= {"STRIDE": workload.stride, "X_ZERO": int(tensors["x_zero"])}
        if workload.is_depthwise:
            weights = [w.reshape(n, -1).T, *vectors]
            for rows, columns, waves in DEPTHWISE_TILES:
                tile = {"BM": rows, "BN": columns}
                yield Candidate(
                    triton_kernels.depthwise, weights, [], constants, (m, n), tile, waves
                )
            return
        w = w.reshape(n, workload.window, -1)
        w = np.pad(w, [(0, 0), (0, 0), (0, -w.shape[-1] % 32)])
        kernel, run = triton_kernels.conv, w.shape[-1]
        constants |= {"N": n, "RUN": run}
    for rows, columns, depth, waves in RDNA_INT8_TILES if is_rdna else INT8_TILES:
        if n % columns == 0 and rows < 2 * m:
            tile = {"BM": rows, "BN": columns, "BK": min(depth, run & -run)}
            yield Candidate(kernel, [w, *vectors], [], constants, (m, n), tile, waves)


def list_int4_matmul(workload: Int4Matmul, tensors: Tensors, is_rdna: bool) -> Iterator[Candidate]:
    nibbles, zeros = workload.unpack(tensors["w"]), workload.unpack(tensors["zero"])

    def interleave(distance: int) -> Array:
        parts = nibbles.reshape(-1, 4, distance).astype(np.uint16)
        words: Array = parts[:, 0] | parts[:, 1] << 4 | parts[:, 2] << 8 | parts[:, 3] << 12
        return words.view(np.int16)

    constants, extent = {"K": workload.k, "BLOCK": workload.block}, (workload.m, workload.n)
    weights = [interleave(32), tensors["scale"].T, pack_nibbles(zeros.T)]
    tiles = INT4_TILES
    if is_rdna:
        tiles = RDNA_INT4_TILES if workload.real == "f16" else VECTOR_UNIT_TILES
    for rows, columns, waves in SKINNY_TILES if workload.m <= 16 else tiles:
        kernel, tile = triton_kernels.int4_matmul, {"BM": rows, "BN": columns}
        shape = constants | {"M": workload.m}
        yield Candidate(kernel, weights, [workload.n], shape, extent, tile, waves)
    if workload.m <= 16 and workload.real == "f16":
        biased = (zeros.T + np.float16(1024)).astype(np.float16)
        weights = [interleave(32).view(np.int32), tensors["scale"].T, biased]
        for rows, columns, waves in SKINNY_TILES:
            kernel, tile = triton_kernels.int4_skinny, {"BM": rows, "BN": columns}
            shape = constants | {"M": workload.m}
            yield Candidate(kernel, weights, [workload.n], shape, extent, tile, waves)
    if workload.m == 1:
        weights = [interleave(8), tensors["scale"], tensors["zero"]]
        for columns, depth, waves in MATVEC_TILES:
            kernel, tile = triton_kernels.int4_matvec, {"BN": columns, "BK": depth}
            yield Candidate(kernel, weights, [workload.n], constants, extent, tile, waves)


def list_conversion(workload: Conversion, tensors: Tensors) -> Iterator[Candidate]:
    zeros = tensors["zero"].astype(np.int8).ravel()
    if workload.bits == 4:
        zeros = pack_nibbles(np.pad(zeros, (0, len(zeros) % 2))).view(np.int8)
    constants = {"COLUMNS": workload.columns, "BITS": workload.bits, "BLOCK": workload.block}
    named = constants | {"GRANULARITY": workload.granularity}
    weights, extent = [tensors["scale"], zeros], (workload.rows, workload.columns)
    for rows, columns, waves in CONVERSION_TILES:
        tile = {"BM": rows, "BN": columns}
        yield Candidate(triton_kernels.convert, weights, [], named, extent, tile, waves)


def compile_kernel(
    function: Any, types: Sequence[str], constants: dict[str, Any], waves: int, chip: str
) -> Any:
    """`types` are those of the arguments that are not constants, as in `*f16` and `i32`."""
    types = [name.replace("i4", "i8").replace("f", "fp") for name in types]
    signature = dict.fromkeys(function.arg_names, "constexpr") | dict(
        zip(function.arg_names, types)
    )
    # What Triton's launcher would find: aligned arguments, and tensors under 2 GiB.
    hints = {
        (index,): [["tt.divisibility", 16]] + [["tt.pointer_range", 32]] * name.startswith("*")
        for index, name in enumerate(types)
    }
    options = {"num_warps": waves, "enable_fp_fusion": True}
    if function is triton_kernels.int4_skinny and chip in ("gfx90a", "gfx942"):
        # A lane then feeds the matrix unit the 8 weights that it has loaded, with no shuffle.
        options["kpack"] = 2
    try:
        return triton.compile(
            ASTSource(function, signature, constants, hints),
            target=GPUTarget("hip", chip, get_wave_size(chip)),
            options=options,
        )
    except (triton.TritonError, RuntimeError) as error:
        raise Failure(str(error).strip().splitlines()[-1]) from error


def add_launch(plan: Plan, kernel: Any, grid: Sequence[int], *arguments: Json) -> None:
    block = kernel.metadata.num_warps * get_wave_size(plan.chip)
    # Triton appends two pointers to scratch space, which these kernels do not use.
    unused = [{"type": "u64", "value": 0}] * 2
    plan.add_launch(kernel.name, grid, [block], *arguments, *unused, lds=kernel.metadata.shared)


def build(candidate: Candidate, case: Case, chip: str, folder: Path) -> None:
    plan = Plan(chip, case)
    (x,), (y,) = plan.ports.values()
    elements = [x["type"], *map(get_type_name, candidate.weights), y["type"]]
    types = [f"*{name}" for name in elements] + ["i32"] * len(candidate.scalars)
    constants = candidate.constants | candidate.tile
    kernel = compile_kernel(candidate.kernel, types, constants, candidate.waves, chip)

    sizes = candidate.tile.get("BM", 1), candidate.tile["BN"]
    grid = [-(-whole // size) for whole, size in zip(candidate.extent, sizes)]
    tensors = *plan.inputs, *map(plan.add_weights, candidate.weights), *plan.outputs
    add_launch(
        plan, kernel, grid, *tensors, *({"type": "i32", "value": n} for n in candidate.scalars)
    )
    plan.write(folder, kernel.asm["hsaco"])


def get_attention_constants(workload: Attention, keys: int) -> dict[str, Any]:
    scale = math.log2(math.e) / workload.depth**0.5
    return {"DEPTH": workload.depth, "WINDOW": workload.window, "SCALE": scale, "BN": keys}


def build_prefill(
    workload: Prefill, tile: Sequence[int], case: Case, chip: str, folder: Path
) -> None:
    plan, (rows, keys, waves) = Plan(chip, case), tile
    constants = get_attention_constants(workload, keys) | {"LENGTH": workload.length, "BM": rows}
    constants |= {"HEADS": workload.heads, "KV_HEADS": workload.kv_heads}
    kernel = compile_kernel(triton_attention.prefill, ["*f16"] * 4, constants, waves, chip)
    grid = workload.heads, math.ceil(workload.length / rows)
    add_launch(plan, kernel, grid, *plan.inputs, *plan.outputs)
    plan.write(folder, kernel.asm["hsaco"])


def build_decode(
    workload: Decode, tile: Sequence[int], case: Case, chip: str, folder: Path
) -> None:
    """Its cache already holds the new token."""
    tensors, (splits, keys, waves) = workload.make_tensors(), tile
    expected = load_tensor(case.list_files("output")[0])
    plan = Plan(chip, write_own_case(folder, expected, workload.get_tolerance(expected)))
    operands = tensors["q"], *workload.update_caches(tensors), np.array([workload.length], np.int32)
    q, k, v, lengths = map(plan.add_weights, operands)
    parts, logs = (plan.add_scratch(4 * workload.heads * splits * n) for n in (workload.depth, 1))

    step = CACHE_SCALE if workload.is_int8 else 1.0
    shared = get_attention_constants(workload, keys) | {"SPLITS": splits}
    constants = shared | {"SCALE": shared["SCALE"] * step, "CAPACITY": workload.capacity}
    constants |= {"GROUP": workload.heads // workload.kv_heads}
    types = [f"*{get_type_name(each)}" for each in operands] + ["*f32"] * 2
    first = compile_kernel(triton_attention.decode, types, constants, waves, chip)
    add_launch(plan, first, [workload.kv_heads, splits], q, k, v, lengths, parts, logs)
    types, constants = [*types[3:], "*f16"], shared | {"SCALE": step}
    second = compile_kernel(triton_attention.combine, types, constants, 1, chip)
    add_launch(plan, second, [workload.heads], lengths, parts, logs, *plan.outputs)
    plan.write(folder, link(chip, [first.asm["amdgcn"], second.asm["amdgcn"]]))


def list_builders(workload: Workload, case: Case, chip: str) -> Builders:
    def describe(kind: str, tile: Sequence[int]) -> str:
        return f"{kind} {tile[0]}x{tile[1]}, {tile[2]} waves"

    if isinstance(workload, Prefill):
        return {
            describe("prefill", tile): partial(build_prefill, workload, tile, case, chip)
            for tile in PREFILL_TILES
        }
    if isinstance(workload, Decode):
        return {
            describe("decode", tile): partial(build_decode, workload, tile, case, chip)
            for tile in DECODE_TILES
        }
    tensors, is_rdna = workload.make_tensors(), get_wave_size(chip) == 32
    if isinstance(workload, Gemm | Conv):
        candidates = list_int8_layer(workload, tensors, is_rdna)
    elif isinstance(workload, Int4Matmul):
        candidates = list_int4_matmul(workload, tensors, is_rdna)
    else:
        assert isinstance(workload, Conversion)
        candidates = list_conversion(workload, tensors)
    return {each.describe(): partial(build, each, case, chip) for each in candidates}
