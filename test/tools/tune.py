# RUN: rm -rf %t && mkdir %t && cd %t && %python %s
"""--tune, for real on the CPU. Which schedule wins is up to the clock, so nothing here says."""

import re
import subprocess
from pathlib import Path

MODEL = """
func.func @main(%a: tensor<Mx256xf32>, %b: tensor<256x40xf32>, %c: tensor<Mx40xf32>)
    -> tensor<Mx40xf32> {
  %y = linalg.matmul ins(%a, %b : tensor<Mx256xf32>, tensor<256x40xf32>)
                     outs(%c : tensor<Mx40xf32>) -> tensor<Mx40xf32>
  return %y : tensor<Mx40xf32>
}
"""
Path("fixed.mlir").write_text(MODEL.replace("M", "101"))
Path("symbolic.mlir").write_text(MODEL.replace("M", "?"))
TARGET, CACHE = "--target=cpu:portable", ["--cache", "--cache-dir=cache"]


def run(*command, status=0):
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == status, done
    return done.stdout + done.stderr


def build(*flags, model="fixed.mlir"):
    """What it prints, and the code."""
    printed = run("qdq-compile", model, TARGET, *CACHE, "-o", "bundle", *flags)
    return printed, Path("bundle/kernels.so").read_bytes()


def verify(model="fixed.mlir", *flags):
    assert "agree with the reference" in run(
        "qdq-run", "bundle", f"--verify-against={model}", *flags
    )


def count_timed(printed):
    return int(re.search(r"tuned 1 kernel on .*CPU: timed (\d+) schedule", printed)[1])


_, untuned = build()
printed, tuned = build("--tune")
assert count_timed(printed) > 1, printed
verify()
# Later compiles have the winner, though the cache also holds the untuned bundle.
assert build()[1] == tuned
assert count_timed(build("--tune")[0]) == 0

# Make another of the rivals the winner: the cost model's, with half its depth.
[record] = [
    path for path in Path("cache/compiled").iterdir() if b"#plan.blocked" in path.read_bytes()
]
original = record.read_text()
default = re.search(
    r"#plan.blocked<.*?>", run("qdq-opt", "fixed.mlir", f"--qdq-to-cpu-plan={TARGET[2:]}")
)[0]


def name_winner(schedule):
    record.write_text(re.sub(r"#plan.blocked<.*?>", schedule, original))
    return build()[1]


assert name_winner(default.replace("depth = 256", "depth = 128")) != untuned
verify()
assert build("--tune=false")[1] == untuned
for damaged in default.replace("depth = 256", "depth = 7"), "#plan.blocked<", "\t\0\n":
    assert name_winner(damaged) == untuned
assert count_timed(build("--tune")[0]) > 1
record.write_bytes(record.read_bytes()[:50])
assert build()[1] == untuned

assert count_timed(build("--tune", model="symbolic.mlir")[0]) > 1
for rows in 1, 77:
    verify("symbolic.mlir", f"--shape=input_0={rows}x256", f"--shape=input_2={rows}x40")

printed = run("qdq-run", "fixed.mlir", TARGET, "--tune", "--threads=1", "--verify", "--cache=false")
assert count_timed(printed) > 1 and "1 thread of" in printed and "the cache is off" in printed

for flags in ["fixed.mlir", "--target=gfx942", "--device=emulator"], ["bundle"]:
    assert "--tune" in run("qdq-run", *flags, "--tune", status=1)
