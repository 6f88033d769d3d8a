"""Times torch.compile. It takes seconds for a case, so several processes compile at once, and then
take turns on the GPU."""

import functools
import multiprocessing
import os
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor
from multiprocessing.synchronize import Barrier, Lock

import torch

from .timing import time_all
from .trial import Case

_MOST_WORKERS = 14
_PATIENCE_SECONDS = 400


class _Worker:
    all_compiled: Barrier
    gpu: Lock

    @classmethod
    def start(cls, all_compiled: Barrier, gpu: Lock) -> None:
        cls.all_compiled, cls.gpu = all_compiled, gpu
        torch.cuda.set_stream(torch.cuda.Stream())
        # Cases share their functions' code, and each must get a kernel of its own.
        torch._dynamo.config.recompile_limit = 256

    @classmethod
    def time(cls, cases: Sequence[Case]) -> dict[str, float]:
        runs = {}
        try:
            for case in cases:
                form = case.torch_form()
                compiled = torch.compile(form.function, dynamic=False, fullgraph=True)
                runs[case.label()] = functools.partial(compiled, *form.arguments)
                runs[case.label()]()
            torch.cuda.synchronize()
            torch.cuda.empty_cache()
        finally:
            cls.all_compiled.wait(_PATIENCE_SECONDS)
        with cls.gpu:
            times = {label: time_all({label: run})[label] for label, run in runs.items()}
            torch.cuda.empty_cache()
            return times


def time_compiled(cases: Sequence[Case]) -> dict[str, float]:
    """Microseconds by label."""
    count = max(1, min(len(cases), os.cpu_count() or 1, _MOST_WORKERS))
    os.environ["TORCHINDUCTOR_COMPILE_THREADS"] = "1"
    context = multiprocessing.get_context("spawn")
    shared = (context.Barrier(count), context.Lock())
    with ProcessPoolExecutor(count, context, _Worker.start, shared) as pool:
        parts = pool.map(_Worker.time, [cases[i::count] for i in range(count)])
        return {label: time for part in parts for label, time in part.items()}
