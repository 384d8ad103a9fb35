"""Attention in Triton, with an online softmax. Shapes are constants, but for a cache's length."""

# Triton reads the annotations itself, and takes none but constexpr.
# mypy: ignore-errors

import triton
import triton.language as tl
from triton.language import constexpr

# Finite, so that a row which has seen no key yet gives no NaN.
LEAST = tl.constexpr(-1e30)


@triton.jit
def attend(
    state, q, keys, values, begin, end, positions, last,
    STRIDE: constexpr, SCALE: constexpr, WINDOW: constexpr, BN: constexpr, IS_MASKED: constexpr,
):  # fmt: skip
    """Takes in the keys from `begin` to `end`. `SCALE` includes the change to base 2."""
    peak, total, sums = state
    columns, depths = tl.arange(0, BN), tl.arange(0, q.shape[1])
    for first in range(begin, end, BN):
        tokens = tl.multiple_of(first, BN) + columns
        rows = tl.minimum(tokens, last) if IS_MASKED else tokens
        scores = tl.dot(q, tl.load(keys + (rows[None, :] * STRIDE + depths[:, None])).to(q.dtype))
        if IS_MASKED:
            distances = positions[:, None] - tokens[None, :]
            seen = distances >= 0
            if WINDOW:
                seen &= distances < WINDOW
            scores = tl.where(seen, scores, -float("inf"))
        higher = tl.maximum(peak, tl.max(scores, 1) * SCALE)
        weights, decay = tl.exp2(scores * SCALE - higher[:, None]), tl.exp2(peak - higher)
        v = tl.load(values + (rows[:, None] * STRIDE + depths[None, :])).to(q.dtype)
        sums = tl.dot(weights.to(q.dtype), v, sums * decay[:, None])
        peak, total = higher, total * decay + tl.sum(weights, 1)
    return peak, total, sums


@triton.jit
def start(ROWS: constexpr, DEPTH: constexpr):
    peak = tl.full((ROWS,), LEAST, tl.float32)
    return peak, tl.zeros((ROWS,), tl.float32), tl.zeros((ROWS, DEPTH), tl.float32)


@triton.jit
def prefill(
    q, k, v, y,
    LENGTH: constexpr, HEADS: constexpr, KV_HEADS: constexpr, DEPTH: constexpr,
    WINDOW: constexpr, SCALE: constexpr, BM: constexpr, BN: constexpr,
):  # fmt: skip
    """The longest rows go first. Only the blocks on the edges of the mask are masked."""
    head, top = tl.program_id(0), ((LENGTH - 1) // BM - tl.program_id(1)) * BM
    rows = tl.minimum(top + tl.arange(0, BM), LENGTH - 1)
    places = (rows[:, None] * HEADS + head) * DEPTH + tl.arange(0, DEPTH)[None, :]
    offset = head // (HEADS // KV_HEADS) * DEPTH
    operands = tl.load(q + places), k + offset, v + offset
    STRIDE: constexpr = KV_HEADS * DEPTH

    state, inner = start(BM, DEPTH), 0
    if WINDOW:
        outer, inner = tl.maximum(top - WINDOW, 0), tl.maximum(top + BM - WINDOW, 0)
        state = attend(
            state, *operands, outer, inner, rows, LENGTH - 1, STRIDE, SCALE, WINDOW, BN, True
        )
    state = attend(state, *operands, inner, top, rows, LENGTH - 1, STRIDE, SCALE, 0, BN, False)
    end = tl.minimum(top + BM, LENGTH)
    _, total, sums = attend(
        state, *operands, top, end, rows, LENGTH - 1, STRIDE, SCALE, 0, BN, True
    )
    tl.store(y + places, (sums * (1 / total)[:, None]).to(y.dtype.element_ty))


@triton.jit
def locate_splits(lengths, WINDOW: constexpr, SPLITS: constexpr, BN: constexpr):
    """The last key, where the first split begins, and the keys of each."""
    length = tl.load(lengths)
    first = tl.maximum(length - WINDOW, 0) // BN * BN if WINDOW else 0
    return length - 1, first, tl.cdiv(length - first, SPLITS * BN) * BN


@triton.jit
def decode(
    q, k, v, lengths, parts, logs,
    CAPACITY: constexpr, GROUP: constexpr, DEPTH: constexpr, WINDOW: constexpr, SCALE: constexpr,
    SPLITS: constexpr, BN: constexpr,
):  # fmt: skip
    """One split of the keys, for the heads of a group as the rows of a tile."""
    head, split = tl.program_id(0), tl.program_id(1)
    last, first, share = locate_splits(lengths, WINDOW, SPLITS, BN)
    begin = first + split * share
    if begin > last:
        return
    rows, depths = tl.arange(0, 16), tl.arange(0, DEPTH)[None, :]
    heads, is_real = head * GROUP + rows, rows < GROUP
    queries = tl.load(q + (heads[:, None] * DEPTH + depths), is_real[:, None], 0)
    offset, end = head * (CAPACITY * DEPTH), tl.minimum(begin + share, last + 1)
    peak, total, sums = attend(
        start(16, DEPTH), queries, k + offset, v + offset, begin, end,
        tl.full((16,), last, tl.int32), last, DEPTH, SCALE, WINDOW, BN, True,
    )  # fmt: skip
    places = heads * SPLITS + split
    tl.store(
        parts + (places[:, None] * DEPTH + depths), sums * (1 / total)[:, None], is_real[:, None]
    )
    tl.store(logs + places, peak + tl.log2(total), is_real)


@triton.jit
def combine(
    lengths, parts, logs, y,
    DEPTH: constexpr, WINDOW: constexpr, SCALE: constexpr, SPLITS: constexpr, BN: constexpr,
):  # fmt: skip
    """Here `SCALE` is that of the values."""
    last, first, share = locate_splits(lengths, WINDOW, SPLITS, BN)
    splits, depths = tl.arange(0, SPLITS), tl.arange(0, DEPTH)
    places, is_live = tl.program_id(0) * SPLITS + splits, first + splits * share <= last
    sizes = tl.load(logs + places, is_live, LEAST)
    weights = tl.exp2(sizes - tl.max(sizes))
    rows = tl.load(parts + (places[:, None] * DEPTH + depths[None, :]), is_live[:, None], 0)
    result = tl.sum(rows * weights[:, None], 0) * (SCALE / tl.sum(weights))
    tl.store(y + (tl.program_id(0) * DEPTH + depths), result.to(y.dtype.element_ty))
