#!/usr/bin/env python3
"""Checks that examples/generate gives ONNX Runtime's tokens, from one bundle of a decoder.

The model takes input_ids, attention_mask and a past_* for each present_*, as SmolLM2 from
full_size_models.py does.

Needs: pip install -r scripts/requirements.txt
"""

import argparse
import json
import os
import re
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import onnx
import oracle

ROOT = Path(__file__).resolve().parents[1]


def generate(model: Path, prompt: list[int], count: int) -> list[int]:
    session = oracle.load(onnx.load(model))
    pasts = [port for port in session.get_inputs() if port.name.startswith("past")]
    presents = [port.name for port in session.get_outputs() if port.name.startswith("present")]
    cache = [np.zeros((1, port.shape[1], 0, port.shape[3]), np.float32) for port in pasts]
    tokens, fresh = list(prompt), prompt
    for _ in range(count):
        feed = {port.name: tensor for port, tensor in zip(pasts, cache, strict=True)}
        feed["input_ids"] = np.array([fresh], np.int64)
        feed["attention_mask"] = np.ones((1, len(tokens)), np.int64)
        logits, *cache = session.run(["logits", *presents], feed)
        fresh = [int(logits[0, -1].argmax())]
        tokens += fresh
    return tokens[len(prompt) :]


def check_copies(log: str, plan: Path, prompt_length: int, count: int) -> None:
    """Each step after the prompt copies its token and its mask in, and its logits out."""
    bundle = json.loads(plan.read_text())
    [vocabulary] = [port["shape"][-1] for port in bundle["outputs"] if port["name"] == "logits"]
    status = 4 * len(bundle.get("checks", []))
    expected = []
    for total in range(prompt_length + 1, prompt_length + count):
        expected += [("HtoD", 8), ("HtoD", 8 * total), ("DtoH", status), ("DtoH", 4 * vocabulary)]
    found = re.findall(r"hipMemcpy(HtoD|DtoH)\w* \( \w+, \w+, (\d+)", log)
    copies = [(direction, int(size)) for direction, size in found]
    if copies[-len(expected) :] != expected:
        raise SystemExit(f"expected the last copies to be {expected}, but got {copies}")
    print(f"the last step copied {expected[-4:]}, of which {status} bytes are status words")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path)
    parser.add_argument("--build", type=Path, default=ROOT / "build")
    parser.add_argument("--target", default="cpu")
    parser.add_argument("--count", type=int, default=256, help="the tokens to generate")
    parser.add_argument("--prompts", type=int, nargs="+", default=[1, 37], help="their lengths")
    parser.add_argument("--hip", action="store_true", help="also check what HIP's log shows copied")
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
                check_copies(done.stderr, bundle / "plan.json", length, arguments.count)


if __name__ == "__main__":
    main()
