#!/usr/bin/env python3
"""Checks models through QDQExecutionProvider with no fallback, and times them beside qdq.Session.

Each folder is in ONNX's test layout, with a tolerance.txt for the relative L2 error, as
scripts/full_size_models.py writes them. The two take turns on one thread, and the median of the
turns' ratios counts, since a shared machine's speed drifts.
"""

import argparse
import os
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

# ONNX Runtime reads this when it starts.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import numpy as np
import onnx
import onnxruntime
import qdq
import qdq.provider
from numpy.typing import NDArray
from onnx import numpy_helper


def load_tensors(data: Path, stem: str) -> list[NDArray[Any]]:
    count = len(list(data.glob(f"{stem}_*.pb")))
    files = (data / f"{stem}_{index}.pb" for index in range(count))
    return [numpy_helper.to_array(onnx.load_tensor(file)) for file in files]


def measure_error(got: NDArray[Any], want: NDArray[Any]) -> float:
    if (got.shape, got.dtype) != (want.shape, want.dtype):
        return np.inf
    got, want = got.astype(np.float64), want.astype(np.float64)
    return float(np.linalg.norm(got - want) / max(float(np.linalg.norm(want)), 1e-30))


def time_run(run: Callable[[], object]) -> float:
    """In milliseconds of CPU time, after a run that warms the caches."""
    run()
    start = time.process_time()
    run()
    return 1e3 * (time.process_time() - start)


def race(hosted: Callable[[], object], direct: Callable[[], object], seconds: float) -> str:
    turns: list[tuple[float, float]] = []
    deadline = time.perf_counter() + seconds
    while not turns or time.perf_counter() < deadline:
        turns.append((time_run(hosted), time_run(direct)))
    ours, theirs = np.transpose(turns)
    ratio = np.median(ours / theirs)
    return f"{np.median(ours):.3f} ms against {np.median(theirs):.3f} ms; ratio {ratio:.3f}"


def check(folder: Path, seconds: float) -> bool:
    settings = onnxruntime.SessionOptions()
    settings.log_severity_level = 3
    settings.intra_op_num_threads = 1
    settings.add_session_config_entry("session.disable_cpu_ep_fallback", "1")
    provider = (qdq.provider.get_ep_name(), {"threads": 1})
    hosted = onnxruntime.InferenceSession(
        folder / "model.onnx", settings, [provider], enable_fallback=False
    )
    direct = qdq.Session(folder / "model.onnx", threads=1) if seconds else None

    passed = True
    limit = float((folder / "tolerance.txt").read_text())
    for data in sorted(folder.glob("test_data_set_*")):
        names = [port.name for port in hosted.get_inputs()]
        feed = dict(zip(names, load_tensors(data, "input"), strict=True))
        pairs = zip(hosted.run(None, feed), load_tensors(data, "output"), strict=True)
        error = np.max([measure_error(*pair) for pair in pairs])
        passed &= bool(error <= limit)
        line = f"{folder.name}/{data.name}: error {error:.2g}, limit {limit:g}"
        if direct:
            line += "; " + race(partial(hosted.run, None, feed), partial(direct.run, feed), seconds)
        print(line + ("" if error <= limit else ": FAILED"), flush=True)
    return passed


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("folders", nargs="+", type=Path)
    parser.add_argument("--seconds", type=float, default=2, help="of timing; 0 only checks")
    args = parser.parse_args()

    onnxruntime.register_execution_provider_library("qdq", qdq.provider.get_library_path())
    passed = sum(check(folder, args.seconds) for folder in args.folders)
    print(f"{passed} passed, {len(args.folders) - passed} failed")
    return 0 if passed == len(args.folders) else 1


if __name__ == "__main__":
    sys.exit(main())
