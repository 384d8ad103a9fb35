#!/usr/bin/env python3
"""Times one symbolic bundle against bundles that are made for each size, on the CPU.

    benchmarks/cpu_symbolic.py MODEL batch=1,sequence=7 batch=8,sequence=128 ...

Each size is timed in turn with both bundles, several times, and the fastest median counts.
"""

import argparse
import re
import resource
import statistics
import subprocess
import tempfile
from pathlib import Path

import onnx

TOOLS = Path(__file__).resolve().parent.parent / "build" / "bin"


def compile_model(model: Path, bundle: Path, flags: list[str]) -> float:
    """Gives the seconds of CPU time."""

    def get_seconds() -> float:
        usage = resource.getrusage(resource.RUSAGE_CHILDREN)
        return usage.ru_utime + usage.ru_stime

    start = get_seconds()
    command = [str(TOOLS / "qdq-compile"), str(model), "--target=cpu", "-o", str(bundle), *flags]
    subprocess.run([*command, "--cache=false"], check=True, stdout=subprocess.DEVNULL)
    return get_seconds() - start


def time_bundle(bundle: Path, flags: list[str]) -> float:
    command = [str(TOOLS / "qdq-run"), str(bundle), "--benchmark", "--print-limit=1", *flags]
    output = subprocess.run(command, check=True, capture_output=True, text=True).stdout
    return float(re.findall(r"median: ([\d.]+) ms", output)[0])


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("model", type=Path)
    parser.add_argument("sizes", nargs="+", help="a value for each symbol, with commas between")
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--rounds", type=int, default=3)
    arguments = parser.parse_args()

    graph = onnx.load(arguments.model, load_external_data=False).graph
    names = {port.name for port in graph.input} - {tensor.name for tensor in graph.initializer}
    # Zeros and ones suit token ids, masks and pixels alike.
    common = [f"--threads={arguments.threads}", *(f"--input={name}=random:0:1" for name in names)]
    with tempfile.TemporaryDirectory() as folder:
        symbolic, fixed = Path(folder, "symbolic"), Path(folder, "fixed")
        once = compile_model(arguments.model, symbolic, [])
        ratios, compile_times = [], []
        for size in arguments.sizes:
            dimensions = [f"--dim={pair}" for pair in size.split(",")]
            compile_times.append(compile_model(arguments.model, fixed, dimensions))
            rounds = [
                (time_bundle(symbolic, common + dimensions), time_bundle(fixed, common))
                for _ in range(arguments.rounds)
            ]
            general, special = map(min, zip(*rounds, strict=True))
            ratios.append(general / special)
            print(f"{size}: {general:.3f} ms against {special:.3f}, {ratios[-1]:.2f}", flush=True)
        weights = [(bundle / "weights.bin").stat().st_size for bundle in (symbolic, fixed)]

    print(
        f"time: {statistics.geometric_mean(ratios):.2f} in geometric mean, worst {max(ratios):.2f}"
    )
    print(f"weights: {weights[0] / weights[1]:.3f}")
    print(f"compile time: {once / statistics.mean(compile_times):.2f}")


if __name__ == "__main__":
    main()
