"""Times Tarn beside its peers, and checks the results. docs/performance.md has the method.

The suites of single operators, which cpu_bench runs, take the further options listed below.
"""

import argparse
import json
import os
import shlex
import subprocess
import sys
import tempfile
from dataclasses import asdict
from pathlib import Path

from tarn_bench import publish
from tarn_bench.networks.measure import Meter
from tarn_bench.networks.report import NetworkSuite
from tarn_bench.networks.suites import SUITES, Suites
from tarn_bench.results import load_suites

# ONNX Runtime has no such switch, and keeps its advantage.
AVX2_ONLY = {
    "ONEDNN_MAX_CPU_ISA": "AVX2",
    "ATEN_CPU_CAPABILITY": "avx2",
    "MKL_ENABLE_INSTRUCTIONS": "AVX2",
    "NPY_DISABLE_CPU_FEATURES": "X86_V4 AVX512_ICL AVX512_SPR",
}


def make_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        "scripts/bench", description=__doc__, add_help=False, allow_abbrev=False
    )
    add = parser.add_argument
    add("-h", "--help", action="store_true", help="show this")
    add(
        "--publish",
        action="store_true",
        help="also rewrite these suites' tables and charts in docs",
    )
    add(
        "--suite",
        type=lambda text: text.split(","),
        action="extend",
        default=[],
        help=f"only these: {','.join(SUITES)}, or those below",
    )
    add(
        "--case",
        nargs="+",
        action="extend",
        default=[],
        help="only cases with such a part in their name",
    )
    add("--models", nargs="+", type=Path, default=[], help="ONNX test folders for more-networks")
    add("--threads", type=int, default=2, help="for everyone (default: 2)")
    add("--quick", action="store_true", help="two rounds of short turns")
    add("--no-avx512", action="store_true", help="hold all sides but ONNX Runtime to AVX2")
    add(
        "--compile",
        action="store_true",
        help="also try torch.compile on networks, which takes minutes",
    )
    add("--gpu-python", default="python3", help="a Python with PyTorch for CUDA and torchvision")
    add("--bin", type=Path, default="build/bin", help="where the programs are")
    add(
        "--cache",
        type=Path,
        default="build/peers/torchvision",
        help="where exported networks are kept",
    )
    return parser


def run_operators(options: argparse.Namespace, suites: list[str], more: list[str]) -> int:
    results = options.bin.parent / "bench.json"
    command = [options.bin / "cpu_bench", "--python", sys.executable, "--json", results, *more]
    command += ["--threads", str(options.threads)]
    command += ["--suite", ",".join(suites)] if suites else []
    command += ["--case", *options.case] if options.case else []
    command += ["--quick"] * options.quick + ["--no-avx512"] * options.no_avx512
    status = subprocess.run(command).returncode
    if options.publish and status == 0:
        for suite in load_suites(results):
            publish.operators(suite, own_command(options))
    return status


def hardware(options: argparse.Namespace, suite: str, instruction_set: str) -> str:
    if suite == "gpu-networks":
        query = "import torch; print(torch.cuda.get_device_name())"
        return f"an {subprocess.check_output([options.gpu_python, '-c', query], text=True).strip()}"
    processor = Path("/proc/cpuinfo").read_text().partition("model name\t: ")[2].partition("\n")[0]
    used = "AVX2" if options.no_avx512 else instruction_set
    return f"{options.threads} threads of an {processor or 'unknown processor'} with {used}"


def run_suite(options: argparse.Namespace, name: str) -> NetworkSuite | None:
    print(f"\n== {name}", flush=True)
    meter = Meter(rounds=2, turn_seconds=0.05) if options.quick else Meter(5, 0.15)
    rows = []
    with tempfile.TemporaryDirectory() as scratch:
        for row in SUITES[name](Suites(options, meter, Path(scratch))):
            print("  ".join(f"{head}: {cell}" for head, cell in row.cells().items()), flush=True)
            rows.append(row)
    if not rows:
        return None
    # Tarn's side gives its instruction set in place of a version.
    where = hardware(options, name, meter.versions.pop("Tarn"))
    suite = NetworkSuite(name, where, [" ".join(peer) for peer in meter.versions.items()], rows)
    for column, advantages in suite.advantages().items():
        print(f"{column}: geometric mean {next(iter(advantages.values())):.2f}")
    return suite


def run_networks(options: argparse.Namespace, names: list[str]) -> int:
    os.environ["OMP_NUM_THREADS"] = str(options.threads)
    suites = [suite for name in names if (suite := run_suite(options, name))]
    results = json.dumps([asdict(suite) for suite in suites], indent=1)
    (options.bin.parent / "bench-networks.json").write_text(results)
    if failures := sum(row.advantage is None for suite in suites for row in suite.rows):
        print(f"\nNo peer agrees with Tarn in {failures} cases.")
        return 1
    if options.publish:
        for suite in suites:
            publish.networks(suite, own_command(options))
    return 0


def own_command(options: argparse.Namespace) -> str:
    """As a reader would repeat it, so without this machine's folders."""
    hidden = {"--publish", "--bin", "--cache", str(options.bin), str(options.cache)}
    folders = dict.fromkeys(options.models, "FOLDER")
    words = [folders.get(Path(word), word) for word in sys.argv[1:] if word not in hidden]
    return shlex.join(["scripts/bench", *words])


def main() -> int:
    parser = make_parser()
    options, more = parser.parse_known_args()
    if options.help:
        print(parser.format_help(), flush=True)
        return subprocess.run([options.bin / "cpu_bench", "--help"]).returncode
    operators = [name for name in options.suite if name not in SUITES]
    # An option that only cpu_bench knows asks for its suites alone.
    networks = [name for name in SUITES if name in options.suite or not (options.suite or more)]
    if more and options.suite and not operators:
        parser.error(f"these suites do not take {' '.join(more)}")
    if options.no_avx512:
        os.environ.update(AVX2_ONLY)
    status = run_operators(options, operators, more) if operators or not options.suite else 0
    try:
        return max(status, run_networks(options, networks) if networks else 0)
    except ChildProcessError as error:
        print(f"scripts/bench: {error}", file=sys.stderr)
        return 2


if __name__ == "__main__":
    sys.exit(main())
