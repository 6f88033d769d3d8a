"""Puts a suite's figures into performance.md, between its markers, and draws the charts."""

import sys
import textwrap
from pathlib import Path

from tarn_bench import chart, tables
from tarn_bench.networks.report import NetworkSuite
from tarn_bench.results import Suite

DOCS = Path(__file__).parents[2] / "docs"


def replace_figures(
    suite: Suite | NetworkSuite, figures: list[str], command: str, remark: str = ""
) -> None:
    path = DOCS / "performance.md"
    start, end = f"<!-- {suite.name} -->", "<!-- end -->"
    before, _, rest = path.read_text().partition(start)
    _, found, after = rest.partition(end)
    if not found:
        sys.exit(f"performance.md has no {start} followed by {end}")
    text = f"From `{command}` on {suite.hardware}, beside {', '.join(suite.peers)}.{remark}"
    caption = textwrap.fill(text, 100, break_on_hyphens=False)
    path.write_text("\n\n".join([before + start, *figures, caption, end + after]))


def footnote(suite: Suite | NetworkSuite) -> str:
    peers = ", ".join(peer for peer in suite.peers if not peer.startswith("NumPy"))
    return f"float32, {suite.hardware}. Peers: {peers}"


def operators(suite: Suite, command: str) -> None:
    seed = f" Seed {suite.seed}." if suite.name.endswith("-drawn") else ""
    replace_figures(suite, tables.tables_of(suite), command, seed)
    if suite.name == "pooling":
        chart.draw(
            "Pooling", chart.pooling_panels(suite), footnote(suite), DOCS / "pooling-speed.svg"
        )


def networks(suite: NetworkSuite, command: str) -> None:
    replace_figures(suite, suite.tables(), command)
    if suite.name == "networks":
        series = {name.removesuffix(", ms"): bars for name, bars in suite.advantages().items()}
        chart.draw("Networks", {"inference": series}, footnote(suite), DOCS / "network-speed.svg")
