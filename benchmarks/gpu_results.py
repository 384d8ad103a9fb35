"""What benchmarks/gpu.py has measured, as the rows of data files."""

import fcntl
import math
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from bundles import Json
from tables import Row, read_rows, write_rows

CHIPS = ("gfx908", "gfx90a", "gfx942", "gfx950", "gfx1030", "gfx1100", "gfx1103", "gfx1201")
# QDQ is measured on the first, and its peers on the second.
MAIN_CHIPS, PEER_CHIPS = ("gfx942", "gfx950", "gfx1100", "gfx1201"), ("gfx942", "gfx1100")
COMPILERS = {"qdq": "QDQ", "triton": "Triton", "iree": "IREE", "aiter": "AITER"}
# docs/Performance.md says what each means.
COLUMNS = (
    *("workload", "chip", "compiler", "version", "setting", "status", "sample"),
    *("host_bytes", "busiest_bytes", "launches", "workgroups", "lone_bytes", "loops", "stalls"),
    *("multiply_adds", "vector", "conflicts", "others", "loop_others", "bytes", "weight_bytes"),
    *("kernels", "spills", "error"),
)


def count_launches(launches: Sequence[Json]) -> dict[str, float]:
    """Not a profile's own total, which would include the copies that IREE leaves to HIP."""

    def add(group: str, key: str = "") -> int:
        return sum(each[group][key] if key else each[group] for each in launches)

    def get_bytes(launch: Json) -> int:
        return int(launch["global"]["bytes_read"] + launch["global"]["bytes_written"])

    main = max(launches, key=lambda each: each["instructions"]["total"])
    loops = [each for each in launches if each["main_loop"]["multiply_adds"]]
    buffers = [buffer for each in launches for buffer in each["buffers"]]
    counts: dict[str, float] = {
        "busiest_bytes": add("busiest_unit_bytes"),
        "launches": len(launches),
        "workgroups": main["workgroups"],
        "lone_bytes": max(get_bytes(each) * (each["workgroups"] == 1) for each in launches),
        "loops": len({each["kernel"] for each in loops}),
        "stalls": len({each["kernel"] for each in loops if each["stalls"]}),
        "multiply_adds": add("instructions", "multiply_adds"),
        "vector": add("instructions", "vector"),
        "conflicts": add("lds_conflict_cycles") / max(1, add("lds_cycles")),
        "others": add("instructions", "total") - add("instructions", "matrix"),
        "bytes": sum(map(get_bytes, launches)),
        "weight_bytes": sum(b["bytes_read"] for b in buffers if b["name"].startswith("weight")),
    }
    if work := (loop := main["main_loop"])["multiply_adds"]:
        counts["loop_others"] = (loop["total"] - loop["matrix"]) / (work / 16**3)
    return counts


def get_count(row: Row, column: str) -> float:
    return float(row[column] or math.nan)


def find_least(rows: Sequence[Row], count: Callable[[Row], float]) -> float:
    """The best that any of the rows does, without those that are wrong or lack the count."""
    counts = [count(row) for row in rows if row["status"] != "fails"]
    return min((each for each in counts if not math.isnan(each)), default=math.nan)


@contextmanager
def lock(folder: Path) -> Iterator[None]:
    folder.mkdir(parents=True, exist_ok=True)
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
    finally:
        os.close(descriptor)


class Results:
    """A data file, in which each measurement replaces the earlier ones of its kind."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.rows = read_rows(path) if path.exists() else []

    def find(self, **wanted: str) -> list[Row]:
        return [row for row in self.rows if wanted.items() <= row.items()]

    def list_names(self) -> list[str]:
        return list(dict.fromkeys(row["workload"] for row in self.rows))

    def replace(self, rows: Sequence[Row]) -> None:
        """`rows` are of one workload, chip and compiler."""

        def get_place(row: Row) -> tuple[str, int, int]:
            return row["workload"], CHIPS.index(row["chip"]), [*COMPILERS].index(row["compiler"])

        # Another run may be measuring other workloads.
        with lock(self.path.parent):
            kept = [row for row in Results(self.path).rows if get_place(row) != get_place(rows[0])]
            self.rows = sorted([*kept, *rows], key=get_place)
            write_rows(draft := self.path.with_suffix(".partial"), self.rows)
            draft.rename(self.path)
