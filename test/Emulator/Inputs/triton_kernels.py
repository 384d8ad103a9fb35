"""The Triton kernels that scripts/check-emulator.py runs."""

# Triton reads the annotations itself, and takes none but constexpr.
# mypy: ignore-errors

import triton
import triton.language as tl


@triton.jit
def gemm(a, b, c, m, k, n, TILE: tl.constexpr, DEPTH: tl.constexpr, TRANSPOSED: tl.constexpr):
    rows = (tl.program_id(0) * TILE + tl.arange(0, TILE))[:, None]
    columns = (tl.program_id(1) * TILE + tl.arange(0, TILE))[None, :]
    total = tl.zeros((TILE, TILE), c.dtype.element_ty)
    for start in range(0, k, DEPTH):
        across = (start + tl.arange(0, DEPTH))[None, :]
        down = (start + tl.arange(0, DEPTH))[:, None]
        offsets = columns * k + down if TRANSPOSED else down * n + columns
        left = tl.load(a + rows * k + across, (rows < m) & (across < k), other=0)
        right = tl.load(b + offsets, (down < k) & (columns < n), other=0)
        total = tl.dot(left, right, total, out_dtype=c.dtype.element_ty)
    tl.store(c + rows * n + columns, total, (rows < m) & (columns < n))


@triton.jit
def softmax(x, y, length, BLOCK: tl.constexpr):
    columns = tl.arange(0, BLOCK)
    offsets = tl.program_id(0) * length + columns
    row = tl.load(x + offsets, columns < length, other=float("-inf"))
    powers = tl.exp(row - tl.max(row))
    tl.store(y + offsets, powers / tl.sum(powers), columns < length)


@triton.jit
def load_matrix(base, ROWS: tl.constexpr, COLUMNS: tl.constexpr):
    return tl.load(base + tl.arange(0, ROWS)[:, None] * COLUMNS + tl.arange(0, COLUMNS)[None, :])


@triton.jit
def scaled_gemm(
    a,
    a_scales,
    b,
    b_scales,
    c,
    TILE: tl.constexpr,
    DEPTH: tl.constexpr,
    A_FORM: tl.constexpr,
    B_FORM: tl.constexpr,
):
    product = tl.dot_scaled(
        load_matrix(a, TILE, DEPTH // 2 if A_FORM == "e2m1" else DEPTH),
        load_matrix(a_scales, TILE, DEPTH // 32),
        A_FORM,
        load_matrix(b, TILE, DEPTH // 2 if B_FORM == "e2m1" else DEPTH).T,
        load_matrix(b_scales, TILE, DEPTH // 32),
        B_FORM,
    )
    tl.store(c + tl.arange(0, TILE)[:, None] * TILE + tl.arange(0, TILE)[None, :], product)
