"""Bad values in a model's own MLIR give the same error on every device, and good ones none."""

# REQUIRES: emulator
# RUN: rm -rf %t && mkdir %t && %python %s %t reference cpu gfx942 gfx1100

import subprocess
import sys
from pathlib import Path

import numpy as np

FOLDER = Path(sys.argv[1])
ROWS = """indexing_maps = [affine_map<(i) -> (i)>, affine_map<(i) -> (i)>,
                           affine_map<(i) -> (i)>], iterator_types = ["parallel"]"""


def run(command, inputs):
    for index, value in enumerate(inputs):
        np.save(FOLDER / f"{index}.npy", np.asarray(value, np.int32))
    files = [f"--input={FOLDER}/{index}.npy" for index in range(len(inputs))]
    command = ["qdq-run", *command, *files, f"--output-dir={FOLDER}/out"]
    return subprocess.run(command, capture_output=True, text=True, check=False)


def check(source, good, expected, bad):
    """`bad` pairs inputs with the error that they give."""
    model = FOLDER / "model.mlir"
    model.write_text(source)
    for device in sys.argv[2:]:
        command = [model, "--device=reference"]
        if device != "reference":
            command = [FOLDER / "bundle", "--device=" + ("cpu" if device == "cpu" else "emulator")]
            compiler = ["qdq-compile", model, f"--target={device}", "-o", command[0]]
            subprocess.run(compiler, check=True)
        done = run(command, good)
        assert done.returncode == 0, f"{device}: {done.stderr}"
        np.testing.assert_array_equal(np.load(FOLDER / "out/output_0.npy"), expected, device)
        for inputs, error in bad:
            done = run(command, inputs)
            assert done.returncode == 1 and error in done.stderr, (device, error, done.stderr)


def replace(array, index, value):
    copy = np.array(array)
    copy.flat[index] = value
    return copy


# A select may discard a bad read, and a bad quotient of it. The first failure is the one named.
check(
    f"""func.func @main(%x: tensor<3xi32>, %at: tensor<5xi32>, %by: tensor<5xi32>)
        -> tensor<5xi32> {{
      %zero = arith.constant 0 : i32
      %empty = tensor.empty() : tensor<5xi32>
      %y = linalg.generic {{{ROWS}}} ins(%at, %by : tensor<5xi32>, tensor<5xi32>)
          outs(%empty : tensor<5xi32>) {{
      ^bb0(%i: i32, %divisor: i32, %out: i32):
        %index = arith.index_cast %i : i32 to index
        %element = tensor.extract %x[%index] : tensor<3xi32>
        %ratio = arith.divsi %element, %divisor : i32
        %skips = arith.cmpi slt, %i, %zero : i32
        %chosen = arith.select %skips, %zero, %ratio : i32
        linalg.yield %chosen : i32
      }} -> tensor<5xi32> loc("pick")
      return %y : tensor<5xi32>
    }}""",
    [[10, 20, 30], [2, -1, 0, -99, 1], [3, 0, -1, 1, 4]],
    [10, 0, -10, 0, 5],
    [
        ([[1, 2, 3], [0, 0, 0, 0, 3], [1] * 5], "'pick': an index is out of range for an axis"),
        ([[1, 2, 3], [0] * 5, [1, 1, 0, 1, 1]], "'pick': integer division by zero"),
        ([[1, 2, 3], [3] * 5, [0] * 5], "'pick': an index is out of range"),
    ],
)

# Assertions in the function, in a function that it calls, and in a body; and a cache update.
check(
    f"""func.func @main(%cache: tensor<6xi32>, %new: tensor<2xi32>, %at: tensor<i32>)
        -> tensor<6xi32> {{
      %zero = arith.constant 0 : i32
      %i = tensor.extract %at[] : tensor<i32>
      func.call @guard(%i) : (i32) -> ()
      %empty = tensor.empty() : tensor<2xi32>
      %sum = linalg.generic {{{ROWS}}} ins(%new, %new : tensor<2xi32>, tensor<2xi32>)
          outs(%empty : tensor<2xi32>) {{
      ^bb0(%a: i32, %b: i32, %out: i32):
        %valid = arith.cmpi sgt, %a, %zero : i32
        cf.assert %valid, "an element is not positive"
        %twice = arith.addi %a, %b : i32
        linalg.yield %twice : i32
      }} -> tensor<2xi32> loc("double")
      %offset = arith.index_cast %i : i32 to index
      %y = tensor.insert_slice %sum into %cache[%offset] [2] [1]
          : tensor<2xi32> into tensor<6xi32> loc("append")
      return %y : tensor<6xi32>
    }}
    func.func private @guard(%i: i32) {{
      %zero = arith.constant 0 : i32
      %valid = arith.cmpi sge, %i, %zero : i32
      cf.assert %valid, "the position is negative" loc("guard")
      return
    }}""",
    [[9] * 6, [1, 2], 4],
    [9, 9, 9, 9, 2, 4],
    [
        ([[9] * 6, [1, 2], -1], "'guard': the position is negative"),
        ([[9] * 6, [1, 0], 0], "'double': an element is not positive"),
        ([[9] * 6, [1, 2], 5], "'append': an index is out of range for an axis of size 6"),
    ],
)

# The index is an accumulator: follow three links from element 0.
check(
    """func.func @main(%links: tensor<4xi32>) -> tensor<i32> {
      %start = arith.constant dense<0> : tensor<i32>
      %steps = tensor.empty() : tensor<3xi32>
      %end = linalg.generic {indexing_maps = [affine_map<(i) -> (i)>, affine_map<(i) -> ()>],
                             iterator_types = ["reduction"]}
          ins(%steps : tensor<3xi32>) outs(%start : tensor<i32>) {
      ^bb0(%unused: i32, %at: i32):
        %index = arith.index_cast %at : i32 to index
        %next = tensor.extract %links[%index] : tensor<4xi32>
        linalg.yield %next : i32
      } -> tensor<i32> loc("walk")
      return %end : tensor<i32>
    }""",
    [[2, 77, 3, 99]],
    99,
    [([[2, 0, 4, 0]], "'walk': an index is out of range")],
)

# Many threads share a check. Neither their last vector nor padding may see a zero.
for shape in (37, 1031), (64, 640):
    size, kind = shape[0] * shape[1], f"tensor<{shape[0]}x{shape[1]}xi32>"
    padded = f"tensor<{shape[0] + 1}x{shape[1] + 2}xi32>"
    a, b = np.arange(size).reshape(shape), np.arange(size).reshape(shape) % 7 + 1
    check(
        f"""func.func @main(%a: {kind}, %b: {kind}) -> {padded} {{
          %zero = arith.constant 0 : i32
          %rest = arith.remui %a, %b : {kind} loc("rest")
          %y = tensor.pad %rest low[1, 1] high[0, 1] {{
          ^bb0(%i: index, %j: index):
            tensor.yield %zero : i32
          }} : {kind} to {padded}
          return %y : {padded}
        }}""",
        [a, b],
        np.pad(a % b, [(1, 0), (1, 1)]),
        [([a, replace(b, at, 0)], "'rest': integer division by zero") for at in (0, 20001, -1)],
    )

# The only kernel is a matmul, with fewer threads than there are divisors.
a, b = np.arange(16 * 300).reshape(16, 300) % 50, np.arange(16 * 300).reshape(16, 300) % 3 + 1
check(
    """func.func @main(%a: tensor<16x300xi32>, %b: tensor<16x300xi32>) -> tensor<16x16xi32> {
      %zeros = arith.constant dense<0> : tensor<16x16xi32>
      %ones = arith.constant dense<1> : tensor<300x16xi8>
      %ratio = arith.divsi %a, %b : tensor<16x300xi32> loc("ratio")
      %codes = arith.trunci %ratio : tensor<16x300xi32> to tensor<16x300xi8>
      %y = linalg.matmul ins(%codes, %ones : tensor<16x300xi8>, tensor<300x16xi8>)
          outs(%zeros : tensor<16x16xi32>) -> tensor<16x16xi32>
      return %y : tensor<16x16xi32>
    }""",
    [a, b],
    (a // b) @ np.ones((300, 16), int),
    [([a, replace(b, -1, 0)], "'ratio': integer division by zero")],
)

# A check on a matmul's result, after the last kernel that the outputs need.
check(
    """func.func @main(%a: tensor<16x300xi32>) -> tensor<16x300xi32> {
      %zero = arith.constant 0 : i32
      %zeros = arith.constant dense<0> : tensor<16x16xi32>
      %ones = arith.constant dense<1> : tensor<300x16xi8>
      %y = arith.addi %a, %a : tensor<16x300xi32>
      %codes = arith.trunci %a : tensor<16x300xi32> to tensor<16x300xi8>
      %sums = linalg.matmul ins(%codes, %ones : tensor<16x300xi8>, tensor<300x16xi8>)
          outs(%zeros : tensor<16x16xi32>) -> tensor<16x16xi32>
      linalg.generic {indexing_maps = [affine_map<(i, j) -> (i, j)>],
                      iterator_types = ["parallel", "parallel"]} ins(%sums : tensor<16x16xi32>) {
      ^bb0(%sum: i32):
        %valid = arith.cmpi sgt, %sum, %zero : i32
        cf.assert %valid, "a row is empty"
        linalg.yield
      } loc("rows")
      return %y : tensor<16x300xi32>
    }""",
    [a],
    2 * a,
    [([a * (np.arange(16) != 15)[:, None]], "'rows': a row is empty")],
)
