#!/usr/bin/env python3
"""Checks that each library keeps to its layer, and leaves the process to its host."""

import re
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent

# A library may use those listed for it, and whatever they may use.
MAY_USE = {
    "Support": ["llvm"],
    "Dialect/QDQ": ["Support", "mlir"],
    "Dialect/Plan": ["Support", "mlir"],
    "Import": ["Dialect/QDQ", "onnx", "google"],
    "Transforms": ["Dialect/QDQ"],
    "Conversion/QDQToLinalg": ["Dialect/QDQ"],
    "Conversion/QuantToQDQ": ["Dialect/QDQ"],
    "Plugin": ["Conversion/QDQToLinalg", "Conversion/QuantToQDQ", "Transforms"],
    "Codegen": ["Dialect/Plan"],
    "Conversion/LinalgToCPU": ["Codegen"],
    "Conversion/LinalgToGPU": ["Codegen"],
    "Target": ["Support", "mlir", "lld"],
    "Runtime": ["Support"],
    "Emulator": ["Runtime"],
    "CAPI": ["Emulator"],
    "Pipelines": [
        "Conversion/LinalgToCPU",
        "Conversion/LinalgToGPU",
        "Conversion/QDQToLinalg",
        "Conversion/QuantToQDQ",
        "Import",
        "Runtime",
        "Target",
        "Transforms",
    ],
}
# These stay behind the library that lists them.
PRIVATE = {"google", "lld", "onnx"}
EXTERNAL = {"llvm", "mlir", *PRIVATE}
# The emulator checks the compiler, so it must not share its facts about chips.
FORBIDDEN = {("Emulator", "Support/Chip.h")}
# Printing, exiting and flags are for the tools.
HOST_ONLY = re.compile(
    r"\b(?:(?:outs|errs|dbgs)\(\)|std::c(?:out|err)\b|cl::(?:opt|list)<"
    r"|(?:f?printf|_?[eE]xit|abort|report_fatal_error|reportFatal\w+)\()"
)


def find_library(path: str) -> str | None:
    return next((name for name in [*MAY_USE, *EXTERNAL] if path.startswith(f"{name}/")), None)


def find_allowed(library: str) -> set[str]:
    allowed = {library}
    for used in MAY_USE.get(library, []):
        allowed |= {used} | (find_allowed(used) - PRIVATE)
    return allowed


def check(file: Path, library: str | None) -> list[str]:
    place = file.relative_to(ROOT)
    if library is None:
        return [f"{place}: error: its library is not in {Path(__file__).name}"]
    errors = []
    text = re.sub(r"//.*", "", file.read_text())
    for use in HOST_ONLY.findall(text):
        errors.append(f"{place}: error: a library may not use {use}")
    for header in re.findall(r'^\s*#?include ["<](?:QDQ/)?(.+)[">]', text, re.M):
        used = find_library(header)
        if (used and used not in find_allowed(library)) or (library, header) in FORBIDDEN:
            errors.append(f"{place}: error: {library} may not include {header}")
    return errors


def check_links() -> list[str]:
    lists = {
        library: path.read_text()
        for library in MAY_USE
        if (path := ROOT / "lib" / library / "CMakeLists.txt").exists()
    }
    owners = {
        target: library
        for library, text in lists.items()
        for target in re.findall(r"qdq_add_library\((\w+)", text)
    }
    return [
        f"lib/{library}/CMakeLists.txt: error: {library} may not link {target}"
        for library, text in lists.items()
        for target in re.findall(r"\bQDQ(?:::)?(\w+)", text)
        if owners.get(target, library) not in find_allowed(library)
    ]


def main() -> int:
    errors = check_links() + [
        error
        for tree in (ROOT / "lib", ROOT / "include/QDQ")
        for file in sorted(tree.rglob("*"))
        if file.suffix in {".cpp", ".h", ".td"}
        for error in check(file, find_library(file.relative_to(tree).as_posix()))
    ]
    print(*errors or ["every library keeps to its layer"], sep="\n")
    return 1 if errors else 0


if __name__ == "__main__":
    sys.exit(main())
