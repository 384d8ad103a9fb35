"""The workloads in Triton. Weights are laid out ahead of time, and shapes are constants."""

# Triton reads the annotations itself, and takes none but constexpr.
# mypy: ignore-errors

import triton
import triton.language as tl
from triton.language import constexpr
from triton.language.extra import libdevice


@triton.jit
def load(pointers, mask, IS_WHOLE: constexpr, other=0):
    """Spares the mask where tiles divide the tensor."""
    if IS_WHOLE:
        return tl.load(pointers)
    else:
        return tl.load(pointers, mask, other)


@triton.jit
def store_tile(y, tile, rows, columns, M: constexpr, n):
    mask = None if M % rows.shape[0] == 0 else rows[:, None] < M
    tl.store(y + rows[:, None] * n + columns[None, :], tile.to(y.dtype.element_ty), mask)


@triton.jit
def requantize(sums, multipliers, columns, Y_ZERO: constexpr):
    steps = tl.fma(sums.to(tl.float32), tl.load(multipliers + columns)[None, :], Y_ZERO)
    return libdevice.rint(tl.clamp(steps, -128.0, 127.0))


@triton.jit
def start_sums(bias, rows, columns):
    """The bias includes what the input's zero point adds."""
    return tl.broadcast_to(tl.load(bias + columns)[None, :], rows.shape[0], columns.shape[0])


@triton.jit
def gemm(
    x, w, bias, multipliers, y,
    M: constexpr, K: constexpr, N: constexpr, Y_ZERO: constexpr,
    BM: constexpr, BN: constexpr, BK: constexpr,
):  # fmt: skip
    rows = tl.program_id(0) * BM + tl.arange(0, BM)
    columns = tl.program_id(1) * BN + tl.arange(0, BN)
    depths = tl.arange(0, BK)
    # Rows past the end repeat the last, which spares the loop a mask.
    left = (rows if M % BM == 0 else tl.minimum(rows, M - 1))[:, None] * K + depths[None, :]
    right = columns[None, :] * K + depths[:, None]
    sums = start_sums(bias, rows, columns)
    for k in range(0, K, BK):
        sums = tl.dot(tl.load(x + k + left), tl.load(w + k + right), sums, out_dtype=tl.int32)
    store_tile(y, requantize(sums, multipliers, columns, Y_ZERO), rows, columns, M, N)


@triton.jit
def conv(
    x, w, bias, multipliers, y,
    SIZE: constexpr, C: constexpr, N: constexpr, WINDOW: constexpr, STRIDE: constexpr,
    RUN: constexpr, X_ZERO: constexpr, Y_ZERO: constexpr,
    BM: constexpr, BN: constexpr, BK: constexpr,
):  # fmt: skip
    """An implicit GEMM. A row of the window is one run of bytes, which the weights pad to RUN."""
    OUT: constexpr = (SIZE - 1) // STRIDE + 1
    rows = tl.program_id(0) * BM + tl.arange(0, BM)
    columns = tl.program_id(1) * BN + tl.arange(0, BN)
    depths = tl.arange(0, BK)
    top = (rows // OUT * STRIDE - WINDOW // 2)[:, None]
    left = (rows % OUT * STRIDE - WINDOW // 2)[:, None] * C + depths[None, :]
    right = columns[None, :] * (WINDOW * RUN) + depths[:, None]
    sums = start_sums(bias, rows, columns)
    for k in range(0, WINDOW * RUN, BK):
        down, across = top + k // RUN, left + tl.multiple_of(k % RUN, BK)
        inside = (down >= 0) & (down < SIZE) & (across >= 0) & (across < SIZE * C)
        patch = tl.load(x + (down * (SIZE * C) + across), inside, X_ZERO)
        sums = tl.dot(patch, tl.load(w + k + right), sums, out_dtype=tl.int32)
    store_tile(y, requantize(sums, multipliers, columns, Y_ZERO), rows, columns, OUT * OUT, N)


@triton.jit
def depthwise(
    x, w, bias, multipliers, y,
    SIZE: constexpr, C: constexpr, WINDOW: constexpr, STRIDE: constexpr,
    X_ZERO: constexpr, Y_ZERO: constexpr, BM: constexpr, BN: constexpr,
):  # fmt: skip
    OUT: constexpr = (SIZE - 1) // STRIDE + 1
    rows = tl.program_id(0) * BM + tl.arange(0, BM)
    columns = tl.program_id(1) * BN + tl.arange(0, BN)
    sums = start_sums(bias, rows, columns)
    for tap in tl.static_range(WINDOW * WINDOW):
        down = (rows // OUT * STRIDE + (tap // WINDOW - WINDOW // 2))[:, None]
        across = (rows % OUT * STRIDE + (tap % WINDOW - WINDOW // 2))[:, None]
        inside = (down >= 0) & (down < SIZE) & (across >= 0) & (across < SIZE)
        pixels = tl.load(x + ((down * SIZE + across) * C + columns[None, :]), inside, X_ZERO)
        sums += pixels.to(tl.int32) * tl.load(w + tap * C + columns).to(tl.int32)[None, :]
    store_tile(y, requantize(sums, multipliers, columns, Y_ZERO), rows, columns, OUT * OUT, C)


@triton.jit
def center(nibbles, zeros, real: constexpr):
    if real == tl.float16:
        # These bits make 1024 + nibble, with no conversion.
        biased = (nibbles | 0x6400).to(real, bitcast=True)
        return biased - (zeros | 0x6400).to(real, bitcast=True)
    else:
        return nibbles.to(real) - zeros.to(real)


@triton.jit
def load_nibbles(packed, indices):
    return (tl.load(packed + indices // 2) >> (indices % 2 * 4) & 15).to(tl.int16)


@triton.jit
def int4_matmul(
    x, w, scales, zeros, y, n,
    M: constexpr, K: constexpr, BLOCK: constexpr, BM: constexpr, BN: constexpr,
):  # fmt: skip
    """A 16-bit word holds the weights at k, k + 32, k + 64 and k + 96, so nothing is shuffled."""
    rows = tl.program_id(0) * BM + tl.arange(0, BM)
    columns = tl.program_id(1) * BN + tl.arange(0, BN)
    depths = tl.arange(0, 32)
    left = x + (rows[:, None] * K + depths[None, :])
    right = w + (columns[None, :] * (K // 4) + depths[:, None])
    sums = tl.zeros((BM, BN), tl.float32)
    for k in range(0, K, 128):
        words = tl.load(right + k // 4)
        for part in tl.static_range(4):
            if part * 32 % BLOCK == 0:
                blocks = ((k + part * 32) // BLOCK * n + columns)[None, :]
                scale, zero = tl.load(scales + blocks), load_nibbles(zeros, blocks)
            weights = center(words >> 4 * part & 15, zero, x.dtype.element_ty) * scale
            inputs = load(left + (k + part * 32), rows[:, None] < M, M % BM == 0)
            sums = tl.dot(inputs, weights, sums, input_precision="ieee")
    store_tile(y, sums, rows, columns, M, n)


@triton.jit
def int4_matvec(
    x, w, scales, zeros, y, n, K: constexpr, BLOCK: constexpr, BN: constexpr, BK: constexpr
):
    """One row, on the vector unit. A thread takes 32 weights of a column, which share a scale.

    Each 16-bit word holds the weights at k, k + 8, k + 16 and k + 24.
    """
    columns = tl.program_id(1) * BN + tl.arange(0, BN)
    runs, depths = tl.arange(0, BK // 32)[None, :], tl.arange(0, 8)[None, None, :]
    totals = tl.zeros((BN, BK // 32), tl.float32)
    for k in range(0, K, BK):
        starts = k + runs * 32
        words = tl.load(w + ((columns[:, None] * K + starts) // 32 * 8)[:, :, None] + depths)
        blocks = columns[:, None] * (K // BLOCK) + starts // BLOCK
        zero = load_nibbles(zeros, blocks)[:, :, None]
        sums = tl.zeros(words.shape, tl.float32)
        for part in tl.static_range(4):
            weights = center(words >> 4 * part & 15, zero, x.dtype.element_ty).to(tl.float32)
            sums += weights * tl.load(x + starts[:, :, None] + (part * 8 + depths)).to(tl.float32)
        totals += tl.sum(sums, 2) * tl.load(scales + blocks).to(tl.float32)
    tl.store(y + columns, tl.sum(totals, 1).to(y.dtype.element_ty))


@triton.jit
def to_halves(words):
    """The two f16 of each 32-bit word, side by side."""
    low, high = words.to(tl.int16), (words >> 16).to(tl.int16)
    return tl.interleave(low, high).to(tl.float16, bitcast=True)


@triton.jit
def int4_skinny(
    x, w, scales, zeros, y, n,
    M: constexpr, K: constexpr, BLOCK: constexpr, BM: constexpr, BN: constexpr,
):  # fmt: skip
    """Few rows of f16, with zero points that are f16 too, and have 1024 added.

    A mask and an exponent turn two nibbles of a word into 1024 + nibble, and the next two into
    64 + nibble. Each half of a word holds the weights at k, k + 32, k + 64 and k + 96.
    """
    rows = tl.arange(0, BM)
    columns = tl.program_id(1) * BN + tl.arange(0, BN)
    left = x + (tl.minimum(rows, M - 1)[None, :] * K + tl.arange(0, 32)[:, None])
    right = w + (columns[:, None] * (K // 8) + tl.arange(0, 16)[None, :])
    totals = tl.zeros((BN, BM), tl.float32)
    for k in range(0, K, 128):
        words = tl.load(right + k // 8)
        for part in tl.static_range(4):
            if part * 32 % BLOCK == 0:
                blocks = ((k + part * 32) // BLOCK * n + columns)[:, None]
                scale, zero = tl.load(scales + blocks), tl.load(zeros + blocks)
                sums = tl.zeros((BN, BM), tl.float32)
            shifted = words >> part // 2 * 8
            if part % 2 == 0:
                weights = to_halves(shifted & 0x000F000F | 0x64006400) - zero
            else:
                weights = to_halves(shifted & 0x00F000F0 | 0x54005400) - (zero - 960).to(tl.float16)
            inputs = tl.load(left + (k + part * 32))
            if BLOCK < 128:
                totals = tl.dot(weights * scale, inputs, totals)
            else:
                sums = tl.dot(weights, inputs, sums)
        if BLOCK >= 128:
            totals += sums * scale.to(tl.float32)
    store_tile(y, tl.trans(totals), rows, columns, M, n)


@triton.jit
def convert(
    x, scales, zeros, y,
    COLUMNS: constexpr, BITS: constexpr, GRANULARITY: constexpr, BLOCK: constexpr,
    BM: constexpr, BN: constexpr,
):  # fmt: skip
    """Quantizes or dequantizes a tile of BM rows, whose columns are split into blocks."""
    rows = (tl.program_id(0) * BM + tl.arange(0, BM))[:, None, None]
    blocks = (tl.program_id(1) * (BN // BLOCK) + tl.arange(0, BN // BLOCK))[None, :, None]
    columns = blocks * BLOCK + tl.arange(0, BLOCK)[None, None, :]
    starts = rows * (COLUMNS // BLOCK) + blocks
    pairs = starts * (BLOCK // 2) + tl.arange(0, BLOCK // 2)[None, None, :]
    elements = rows * COLUMNS + columns
    if GRANULARITY == "tensor":
        place = 0
    elif GRANULARITY == "blocked":
        place = starts
    else:
        place = rows if GRANULARITY == "axis0" else columns
    scale = tl.load(scales + place)
    if BITS == 8:
        zero = tl.load(zeros + place).to(tl.float32)
    else:
        zero = (tl.load(zeros + place // 2).to(tl.int32) << 28 - place % 2 * 4 >> 28).to(tl.float32)

    if x.dtype.element_ty == tl.float32:
        steps = libdevice.rint(tl.div_rn(tl.load(x + elements), scale)) + zero
        stored = tl.clamp(steps, -(2.0 ** (BITS - 1)), 2.0 ** (BITS - 1) - 1).to(tl.int8)
        if BITS == 8:
            tl.store(y + elements, stored)
        else:
            low, high = tl.split(tl.reshape(stored, BM, BN // BLOCK, BLOCK // 2, 2))
            tl.store(y + pairs, low & 15 | high << 4)
    else:
        if BITS == 8:
            stored = tl.load(x + elements)
        else:
            packed = tl.load(x + pairs)
            stored = tl.interleave(packed << 4 >> 4, packed >> 4)
        tl.store(y + elements, (stored.to(tl.float32) - zero) * scale)
