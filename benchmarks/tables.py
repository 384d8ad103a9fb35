"""The benchmarks' data files, and the tables that the manual makes of them."""

import csv
import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

Row = dict[str, str]


def write_rows(path: Path, rows: Sequence[Mapping[str, object]]) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("w", newline="") as file:
        if rows:
            writer = csv.DictWriter(file, list(rows[0]), lineterminator="\n")
            writer.writeheader()
            writer.writerows(rows)


def read_rows(path: Path) -> list[Row]:
    with path.open(newline="") as file:
        return list(csv.DictReader(file))


def format_table(header: Sequence[str], rows: Iterable[Sequence[str]], num_labels: int = 1) -> str:
    lines = [header, ["---"] * num_labels + ["---:"] * (len(header) - num_labels), *rows]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def format_count(count: float) -> str:
    """Three significant digits, as in 6.08M."""
    power = max(0, (len(str(int(count * 1.0005))) - 1) // 3)
    return f"{count / 1000**power:.3g}{' kMGT'[power]}".strip()


def fill_page(page: Path, tables: Mapping[str, str]) -> None:
    """Puts each table between `<!-- NAME -->` and `<!-- end -->`."""
    text = page.read_text()
    for name, table in tables.items():
        if not (found := re.search(f"<!-- {name} -->\n(.*?)<!-- end -->", text, re.S)):
            raise SystemExit(f"error: {page} has no place for the table {name}")
        text = f"{text[: found.start(1)]}{table}\n{text[found.end(1) :]}"
    page.write_text(text)
