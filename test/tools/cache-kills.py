# UNSUPPORTED: sanitize
# RUN: rm -rf %t && mkdir %t && cd %t && clang -shared -fPIC %S/Inputs/KillWriter.c -o kill.so
# RUN: env PYTHONPATH=%S/Inputs %python -B %s
"""Eight processes at a time fill one cache. Some are killed, and the others are all right."""

import os
import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
from cached_models import list_bundles, save_model

MODELS = 3
weights = [save_model(f"model{index}", seed=index) for index in range(MODELS)]
# There is room for two, so entries are pruned while others read them.
LIMIT = weights[0].nbytes * 5 // 2
os.environ |= {"QDQ_CACHE": "1", "QDQ_CACHE_DIR": "cache", "QDQ_CACHE_SIZE": str(LIMIT)}


def compile_model(index, bundle, timeout=None, **variables):
    command = ["qdq-compile", f"model{index}/model.onnx", "--target=cpu:portable", "-o", bundle]
    try:
        done = subprocess.run(
            command, env=os.environ | variables, timeout=timeout, capture_output=True
        )
    except subprocess.TimeoutExpired:  # It has been sent SIGKILL.
        return -signal.SIGKILL
    assert done.returncode in (0, -signal.SIGKILL) and not done.stderr, done.stderr
    return done.returncode


def check(index, bundle):
    command = ["qdq-run", bundle, "--input=[[[1]]]", f"--output-dir={bundle}.out"]
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    np.testing.assert_array_equal(np.load(f"{bundle}.out/output_0.npy")[0], weights[index] + 1)


def work(worker):
    for step in range(MODELS):
        index, bundle = (worker + step) % MODELS, f"bundle{worker}.{step}"
        if worker < 2:
            status = compile_model(index, bundle, LD_PRELOAD=os.path.abspath("kill.so"))
        elif worker < 4:
            status = compile_model(index, bundle, timeout=0.1 * (worker + 2 * step))
        else:
            assert (status := compile_model(index, bundle)) == 0
        if status == 0:
            check(index, bundle)


# This one surely dies, and leaves half an entry.
assert compile_model(0, "first", LD_PRELOAD=os.path.abspath("kill.so")) == -signal.SIGKILL
assert not list_bundles("cache") and list(Path("cache").glob("compiled/*partial*"))

with ThreadPoolExecutor(8) as pool:
    list(pool.map(work, range(8)))

# The next write brings what the dead have left back within the limit.
weights.append(save_model(f"model{MODELS}", seed=MODELS))
assert compile_model(MODELS, "last") == 0
check(MODELS, "last")
assert sum(path.stat().st_size for path in Path("cache").glob("compiled/llvmcache-*")) <= LIMIT
