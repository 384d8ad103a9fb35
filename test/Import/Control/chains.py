# RUN: %python %s %t
"""Sizes that follow from one another, through many filters or branches."""

import re
import subprocess
import sys
from pathlib import Path

import cases
import feeds
import onnx

folder = Path(sys.argv[1])
folder.mkdir(exist_ok=True)


def chain(layer, count):
    nodes = "\n".join(layer.replace("@", str(i)).replace("^", str(i + 1)) for i in range(count))
    return f"chain (float[n] v0) => (v{count}) <float zero = {{0}}> {{ {nodes} }}"


# The code is linear in the number of filters, as no kernel repeats all the earlier ones.
FILTER = """mask@ = Greater(v@, zero)
kept@ = Compress(v@, mask@)
v^ = Sin(kept@)"""


def count_code_bytes(count):
    onnx.save(cases.parse(chain(FILTER, count)), folder / "filters.onnx")
    command = ["qdq-compile", folder / "filters.onnx", "--target=cpu", "-o", folder / "filters"]
    done = subprocess.run(command, check=True, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
    return int(re.search(rb"([\d,]+) bytes of code", done.stdout)[1].replace(b",", b""))


assert count_code_bytes(8) < 2.6 * count_code_bytes(4)
feeds.check("# FEED: v0=[0.5, -1, 2, 40]\n# FEED: v0=[]\n" + chain(FILTER, 3), folder, ["cpu"])

# No formula holds all these conditions, so some sizes are measured.
BRANCH = """sum@ = ReduceSum<keepdims = 0>(v@)
grows@ = Greater(sum@, zero)
v^ = If(grows@) <
  then_branch = t () => (more@) { both@ = Concat<axis = 0>(v@, v@)
                                  more@ = Neg(both@) },
  else_branch = e () => (same@) { same@ = Neg(v@) }>"""
runs = "# FEED: v0=[1, 2]\n# FEED: v0=[-1]\n# FEED: v0=[]\n"
feeds.check(runs + chain(BRANCH, 12), folder, ["cpu"])
