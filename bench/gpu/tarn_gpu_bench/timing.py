"""Times work on the GPU, without the host's share."""

import statistics
from collections.abc import Callable, Mapping

import torch

Work = Callable[[], object]

_ROUNDS = 5
_MICROSECONDS_A_ROUND = 800
_MOST_REPEATS = 40


def _microseconds(work: Work) -> float:
    start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
    start.record()
    work()
    end.record()
    end.synchronize()
    return float(start.elapsed_time(end)) * 1e3


def _record(work: Work) -> tuple[torch.cuda.CUDAGraph, int]:
    work()
    repeats = max(1, min(_MOST_REPEATS, int(_MICROSECONDS_A_ROUND / _microseconds(work))))
    graph = torch.cuda.CUDAGraph()
    graph.capture_begin()
    for _ in range(repeats):
        work()
    graph.capture_end()
    return graph, repeats


def time_all(contenders: Mapping[str, Work]) -> dict[str, float]:
    """Median microseconds a call. The contenders take turns, as CUDA Graphs of several calls."""
    graphs = {name: _record(work) for name, work in contenders.items()}
    times: dict[str, list[float]] = {name: [] for name in graphs}
    for _ in range(_ROUNDS):
        for name, (graph, repeats) in graphs.items():
            # The timed replay is queued while this one runs, so the GPU never waits for the host.
            graph.replay()
            times[name].append(_microseconds(graph.replay) / repeats)
    return {name: statistics.median(samples) for name, samples in times.items()}
