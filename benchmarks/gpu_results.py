"""What benchmarks/gpu.py has measured, as kept in its work folder."""

import json
import math
from dataclasses import asdict, dataclass, field
from pathlib import Path

from bundles import Json

FORMAT_VERSION = 1
CHIPS = ("gfx90a", "gfx942", "gfx950", "gfx1100", "gfx1201")
MAIN_CHIPS = ("gfx942", "gfx1100")
COMPILERS = {"qdq": "QDQ", "triton": "Triton", "iree": "IREE"}


@dataclass
class Run:
    """One compiler's kernels for one workload, at one setting."""

    setting: str
    # As `qdq-run --profile=json` gives them.
    launches: list[Json] = field(default_factory=list)
    is_checked: bool = False
    error: str = ""

    def sum(self, group: str, key: str = "") -> int:
        return sum(each[group][key] if key else each[group] for each in self.launches)

    @property
    def others(self) -> int:
        """The instructions that are not matrix instructions."""
        return self.sum("instructions", "total") - self.sum("instructions", "matrix")

    @property
    def bytes(self) -> int:
        return self.sum("global", "bytes_read") + self.sum("global", "bytes_written")

    @property
    def conflicts(self) -> float:
        return self.sum("lds_conflict_cycles") / max(1, self.sum("lds_cycles"))

    @property
    def main(self) -> Json:
        return max(self.launches, key=lambda each: each["instructions"]["total"])

    def get_loop_ratio(self, multiply_adds: int) -> float:
        """The main loop's other instructions for each `multiply_adds` of matrix work."""
        loop = self.main["main_loop"]
        work = loop["multiply_adds"] / multiply_adds
        return (loop["total"] - loop["matrix"]) / work if work else math.nan

    def get_weight_bytes(self) -> int:
        buffers = [buffer for each in self.launches for buffer in each["buffers"]]
        return sum(each["bytes_read"] for each in buffers if each["name"].startswith("weight"))

    def rank(self) -> tuple[bool, float]:
        """Right results first, then wrong ones, which still have counts."""
        return bool(self.error), self.others if self.launches else math.inf


class Results:
    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def locate(self, name: str, chip: str, kind: str) -> Path:
        return self.folder / name / chip / kind

    def load(self, name: str, chip: str, kind: str) -> Json:
        path = self.locate(name, chip, f"{kind}.json")
        record = json.loads(path.read_text()) if path.exists() else {}
        return record if record.get("format_version") == FORMAT_VERSION else {}

    def save(self, name: str, chip: str, kind: str, record: Json) -> None:
        draft = self.locate(name, chip, f"{kind}.partial")
        draft.parent.mkdir(parents=True, exist_ok=True)
        draft.write_text(json.dumps({"format_version": FORMAT_VERSION, **record}, indent=1))
        draft.rename(draft.with_suffix(".json"))

    def save_runs(self, name: str, chip: str, kind: str, version: str, runs: list[Run]) -> None:
        self.save(name, chip, kind, {"version": version, "runs": [asdict(each) for each in runs]})

    def list_names(self, kind: str) -> list[str]:
        return sorted({path.parts[-3] for path in self.folder.glob(f"*/*/{kind}.json")})

    def get_runs(self, name: str, chip: str, compiler: str) -> list[Run]:
        """The best first."""
        runs = [Run(**each) for each in self.load(name, chip, compiler).get("runs", [])]
        return sorted(runs, key=Run.rank)

    def get_best(self, name: str, chip: str, compiler: str, workgroups: int = 0) -> Run | None:
        """Among the settings that have so many workgroups, or else the most."""
        runs = [each for each in self.get_runs(name, chip, compiler) if not each.error]
        return max(runs, key=lambda run: min(run.main["workgroups"], workgroups), default=None)
