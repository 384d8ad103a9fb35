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
    docs = parser.parse_args().docs
    cpu_page.write(ROOT / "benchmarks/results", docs / "CPU.md")
    gpu_page.write(ROOT / "benchmarks/results", docs / "Performance.md")


if __name__ == "__main__":
    main()
