# REQUIRES: emulator
# RUN: %python %s %t
"""Runs a sample of the workgroups of launches with over 2^32 threads, at fixed and symbolic sizes.

Such a grid has a second axis. The sample is spread over all of it, and what it does not write is 0.
"""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np

# The scores never reach memory, but their positions need 64 bits.
SOFTMAX = """
#all = affine_map<(i, j) -> (i, j)>
func.func @main(%x: tensor<?xi8> {qdq.dims = ["n"]}) -> tensor<?xf16> {
  %c0 = arith.constant 0 : index
  %c64 = arith.constant 64 : index
  %n = tensor.dim %x, %c0 : tensor<?xi8>
  %m = arith.subi %n, %c64 : index
  %empty = tensor.empty(%m) : tensor<?x65xf32>
  %scores = linalg.generic {indexing_maps = [affine_map<(i, j) -> (i + j)>, #all],
                            iterator_types = ["parallel", "parallel"]}
      ins(%x : tensor<?xi8>) outs(%empty : tensor<?x65xf32>) {
  ^bb0(%code: i8, %unused: f32):
    %score = arith.sitofp %code : i8 to f32
    linalg.yield %score : f32
  } -> tensor<?x65xf32>
  %weights = linalg.softmax dimension(1) ins(%scores : tensor<?x65xf32>)
      outs(%empty : tensor<?x65xf32>) -> tensor<?x65xf32>
  %column = tensor.extract_slice %weights[0, 64] [%m, 1] [1, 1] : tensor<?x65xf32> to tensor<?xf32>
  %y = arith.truncf %column : tensor<?xf32> to tensor<?xf16>
  return %y : tensor<?xf16>
}
"""

# Here 32 bits are enough for the positions, and only the threads are many.
PRODUCTS = """
func.func @main(%x: tensor<?x1x1xi8> {qdq.dims = ["n", "", ""]},
                %w: tensor<?x1x2xi8> {qdq.dims = ["n", "", ""]}) -> tensor<?x1x2xi32> {
  %c0 = arith.constant 0 : index
  %zero = arith.constant 0 : i32
  %n = tensor.dim %x, %c0 : tensor<?x1x1xi8>
  %empty = tensor.empty(%n) : tensor<?x1x2xi32>
  %zeros = linalg.fill ins(%zero : i32) outs(%empty : tensor<?x1x2xi32>) -> tensor<?x1x2xi32>
  %y = linalg.batch_matmul
      {plan.schedule = #plan.tiled<tile = [64, 64, 64], waves = [4, 4, 1], depth = 16>}
      ins(%x, %w : tensor<?x1x1xi8>, tensor<?x1x2xi8>)
      outs(%zeros : tensor<?x1x2xi32>) -> tensor<?x1x2xi32>
  return %y : tensor<?x1x2xi32>
}
"""


def last_weights(x, rows):
    powers = np.exp(x[rows[:, None] + np.arange(65)].astype(np.float64))
    return powers[:, -1] / powers.sum(axis=1)


def products(x, w, rows):
    return x[rows].astype(np.int32) * w[rows]


def check(folder, text, inputs, expect):
    (folder / "model.mlir").write_text(text)
    flags = ["--device=emulator", "--profile=json", "--profile-sample=8", f"--output-dir={folder}"]
    for index, array in enumerate(inputs):
        np.save(folder / f"input_{index}.npy", array)
        flags.append(f"--input={folder}/input_{index}.npy")
    for sizes in [], [f"--dim=n={len(inputs[0])}"]:
        bundle = folder / "bundle"
        command = ["qdq-compile", folder / "model.mlir", "--target=gfx942", *sizes, "-o", bundle]
        subprocess.run(command, check=True)
        profile = json.loads(subprocess.check_output(["qdq-run", bundle, *flags]))
        [launch] = [each for each in profile["launches"] if each["workgroups"]]
        plan = json.loads((bundle / "plan.json").read_text())
        [block] = [each["block"] for each in plan["launches"] if each["kernel"] == launch["kernel"]]
        assert launch["workgroups"] * block[0] > 2**32, launch

        y = np.load(folder / "output_0.npy")
        rows = np.unique(np.nonzero(y.view(f"u{y.itemsize}"))[0])
        assert len(set(rows * 8 // len(y))) == 8, rows
        np.testing.assert_allclose(y[rows], expect(*inputs, rows), rtol=1e-3)


def main(folder):
    folder.mkdir(parents=True, exist_ok=True)
    random = np.random.default_rng(0)

    def draw(*shape):
        return random.integers(1, 5, shape, np.int8)

    check(folder, SOFTMAX, [draw(2**26 + 64 + 5)], last_weights)
    check(folder, PRODUCTS, [draw(2**22 + 5, 1, 1), draw(2**22 + 5, 1, 2)], products)
    shutil.rmtree(folder)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
