# RUN: rm -rf %t && mkdir %t && cd %t && env PYTHONPATH=%S/Inputs %python -B %s
"""The compile cache answers for the same contents and options, and for nothing else."""

import os
import shutil
import subprocess
from pathlib import Path

from cached_models import list_bundles, save_model

del os.environ["QDQ_CACHE"]
os.environ["XDG_CACHE_HOME"] = os.path.abspath("home")
CACHE = Path("home/qdq")


def call(*command, status=0, **variables):
    done = subprocess.run(command, env=os.environ | variables, capture_output=True, text=True)
    assert done.returncode == status, done.stderr
    return done.stdout + done.stderr


def compile_model(*flags, model="a/model.onnx", **variables):
    """Gives whether an entry was written, what was printed, and the bundle."""
    before = list_bundles(CACHE)
    text = call("qdq-compile", model, "--target=cpu:portable", "-o", "out", *flags, **variables)
    files = {path.name: path.read_bytes() for path in Path("out").iterdir()}
    return list_bundles(CACHE) != before, text, files


save_model("a", seed=0)
_, *uncached = compile_model("--cache=false")
compile_model(QDQ_CACHE="0")
assert not CACHE.exists()
assert compile_model() == (True, *uncached)
assert compile_model("--compile-threads=1") == (False, *uncached)
(entry,) = list_bundles(CACHE)

# The key holds contents, and neither paths nor times.
shutil.copytree("a", "b")
assert compile_model(model="b/model.onnx") == (False, *uncached)
times = os.stat("b/w.bin")
save_model("b", seed=1)
os.utime("b/w.bin", ns=(times.st_atime_ns, times.st_mtime_ns))
is_written, _, files = compile_model(model="b/model.onnx")
assert is_written and files["weights.bin"] != uncached[1]["weights.bin"]
os.remove("b/w.bin")
assert "w.bin" in call("qdq-compile", "b/model.onnx", "--target=cpu:portable", "-o=x", status=1)
assert compile_model("--dim=n=2")[0]

# A hit says all that the compile did.
warned = Path(__file__).parents[1] / "Inputs/ignored-schedule.mlir"
flags = warned, "--target=gfx942", "-o=gpu", "--report"
apart = {"XDG_CACHE_HOME": os.path.abspath("apart")}
first, before = call("qdq-compile", *flags, **apart), list_bundles("apart/qdq")
assert before and "warning: the schedule is ignored" in first and "batch_matmul" in first
assert call("qdq-compile", *flags, **apart) == first and list_bundles("apart/qdq") == before

# An entry that is damaged, or that others may write, is compiled again.
whole = entry.read_bytes()
for place in 9, len(whole) - 200:
    entry.write_bytes(whole[:place] + bytes([whole[place] ^ 1]) + whole[place + 1 :])
    assert compile_model() == (True, *uncached)
entry.write_bytes(whole[:5000])
assert compile_model() == (True, *uncached)
entry.chmod(0o666)
assert compile_model() == (True, *uncached)

# Pruning drops what was used longest ago, and nothing of the user's.
Path(CACHE, "llvmcache-mine").write_bytes(whole)
compile_model("--dim=n=3", QDQ_CACHE_SIZE=str(len(whole) * 5 // 2))
assert len(list_bundles(CACHE)) == 2 and entry.exists() and Path(CACHE, "llvmcache-mine").exists()

# qdq-run compiles for the shapes of its inputs.
run = "qdq-run", "a/model.onnx", "--target=cpu:portable", "--cache-dir=runs"
first, before = call(*run, "--input=[[[1]]]"), list_bundles("runs")
assert len(before) == 1 and call(*run, "--input=[[[1]]]") == first
assert call(*run, "--input=[[[2]]]") != first and list_bundles("runs") == before
save_model("a", seed=2)
assert call(*run, "--input=[[[1]]]") != first

Path("file").touch()
assert "warning: cannot keep the bundle in the cache 'file'" in compile_model("--cache-dir=file")[1]
for name in "QDQ_CACHE", "QDQ_CACHE_SIZE":
    assert f"error: expected {name} to be" in call(*run, status=1, **{name: "plenty"})
