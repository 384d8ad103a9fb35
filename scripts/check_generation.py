#!/usr/bin/env python3
"""Checks that examples/generate gives ONNX Runtime's tokens, from one bundle of a decoder.

The model takes input_ids, attention_mask, maybe position_ids, and a past_* for each present_*, as
SmolLM2 from full_size_models.py does.

Needs: pip install -r scripts/requirements.txt
"""

import argparse
import json
import os
import re
import subprocess
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import oracle

ROOT = Path(__file__).resolve().parents[1]


def generate(model: Path, prompt: list[int], count: int) -> list[int]:
    session = oracle.load(onnx.load(model))
    pasts = [port for port in session.get_inputs() if port.name.startswith("past")]
    presents = [port.name for port in session.get_outputs() if port.name.startswith("present")]
    pasts, presents = sorted(pasts, key=lambda port: port.name), sorted(presents)
    shapes = [[size if isinstance(size, int) else 0 for size in port.shape[1:]] for port in pasts]
    cache = [np.zeros((1, *shape), np.float32) for shape in shapes]
    takes_positions = "position_ids" in [port.name for port in session.get_inputs()]
    tokens, fresh = list(prompt), prompt
    for _ in range(count):
        feed: dict[str, Any] = {port.name: x for port, x in zip(pasts, cache, strict=True)}
        feed["input_ids"] = np.array([fresh], np.int64)
        feed["attention_mask"] = np.ones((1, len(tokens)), np.int64)
        if takes_positions:
            feed["position_ids"] = np.arange(len(tokens))[None, -len(fresh) :]
        logits, *cache = session.run(["logits", *presents], feed)
        fresh = [int(logits[0, -1].argmax())]
        tokens += fresh
    return tokens[len(prompt) :]


def check_copies(log: str, bundle: dict[str, Any], total: int, logits_bytes: int) -> None:
    """The last step copies its token and its mask of `total` in, and its logits out."""
    status = 4 * len(bundle.get("checks", []))
    sizes = {"input_ids": 8, "attention_mask": 8 * total, "position_ids": 8}
    expected = [("HtoD", sizes[port["name"]]) for port in bundle["inputs"] if port["name"] in sizes]
    expected += [("DtoH", status), ("DtoH", logits_bytes)]
    found = re.findall(r"hipMemcpy(HtoD|DtoH)\w* \( \w+, \w+, (\d+)", log)
    copies = [(direction, int(size)) for direction, size in found]
    if copies[-len(expected) :] != expected:
        raise SystemExit(f"expected the last copies to be {expected}, but got {copies}")
    print(f"the last step copied {expected}, of which {status} bytes are status words")


def check_graphs(log: str, logits_bytes: int, count: int) -> None:
    """A step is issued by one call, but for a few after each change of kernels or of memory."""
    *steps, _ = re.split(rf"hipMemcpyDtoH\w* \( \w+, \w+, {logits_bytes},", log)
    # What comes before the first step's logits includes the prompt.
    steps = steps[-count:]
    calls = r"hip(ModuleLaunchKernel|Graph(?:Launch|Add)|MemcpyDtoD|Memset|Malloc)\w* \("
    others = [n for n, step in enumerate(steps) if re.findall(calls, step) != ["GraphLaunch"]]
    print(f"{len(steps) - len(others)} of {len(steps)} steps took one call; not {others}")
    if len(others) > 2 + len(steps) // 8:
        raise SystemExit("expected more steps to replay a graph")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path)
    parser.add_argument("--build", type=Path, default=ROOT / "build")
    parser.add_argument("--target", default="cpu")
    parser.add_argument("--count", type=int, default=256, help="the tokens to generate")
    parser.add_argument("--prompts", type=int, nargs="+", default=[1, 37], help="their lengths")
    parser.add_argument("--hip", action="store_true", help="also check the calls in HIP's log")
    arguments = parser.parse_args()

    libraries = arguments.build.resolve() / "lib"
    with tempfile.TemporaryDirectory() as folder:
        bundle, program = Path(folder, "bundle"), Path(folder, "generate")
        flags = [f"--target={arguments.target}", "--state=past*=present*", f"-o={bundle}"]
        subprocess.run([arguments.build / "bin/qdq-compile", arguments.model, *flags], check=True)
        flags = [f"-I{ROOT}/include", f"-L{libraries}", f"-Wl,-rpath,{libraries}", "-lQDQ"]
        source = ROOT / "examples/generate/generate.c"
        subprocess.run(["clang-22", source, *flags, "-o", program], check=True)

        for length in arguments.prompts:
            prompt = [(7 * position + 3) % 29 for position in range(length)]
            done = subprocess.run(
                [program, bundle, *map(str, [arguments.count, *prompt])],
                env=os.environ | ({"AMD_LOG_LEVEL": "3"} if arguments.hip else {}),
                capture_output=True,
                text=True,
            )
            tokens = list(map(int, done.stdout.split()))
            if tokens != (expected := generate(arguments.model, prompt, arguments.count)):
                raise SystemExit(f"expected {expected}, but got {tokens}\n{done.stderr[-1000:]}")
            print(f"a prompt of {length}: {len(tokens)} tokens agree, {len(set(tokens))} distinct")
            if arguments.hip:
                plan = json.loads((bundle / "plan.json").read_text())
                [logits] = [port for port in plan["outputs"] if port["name"] == "logits"]
                logits_bytes = 4 * logits["shape"][-1]
                check_copies(done.stderr, plan, length + arguments.count - 1, logits_bytes)
                check_graphs(done.stderr, logits_bytes, arguments.count - 1)


if __name__ == "__main__":
    main()
