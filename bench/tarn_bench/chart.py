"""The README's chart: how many times faster than the best peer Tarn pools each named case."""

from pathlib import Path

import matplotlib
from matplotlib.figure import Figure

from tarn_bench.results import LAYOUTS, Ratios, Suite

COLOURS = {"first": "#1f6f8b", "last": "#e09f3e"}
DIRECTIONS = ("forward", "backward")
MEAN = "geometric mean"
BAR_HEIGHT = 0.4


def speedups(suite: Suite, direction: str, layout: str) -> dict[str, float]:
    rows: list[tuple[str, Ratios]] = [(MEAN, column) for column in suite.columns]
    rows += [(case.name, case) for case in suite.measurements]
    return {
        name: row.speedup
        for name, row in rows
        if (row.direction, row.layout) == (direction, layout) and row.speedup is not None
    }


def draw(suite: Suite, path: Path) -> None:
    names = [MEAN, *dict.fromkeys(case.name for case in suite.measurements)]
    figure = Figure(figsize=(9, 6.5), layout="constrained")
    panels = figure.subplots(ncols=len(DIRECTIONS), sharex=True, sharey=True)
    for panel, direction in zip(panels, DIRECTIONS, strict=True):
        for index, (layout, colour) in enumerate(COLOURS.items()):
            found = speedups(suite, direction, layout)
            places = [names.index(name) + (index - 0.5) * BAR_HEIGHT for name in found]
            # Bars start at level, so that losses point left.
            lengths = [value - 1 for value in found.values()]
            bars = panel.barh(
                places, lengths, BAR_HEIGHT, left=1, color=colour, label=LAYOUTS[layout]
            )
            labels = [f"{value:.2f}" if value < 1 else f"{value:.1f}" for value in found.values()]
            panel.bar_label(bars, labels, padding=2, fontsize=8)
        panel.axvline(1, color="black", linewidth=0.8)
        panel.set_xscale("log", base=2)
        panel.xaxis.set_major_formatter("{x:g}x")
        panel.use_sticky_edges = False
        panel.set_title(direction)
        panel.margins(x=0.12, y=0.01)
        panel.spines[["top", "right"]].set_visible(False)
    panels[0].set_yticks(range(len(names)), names)
    panels[0].get_yticklabels()[0].set_fontweight("bold")
    panels[0].invert_yaxis()
    handles, layouts = panels[0].get_legend_handles_labels()
    figure.legend(handles, layouts, loc="outside upper right", ncols=2, frameon=False)
    figure.suptitle("Pooling: times faster than the best peer", x=0.01, ha="left", weight="bold")
    peers = ", ".join(peer for peer in suite.peers if not peer.startswith("NumPy"))
    figure.supxlabel(f"float32, {suite.hardware}. Peers: {peers}", fontsize=9)
    # Text stays text, and the same figures give the same file.
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "tarn"}):
        figure.savefig(path, metadata={"Date": None})
