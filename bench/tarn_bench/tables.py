"""A suite's figures as Markdown."""

from collections.abc import Callable

from tarn_bench.results import Measurement, Suite

MOST_LOSSES_SHOWN = 10
FAR_FROM_FLOOR_SHOWN = 5
MEGABYTE = 1 << 20

Row = dict[str, str]


def ratio(value: float | None) -> str:
    return "" if value is None else f"{value:.2f}"


def table(rows: list[Row], text_columns: int = 1) -> str:
    """Leaves out the columns that are empty throughout."""
    heads = list(dict.fromkeys(head for row in rows for head in row))
    heads = [head for head in heads if any(row.get(head) for row in rows)]
    rule = ["---" if index < text_columns else "--:" for index in range(len(heads))]
    lines = [heads, rule, *([row.get(head, "") for head in heads] for row in rows)]
    return "\n".join(f"| {' | '.join(cells)} |" for cells in lines)


def baseline_head(suite: Suite) -> str:
    return f"time / {suite.measurements[0].baseline}"


def means(suite: Suite) -> str:
    shows_room = suite.name.startswith(("reduce", "broadcast"))
    return table(
        [
            {
                "geometric means": column.column,
                "cases": str(column.cases),
                "speed-up": ratio(column.speedup),
                "given room": ratio(column.speedup_given_room) if shows_room else "",
                "least speed-up": ratio(column.least_speedup),
                "time / floor": ratio(column.over_floor),
                baseline_head(suite): ratio(column.over_baseline),
            }
            for column in suite.columns
        ]
    )


def title(case: Measurement) -> str:
    return case.problem if case.name.startswith("#") else f"{case.name}: {case.problem}"


def listing(suite: Suite, cases: list[Measurement]) -> str:
    rows = [
        {
            "case": title(case),
            "pass": case.column,
            "Tarn, µs": f"{case.tarn_us:,.{2 if case.tarn_us < 10 else 0}f}",
            "best peer": case.peer,
            "speed-up": ratio(case.speedup),
            "time / floor": ratio(case.over_floor),
            baseline_head(suite): ratio(case.over_baseline),
        }
        for case in cases
    ]
    return table(rows, text_columns=2)


def grid(suite: Suite, head: str, figure: Callable[[Measurement], float | None]) -> str:
    """One figure of each case, with a column for each pass and layout."""
    rows: dict[str, Row] = {}
    for case in suite.measurements:
        blank = {head: title(case)} | {column.column: "" for column in suite.columns}
        rows.setdefault(title(case), blank)[case.column] = ratio(figure(case))
    return table(list(rows.values()))


def losses(suite: Suite) -> str:
    compared = [case for case in suite.measurements if case.speedup is not None]
    ranked = sorted(compared, key=lambda case: case.speedup or 0)
    lost = [case for case in ranked if (case.speedup or 0) < 1]
    summary = f"Tarn is slower than the best peer in {len(lost)} of {len(compared)} comparisons."
    if not lost:
        return summary
    lead_in = " The worst:" if len(lost) > MOST_LOSSES_SHOWN else ""
    return f"{summary}{lead_in}\n\n{listing(suite, lost[:MOST_LOSSES_SHOWN])}"


def furthest_from_floor(suite: Suite) -> str:
    large = [case for case in suite.measurements if case.bytes > MEGABYTE]
    if not large:
        return "No case moves more than 1 MB."
    furthest = sorted(large, key=lambda case: -case.over_floor)[:FAR_FROM_FLOOR_SHOWN]
    lead_in = f"Of the {len(large)} that move more than 1 MB, these are furthest from the floor:"
    return f"{lead_in}\n\n{listing(suite, furthest)}"


def tables_of(suite: Suite) -> list[str]:
    match suite.name:
        case "pooling":
            return [means(suite), grid(suite, "speed-up", lambda case: case.speedup), losses(suite)]
        case "threads":
            return [grid(suite, baseline_head(suite), lambda case: case.over_baseline)]
        case "wide" | "tiny":
            return [listing(suite, suite.measurements)]
        case "reduce" | "broadcast":
            return [means(suite), listing(suite, suite.measurements)]
        case "reduce-drawn" | "broadcast-drawn":
            return [means(suite), losses(suite), furthest_from_floor(suite)]
    return [means(suite), losses(suite)]
