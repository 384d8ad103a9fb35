"""A bundle has only the checks that it needs, and they cost it no launch."""

# RUN: rm -rf %t && mkdir %t && %python %s %t

import json
import subprocess
import sys
from pathlib import Path

import onnx
from cases import parse

FOLDER = Path(sys.argv[1])


def expect(text, checks, launches=None):
    onnx.save(parse(text), FOLDER / "model.onnx")
    for target in "cpu", "gfx942":
        command = ["qdq-compile", FOLDER / "model.onnx", f"--target={target}", "-o", FOLDER / "b"]
        subprocess.run(command, check=True)
        plan = json.loads((FOLDER / "b/plan.json").read_text())
        assert [check.split(":")[0] for check in plan.get("checks", [])] == checks, plan["checks"]
        assert launches in (None, len(plan["launches"])), (text, plan["launches"])


expect(
    """proven (float[256] x, uint8[4] byte, int64[4] wild, float[3,200] scores, int32[4] n)
       => (a, b, c, d, e, f)
       <int64 low = {-256}, int64 high = {255}, int32 one = {1}, int64[2] pads = {300, 2}> {
      wide = Cast<to = 6>(byte)       a = Gather(x, wide)
      tame = Clip(wild, low, high)    b = Gather(x, tame)
      best = ArgMax<axis = 1>(scores) c = Gather(x, best)
      positive = Max(n, one)          d = Div(n, positive)
      e = Pad<mode = "reflect">(x, pads)
      f = ScatterElements(wild, spots, wild)
      spots = Constant<value = int64[4] {3, 1, 0, 2}>()
    }""",
    checks=[],
)
expect(
    """one_short (float[255] x, uint8[4] byte) => (y) {
      wide = Cast<to = 6>(byte)  y = Gather(x, wide)
    }""",
    checks=["'y'"],
    launches=1,
)
expect(
    """embeddings (float[50,8] words, float[2,8] kinds, int64[1,7] ids, int64[1,7] types) => (y) {
      a = Gather(words, ids)  b = Gather(kinds, types)  y = Add(a, b)
    }""",
    checks=["'a'", "'b'"],
    launches=1,
)
expect(
    """layers (float[1,1,64] x, float[1,1,4,16] past, int32[1] last) => (y1, y2)
       <int32 total = {5}> {
      y1, k1, v1 = com.microsoft.GroupQueryAttention<num_heads = 2, kv_num_heads = 1>(
          x, "", "", past, past, last, total)
      other = Neg(x)
      y2, k2, v2 = com.microsoft.GroupQueryAttention<num_heads = 2, kv_num_heads = 1>(
          other, "", "", past, past, last, total)
    }""",
    checks=["'y1'"],
)
# As in ONNX Runtime, a node is checked whatever becomes of its result.
expect(
    """sliced_away (float[5] x, int64[4] i) => (y) <int64[1] from = {0}, int64[1] to = {1}> {
      all = Gather(x, i)  y = Slice(all, from, to)
    }""",
    checks=["'all'"],
    launches=1,
)
