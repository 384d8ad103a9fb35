"""Forces seeded random tilings on one matmul, since small tests would get only small tiles."""

# RUN: %python %s %t %chips

import random
import subprocess
import sys
from pathlib import Path

sys.path.append(str(Path(__file__).parent / "Inputs"))
from gpu_graphs import folder, get_flags

MATMUL = """
  %zeros{i} = arith.constant dense<0> : {out}
  %product{i} = linalg.generic {{
      indexing_maps = [affine_map<(m, n, k) -> ({lhs_map})>, affine_map<(m, n, k) -> ({rhs_map})>,
                       affine_map<(m, n, k) -> ({out_map})>],
      iterator_types = ["parallel", "parallel", "reduction"]}}
      ins(%a{i}, %b{i} : {lhs}, {rhs}) outs(%zeros{i} : {out})
      attrs = {{plan.schedule = #plan.tiled<tile = {tile}, waves = {waves}, depth = {depth}>}} {{
  ^bb0(%x: i8, %y: i8, %sum: i32):
    %0 = arith.extsi %x : i8 to i32
    %1 = arith.extsi %y : i8 to i32
    %2 = arith.muli %0, %1 : i32
    %3 = arith.addi %sum, %2 : i32
    linalg.yield %3 : i32
  }} -> {out}
"""


def choose_matmul(rng, i, chip):
    sizes = {"m": rng.choice([100, 131]), "n": rng.choice([96, 136]), "k": rng.choice([304, 333])}
    waves = rng.choice([[2, 2, 1], [1, 4, 1], [4, 1, 1], [1, 2, 2], [2, 1, 2], [1, 1, 1]])
    depth = rng.choice([16, 32]) if waves[2] == 1 else 16
    tile = [16 * count * rng.choice([1, 2, 3]) for count in waves[:2]] + [4 * depth * waves[2]]
    # Only a tile that bypasses LDS can have such a K, and on RDNA2 none does.
    if waves[:2] == [1, 1] and chip != "gfx1030":
        tile[2] *= 3
    case = {"i": i, "tile": tile, "waves": waves, "depth": depth}
    for name, loops, element in ("lhs", "mk", "i8"), ("rhs", "nk", "i8"), ("out", "mn", "i32"):
        order = rng.sample(loops, 2)
        case[f"{name}_map"] = ", ".join(order)
        case[name] = f"tensor<{sizes[order[0]]}x{sizes[order[1]]}x{element}>"
    return case


for chip in sys.argv[2:]:
    rng = random.Random(chip)
    cases = [choose_matmul(rng, i, chip) for i in range(6)]
    arguments = ", ".join("%a{i}: {lhs}, %b{i}: {rhs}".format(**case) for case in cases)
    types = ", ".join(case["out"] for case in cases)
    results = ", ".join(f"%product{case['i']}" for case in cases)
    body = "".join(MATMUL.format(**case) for case in cases)
    path = folder / f"{chip}.mlir"
    path.write_text(
        f"func.func @main({arguments}) -> ({types}) {{{body}return {results} : {types}}}"
    )
    subprocess.run(
        ["qdq-run", path, *get_flags(chip), "--verify=exact", "--print-limit=1"], check=True
    )

    planned = ["qdq-opt", path, "--qdq-optimize", f"--qdq-to-plan=chip={chip}"]
    if chip != "hip":
        plan = subprocess.run(planned, check=True, capture_output=True, text=True).stdout
        assert all(f"tile = {case['tile']}" in plan for case in cases), "a tiling was dropped"
