"""Compiles the `cpp` blocks of Markdown pages, without linking or running them.

Usage, from the project's root: snippets.py PAGE...

A block with `int main` or a namespace is a whole file. Any other holds statements, which see
<tarn/tarn.h>, the namespace `tarn`, and the variables of the page's earlier statements. A comment
on the line above the fence declares, as parameters, those that the page takes for granted:

    <!-- given: Tensor x, Model model -->
"""

import os
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from pages import Block, Line, read_page

ROOT = Path(__file__).resolve().parents[2]
COMMAND = [
    *(os.environ.get("CXX", "c++"), "-std=c++20", "-fsyntax-only", "-xc++", "-"),
    *("-Wall", "-Wextra", "-Werror", "-Wno-unused", "-Wno-unused-parameter"),
    *(f"-I{ROOT / 'include'}", f"-I{ROOT}", "-isystem/usr/include/eigen3"),
    # With the stand-in's <cuda_runtime.h>, a CUDA kernel is plain C++.
    *(f"-I{ROOT / 'tests/cuda_stand_in'}", "-Wno-unknown-pragmas"),
]
GIVEN = re.compile(r"\s*<!-- given: (.*) -->")
WHOLE_FILE = re.compile(r"int main\(|namespace ")


def located(page: Path, lines: list[Line]) -> str:
    """So that the compiler's messages name the page and its line."""
    return "".join(f'#line {line.number} "{page}"\n{line.text}\n' for line in lines)


def is_whole_file(block: Block) -> bool:
    return any(WHOLE_FILE.match(line.text) for line in block.lines)


def is_include(line: Line) -> bool:
    return line.text.startswith("#include")


def as_nested_lambdas(page: Path, blocks: list[Block]) -> str:
    """The includes of the blocks, and then each block within the scope of the one before."""
    includes = [line for block in blocks for line in block.lines if is_include(line)]
    body = []
    for block in blocks:
        given = GIVEN.match(block.lead.text)
        body.append(Line(block.lead.number, f"[&]({given[1] if given else ''}) {{"))
        body += [line for line in block.lines if not is_include(line)]
    function = f"void {re.sub(r'[^A-Za-z0-9]', '_', str(page))}()"
    return f"{located(page, includes)}{function} {{\n{located(page, body)}{'};' * len(blocks)}}}\n"


def compile_errors(source: str) -> str:
    result = subprocess.run(COMMAND, input=source, capture_output=True, text=True)
    return "" if result.returncode == 0 else result.stderr or "the compiler failed\n"


def main(pages: list[Path]) -> int:
    # The headers take most of the time, so the statements of all pages share one unit.
    statements = "#include <tarn/tarn.h>\nusing namespace tarn;\n"
    files = []
    count = 0
    for page in pages:
        blocks = [block for block in read_page(page).blocks if block.language == "cpp"]
        files += [located(page, block.lines) for block in blocks if is_whole_file(block)]
        statements += as_nested_lambdas(page, [b for b in blocks if not is_whole_file(b)])
        count += len(blocks)
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        errors = "".join(pool.map(compile_errors, [statements, *files]))
    print(f"{errors}{count} blocks in {len(files) + 1} units")
    return 1 if errors or not count else 0


if __name__ == "__main__":
    sys.exit(main([Path(name) for name in sys.argv[1:]]))
