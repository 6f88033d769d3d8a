"""A network suite's figures, as Markdown for both the terminal and the manual."""

import statistics
from dataclasses import dataclass

from tarn_bench import tables
from tarn_bench.networks.measure import Figures
from tarn_bench.results import MEAN

ADVANTAGE = "best peer / Tarn"


@dataclass(frozen=True)
class Row:
    name: str
    # The rows of one column make one table.
    column: str
    figures: Figures

    @property
    def advantage(self) -> float | None:
        """None if no peer agrees with Tarn, which fails the run."""
        peers = self.figures.peers.values()
        return min(peers) / self.figures.tarn if peers else None

    def cells(self) -> tables.Row:
        values = {"Tarn": self.figures.tarn} | self.figures.peers
        return (
            {self.column: self.name}
            | {
                who: f"{x:,.{0 if x >= 100 else 1 if x >= 10 else 2 if x >= 1 else 3}f}"
                for who, x in values.items()
            }
            | {who: "differs" for who in self.figures.dissenters if who not in values}
            | {ADVANTAGE: tables.ratio(self.advantage) or "FAILED"}
        )


@dataclass(frozen=True)
class NetworkSuite:
    name: str
    hardware: str
    peers: list[str]
    rows: list[Row]

    def advantages(self) -> dict[str, dict[str, float]]:
        """By column and then by name, with the mean first."""
        columns: dict[str, dict[str, float]] = {}
        for row in self.rows:
            if row.advantage is not None:
                columns.setdefault(row.column, {})[row.name] = row.advantage
        return {
            column: {MEAN: statistics.geometric_mean(found.values())} | found
            for column, found in columns.items()
        }

    def tables(self) -> list[str]:
        found = []
        for column in dict.fromkeys(row.column for row in self.rows):
            rows = [row.cells() for row in self.rows if row.column == column]
            if len(rows) > 2 and (means := self.advantages().get(column)):
                rows.append({column: f"**{MEAN}**", ADVANTAGE: f"**{means[MEAN]:.2f}**"})
            found.append(tables.table(rows))
        return found
