"""Runs clang-tidy on every source file, several files at a time.

Usage, from the project's root: tidy.py BUILD_FOLDER FILE...

Nearly all of clang-tidy's time goes to the standard and third-party headers. So the files of one
folder that have the same flags are included into one unit, which reads those headers once. Files
whose private names clash are moved to a unit of their own.
"""

import json
import os
import re
import shlex
import subprocess
import sys
import tempfile
from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path

CONFIG = Path(__file__).resolve().parents[2] / ".clang-tidy"
COMPILE_ERROR = re.compile(r"^(.+?):\d+:\d+: error: .*\[clang-diagnostic-", re.MULTILINE)
# Flags that change neither what is parsed nor what is found, and would keep files apart.
IRRELEVANT_FLAG = re.compile(r"-O\d|-Werror")
# Folders with no more files than this share a unit with their siblings.
MOST_FILES_TO_JOIN = 2


@dataclass(frozen=True)
class Unit:
    flags: tuple[str, ...]
    files: list[Path]


def flags_by_file(build: Path) -> dict[Path, tuple[str, ...]]:
    found: dict[Path, tuple[str, ...]] = {}
    for entry in json.loads((build / "compile_commands.json").read_text()):
        compiler, *words = shlex.split(entry["command"])
        if Path(compiler).name != "nvcc":
            flags = words[: words.index("-o")]
            kept = tuple(flag for flag in flags if not IRRELEVANT_FLAG.fullmatch(flag))
            found.setdefault(Path(entry["file"]).resolve(), kept)
    return found


def units_of(files: list[Path], flags: dict[Path, tuple[str, ...]]) -> list[Unit]:
    """The largest first, so that the cores finish together."""
    keys = {file.resolve(): (flags[file.resolve()], file.parent.parts[:2]) for file in files}
    counts = Counter(keys.values())
    groups: dict[tuple[tuple[str, ...], ...], list[Path]] = defaultdict(list)
    for file, (its_flags, folder) in keys.items():
        is_small = counts[its_flags, folder] <= MOST_FILES_TO_JOIN
        groups[its_flags, folder[:1] if is_small else folder].append(file)
    units = [Unit(key[0], members) for key, members in groups.items()]
    return sorted(units, key=lambda unit: -sum(file.stat().st_size for file in unit.files))


def run_clang_tidy(unit: Unit) -> subprocess.CompletedProcess[str]:
    with tempfile.NamedTemporaryFile("w", suffix=".cc") as source:
        source.writelines(f'#include "{file}"\n' for file in unit.files)
        source.flush()
        command = ["clang-tidy-19", "--quiet", f"--config-file={CONFIG}", source.name]
        return subprocess.run([*command, "--", *unit.flags], capture_output=True, text=True)


def findings(unit: Unit) -> str:
    result = run_clang_tidy(unit)
    broken = {Path(name) for name in COMPILE_ERROR.findall(result.stdout)}
    if not broken or len(unit.files) == 1:
        return "" if result.returncode == 0 else result.stdout or result.stderr
    # The first file has met no other, so it is not the cause of a clash.
    moved = [file for file in unit.files[1:] if file in broken] or unit.files[1::2]
    staying = [file for file in unit.files if file not in moved]
    return findings(replace(unit, files=staying)) + findings(replace(unit, files=moved))


def main(build: Path, files: list[Path]) -> int:
    flags = flags_by_file(build)
    sources = [file for file in files if file.suffix in (".cc", ".cu")]
    compiled = [file for file in sources if file.resolve() in flags]
    for file in sorted(set(sources) - set(compiled)):
        print(f"{file}: left out, because this build has no C++ command for it")
    units = units_of(compiled, flags)
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        found = "".join(pool.map(findings, units))
    print(f"{found}{len(compiled)} files in {len(units)} units")
    return 1 if found or not compiled else 0


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1]), [Path(name) for name in sys.argv[2:]]))
