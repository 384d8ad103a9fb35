#!/usr/bin/env python3
"""Checks the layout: layers, cycles, the size of folders, and what a library leaves to its host."""

import re
import sys
from collections import Counter, defaultdict
from graphlib import CycleError, TopologicalSorter
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
MAX_FILES_IN_FOLDER = 20

# A library, named by its folder, may use those listed for it, and whatever they may use.
MAY_USE = {
    "lib/Support": ["llvm"],
    "runtime": ["lib/Support"],
    "emulator": ["runtime"],
    "lib/Dialect/Irregular": ["llvm", "mlir"],
    # Folding an op evaluates constants, so these two link as one.
    "lib/Dialect/QDQ": ["lib/Dialect/Irregular", "lib/Interpreter", "lib/Support"],
    "lib/Interpreter": ["lib/Dialect/QDQ"],
    "lib/Import": ["lib/Dialect/QDQ", "onnx", "google"],
    "lib/Transforms": ["lib/Conversion/QuantToQDQ"],
    "lib/Conversion/QDQToLinalg": ["lib/Dialect/QDQ"],
    "lib/Conversion/QuantToQDQ": ["lib/Dialect/QDQ"],
    "lib/Interfaces": ["lib/Conversion/QDQToLinalg"],
    "lib/TransformOps": ["lib/Dialect/Plan/IR", "lib/Interfaces", "lib/Transforms"],
    "lib/MlirC": ["lib/TransformOps"],
    "lib/Plugin": ["lib/MlirC"],
    "lib/Target": ["lib/Support", "mlir", "lld"],
    "lib/Dialect/Plan/IR": ["lib/Support", "mlir"],
    "lib/Analysis": ["lib/Dialect/Plan/IR", "lib/Dialect/QDQ"],
    "lib/Emit": ["lib/Analysis"],
    "lib/Dialect/Plan/Transforms": ["lib/Analysis", "lib/Dialect/QDQ", "lib/Target"],
    "lib/Conversion/LinalgToCPU": ["lib/Dialect/Plan/Transforms", "lib/Emit"],
    "lib/Conversion/LinalgToGPU": ["lib/Dialect/Plan/Transforms", "lib/Emit"],
    "lib/Compiler": [
        "lib/Conversion/LinalgToCPU",
        "lib/Conversion/LinalgToGPU",
        "lib/Import",
        "lib/MlirC",
        "runtime",
    ],
    "lib/Verify": ["lib/Compiler"],
    "lib/Driver": ["lib/Compiler"],
}
# Public headers whose path does not say which library they belong to. The first match counts.
HEADER_OWNERS = {
    "QDQ-c/Dialects.h": "lib/MlirC",
    "QDQ-c/": "runtime",
    "QDQ/Runtime/": "runtime",
    "QDQ/Emulator/": "emulator",
    "QDQ/Dialect/QDQ/Interpreter.h": "lib/Interpreter",
    "QDQ/Dialect/Plan/Passes.": "lib/Dialect/Plan/Transforms",
    "QDQ/Dialect/Plan/": "lib/Dialect/Plan/IR",
    "QDQ/Pipelines/Reference.h": "lib/Verify",
    "QDQ/Pipelines/Verify.h": "lib/Verify",
    "QDQ/Pipelines/": "lib/Compiler",
}
# These stay behind the library that lists them.
PRIVATE = {"google", "lld", "onnx"}
EXTERNAL = {"llvm", "mlir", *PRIVATE}
# What the layers allow, and a library must still not include.
FORBIDDEN = {
    # The passes that both back ends share know a target only by its costs.
    "lib/Dialect/Plan/Transforms": r"QDQ/Target/(?!Costs\.h)|^Target/",
    # The reference checks the back ends, so it must not share their code.
    "lib/Verify": r"^(Analysis|Emit|Conversion/LinalgTo)",
}
# Printing, exiting and flags are for the tools.
HOST_ONLY = re.compile(
    r"\b(?:(?:outs|errs|dbgs)\(\)|std::c(?:out|err)\b|cl::(?:opt|list)<"
    r"|(?:f?printf|_?[eE]xit|abort|report_fatal_error|reportFatal\w+)\()"
)


def find_library(path: str) -> str | None:
    """The library of a file, given from the root or as an #include spells it."""
    path = path.removeprefix("include/")
    for prefix, owner in HEADER_OWNERS.items():
        if path.startswith(prefix):
            return owner
    spellings = (path, "lib/" + path.removeprefix("QDQ/"))
    names = [*MAY_USE, *EXTERNAL]
    return next((name for name in names for s in spellings if s.startswith(f"{name}/")), None)


def find_allowed(library: str) -> set[str]:
    reached = [library]
    for user in reached:
        reached += [used for used in MAY_USE.get(user, []) if used not in reached]
    return set(reached) - (PRIVATE - set(MAY_USE[library]))


def find_includes(file: Path) -> list[str]:
    return re.findall(r'^\s*#?include ["<](.+)[">]', (ROOT / file).read_text(), re.M)


def check_layer(file: Path) -> list[str]:
    library = find_library(file.as_posix())
    if library is None:
        return [f"{file}: error: its library is not in {Path(__file__).name}"]
    code = re.sub(r"//.*", "", (ROOT / file).read_text())
    errors = [f"{file}: error: a library may not use {use}" for use in HOST_ONLY.findall(code)]
    for header in find_includes(file):
        used = find_library(header)
        is_forbidden = library in FORBIDDEN and re.search(FORBIDDEN[library], header)
        if is_forbidden or (used and used not in find_allowed(library)):
            errors.append(f"{file}: error: {library} may not include {header}")
    return errors


def check_links() -> list[str]:
    lists = {library: (ROOT / library / "CMakeLists.txt").read_text() for library in MAY_USE}
    owners = {
        target: library
        for library, text in lists.items()
        for target in re.findall(r"qdq_add_library\((\w+)", text)
    }
    return [
        f"{library}/CMakeLists.txt: error: {library} may not link {target}"
        for library, text in lists.items()
        for target in re.findall(r"\bQDQ(?:::)?(\w+)", text)
        if owners.get(target, library) not in find_allowed(library)
    ]


def check_cycles(files: list[Path]) -> list[str]:
    """A header and the source that includes it under the same name count as one."""
    uses: dict[str, set[str]] = defaultdict(set)
    for file in files:
        headers = [header for header in find_includes(file) if header.endswith(".h")]
        own = re.sub(r"^(include|lib)/", "", file.as_posix())
        if file.suffix == ".cpp":
            own = next((header for header in headers if Path(header).stem == file.stem), own)
        uses[own] |= set(headers) - {own}
    try:
        TopologicalSorter(uses).prepare()
    except CycleError as error:
        return ["error: these include each other: " + " -> ".join(reversed(error.args[1]))]
    return []


def check_folders(files: list[Path]) -> list[str]:
    return [
        f"{folder}: error: expected at most {MAX_FILES_IN_FOLDER} sources, but found {count}"
        for folder, count in Counter(file.parent for file in files).items()
        if count > MAX_FILES_IN_FOLDER
    ]


def main() -> int:
    files = [
        file.relative_to(ROOT)
        for tree in ("emulator", "include", "lib", "runtime")
        for file in sorted((ROOT / tree).rglob("*"))
        if file.suffix in {".cpp", ".h", ".td"}
    ]
    errors = [error for file in files for error in check_layer(file)]
    errors += check_links() + check_cycles(files) + check_folders(files)
    print(*errors or ["every library keeps to its layer"], sep="\n")
    return 1 if errors else 0


if __name__ == "__main__":
    sys.exit(main())
