"""Checks that the links of Markdown pages lead to files and headings that exist.

Usage, from the project's root: links.py PAGE...
"""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

from pages import read_page

CODE = re.compile(r"`[^`]*`")
# Those with a scheme, such as "https:", are left alone.
LOCAL_LINK = re.compile(r"\]\((?![a-z]+:)([^)\s]+)\)")
HEADING = re.compile(r"#+ (.*)")


def anchors(page: Path) -> set[str]:
    """As GitHub makes them, but for the numbers that it gives to a repeated heading."""
    headings = (HEADING.match(line.text) for line in read_page(page).prose)
    return {re.sub(r"[^\w\- ]", "", h[1].lower()).replace(" ", "-") for h in headings if h}


def objection(page: Path, link: str) -> str | None:
    name, _, anchor = link.partition("#")
    target = page.parent / name if name else page
    if not target.exists():
        return "there is no such file"
    if anchor and target.suffix == ".md" and anchor not in anchors(target):
        return "there is no such heading"
    return None


def faults(page: Path) -> Iterator[str]:
    for line in read_page(page).prose:
        for link in LOCAL_LINK.findall(CODE.sub("", line.text)):
            if why := objection(page, link):
                yield f"{page}:{line.number}: links to {link}, but {why}"


def main(pages: list[Path]) -> int:
    found = [fault for page in pages for fault in faults(page)]
    for fault in found:
        print(fault)
    return 1 if found else 0


if __name__ == "__main__":
    sys.exit(main([Path(name) for name in sys.argv[1:]]))
