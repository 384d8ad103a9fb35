"""Builds code objects with LLVM's tools, wraps them in bundles and runs them."""

import json
import re
import subprocess
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

Array = NDArray[Any]
Json = dict[str, Any]

CDNA = ("gfx908", "gfx90a", "gfx942", "gfx950")
RDNA = ("gfx1030", "gfx1100", "gfx1201")
CHIPS = CDNA + RDNA
# These renamed many instructions, dropped SDWA, and gave each half of a register a name.
SINCE_RDNA3 = RDNA[1:]
TRIPLE = "amdgcn-amd-amdhsa"


def wave_size(chip: str) -> int:
    return 64 if chip in CDNA else 32


def pipe(command: Sequence[str], source: bytes) -> bytes:
    return subprocess.run(command, input=source, stdout=subprocess.PIPE, check=True).stdout


def link(command: Sequence[str], source: str) -> bytes:
    """Links the object file that `command` makes of `source`."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "kernels.o")
        pipe([*command, "-o", str(path)], source.encode())
        return pipe(["ld.lld", "-shared", "--threads=1", str(path), "-o", "-"], b"")


def compile_ir(chip: str, source: str, *flags: str) -> bytes:
    return link(["llc", f"-mtriple={TRIPLE}", f"-mcpu={chip}", "-filetype=obj", *flags], source)


def compile_opencl(chip: str, source: str, *flags: str) -> bytes:
    command = ["clang", f"--target={TRIPLE}", f"-mcpu={chip}", "-nogpulib", "-O2", *flags]
    return link([*command, "-cl-std=CL2.0", "-c", "-x", "cl", "-"], source)


def assemble(chip: str, kernels: dict[str, str], lds_bytes: int = 0) -> bytes:
    """Each kernel starts with its arguments' address in s[0:1] and its thread's number in v0."""
    source, directive = "", ".amdhsa_wavefront_size32 1"
    if chip in CDNA:
        directive = "" if chip == "gfx908" else ".amdhsa_accum_offset 96"
    for name, body in kernels.items():
        source += f"""
            .text
            .globl {name}
            .p2align 8
            .type {name},@function
            {name}:
              {body}
              s_endpgm
            .rodata
            .p2align 6
            .amdhsa_kernel {name}
              .amdhsa_user_sgpr_kernarg_segment_ptr 1
              .amdhsa_group_segment_fixed_size {lds_bytes}
              .amdhsa_float_denorm_mode_32 3
              .amdhsa_next_free_vgpr 96
              .amdhsa_next_free_sgpr 32
              {directive}
            .end_amdhsa_kernel
        """
    features = ["-mattr=+real-true16"] if chip in SINCE_RDNA3 else []
    return link(
        ["llvm-mc", f"-triple={TRIPLE}", f"-mcpu={chip}", "-filetype=obj", *features], source
    )


class EmulatorError(Exception):
    """What qdq-run printed when it failed."""


def describe(array: Array) -> Json:
    element = f"{array.dtype.kind}{8 * array.itemsize}"
    return {"type": element, "shape": list(array.shape)}


def scalar(element: str, value: float) -> Json:
    return {"type": element, "value": value}


@dataclass
class Plan:
    """A hand-written plan.json. The `add_` methods for buffers return a kernel argument."""

    chip: str
    code: bytes
    inputs: list[Array] = field(default_factory=list)
    outputs: list[Array] = field(default_factory=list)
    buffers: list[Json] = field(default_factory=list)
    launches: list[Json] = field(default_factory=list)
    printed: str = ""

    def add_buffer(self, kind: str, size: int, **place: int) -> Json:
        self.buffers.append({"kind": kind, "size": size, **place})
        return {"buffer": len(self.buffers) - 1}

    def add_input(self, array: Array) -> Json:
        self.inputs.append(np.ascontiguousarray(array))
        return self.add_buffer("input", array.nbytes, index=len(self.inputs) - 1)

    def add_output(self, dtype: DTypeLike, *shape: int) -> Json:
        self.outputs.append(np.empty(shape, dtype))
        return self.add_buffer("output", self.outputs[-1].nbytes, index=len(self.outputs) - 1)

    def add_launch(
        self, kernel: str, grid: Sequence[int], block: Sequence[int], *arguments: Json, **more: int
    ) -> None:
        shape = {"grid": [*grid, 1, 1][:3], "block": [*block, 1, 1][:3]}
        self.launches.append({"kernel": kernel, **shape, "arguments": arguments, **more})

    def to_json(self) -> Json:
        return {
            "format_version": 1,
            "target": self.chip,
            "code_size": len(self.code),
            "weights_size": 0,
            "inputs": [{"name": f"x{i}", **describe(x)} for i, x in enumerate(self.inputs)],
            "outputs": [{"name": f"y{i}", **describe(y)} for i, y in enumerate(self.outputs)],
            "buffers": self.buffers,
            "launches": self.launches,
        }

    def run(self, *flags: str) -> list[Array]:
        """Returns the outputs, and leaves qdq-run's standard output in `printed`."""
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name)
            (folder / "plan.json").write_text(json.dumps(self.to_json()))
            (folder / "kernels.hsaco").write_bytes(self.code)
            (folder / "weights.bin").touch()
            command = ["qdq-run", name, "--device=emulator", f"--output-dir={name}", *flags]
            for index, array in enumerate(self.inputs):
                np.save(folder / f"{index}.npy", array)
                command.append(f"--input={name}/{index}.npy")
            result = subprocess.run(command, capture_output=True, text=True, check=False)
            if result.returncode == 1:
                raise EmulatorError(result.stderr)
            assert result.returncode == 0, result.stderr
            self.printed = result.stdout
            paths = (folder / f"output_{index}.npy" for index in range(len(self.outputs)))
            return [np.load(path) for path in paths if path.exists()]

    def expect_error(self, message: str, *flags: str) -> None:
        """`...` in the message stands for any text."""
        try:
            self.run(*flags)
        except EmulatorError as error:
            assert re.search(".*".join(map(re.escape, message.split("..."))), str(error)), error
        else:
            raise AssertionError(f"expected the error: {message}")

    def get_profiles(self) -> list[Json]:
        """The launches of the last run, which had --profile=json."""
        return list(json.loads(self.printed[self.printed.index("{") :])["launches"])


def move_registers(chip: str, verb: str, first: int, count: int) -> str:
    """Loads or stores registers from v`first` on, as rows of the array at s[4:5] or s[6:7]."""
    suffix = "b32" if chip in SINCE_RDNA3 else "dword"
    lines = ["v_lshlrev_b32 v95, 2, v94"]
    for register in range(first, first + count):
        operands = f"v{register}, v95, s[4:5]" if verb == "load" else f"v95, v{register}, s[6:7]"
        lines.append(f"global_{verb}_{suffix} {operands}")
        lines.append(f"v_lshl_add_u32 v95, {wave_size(chip)}, 2, v95")
    return "\n".join(lines)


def wait_for_all(chip: str) -> str:
    if chip == "gfx1201":
        return "s_wait_loadcnt_dscnt 0\ns_wait_kmcnt 0"
    return "s_waitcnt vmcnt(0) lgkmcnt(0)"


def run_on_registers(chip: str, cases: Sequence[tuple[str, Array]]) -> list[Array]:
    """Runs each piece of assembly on one wave. Its array gives v0, v1, ..., a row each, and the
    result is the same registers afterwards."""
    kernels = {}
    for index, (body, registers) in enumerate(cases):
        kernels[f"case{index}"] = f"""
            s_load_{"b128" if chip in SINCE_RDNA3 else "dwordx4"} s[4:7], s[0:1], 0
            v_mov_b32 v94, v0
            {wait_for_all(chip)}
            {move_registers(chip, "load", 0, len(registers))}
            {wait_for_all(chip)}
            {body}
            {wait_for_all(chip)}
            {"s_mov_b64 exec, -1" if chip in CDNA else "s_mov_b32 exec_lo, -1"}
            {move_registers(chip, "store", 0, len(registers))}
        """
    plan = Plan(chip, assemble(chip, kernels, lds_bytes=2048))
    for name, (_, registers) in zip(kernels, cases, strict=True):
        arguments = plan.add_input(registers), plan.add_output(np.uint32, *registers.shape)
        plan.add_launch(name, [1], [wave_size(chip)], *arguments)
    return plan.run()
