#!/usr/bin/env python3
"""Remakes the manual's summaries and charts from benchmarks/results, and measures nothing."""

import argparse
from pathlib import Path

import cpu_page
import gpu_page

ROOT = Path(__file__).resolve().parents[1]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--docs", type=Path, default=ROOT / "docs", help="the folder of the pages")
    parser.add_argument("--readme", type=Path, help="by default, the one beside that folder")
    options = parser.parse_args()
    docs, readme = options.docs, options.readme or options.docs.parent / "README.md"
    if options.readme or readme.exists():
        gpu_page.write_headline(ROOT / "benchmarks/results", readme)
    cpu_page.write(ROOT / "benchmarks/results", docs / "CPU.md")
    gpu_page.write(ROOT / "benchmarks/results", docs / "Performance.md")


if __name__ == "__main__":
    main()
