#!/usr/bin/env python3
"""Fetches and quantizes full-size models, and checks QDQ against ONNX Runtime.

Each model becomes a folder in ONNX's test layout, whose expected outputs come
from ONNX Runtime through oracle.py. A folder that exists is reused. A model is
compiled once, and all its data sets run from that bundle.

Needs: pip install -r scripts/model-requirements.txt
"""

import argparse
import logging
import shlex
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import onnx
import oracle
from families import classifiers, decoders, detectors, encoders, transcribers, voices
from families.model import Array, Model
from onnx import numpy_helper

MODELS = {
    **encoders.MODELS,
    **classifiers.MODELS,
    **decoders.MODELS,
    **detectors.MODELS,
    **voices.MODELS,
    **transcribers.MODELS,
}

# The flags of --run that qdq-compile does not take.
RUN_FLAGS = ("--device", "--threads", "--instruction-limit", "--seed")


def prepare(model: Model, folder: Path) -> None:
    """Works in another folder, so that an interrupted run leaves no half case."""
    draft = folder.with_suffix(".partial")
    shutil.rmtree(draft, ignore_errors=True)
    draft.mkdir(parents=True)
    for index, feed in enumerate(model.prepare(draft / "model.onnx")):
        data = draft / f"test_data_set_{index}"
        data.mkdir()
        for position, (name, value) in enumerate(feed.items()):
            onnx.save_tensor(numpy_helper.from_array(value, name), data / f"input_{position}.pb")
        for position, value in enumerate(oracle.run(onnx.load(draft / "model.onnx"), feed)):
            onnx.save_tensor(numpy_helper.from_array(value), data / f"output_{position}.pb")
    (draft / "tolerance.txt").write_text(f"{model.tolerance}\n")
    draft.rename(folder)


def succeeds(command: list[str]) -> bool:
    return subprocess.run(command, stdout=subprocess.DEVNULL, check=False).returncode == 0


def compile_once(command: list[str], source: Path, bundle: Path) -> list[str] | None:
    """Returns the command that runs the model, or None if it does not compile."""
    tool, *flags = command
    run_flags = [flag for flag in flags if flag.startswith(RUN_FLAGS)]
    compile_flags = [flag for flag in flags if flag not in run_flags]
    if not any(flag.startswith("--target") for flag in flags):
        # The reference takes no bundle, and only qdq-run finds out a GPU's chip.
        if "--device=cpu" not in flags:
            return [*command, str(source)]
        compile_flags.append("--target=cpu")
    compiler = tool.removesuffix("qdq-run") + "qdq-compile"
    if not succeeds([compiler, str(source), *compile_flags, "-o", str(bundle)]):
        return None
    return [tool, *run_flags, str(bundle)]


def input_flags(data: Path) -> list[str]:
    count = len(list(data.glob("input_*.pb")))
    return [f"--input={data}/input_{index}.pb" for index in range(count)]


def load(path: Path) -> Array:
    return numpy_helper.to_array(onnx.load_tensor(path))


def measure_error(model: Model, command: list[str], data: Path) -> float:
    """The greatest error among the outputs; infinite if the command fails."""
    with tempfile.TemporaryDirectory() as results:
        outputs = [f"--output-dir={results}", "--output-format=pb"]
        if not succeeds([*command, *input_flags(data), *outputs]):
            return np.inf
        errors = [
            model.error(load(Path(results) / file.name), load(file))
            for file in data.glob("output_*.pb")
        ]
    return float(np.max(errors))


def judge(model: Model, command: list[str], data: Path, verify: bool) -> tuple[bool, str]:
    source = str(data.parent / "model.onnx")
    error = measure_error(model, command, data)
    ok, summary = error <= model.tolerance, f"error {error:.2g}, limit {model.tolerance:g}"
    # One code that rounds the other way can move a later dynamic zero point, and with it every
    # value. The reference and --verify tell such drift from a fault, but the limit stands.
    if not ok and np.isfinite(error):
        reference = measure_error(model, [command[0], "--device=reference", source], data)
        summary += f"; on the reference {reference:.2g}"
        verify = True
    if verify:
        flag = "--verify" if source in command else f"--verify-against={source}"
        verified = succeeds([*command, *input_flags(data), flag])
        summary += f"; --verify {'passes' if verified else 'fails'}"
        ok &= verified
    return ok, summary


def check(name: str, args: argparse.Namespace) -> bool:
    folder = args.folder / name
    data_sets = sorted(folder.glob("test_data_set_*"))
    passed = True
    with tempfile.TemporaryDirectory() as scratch:
        command = compile_once(shlex.split(args.run), folder / "model.onnx", Path(scratch) / name)
        if command is None:
            print(f"{name}: does not compile: FAILED")
            return False
        for data in data_sets[-1:] if args.last_only else data_sets:
            ok, summary = judge(MODELS[name], command, data, args.verify)
            print(f"{name}/{data.name}: {summary}: {'ok' if ok else 'FAILED'}", flush=True)
            passed &= ok
    return passed


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("folder", type=Path, help="where the models are kept")
    parser.add_argument("--model", action="append", choices=MODELS, help="all by default")
    parser.add_argument("--prepare-only", action="store_true", help="do not run QDQ")
    parser.add_argument(
        "--run",
        default="build/bin/qdq-run --device=emulator --target=gfx942",
        help="the command to check (default: %(default)s)",
    )
    parser.add_argument(
        "--verify",
        action=argparse.BooleanOptionalAction,
        default=True,
        help="also compare each run with the reference device, which is slow",
    )
    parser.add_argument(
        "--last-only",
        action="store_true",
        help="run only each model's last data set, which for speech is the shortest",
    )
    args = parser.parse_args()
    logging.disable(logging.WARNING)

    passed = True
    for name in args.model or MODELS:
        if not (args.folder / name).exists():
            prepare(MODELS[name], args.folder / name)
        if not args.prepare_only:
            passed &= check(name, args)
    return 0 if passed else 1


if __name__ == "__main__":
    sys.exit(main())
