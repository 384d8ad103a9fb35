# RUN: %python %s
"""Checks against numpy the matmuls that Clang makes for the oldest chips, on dots and on MFMA."""

from pathlib import Path

import ml_dtypes
import numpy as np
from wrapping import Array, Plan, compile_opencl, scalar

SOURCE = Path(__file__).with_name("Inputs").joinpath("gemms.cl").read_text()
M, N, K = 32, 48, 256
DOTS = {"sdot4": np.int8, "udot4": np.uint8, "sdot8": ml_dtypes.int4, "fdot2": np.float16}
MFMAS = {"mfma_i32_16x16x16i8": np.int8, "mfma_f32_16x16x8bf16": ml_dtypes.bfloat16}
rng = np.random.default_rng(0)


def to_words(matrix: Array) -> Array:
    if matrix.dtype == ml_dtypes.int4:
        nibbles = matrix.astype(np.uint8) & 15
        matrix = nibbles[:, ::2] | nibbles[:, 1::2] << 4
    return matrix.view(np.uint32)


def check(chip: str, kernels: dict[str, type], *flags: str) -> None:
    """The floats are small integers, whose sums are exact in any order."""
    plan, expected = Plan(chip, compile_opencl(chip, SOURCE, "-w", *flags)), []
    for name, element in kernels.items():
        a, b = (rng.integers(-128, 128, (rows, K)).astype(element) for rows in (M, N))
        total = np.float32 if name.startswith(("fdot", "mfma_f32")) else np.int32
        buffers = plan.add_input(to_words(a)), plan.add_input(to_words(b))
        words = scalar("i32", to_words(a).shape[1])
        block = [16, 16] if name in DOTS else [16, 4]
        plan.add_launch(
            name, [N // 16, M // 16], block, *buffers, plan.add_output(total, M, N), words
        )
        expected.append(a.astype(np.float64) @ b.astype(np.float64).T)
    results = plan.run("--profile=json")
    for name, want, got, profile in zip(kernels, expected, results, plan.get_profiles()):
        np.testing.assert_array_equal(got, want, f"{chip}: {name}")
        counts = profile["instructions"]
        assert bool(counts["dot_products"]) == (name in DOTS) != bool(counts["matrix"]), counts


check("gfx1030", DOTS)
check("gfx1036", DOTS, "-mwavefrontsize64", "-O1")
check("gfx908", DOTS | MFMAS)
