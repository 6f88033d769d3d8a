"""Checks Tarn against ONNX Runtime and onnx.checker, one line for each case."""

import argparse
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

from cross_checks import exports, networks
from cross_checks.tools import CheckError, Tarn
from tarn_bench.torchvision_models import EXPORTERS, NETWORKS

# Each returns a remark, or raises CheckError.
Checks = dict[str, Callable[[], str]]


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser("scripts/cross-check", description=__doc__)
    parser.add_argument("--bin", type=Path, default="build/bin", help="where tarn and io_tests are")
    parser.add_argument("--cache", type=Path, help="where exported networks are kept")
    kinds = parser.add_subparsers(dest="kind", required=True)
    models = kinds.add_parser("torchvision", help="load, run and save torchvision's networks")
    models.add_argument("names", nargs="*", help=f"by default all: {', '.join(NETWORKS)}")
    models.add_argument("--exporter", choices=EXPORTERS, help="by default both")
    kinds.add_parser("tests", help="the models that the C++ tests of saving make")
    cases = kinds.add_parser("cases", help="save the models of ONNX test folders")
    cases.add_argument("folders", nargs="+", type=Path, help="test folders, or folders of them")
    cases.add_argument("--atol", default="1e-7", help="for tarn check")
    arguments = parser.parse_args()
    if unknown := set(getattr(arguments, "names", [])) - set(NETWORKS):
        parser.error(f"there is no network {', '.join(sorted(unknown))}")
    return arguments


def checks_for(arguments: argparse.Namespace, scratch: Path) -> Checks:
    tarn = Tarn(arguments.bin / "tarn")
    if arguments.kind == "torchvision":
        return {
            f"{name}, {exporter}": partial(networks.check, tarn, name, exporter, arguments.cache)
            for name in arguments.names or NETWORKS
            for exporter in ([arguments.exporter] if arguments.exporter else EXPORTERS)
        }
    if arguments.kind == "tests":
        command = [arguments.bin / "io_tests", "--gtest_filter=OnnxExport*", "--gtest_brief=1"]
        subprocess.run(command, env=os.environ | {"TARN_KEEP_EXPORTS": str(scratch)}, check=True)
        return {kept.name: partial(exports.check_kept, kept) for kept in sorted(scratch.iterdir())}
    cases = [model.parent for top in arguments.folders for model in sorted(top.rglob("model.onnx"))]
    tolerances = ["--atol", arguments.atol]
    return {str(case): partial(exports.check_case, tarn, case, tolerances) for case in cases}


def main() -> None:
    failed = 0
    with tempfile.TemporaryDirectory() as scratch:
        checks = checks_for(parse_arguments(), Path(scratch))
        for name, check in checks.items():
            try:
                print(f"PASS  {name}{check()}", flush=True)
            except CheckError as error:
                failed += 1
                print(f"FAIL  {name}: {' '.join(str(error).split())}", flush=True)
    print(f"{len(checks) - failed} passed, {failed} failed")
    sys.exit(1 if failed or not checks else 0)


if __name__ == "__main__":
    main()
