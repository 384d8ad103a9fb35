# RUN: rm -rf %t && mkdir %t && cd %t
# RUN: clang -shared -fPIC %S/Inputs/Interrupt.c -o interrupt.so && %python %s
"""Stops each tool at every change that it makes to a folder, and looks at what is left."""

import itertools
import os
import shutil
import signal
import subprocess
from pathlib import Path

WORK = Path("work")
MODEL = """
func.func @main(%x: tensor<2xf32>) -> (tensor<2xf32>, tensor<2xf32>) {
  %w = arith.constant dense<[1.0, WEIGHT]> : tensor<2xf32>
  %y = linalg.add ins(%x, %w : tensor<2xf32>, tensor<2xf32>)
      outs(%x : tensor<2xf32>) -> tensor<2xf32>
  return %y, %w : tensor<2xf32>, tensor<2xf32>
}"""
Path("old.mlir").write_text(MODEL.replace("WEIGHT", "2.0"))
Path("new.mlir").write_text(MODEL.replace("WEIGHT", "3.0"))
# The tools would inherit lit's or nohup's choice to ignore these.
for number in signal.SIGHUP, signal.SIGINT:
    signal.signal(number, signal.SIG_DFL)


def run(command, **variables):
    environment = os.environ | variables | {"TMPDIR": str(WORK.resolve())}
    return subprocess.run(command.split(), env=environment, stdout=subprocess.DEVNULL).returncode


def look(pattern="**/*"):
    return {path: path.is_file() and path.read_bytes() for path in WORK.glob(pattern)}


def reset(before=None):
    shutil.rmtree(WORK, ignore_errors=True)
    WORK.mkdir()
    assert not before or run(before) == 0


def stop_at_each_step(number, command, before=None):
    """Yields after each stop, with what the folder holds before and after a whole run."""
    reset(before)
    old = look()
    assert run(command) == 0
    new = look()
    assert old != new
    preload = {
        "LD_PRELOAD": os.path.abspath("interrupt.so"),
        "ASAN_OPTIONS": os.environ["ASAN_OPTIONS"] + ":verify_asan_link_order=0",
    }
    for step in itertools.count():
        reset(before)
        status = run(command, QDQ_SIGNAL=str(int(number)), QDQ_STEP=str(step), **preload)
        if status == 0:
            assert step > 0 and look() == new
            return
        assert status == -number, (command, step, status)
        yield old, new


CREATE = "qdq-compile new.mlir --target=gfx942 -o work/bundle"
FIRST = "qdq-compile old.mlir --target=cpu -o work/bundle"

# A signal that can be caught leaves the old files or the new, and nothing else.
for number, command, before in (
    (signal.SIGINT, CREATE, None),
    (signal.SIGTERM, CREATE, FIRST),
    (signal.SIGHUP, "qdq-opt new.mlir -o work/out.mlir", None),
    (signal.SIGINT, "qdq-run new.mlir --device=reference --input=1 --output-dir=work/a/b", None),
):
    for old, new in stop_at_each_step(number, command, before):
        assert look() in (old, new), (command, list(look()))

# After SIGKILL the bundle is the old or the new, and the next compile clears up.
for before in None, FIRST:
    for states in stop_at_each_step(signal.SIGKILL, CREATE, before):
        wholes = [{path: data for path, data in state.items() if data} for state in states]
        assert look("bundle/[!.]*") in wholes, list(look())
        assert run(CREATE) == 0 and look() == states[1], list(look())
