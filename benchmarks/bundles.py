"""Wraps other compilers' kernels in bundles, and runs any bundle on the emulator."""

import json
import re
import shutil
import signal
import subprocess
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from workloads import Array, count_bytes, load_tensor, save_tensors

Json = dict[str, Any]
# For each of a compiler's settings, a function that writes a bundle to a folder.
Builders = dict[str, Callable[[Path], None]]

ALIGNMENT = 256


class Failure(Exception):
    """A compiler or the emulator refused, or the results are wrong."""


def run(*command: str | Path) -> subprocess.CompletedProcess[str]:
    result = subprocess.run(command, capture_output=True, text=True, errors="replace")
    if result.returncode < 0:
        raise Failure(f"{Path(command[0]).name} crashes: {signal.strsignal(-result.returncode)}")
    if result.returncode != 0:
        errors = [line for line in result.stderr.splitlines() if "error" in line.lower()]
        cause = re.sub(r"^.*?[Ee]rror: ", "", errors[0]) if errors else result.stderr
        raise Failure(cause.strip()[:300] or f"{command[0]} ended with status {result.returncode}")
    return result


def find_llvm_tool(name: str) -> str:
    return shutil.which(f"{name}-22") or name


def get_wave_size(chip: str) -> int:
    return 64 if chip.startswith("gfx9") else 32


def get_type_name(array: Array) -> str:
    return array.dtype.name.replace("uint", "u").replace("int", "i").replace("float", "f")


@dataclass
class Case:
    """A model with its inputs and expected outputs, in ONNX's test layout."""

    model: Path
    data: Path

    def list_files(self, kind: str) -> list[Path]:
        count = len(list(self.data.glob(f"{kind}_*.pb")))
        return [self.data / f"{kind}_{index}.pb" for index in range(count)]

    def load(self, kind: str) -> list[Array]:
        return [load_tensor(path) for path in self.list_files(kind)]

    def get_input_flags(self) -> list[str]:
        return [f"--input={path}" for path in self.list_files("input")]


def write_own_case(folder: Path, expected: Array, tolerance: float) -> Case:
    """For a peer that holds its operands as weights, in layouts or types of its own. Its answer
    is kept beside its bundle."""
    save_tensors(folder, "output", {"y": expected})
    (folder / "wrapping.json").write_text(json.dumps({"tolerance": tolerance}))
    return Case(folder, folder)


def link(chip: str, assembly: Sequence[str], *sources: Path) -> bytes:
    """A bundle has one code object, so a peer's several are made again from their assembly."""
    # The peers' LLVM spells the target and a prefetch hint in newer ways.
    newer = r"(?m)^\s*(\.amdgcn_target|amdhsa\.target:|\.amdhsa_inst_pref_size) .*$"
    clang = [find_llvm_tool("clang"), "--target=amdgcn-amd-amdhsa", f"-mcpu={chip}", "-nogpulib"]
    with tempfile.TemporaryDirectory() as folder:
        paths = [Path(folder, f"{index}.s") for index in range(len(assembly))]
        for path, text in zip(paths, assembly):
            path.write_text(re.sub(newer, "", text))
        run(*clang, "-O2", "-mcode-object-version=5", *sources, *paths, "-o", f"{folder}/linked")
        return Path(folder, "linked").read_bytes()


class Plan:
    """A bundle's plan.json and weights.bin. A buffer is the JSON that describes it."""

    def __init__(self, chip: str, case: Case) -> None:
        self.chip = chip
        self.ports: dict[str, list[Json]] = {"input": [], "output": []}
        self.inputs, self.outputs = (
            [self.add_port(kind, array) for array in case.load(kind)] for kind in self.ports
        )
        self.weights = bytearray()
        self.scratch_size = 0
        self.buffers: list[Json] = []
        self.launches: list[Json] = []

    def add_port(self, kind: str, array: Array) -> Json:
        index = len(self.ports[kind])
        port = {"name": f"{kind}{index}", "type": get_type_name(array), "shape": array.shape}
        self.ports[kind].append(port)
        return {"kind": kind, "index": index, "offset": 0, "size": count_bytes(array)}

    def add_weights(self, contents: Array | bytes) -> Json:
        data = contents if isinstance(contents, bytes) else contents.tobytes()
        offset = len(self.weights)
        self.weights += data + bytes(-len(data) % ALIGNMENT)
        return {"kind": "weight", "offset": offset, "size": len(data)}

    def add_scratch(self, size: int) -> Json:
        offset = self.scratch_size
        self.scratch_size += size + -size % ALIGNMENT
        return {"kind": "scratch", "offset": offset, "size": size}

    def add_launch(
        self, kernel: str, grid: Sequence[int], block: Sequence[int], *arguments: Json, lds: int = 0
    ) -> None:
        """An argument is a buffer, or a scalar with a `type` and a `value`."""
        self.buffers += [each for each in arguments if "kind" in each and each not in self.buffers]
        packed = [{"buffer": self.buffers.index(a)} if "kind" in a else a for a in arguments]
        shape = {"grid": [*grid, 1, 1][:3], "block": [*block, 1, 1][:3], "lds_bytes": lds}
        self.launches.append({"kernel": kernel, **shape, "arguments": packed})

    def write(self, folder: Path, code: bytes) -> None:
        ports = {f"{kind}s": each for kind, each in self.ports.items()}
        work = {"buffers": self.buffers, "launches": self.launches}
        plan = {"format_version": 2, "target": self.chip, **ports, **work}
        folder.mkdir(parents=True, exist_ok=True)
        (folder / "plan.json").write_text(json.dumps(plan, indent=1))
        (folder / "weights.bin").write_bytes(self.weights)
        (folder / "kernels.hsaco").write_bytes(code)


def emulate(
    runner: Path, bundle: Path, flags: Sequence[str], sample: int
) -> tuple[Json, list[Array]]:
    """Returns the profile and the outputs. A sample of 0 means every workgroup."""
    with tempfile.TemporaryDirectory() as folder:
        flags = ["--device=emulator", "--profile=json", f"--profile-sample={sample}", *flags]
        done = run(runner, bundle, *flags, f"--output-dir={folder}", "--output-format=pb")
        return json.loads(done.stdout), Case(bundle, Path(folder)).load("output")


def check_elements(actual: Array, expected: Array, tolerance: float, share: float) -> None:
    """Only a `share` of the workgroups ran, and the elements of the others are zero."""
    if actual.shape != expected.shape:
        raise Failure(f"wrong results: expected the shape {expected.shape}, not {actual.shape}")
    if share < 1:
        written = np.flatnonzero(actual.view(f"u{actual.itemsize}"))
        # Tiles at the edges are smaller, and some results really are zero.
        if len(written) < share * actual.size / 4:
            raise Failure(f"wrong results: the sample wrote only {len(written)} elements")
        actual, expected = actual.ravel()[written], expected.ravel()[written]
    error = np.abs(actual.astype(np.float32) - expected.astype(np.float32)).max()
    if not error <= tolerance:
        raise Failure(f"wrong results: off by {error:.3g}, where {tolerance:.3g} is allowed")


def check_norms(actual: list[Array], expected: list[Array], tolerance: float) -> None:
    for got, want in zip(actual, expected, strict=True):
        error = np.linalg.norm(got.astype(np.float64) - want) / np.linalg.norm(want)
        if not error <= tolerance:
            raise Failure(f"wrong results: a relative error of {error:.3g}, above {tolerance:g}")
