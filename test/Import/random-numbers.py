# RUN: %python %s %t
"""The random operators: their bits, their distributions, and when they repeat."""

import subprocess
import sys
from pathlib import Path

import cases
import numpy as np
import onnx

folder = Path(sys.argv[1])
folder.mkdir(exist_ok=True)
DEVICES = [["--device=reference"], ["--device=cpu"], ["--device=emulator", "--target=gfx1100"]]


def save(text):
    model = cases.parse(text)
    path = folder / f"{model.graph.name}.onnx"
    onnx.save(model, path)
    return path


def run(path, *flags):
    results = folder / f"{path.stem}.results"
    subprocess.run(["qdq-run", path, f"--output-dir={results}", *flags], check=True)
    return [np.load(file) for file in sorted(results.glob("output_*.npy"))]


def threefry(key, counter):
    keys = np.array([*key, key[0] ^ key[1] ^ 0x1BD11BDA], np.uint32)
    x, y = counter.astype(np.uint32) + keys[0], np.full(counter.shape, keys[1])
    for group in range(1, 6):
        for bits in (13, 15, 26, 6) if group % 2 else (17, 29, 16, 24):
            x = x + y
            y = (y << bits | y >> (32 - bits)) ^ x
        x, y = x + keys[group % 3], y + keys[(group + 1) % 3] + group
    return x, y


# The generator's published answer for a key and a counter of zeros.
assert [word.item() for word in threefry((0, 0), np.zeros(1))] == [0x6B200159, 0x99BA4EFE]

draws = save("""draws (float[n] like, float[2,4] logits) => (a, b, c, d, e, f) {
  a = RandomUniform<shape = [3, 37], seed = 0.0>()
  b = RandomUniformLike<low = -2.0, high = 6.0>(like)
  c = RandomNormalLike<mean = 1.0, scale = 3.0>(like)
  d = RandomNormalLike<mean = 1.0, scale = 3.0>(like)
  e = Bernoulli<dtype = 9>(like)
  f = Multinomial<sample_size = 4000>(logits)
}""")
inputs = ["--input=0.25", "--dim=n=20000", "--input=[[0,-inf,1,2],[-inf,-inf,5,-inf]]"]
first = run(draws, *DEVICES[0], *inputs)
exact, uniform, normal, other, coins, picks = first
bits, _ = threefry((0, 0), np.arange(111))
np.testing.assert_array_equal(exact.ravel(), ((bits >> 9) + 0.5) / 2**23)
assert -2 < uniform.min() < -1.99 and 5.99 < uniform.max() < 6 and abs(uniform.mean() - 2) < 0.07
assert abs(normal.mean() - 1) < 0.09 and abs(normal.std() - 3) < 0.07
assert abs(np.mean(abs(normal - 1) > 6) - 0.0455) < 0.006
assert abs(np.corrcoef(normal, other)[0, 1]) < 0.03
assert coins.dtype == bool and abs(coins.mean() - 0.25) < 0.013
shares = np.exp([0, -np.inf, 1, 2])
np.testing.assert_allclose(np.bincount(picks[0]) / 4000, shares / shares.sum(), rtol=0.2)
assert picks.dtype == np.int32 and (picks[1] == 2).all()

# Devices agree, also with symbolic sizes and another seed, which gives other numbers.
for device in DEVICES[1:]:
    for got, want in zip(run(draws, *device, *inputs), first, strict=True):
        np.testing.assert_allclose(got, want, atol=1e-4)
subprocess.run(["qdq-compile", draws, "--target=cpu", "-o", folder / "bundle"], check=True)
seeded = run(folder / "bundle", "--seed=7", f"--verify-against={draws}", *inputs)
assert not np.any(seeded[0] == exact)

# Each iteration of a loop draws anew.
steps = save("""steps (int64 count) => (rows) {
  rows = Loop<body = step (int64 i, bool on) => (still, row) {
    still = Identity(on)
    row = RandomUniform<shape = [4]>()
  }>(count, "")
}""")
rows = [run(steps, *device, "--input=5")[0] for device in DEVICES]
assert len(np.unique(rows[0])) == 20 and all((each == rows[0]).all() for each in rows)

# So does one that is written out, here for the sake of its axis. It draws what the loop would.
written = save("""written (float[1,1,1,1,1] x) => (rows) <int64 count = {5}, int64[1] first = {0}> {
  rows = Loop<body = step (int64 i, bool on) => (still, scaled) {
    still = Identity(on)
    axes = Unsqueeze(i, first)
    sum = ReduceSum<keepdims = 0>(x, axes)
    row = RandomUniform<shape = [4]>()
    scaled = Mul(row, sum)
  }>(count, "")
}""")
np.testing.assert_array_equal(run(written, *DEVICES[1], "--input=1")[0].reshape(5, 4), rows[0])

# A first iteration that is built apart, a list that is mapped, and two bodies with the same names.
apart = save("""apart (int64 count, float x) => (rows, again, mapped) {
  last, rows = Loop<body = step (int64 i, bool on, float any) => (still, row, shown) {
    still = Identity(on)
    row = RandomUniform<shape = [4]>()
    shown = Identity(row)
  }>(count, "", x)
  again = Loop<body = step (int64 i, bool on) => (still, row) {
    still = Identity(on)
    row = RandomUniform<shape = [4]>()
  }>(count, "")
  list = SequenceConstruct(x, x, x)
  drawn = SequenceMap<body = each (float like) => (row) { row = RandomUniformLike(like) }>(list)
  mapped = ConcatFromSequence<axis = 0, new_axis = 1>(drawn)
}""")
drawn = run(apart, *DEVICES[1], "--input=5", "--input=0")
np.testing.assert_array_equal(drawn[0], rows[0])
assert len(np.unique(np.concatenate(drawn, axis=None))) == 43
