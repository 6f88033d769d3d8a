"""The README's charts: how many times faster than the best peer Tarn is on each named case."""

from pathlib import Path

import matplotlib
from matplotlib.figure import Figure

from tarn_bench.results import LAYOUTS, MEAN, Ratios, Suite

COLOURS = ("#1f6f8b", "#e09f3e")
BAR_HEIGHT = 0.4

# Speed-ups by panel, by series and by case. The first case is the mean.
Panels = dict[str, dict[str, dict[str, float]]]


def speedups(suite: Suite, direction: str, layout: str) -> dict[str, float]:
    rows: list[tuple[str, Ratios]] = [(MEAN, column) for column in suite.columns]
    rows += [(case.name, case) for case in suite.measurements]
    return {
        name: row.speedup
        for name, row in rows
        if (row.direction, row.layout) == (direction, layout) and row.speedup is not None
    }


def pooling_panels(suite: Suite) -> Panels:
    return {
        direction: {
            LAYOUTS[layout]: speedups(suite, direction, layout) for layout in ("first", "last")
        }
        for direction in ("forward", "backward")
    }


def draw(subject: str, data: Panels, footnote: str, path: Path) -> None:
    cases = (name for series in data.values() for found in series.values() for name in found)
    names = list(dict.fromkeys(cases))
    figure = Figure(figsize=(9, 1.4 + 0.32 * len(names)), layout="constrained")
    [panels] = figure.subplots(ncols=len(data), sharex=True, sharey=True, squeeze=False)
    for panel, (title, series) in zip(panels, data.items(), strict=True):
        for index, (label, found) in enumerate(series.items()):
            places = [names.index(name) + (index - 0.5) * BAR_HEIGHT for name in found]
            # Bars start at level, so that losses point left.
            lengths = [value - 1 for value in found.values()]
            bars = panel.barh(
                places, lengths, BAR_HEIGHT, left=1, color=COLOURS[index], label=label
            )
            labels = [f"{value:.2f}" if value < 1 else f"{value:.1f}" for value in found.values()]
            panel.bar_label(bars, labels, padding=2, fontsize=8)
        panel.axvline(1, color="black", linewidth=0.8)
        panel.set_xscale("log", base=2)
        panel.xaxis.set_major_formatter("{x:g}x")
        panel.use_sticky_edges = False
        panel.set_title(title)
        panel.margins(x=0.12, y=0.01)
        panel.spines[["top", "right"]].set_visible(False)
    panels[0].set_yticks(range(len(names)), names)
    panels[0].get_yticklabels()[0].set_fontweight("bold")
    panels[0].invert_yaxis()
    handles, legends = panels[0].get_legend_handles_labels()
    figure.legend(handles, legends, loc="outside upper right", ncols=2, frameon=False)
    figure.suptitle(f"{subject}: times faster than the best peer", x=0.01, ha="left", weight="bold")
    figure.supxlabel(footnote, fontsize=9)
    # Text stays text, and the same figures give the same file.
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "tarn"}):
        figure.savefig(path, metadata={"Date": None})
