"""Puts a run's figures into performance.md, between each suite's markers, and draws the chart.

Usage: python -m tarn_bench.publish RESULTS.json DOCS_FOLDER COMMAND
"""

import sys
import textwrap
from pathlib import Path

from tarn_bench import chart, tables
from tarn_bench.results import Suite, load_suites


def caption(suite: Suite, command: str) -> str:
    seed = f" Seed {suite.seed}." if suite.name.endswith("-drawn") else ""
    text = f"From `{command}` on {suite.hardware}, beside {', '.join(suite.peers)}.{seed}"
    return textwrap.fill(text, 100, break_on_hyphens=False)


def with_figures(page: str, suite: Suite, command: str) -> str:
    start, end = f"<!-- {suite.name} -->", "<!-- end -->"
    before, _, rest = page.partition(start)
    _, found, after = rest.partition(end)
    if not found:
        sys.exit(f"performance.md has no {start} followed by {end}")
    parts = [before + start, *tables.tables_of(suite), caption(suite, command), end + after]
    return "\n\n".join(parts)


def main(results: Path, docs: Path, command: str) -> None:
    path = docs / "performance.md"
    page = path.read_text()
    for suite in load_suites(results):
        page = with_figures(page, suite, command)
        if suite.name == "pooling":
            chart.draw(suite, docs / "pooling-speed.svg")
    path.write_text(page)


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]), sys.argv[3])
