# RUN: %python %s --kernels=20
"""Compiles random kernels for each chip and for the host, and compares the results bit for bit."""

import argparse
import ctypes
import sys
import tempfile
from pathlib import Path

import numpy as np
from random_kernels import BLOCK, GPU_PRELUDE, GROUPS, HOST_PRELUDE, THREADS, Kernel, make_input
from wrapping import CHIPS, Array, EmulatorError, Plan, compile_ir, pipe

BATCH = 10
LEVELS = ("-O2", "-O0", "-O3", "-O2", "-O1")
# With gfx11's 16-bit registers, LLVM 22 drops a uniform 16-bit load from these kernels.
# At -O0, it also copies half of each word of any 64-bit bswap. Those are compiled without them.
MISCOMPILED_ON_GFX1100 = {"kernel309", "kernel1231", "kernel1659"}
# Above -O0, it adds a 64-bit product's high parts in the instruction whose carry saturates a sum.
MISCOMPILED_WHEN_OPTIMIZED = {"kernel1970"}


def run_on_host(kernels: list[Kernel], data: Array) -> list[Array]:
    source = HOST_PRELUDE + "".join(kernel.for_host() for kernel in kernels)
    with tempfile.TemporaryDirectory() as folder:
        path = str(Path(folder, f"{kernels[0].name}.so"))
        pipe(["clang", "-w", "-shared", "-fPIC", "-o", path, "-xir", "-", "-lm"], source.encode())
        library = ctypes.CDLL(path)
    results = []
    for kernel in kernels:
        result = np.zeros(THREADS * sum(kind.size for kind in kernel.outputs), np.uint8)
        library[kernel.name](data.ctypes, result.ctypes)
        results.append(result)
    return results


def find_difference(kernel: Kernel, expected: Array, actual: Array) -> str | None:
    """Any two NaNs are alike."""
    ends = np.cumsum([THREADS * kind.size for kind in kernel.outputs])[:-1]
    arrays = zip(kernel.outputs, np.split(expected, ends), np.split(actual, ends), strict=True)
    for index, (kind, *sides) in enumerate(arrays):
        want, got = (side.view(f"u{kind.bits // 8}") for side in sides)
        differs = want != got
        if kind.element == "bfloat":
            differs &= np.minimum(want & 0x7FFF, got & 0x7FFF) <= 0x7F80
        elif kind.is_float:
            differs &= ~np.logical_and(*(np.isnan(x.view(f"f{kind.bits // 8}")) for x in sides))
        if differs.any():
            i = differs.argmax()
            return f"output {index} ({kind}), element {i}: expected {want[i]:#x}, got {got[i]:#x}"
    return None


def check_batch(
    chip: str, level: str, kernels: list[Kernel], data: Array, results: list[Array], seen: set[str]
) -> list[str]:
    """Returns the failures, and adds the mnemonics that ran to `seen`."""
    source = GPU_PRELUDE + "".join(kernel.for_gpu() for kernel in kernels)
    names = {kernel.name for kernel in kernels}
    if names & MISCOMPILED_WHEN_OPTIMIZED:
        level = "-O0"
    flags = [level]
    if chip == "gfx1100" and (level == "-O0" or names & MISCOMPILED_ON_GFX1100):
        flags.append("-mattr=-real-true16")
    plan = Plan(chip, compile_ir(chip, source, *flags))
    pool = plan.add_input(data)
    for kernel, result in zip(kernels, results, strict=True):
        plan.add_launch(
            kernel.name, [GROUPS], [BLOCK], pool, plan.add_output(np.uint8, len(result))
        )
    try:
        outputs = plan.run("--profile=json", "--threads=1")
    except EmulatorError as error:
        return [str(error).strip()]
    for profile in plan.get_profiles():
        seen.update(profile["mnemonics"])
    differences = map(find_difference, kernels, results, outputs)
    return [f"{k.name}: {text}" for k, text in zip(kernels, differences, strict=True) if text]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kernels", type=int, default=2000, help="how many for each chip")
    parser.add_argument("--first", type=int, default=0, help="the first kernel's seed")
    parser.add_argument("--chips", nargs="+", default=CHIPS)
    options = parser.parse_args()

    seen: dict[str, set[str]] = {chip: set() for chip in options.chips}
    failures = 0
    end = options.first + options.kernels
    for first in range(options.first, end, BATCH):
        kernels = [Kernel(seed) for seed in range(first, min(first + BATCH, end))]
        data, level = make_input(first // BATCH), LEVELS[first // BATCH % len(LEVELS)]
        results = run_on_host(kernels, data)
        for chip in options.chips:
            for failure in check_batch(chip, level, kernels, data, results, seen[chip]):
                print(f"{chip} {level}: {failure}", flush=True)
                failures += 1
        done = first + len(kernels) - options.first
        if done % 100 == 0 or done == options.kernels:
            counts = [f"{len(mnemonics)} on {chip}" for chip, mnemonics in seen.items()]
            counts.append(f"{len(set().union(*seen.values()))} in all")
            print(f"{done} kernels, {failures} failures; mnemonics:", ", ".join(counts), flush=True)
    return int(failures != 0)


if __name__ == "__main__":
    sys.exit(main())
