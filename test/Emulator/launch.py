# RUN: %python %s
"""Launches kernels that Clang compiled, through hand-written plans."""

import tempfile
from pathlib import Path

import numpy as np
from wrapping import CHIPS, Json, Plan, compile_opencl, scalar

SOURCE = Path(__file__).with_name("Inputs").joinpath("kernels.cl").read_text()
NUMBERS = np.arange(100, dtype=np.int32)


def test_launch_state(chip: str, *flags: str) -> None:
    """Hidden arguments, all three axes, dynamic LDS, scalars, calls and constant data."""
    plan = Plan(chip, compile_opencl(chip, SOURCE, *flags))
    plan.add_launch("locate", [2, 3, 2], [5, 7, 3], plan.add_output(np.uint32, 6, 21, 10))
    scalars = scalar("u32", 0), scalar("i16", 100), scalar("i64", -7 << 32)
    buffers = plan.add_input(NUMBERS), plan.add_output(np.int32, 100)
    plan.add_launch("reverse", [1], [100], *buffers, *scalars, lds_bytes=400)
    plan.add_launch("call", [1], [10], plan.add_output(np.int32, 10))
    places, backwards, fibonacci = plan.run()
    z, y, x = np.indices(places.shape)
    np.testing.assert_array_equal(places, x | y << 8 | z << 16)
    np.testing.assert_array_equal(backwards, NUMBERS[::-1] - 7)
    np.testing.assert_array_equal(fibonacci, [1, 2, 5, 13, 89] * 2)


def test_overlapping_buffers_alias(code: bytes) -> None:
    plan = Plan("gfx942", code)
    first, second = (plan.add_buffer("scratch", 400, offset=offset) for offset in (0, 256))
    x = plan.add_input(NUMBERS)
    plan.add_launch("copy", [1], [100], x, first)
    plan.add_launch("copy", [1], [100], x, second)
    plan.add_launch("copy", [1], [100], first, plan.add_output(np.int32, 100))
    np.testing.assert_array_equal(plan.run()[0], NUMBERS % 64)


def test_atomics_follow_workgroup_order(code: bytes) -> None:
    values = np.random.default_rng(0).normal(size=5000).astype(np.float32)
    plan = Plan("gfx942", code)
    total = plan.add_output(np.float32, 1)
    plan.add_launch("clear", [1], [1], total)
    plan.add_launch("accumulate", [len(values)], [1], plan.add_input(values), total)
    assert plan.run("--threads=4")[0] == np.add.accumulate(values)[-1]


def test_spare_bits_are_cleared(code: bytes) -> None:
    """A kernel may leave anything in the half of a byte that follows its last element."""

    class NibblePlan(Plan):
        def to_json(self) -> Json:
            return super().to_json() | {"outputs": [{"name": "y", "type": "u4", "shape": [7]}]}

    plan = NibblePlan("gfx942", code)
    ones = plan.add_input(np.array([-1], np.int32))
    plan.add_launch("copy", [1], [1], ones, plan.add_output(np.int32, 1))
    with tempfile.TemporaryDirectory() as folder:
        plan.run(f"--output-dir={folder}", "--output-format=pb")
        assert Path(folder, "output_0.pb").read_bytes().endswith(b"\xff\xff\xff\x0f")


def test_refusals(code: bytes) -> None:
    def refuse(
        message: str, plan: Plan, kernel: str = "clear", block: int = 1, **more: int
    ) -> None:
        plan.add_launch(kernel, [1], [block], plan.add_output(np.float32, 1), **more)
        plan.expect_error(message)

    refuse("it is for gfx942, but the device is gfx950", Plan("gfx950", code))
    refuse("no kernel 'absent'; it has [accumulate, call,", Plan("gfx942", code), "absent")
    refuse("expected 16 bytes of arguments, but got 8", Plan("gfx942", code), "copy")
    refuse("expected at most 256 threads", Plan("gfx942", code), block=257)
    refuse("needs 65540 bytes of LDS, but gfx942 has 65536", Plan("gfx942", code), lds_bytes=65540)
    refuse("expected a 64-bit little-endian ELF file", Plan("gfx942", b"text"))
    refuse("cannot load the code object", Plan("gfx942", code[: len(code) // 2]))


for chip in (*CHIPS, "gfx1036", "gfx1102", "gfx1103", "gfx1151", "gfx1153", "gfx1200"):
    test_launch_state(chip, "-mcode-object-version=5")
test_launch_state("gfx90a", "-O0", "-mcode-object-version=4")
test_launch_state("gfx942", "-mllvm", "-amdgpu-kernarg-preload-count=8")
test_launch_state("gfx1100", "-mwavefrontsize64")
test_launch_state("gfx1030", "-mwavefrontsize64", "-O0")
test_launch_state("gfx908", "-O0")

gfx942 = compile_opencl("gfx942", SOURCE)
test_overlapping_buffers_alias(gfx942)
test_atomics_follow_workgroup_order(gfx942)
test_spare_bits_are_cleared(gfx942)
test_refusals(gfx942)
