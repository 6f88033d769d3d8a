"""Splits a Markdown page into its prose and its fenced blocks."""

from dataclasses import dataclass
from pathlib import Path

FENCE = "```"


@dataclass(frozen=True)
class Line:
    number: int
    text: str


@dataclass(frozen=True)
class Block:
    language: str
    # The line above the opening fence.
    lead: Line
    lines: list[Line]


@dataclass(frozen=True)
class Page:
    prose: list[Line]
    blocks: list[Block]


def read_page(path: Path) -> Page:
    page = Page([], [])
    destination = page.prose
    previous = Line(0, "")
    for number, text in enumerate(path.read_text().splitlines(), 1):
        line = Line(number, text)
        if not text.lstrip().startswith(FENCE):
            destination.append(line)
        elif destination is page.prose:
            destination = []
            page.blocks.append(Block(text.strip().removeprefix(FENCE), previous, destination))
        else:
            destination = page.prose
        previous = line
    return page
