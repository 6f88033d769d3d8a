"""Times Tarn on a GPU beside a plain copy, cuDNN and PyTorch, and checks its results."""

import argparse
import ctypes
import math
import re
import sys
from pathlib import Path

import torch

from .bridge import load_bridge
from .compiled import time_compiled
from .pooling import pooling_cases
from .reduce_and_broadcast import reduce_and_broadcast_cases
from .report import Result, print_report
from .single_input import single_input_cases
from .timing import Work, time_all
from .trial import Case, Trial

# Of the largest right value. Long sums in float32 differ with their order.
_TOLERANCES = {torch.float32: 2e-5, torch.float16: 1e-3}


def all_cases() -> list[Case]:
    return [
        case
        for family in (pooling_cases, reduce_and_broadcast_cases, single_input_cases)
        for is_large in (False, True)
        for dtype in _TOLERANCES
        for case in family(dtype, is_large)
    ]


def check(trial: Trial) -> None:
    expected = trial.pytorch.in_float32()
    error = float((trial.result.float() - expected).abs().max() / expected.abs().max())
    if not error <= _TOLERANCES[trial.result.dtype]:
        raise RuntimeError(f"the result is off by {error:.2g} of its largest value")


def copies(trial: Trial) -> dict[str, Work]:
    """Two ways to make the case's traffic, half of it reads. Either can be the faster."""
    traffic = sum(tensor.numel() * tensor.itemsize for tensor in trial.moved)
    source = torch.randn(math.ceil(traffic / 2 / 4096), 1024, device="cuda")
    target = torch.empty_like(source)
    return {
        "copy": lambda: target.copy_(source),
        "copy by kernel": lambda: torch.neg(source, out=target),
    }


def measure(case: Case, bridge: ctypes.CDLL) -> Result:
    trial = case.trial(bridge)
    peers: dict[str, Work] = {"eager": trial.pytorch, **trial.other_peers}
    times = time_all({"Tarn": trial.tarn, **copies(trial), **peers})
    times["copy"] = min(times["copy"], times.pop("copy by kernel"))
    check(trial)
    return Result(case, trial.tarn.kernel, times)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path, help="Tarn's build folder")
    parser.add_argument("--filter", default="", help="a regular expression for the cases' labels")
    parser.add_argument(
        "--compile", action="store_true", help="also time torch.compile on the large cases"
    )
    arguments = parser.parse_args()
    cases = [case for case in all_cases() if re.search(arguments.filter, case.label())]
    if not cases:
        parser.error(f"no case matches {arguments.filter!r}")
    large = [case for case in cases if case.is_large]
    compiled = time_compiled(large) if arguments.compile else {}

    bridge = load_bridge(arguments.build)
    torch.manual_seed(0)
    torch.cuda.set_stream(torch.cuda.Stream())
    print(
        f"{torch.cuda.get_device_name()}, PyTorch {torch.__version__}, "
        f"cuDNN {torch.backends.cudnn.version()}"
    )
    results = []
    for case in cases:
        try:
            results.append(measure(case, bridge))
        except RuntimeError as error:
            print(f"FAILED {case.label()}: {error}")
            continue
        finally:
            torch.cuda.empty_cache()
        if case.label() in compiled:
            results[-1].microseconds["compiled"] = compiled[case.label()]
    print_report(results)
    return 0 if len(results) == len(cases) else 1


if __name__ == "__main__":
    sys.exit(main())
