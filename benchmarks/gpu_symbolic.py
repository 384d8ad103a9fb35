#!/usr/bin/env python3
"""Compares one bundle with symbolic sizes to bundles specialized for each size, on the emulator.

For example, with a model from scripts/full_size_models.py:

    gpu_symbolic.py minilm_int8/model.onnx --dim batch_size=1,2,5 --dim sequence_length=7,64,300

The lists of sizes are taken side by side, and a short one starts again. The counts are executed
instructions, not times. --keep spares measuring the specialized bundles again; delete its folder
when their code changes.
"""

import argparse
import hashlib
import json
import os
import sys
import tempfile
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from statistics import geometric_mean

import numpy as np
import onnx
from bundles import Failure, Json, run

ROOT = Path(__file__).resolve().parents[1]


@dataclass
class Bundle:
    folder: Path
    # Processor time, of all threads.
    seconds: float

    @property
    def weight_bytes(self) -> int:
        return (self.folder / "weights.bin").stat().st_size


def compile_bundle(options: argparse.Namespace, folder: Path, *flags: str) -> Bundle:
    start = os.times()
    run(options.bin / "qdq-compile", options.model, *flags, "--cache=false", "-o", folder)
    end = os.times()
    return Bundle(folder, sum(end[2:4]) - sum(start[2:4]))


def write_inputs(model: Path, sizes: dict[str, int], folder: Path) -> list[str]:
    """Integers are ones, which are valid as indices and as masks."""
    graph = onnx.load(model, load_external_data=False).graph
    constants = {each.name for each in graph.initializer}
    flags = []
    for index, port in enumerate(each for each in graph.input if each.name not in constants):
        tensor = port.type.tensor_type
        shape = [sizes[d.dim_param] if d.dim_param else d.dim_value for d in tensor.shape.dim]
        dtype = onnx.helper.tensor_dtype_to_np_dtype(tensor.elem_type)
        values = np.random.default_rng(index).random(shape) if dtype.kind == "f" else np.ones(shape)
        np.save(folder / f"input_{index}.npy", values.astype(dtype))
        flags.append(f"--input={folder}/input_{index}.npy")
    return flags


def profile(options: argparse.Namespace, bundle: Bundle, inputs: list[str]) -> list[Json]:
    flags = ["--device=emulator", "--profile=json", f"--profile-sample={options.sample}"]
    flags.append(f"--output-dir={bundle.folder}-outputs")
    output = run(options.bin / "qdq-run", bundle.folder, *inputs, *flags).stdout
    launches: list[Json] = json.loads(output)["launches"]
    return launches


def count_by_kind(launches: list[Json]) -> Counter[str]:
    counts: Counter[str] = Counter()
    for launch in launches:
        counts[launch["kernel"].split("_")[0]] += launch["instructions"]["total"]
    return counts


def measure_specialized(
    options: argparse.Namespace, chip: str, sizes: dict[str, int], inputs: list[str], work: Path
) -> Json:
    flags = [f"--target={chip}", *(f"--dim={name}={size}" for name, size in sizes.items())]
    key = hashlib.sha256(repr((options.model.resolve(), options.sample, flags)).encode())
    kept = (options.keep or work) / f"{key.hexdigest()}.json"
    if not kept.exists():
        bundle = compile_bundle(options, work / "fixed", *flags)
        counts = count_by_kind(profile(options, bundle, inputs))
        figures = {"counts": counts, "weight_bytes": bundle.weight_bytes, "seconds": bundle.seconds}
        kept.parent.mkdir(parents=True, exist_ok=True)
        kept.write_text(json.dumps(figures))
    result: Json = json.loads(kept.read_text())
    return result


def compare(options: argparse.Namespace, chip: str, runs: list[dict[str, int]], work: Path) -> None:
    symbolic = compile_bundle(options, work / "symbolic", f"--target={chip}")
    instructions, weights, seconds, spills = [], [], [], set()
    for sizes in runs:
        inputs = write_inputs(options.model, sizes, work)
        fixed = measure_specialized(options, chip, sizes, inputs, work)
        launches = profile(options, symbolic, inputs)
        spills |= {each["kernel"] for each in launches if each["spilled_registers"]}
        own, other = count_by_kind(launches), Counter[str](fixed["counts"])
        instructions.append(own.total() / other.total())
        weights.append(max(symbolic.weight_bytes, 1) / max(fixed["weight_bytes"], 1))
        seconds.append(symbolic.seconds / fixed["seconds"])
        kinds = ", ".join(f"{kind} {own[kind]}/{other[kind]}" for kind in sorted(own | other))
        label = " ".join(map(str, sizes.values()))
        print(f"{chip} {label:>12}: {instructions[-1]:.3f} ({kinds})", flush=True)
    print(
        f"{chip}: instructions {geometric_mean(instructions):.3f} (worst {max(instructions):.2f}),",
        f"weights {geometric_mean(weights):.3f}, compile time {geometric_mean(seconds):.2f},",
        f"kernels that spill: {', '.join(sorted(spills)) or 'none'}",
    )


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("model", type=Path)
    parser.add_argument("--dim", action="append", required=True, metavar="NAME=SIZE,SIZE,...")
    parser.add_argument("--chips", default="gfx942,gfx1100")
    parser.add_argument("--sample", type=int, default=0, help="workgroups of a launch; 0 is all")
    parser.add_argument("--keep", type=Path, help="a folder for the specialized bundles' figures")
    parser.add_argument("--bin", type=Path, default=ROOT / "build/bin")
    options = parser.parse_args()

    lists = {name: text.split(",") for name, text in (dim.rsplit("=", 1) for dim in options.dim)}
    runs = [
        {name: int(sizes[index % len(sizes)]) for name, sizes in lists.items()}
        for index in range(max(map(len, lists.values())))
    ]
    try:
        for chip in options.chips.split(","):
            with tempfile.TemporaryDirectory() as work:
                compare(options, chip, runs, Path(work))
    except Failure as failure:
        print(f"error: {failure}", file=sys.stderr)
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
