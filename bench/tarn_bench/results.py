"""What cpu_bench writes with --json. bench/cpu/report.cc computes every ratio and mean."""

import json
from dataclasses import dataclass
from pathlib import Path

MEAN = "geometric mean"
LAYOUTS = {"first": "channels first", "last": "channels last", "16c": "16c", "": ""}


@dataclass(frozen=True)
class Ratios:
    suite: str
    dtype: str
    direction: str
    layout: str
    speedup: float | None
    over_floor: float
    over_baseline: float | None

    @property
    def column(self) -> str:
        dtype = "" if self.dtype == "float32" else self.dtype
        return ", ".join(filter(None, [dtype, self.direction, LAYOUTS[self.layout]]))


@dataclass(frozen=True)
class Measurement(Ratios):
    name: str
    problem: str
    bytes: int
    tarn_us: float
    floor_us: float
    baseline: str
    peer: str
    peer_configuration: str
    failed_check: bool


@dataclass(frozen=True)
class Column(Ratios):
    """Geometric means."""

    cases: int
    least_speedup: float | None
    speedup_given_room: float | None


@dataclass(frozen=True)
class Suite:
    name: str
    hardware: str
    peers: list[str]
    seed: int
    measurements: list[Measurement]
    columns: list[Column]


def load_suites(path: Path) -> list[Suite]:
    run = json.loads(path.read_text())
    measurements = [Measurement(**fields) for fields in run["measurements"]]
    columns = [Column(**fields) for fields in run["columns"]]
    return [
        Suite(
            name,
            f"{run['threads']} threads of an {run['processor']} with {run['instruction_set']}",
            run["peers"],
            run["seed"],
            [measurement for measurement in measurements if measurement.suite == name],
            [column for column in columns if column.suite == name],
        )
        for name in dict.fromkeys(column.suite for column in columns)
    ]
