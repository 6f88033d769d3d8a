"""Tables of results, worst first."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import geometric_mean

from .trial import Case

_COLUMNS = ("Tarn", "copy", "cuDNN", "eager", "compiled")


@dataclass
class Result:
    case: Case
    kernel: str
    microseconds: dict[str, float]

    def ratio(self, *others: str) -> float | None:
        """The time of the fastest of the others over Tarn's, so more is better."""
        times = [self.microseconds[name] for name in others if name in self.microseconds]
        return min(times) / self.microseconds["Tarn"] if times else None

    def row(self) -> str:
        times = "".join(_number(self.microseconds.get(name), 1) for name in _COLUMNS)
        ratios = "".join(_number(ratio, 2) for ratio in self.ratios())
        return f"{self.case.label():56}{times}{ratios}  {self.kernel}"

    def ratios(self) -> list[float | None]:
        return [self.ratio("copy"), self.ratio("cuDNN", "eager"), self.ratio("compiled")]


def _number(value: float | None, digits: int) -> str:
    return f"{'-':>9}" if value is None else f"{value:9.{digits}f}"


def _summary(results: Sequence[Result]) -> str:
    titles = ("a copy", "the best of cuDNN and eager", "torch.compile")
    columns = zip(*(result.ratios() for result in results), strict=True)
    parts = []
    for title, column in zip(titles, columns, strict=True):
        if ratios := [ratio for ratio in column if ratio is not None]:
            parts.append(f"{geometric_mean(ratios):.2f} of {title} (worst {min(ratios):.2f})")
    return ", ".join(parts)


def print_report(results: Sequence[Result]) -> None:
    groups: dict[str, list[Result]] = {}
    for result in results:
        size = "large" if result.case.is_large else "small"
        groups.setdefault(f"{result.case.family}, {size}", []).append(result)
    headings = "".join(f"{name:>9}" for name in (*_COLUMNS, "vs copy", "vs peer", "vs comp"))
    for title, group in groups.items():
        print(f"\n{title + ' (microseconds)':56}{headings}")
        peers = ("copy",) if group[0].case.is_large else ("cuDNN", "eager")
        for result in sorted(group, key=lambda result: result.ratio(*peers) or 0):
            print(result.row())
    print("\nTarn's speed, in geometric mean:")
    for title, group in groups.items():
        print(f"  {title} ({len(group)} cases): {_summary(group)}")
