#!/usr/bin/env python3
"""Checks each workload's answer on a real AMD GPU, and times it."""

import argparse
import re
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from attention import ATTENTION
from bundles import Case
from workloads import WORKLOADS, Workload, is_selected, load_tensor

ROOT = Path(__file__).resolve().parent.parent


def measure(runner: Path, workload: Workload) -> float:
    """The median milliseconds of a run. Raises RuntimeError unless the answer is right."""
    with tempfile.TemporaryDirectory() as root:
        folder = workload.write(Path(root))
        done = subprocess.run(
            [str(runner), f"{folder}/model.onnx", "--device=hip", *workload.flags]
            + Case(folder, folder).get_input_flags()
            + [f"--output-dir={root}", "--output-format=pb", "--benchmark"],
            capture_output=True,
            text=True,
        )
        median = re.search(r"^median: (\S+) ms$", done.stdout, re.MULTILINE)
        if done.returncode != 0 or not median:
            raise RuntimeError(done.stderr.strip() or f"exit status {done.returncode}")
        actual, expected = (load_tensor(Path(each) / "output_0.pb") for each in (root, folder))

    error = np.abs(actual.astype(np.float32) - expected.astype(np.float32)).max()
    tolerance = workload.get_tolerance(expected)
    if not error <= tolerance:
        raise RuntimeError(f"wrong results: off by {error:.3g}, where {tolerance:.3g} is allowed")
    return float(median[1])


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="prefixes or patterns; all workloads by default")
    parser.add_argument("--run", type=Path, default=ROOT / "build/bin/qdq-run", metavar="QDQ_RUN")
    options = parser.parse_args()
    known = [*ATTENTION, *WORKLOADS]
    workloads = [workload for workload in known if is_selected(workload.name, options.names)]
    if not workloads:
        sys.exit(f"error: expected some of {', '.join(workload.name for workload in known)}")

    failures = 0
    print(f"{'workload':40}{'ms':>10}{'Top/s':>10}")
    for workload in workloads:
        print(f"{workload.name:40}", end="", flush=True)
        try:
            milliseconds = measure(options.run, workload)
        except RuntimeError as error:
            failures += 1
            print(f"FAILED: {error}")
            continue
        has_rate = workload.multiply_adds and milliseconds
        rate = f"{2 * workload.multiply_adds / milliseconds / 1e9:.2f}" if has_rate else "-"
        print(f"{milliseconds:10.3f}{rate:>10}")
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
