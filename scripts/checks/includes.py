"""Checks that includes point one way, and that public headers need no other library.

Usage, from the project's root: includes.py FILE...
"""

import re
import sys
from collections.abc import Iterator
from pathlib import Path, PurePath

# A layer may include itself and those of a lower level.
LEVELS = {"core": 0, "graph": 1, "ops": 2, "runtime": 3, "io": 4, "nn": 5, "cli": 6}
# These may include anything, and no layer may include them.
PROGRAMS = {"tests", "bench", "examples"}
INCLUDE = re.compile(r'\s*#\s*include\s*["<]([^">]+)[">]')
STANDARD_HEADER = re.compile(r"[a-z_]+")
UMBRELLA = "tarn/tarn.h"
# Public headers that users opt in to, and the one header of another library that each includes.
OPT_IN = {"tarn/eigen.h": "Eigen/Core", "tarn/dlpack.h": "dlpack/dlpack.h"}


def folder_of(header: str) -> str:
    """The top folder, which is the same for "core/fail.h" and "tarn/core/tensor.h"."""
    return PurePath(header.removeprefix("tarn/")).parts[0]


def objection(file: str, header: str) -> str | None:
    """Why `file`, a path from the root, may not include `header`."""
    if ".." in PurePath(header).parts:
        return "includes give the path from the root"
    name = file.removeprefix("include/")
    if OPT_IN.get(name) == header:
        return None
    is_public = file.startswith("include/")
    if is_public and not (header.startswith("tarn/") or STANDARD_HEADER.fullmatch(header)):
        return "a public header includes only public and standard headers"

    own, other = folder_of(name), folder_of(header)
    if own in PROGRAMS or name in OPT_IN:
        return None
    if header in OPT_IN:
        return "only users opt in to it"
    if name == UMBRELLA:
        return None
    if own not in LEVELS:
        return f"{own} is not a known layer"
    if header == UMBRELLA:
        return None if own == "cli" else f"{own} may not depend on all of Tarn"
    if other in PROGRAMS or (other != own and LEVELS.get(other, -1) >= LEVELS[own]):
        return f"{own} may not depend on {other}"
    return None


def faults(file: str) -> Iterator[str]:
    for number, line in enumerate(Path(file).read_text().splitlines(), 1):
        if (found := INCLUDE.match(line)) and (why := objection(file, found[1])):
            yield f"{file}:{number}: includes {found[1]}, but {why}"


def main(files: list[str]) -> int:
    found = [fault for file in files for fault in faults(file)]
    for fault in found:
        print(fault)
    return 1 if found else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
