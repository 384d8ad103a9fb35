#!/usr/bin/env python3
"""Runs clang-tidy on every source in a build's compilation database.

Most of a run goes on walking MLIR's headers, however short the source is. So
sources with the same flags are included into one file and checked together.
Those whose private names clash are split off into another batch.

Usage: .ci/tidy.py BUILD [PATH...], where paths narrow the choice of sources.
"""

import json
import os
import re
import shlex
import subprocess
import sys
import tempfile
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
BATCH_SIZE = 16

Command = tuple[str, ...]


def find_batches(build: Path, wanted: list[Path]) -> list[tuple[Command, list[Path]]]:
    groups: dict[Command, list[Path]] = defaultdict(list)
    for entry in json.loads((build / "compile_commands.json").read_text()):
        source = Path(entry["file"])
        is_ours = not source.is_relative_to(build) and "site-packages" not in source.parts
        if not is_ours or not any(map(source.is_relative_to, wanted)):
            continue
        words = shlex.split(entry["command"])
        # What is unused or shadowed in a batch need not be so in its sources.
        groups[(*words[: words.index("-o")], "-w")].append(source)
    return [
        (command, sorted(sources)[start : start + BATCH_SIZE])
        for command, sources in groups.items()
        for start in range(0, len(sources), BATCH_SIZE)
    ]


def run(*command: str | Path) -> subprocess.CompletedProcess[str]:
    return subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)


def find_clashes(command: Command, batch: Path, sources: list[Path]) -> list[Path]:
    """The sources that fail to compile after those before them."""
    result = run(*command, "-fsyntax-only", "-ferror-limit=0", batch)
    if result.returncode == 0:
        return []
    broken = set(re.findall(r"^(.+?):\d+:\d+: (?:fatal )?error:", result.stdout, re.MULTILINE))
    return [source for source in sources[1:] if str(source) in broken] or sources[-1:]


def check(command: Command, sources: list[Path]) -> list[str]:
    """Returns clang-tidy's complaints."""
    if not sources:
        return []
    with tempfile.TemporaryDirectory() as folder:
        batch = Path(folder) / f"batch{sources[0].suffix}"
        split_off: list[Path] = []
        while True:
            batch.write_text("".join(f'#include "{source}"\n' for source in sources))
            clashes = find_clashes(command, batch, sources) if len(sources) > 1 else []
            if not clashes:
                break
            split_off += clashes
            sources = [source for source in sources if source not in clashes]
        result = run(
            "clang-tidy-22",
            "--quiet",
            f"--config-file={ROOT / '.clang-tidy'}",
            f"--header-filter=^{re.escape(str(ROOT))}/.*\\.(h|c|cpp)$",
            batch,
            "--",
            *command[1:],
        )
    return ([result.stdout] if result.returncode else []) + check(command, sorted(split_off))


def main() -> int:
    build, *wanted = (Path(argument).resolve() for argument in sys.argv[1:])
    batches = sorted(find_batches(build, wanted or [ROOT]), key=lambda batch: -len(batch[1]))
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        results = pool.map(lambda batch: check(*batch), batches)
        complaints = [complaint for result in results for complaint in result]
    print(*complaints, sep="", end="")
    print(f"clang-tidy checked {sum(len(sources) for _, sources in batches)} sources")
    return 1 if complaints or not batches else 0


if __name__ == "__main__":
    sys.exit(main())
