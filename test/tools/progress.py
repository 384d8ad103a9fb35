# REQUIRES: emulator
# RUN: rm -rf %t && mkdir %t && cd %t && %python %s
"""A long run says on a terminal how far it is, and elsewhere says nothing."""

import os
import pty
import re
import subprocess
from pathlib import Path

Path("model.mlir").write_text("""
func.func @main(%x: tensor<f32>) -> tensor<65536xf32> {
  %empty = tensor.empty() : tensor<65536xf32>
  %window = tensor.empty() : tensor<32768xf32>
  %zero = arith.constant 0.0 : f32
  %zeros = linalg.fill ins(%zero : f32) outs(%empty : tensor<65536xf32>) -> tensor<65536xf32>
  %y = linalg.generic {
      indexing_maps = [affine_map<(i, k) -> ()>, affine_map<(i, k) -> (k)>,
                       affine_map<(i, k) -> (i)>],
      iterator_types = ["parallel", "reduction"]}
      ins(%x, %window : tensor<f32>, tensor<32768xf32>) outs(%zeros : tensor<65536xf32>) {
  ^bb0(%step: f32, %unused: f32, %old: f32):
    %sum = arith.addf %old, %step : f32
    %new = math.sin %sum : f32
    linalg.yield %new : f32
  } -> tensor<65536xf32>
  return %y : tensor<65536xf32>
}
""")
COMMAND = ["qdq-run", "model.mlir", "--target=gfx942", "--input=[1]", "--threads=1"]

# Either run would take minutes, so both end once the later one has shown its progress twice.
ours, theirs = pty.openpty()
piped = subprocess.Popen(COMMAND, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE)
shown = subprocess.Popen(COMMAND, stdout=subprocess.DEVNULL, stderr=theirs)
os.close(theirs)
try:
    seen = b""
    while len(re.findall(rb"\r\x1b\[Kemulating: launch 1 of 1, workgroup \d+ of", seen)) < 2:
        seen += os.read(ours, 1024)
finally:
    shown.kill()
    piped.kill()
assert piped.communicate()[1] == b""

# The line also appears during a step that reports nothing, here because its model never comes.
ours, theirs = pty.openpty()
command = ["qdq-compile", "-", "--target=cpu", "-o", "bundle"]
waiting = subprocess.Popen(command, stdin=subprocess.PIPE, stderr=theirs)
os.close(theirs)
seen = b""
while not seen.endswith(b"\r\x1b[Kreading the model"):
    seen += os.read(ours, 1024)
waiting.communicate(b"nonsense")
assert os.read(ours, 1024).startswith(b"\r\x1b[K<stdin>:1:1: ")
