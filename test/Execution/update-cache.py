# RUN: rm -rf %t && mkdir %t && cd %t
# RUN: %python %s --device=reference --device=cpu "%gpu" "%gpu(gfx1100)"
"""Each kind of kernel can end in a scatter, and puts the rows where NumPy does."""

import subprocess
import sys

import numpy as np

BATCH, CAPACITY, COUNT, WIDTH = 3, 11, 5, 24
CACHE, ROWS = (f"tensor<{BATCH}x{length}x{WIDTH}xf32>" for length in (CAPACITY, COUNT))
WEIGHTS = f"tensor<{BATCH}x{WIDTH}x{WIDTH}xf32>"
# The positions are innermost here, so a vector of rows may straddle the end of a ring.
FLAT_CACHE, FLAT_ROWS = f"tensor<{BATCH}x50xi8>", f"tensor<{BATCH}x32xi8>"
STARTS = f"tensor<{BATCH}xi64>"

with open("update.mlir", "w") as file:
    file.write(f"""
func.func @main(%a: {CACHE}, %b: {CACHE}, %c: {CACHE}, %d: {FLAT_CACHE}, %x: {ROWS},
    %w: {WEIGHTS}, %bytes: {FLAT_ROWS}, %starts: {STARTS})
    -> ({CACHE}, {CACHE}, {CACHE}, {FLAT_CACHE}, {CACHE}) {{
  %zeros = arith.constant dense<0.0> : {ROWS}
  %product = linalg.batch_matmul ins(%x, %w : {ROWS}, {WEIGHTS}) outs(%zeros : {ROWS}) -> {ROWS}
  %shares = linalg.softmax dimension(2) ins(%x : {ROWS}) outs(%zeros : {ROWS}) -> {ROWS}
  %0 = qdq.update_cache %a with %product at %starts axis 1 : {CACHE}, {ROWS}, {STARTS}
  %1 = qdq.update_cache %b with %shares at %starts axis 1 wraps : {CACHE}, {ROWS}, {STARTS}
  %2 = qdq.update_cache %c with %x at %starts axis 1 clears_tail : {CACHE}, {ROWS}, {STARTS}
  %3 = qdq.update_cache %d with %bytes at %starts axis 1 wraps
      : {FLAT_CACHE}, {FLAT_ROWS}, {STARTS}
  %4 = qdq.update_cache %2 with %zeros at %starts axis 1 wraps : {CACHE}, {ROWS}, {STARTS}
  return %0, %1, %2, %3, %4 : {CACHE}, {CACHE}, {CACHE}, {FLAT_CACHE}, {CACHE}
}}""")

numbers = np.random.default_rng(0)
a, b, c = numbers.standard_normal((3, BATCH, CAPACITY, WIDTH), np.float32)
x = numbers.standard_normal((BATCH, COUNT, WIDTH), np.float32)
w = numbers.standard_normal((BATCH, WIDTH, WIDTH), np.float32)
d, codes = (numbers.integers(-128, 128, (BATCH, length), np.int8) for length in (50, 32))
starts = np.array([2, 0, 2**40 + 9])
for index, array in enumerate([a, b, c, d, x, w, codes, starts]):
    np.save(f"{index}.npy", array)


def update(cache, rows, wraps=False, clears_tail=False):
    cache, capacity, count = cache.copy(), cache.shape[1], rows.shape[1]
    for sequence, fresh, given in zip(cache, rows, starts, strict=True):
        start = given if wraps else min(given, capacity - count)
        sequence[(start + np.arange(count)) % capacity] = fresh
        if clears_tail:
            sequence[start + count :] = 0
    return cache


cleared = update(c, x, clears_tail=True)
expected = [
    update(a, x @ w),
    update(b, np.exp(x) / np.exp(x).sum(2, keepdims=True), wraps=True),
    cleared,
    update(d, codes, wraps=True),
    update(cleared, 0 * x, wraps=True),
]
for device in sys.argv[1:]:
    inputs = [f"--input={index}.npy" for index in range(8)]
    subprocess.run(
        ["qdq-run", "update.mlir", *device.split(), *inputs, "--output-dir=out"], check=True
    )
    for index, array in enumerate(expected):
        np.testing.assert_allclose(np.load(f"out/output_{index}.npy"), array, atol=1e-5)
