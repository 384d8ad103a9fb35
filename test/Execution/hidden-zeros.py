# RUN: %python %s %t.mlir %chips
"""0 - 0 is +0 also where LLVM finds a constant 0 only after it has split a vector into lanes."""

import itertools
import re
import subprocess
import sys
from pathlib import Path

# So many rows that each thread takes a whole one.
ROW, PART = "tensor<16384x8x$>", "tensor<16384x6x$>"
# Each makes %zeros, some of which are constant. `$` is the element type.
SOURCES = [
    f"""%zeros = tensor.pad %part low[0, 1] high[0, 1] {{
        ^bb0(%i: index, %j: index): tensor.yield %zero : $ }} : {PART} to {ROW}""",
    f"%zeros = arith.constant dense<0.0> : {ROW}",
]
DIFFERENCES = [
    f"%y = arith.subf %zeros, %x : {ROW}",
    f"%d = arith.subf %zeros, %x : {ROW}\n%y = arith.mulf %d, %x : {ROW}",
    f"""%c = arith.constant dense<-2.0> : {ROW}\n%n = arith.mulf %x, %c : {ROW}
    %d = arith.addf %zeros, %n : {ROW}\n%y = arith.mulf %d, %x : {ROW}""",
    f"""%c = arith.constant dense<-1.0> : {ROW}
    %d = math.fma %x, %c, %zeros : {ROW}\n%y = arith.mulf %d, %x : {ROW}""",
]
CASES = list(itertools.product(SOURCES, DIFFERENCES))


def format_module(element):
    types = ", ".join([ROW] * len(CASES))
    lines = [
        f"func.func @main(%x: {ROW}, %part: {PART}) -> ({types}) {{",
        "%zero = arith.constant 0.0 : $",
        *(
            re.sub(r"%(zeros|[cdny])\b", rf"%\1_{number}", "\n".join(case))
            for number, case in enumerate(CASES)
        ),
        f"return {', '.join(f'%y_{number}' for number in range(len(CASES)))} : {types} }}",
    ]
    return "\n".join(lines).replace("$", element)


path, *chips = sys.argv[1:]
failures = []
for element, chip in itertools.product(["f16", "bf16", "f32"], chips):
    Path(path).write_text(format_module(element))
    flags = ["--device=hip"] if chip == "hip" else ["--device=emulator", f"--target={chip}"]
    command = ["qdq-run", path, "--input=[0]", "--input=[0]", "--print-limit=8", *flags]
    lines = re.findall("output.*", subprocess.check_output(command, text=True))
    assert len(lines) == len(CASES)
    failures += [f"{chip}: {line}" for line in lines if str([0] * 8) not in line]
assert not failures, "\n".join(failures)
