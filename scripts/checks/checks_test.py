"""Shows that the checks can fail."""

import json
import re
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path


def run_check(script: str, files: dict[str, str], *arguments: str) -> tuple[int, str]:
    """Runs a check on a project that consists of `files`."""
    with tempfile.TemporaryDirectory() as folder:
        root = Path(folder)
        for name, text in files.items():
            (root / name).parent.mkdir(parents=True, exist_ok=True)
            (root / name).write_text(text)
        database = [{"file": str(root / name), "command": "c++ -o x.o"} for name in files]
        (root / "compile_commands.json").write_text(json.dumps(database))
        command = [sys.executable, str(Path(__file__).with_name(script)), *arguments, *files]
        result = subprocess.run(command, cwd=root, capture_output=True, text=True)
        return result.returncode, result.stdout


class Includes(unittest.TestCase):
    def test_accepts_includes_of_lower_layers(self) -> None:
        files = {
            "ops/a.cc": '#include "graph/b.h"\n#include <hwy/highway.h>\n#include "ops/c.h"',
            "include/tarn/io/a.h": '#include <vector>\n#include "tarn/runtime/executor.h"',
            "include/tarn/tarn.h": '#include "tarn/io/a.h"',
            "tests/a.cc": '#include "tarn/tarn.h"\n#include "cli/a.h"',
        }
        self.assertEqual(run_check("includes.py", files), (0, ""))

    def test_refuses_the_rest(self) -> None:
        for file, header in [
            ("core/a.cc", '"graph/b.h"'),
            ("core/a.cc", '"../graph/b.h"'),
            ("graph/cuda/a.cu", "<tarn/ops/pooling.h>"),
            ("ops/a.cc", '"tarn/tarn.h"'),
            ("io/a.cc", '"nn/b.h"'),
            ("cli/a.cc", '"tests/support/b.h"'),
            ("unknown/a.cc", "<vector>"),
            ("include/tarn/ops/a.h", '"tarn/runtime/executor.h"'),
            ("include/tarn/ops/a.h", '"core/fail.h"'),
            ("include/tarn/core/a.h", "<fmt/format.h>"),
            ("include/tarn/core/a.h", "<Eigen/Core>"),
            ("include/tarn/core/a.h", "<cuda_runtime.h>"),
        ]:
            with self.subTest(file=file, header=header):
                status, output = run_check("includes.py", {file: f"\n#include {header}\n"})
                self.assertEqual(status, 1)
                self.assertIn(f"{file}:2: includes {header[1:-1]}", output)


class Links(unittest.TestCase):
    def links(self, text: str) -> tuple[int, str]:
        other = "# The `tarn` program\n```sh\n# comment\n```\n"
        return run_check("links.py", {"docs/a.md": f"# Top\n{text}\n", "b.md": other})

    def test_accepts_what_exists_and_skips_code(self) -> None:
        text = "[a](#top) [b](../b.md#the-tarn-program) [c](https://example.org) `f[0](x)`"
        self.assertEqual(self.links(f"{text}\n```cpp\nf[0](x);\n```"), (0, ""))

    def test_refuses_the_rest(self) -> None:
        for link in ("b.md", "#bottom", "../b.md#comment"):
            with self.subTest(link=link):
                status, output = self.links(f"[text]({link})")
                self.assertEqual(status, 1)
                self.assertIn(f"docs/a.md:2: links to {link}", output)


class Snippets(unittest.TestCase):
    def test_names_the_lines_that_do_not_compile(self) -> None:
        pages = {
            "a.md": "<!-- given: Tensor x -->\n```cpp\nTensor y = x;\n```\n```cpp\nrelu(y);\n```",
            "b.md": "```cpp\n\nrelu(y);\n```",
            "c.md": "```cpp\nint main() { tarn::Tensor x; }\n```",
        }
        status, output = run_check("snippets.py", pages)
        self.assertEqual(status, 1)
        self.assertEqual(set(re.findall(r"(\w+\.md:\d+):\d+: error", output)), {"b.md:3", "c.md:2"})


class Tidy(unittest.TestCase):
    def tidy(self, second_file: str) -> tuple[int, str]:
        files = {"core/a.cc": "static int* p = nullptr;", "core/b.cc": second_file}
        return run_check("tidy.py", files, ".")

    def test_accepts_private_names_that_clash(self) -> None:
        self.assertEqual(self.tidy("static int p = 1;")[0], 0)

    def test_reports_findings_and_errors(self) -> None:
        for text in ("int* q = 0;", "static int* p = 0;", "int q = undeclared;"):
            with self.subTest(text=text):
                status, output = self.tidy(text)
                self.assertEqual(status, 1)
                self.assertIn("core/b.cc:1:", output)
