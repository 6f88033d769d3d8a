"""Compares Tarn, which is the first side, with the others."""

import math
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass, field

import numpy as np

from tarn_bench.networks.process import Process, Side, Task
from tarn_bench.task import Array

CHECKED_STEPS = 3


@dataclass
class Figures:
    """Less is better. A library has the best figure of its configurations."""

    tarn: float
    peers: dict[str, float] = field(default_factory=dict)
    # Those whose results differ from Tarn's, and so do not count.
    dissenters: list[str] = field(default_factory=list)


def agree(task: Task, ours: list[Array], theirs: list[Array]) -> bool:
    tolerance = 1e-4
    if task.work == "train":
        # How the loss falls shows the gradients and the update. Rounding grows with each step.
        ours, theirs = ([np.diff(losses[:CHECKED_STEPS])] for [losses] in (ours, theirs))
        tolerance = 2e-2
    elif any(array.dtype == np.float16 for array in ours):
        tolerance = 1e-2
    return len(ours) == len(theirs) and all(
        a.shape == b.shape and np.allclose(a, b, rtol=0, atol=tolerance * np.abs(b).max(initial=0))
        for a, b in zip(ours, theirs, strict=True)
    )


def figures_of(
    task: Task, sides: list[Side], values: list[float], results: list[list[Array]]
) -> Figures:
    figures = Figures(values[0])
    for side, value, theirs in zip(sides[1:], values[1:], results[1:], strict=True):
        if agree(task, results[0], theirs):
            figures.peers[side.library] = min(value, figures.peers.get(side.library, math.inf))
        else:
            figures.dissenters.append(side.library)
    return figures


@dataclass
class Meter:
    rounds: int
    turn_seconds: float
    # Of each library that has run.
    versions: dict[str, str] = field(default_factory=dict)

    def start(self, side: Side, task: Task, keeps_memory: bool = False) -> Process:
        process = Process(side, task, keeps_memory)
        self.versions[side.library] = process.version
        return process

    def warm_milliseconds(self, task: Task, sides: list[Side]) -> Figures:
        """The sides take turns, and the best turn counts: a busy machine only ever adds time."""
        with ExitStack() as stack:
            running = [
                stack.enter_context(self.start(side, task, side != sides[0])) for side in sides
            ]
            best = [process.ask("load", later_calls(task), 1)[-1] for process in running]
            for _ in range(self.rounds):
                for number, process in enumerate(running):
                    turn = process.take_turn(best[number], self.turn_seconds)
                    best[number] = min(best[number], turn)
            results = [process.results() for process in running]
        return figures_of(task, sides, [seconds * 1e3 for seconds in best], results)

    def cold(
        self, task: Task, sides: list[Side], rounds: int, *gauges: Callable[[Process, float], float]
    ) -> list[Figures]:
        """Reads each gauge on fresh processes, which it gets with the seconds of their load."""
        best = np.full((len(gauges), len(sides)), math.inf)
        for _ in range(rounds):
            results = []
            for number, side in enumerate(sides):
                with self.start(side, task) as process:
                    seconds = process.ask("load", later_calls(task))[0]
                    readings = [gauge(process, seconds) for gauge in gauges]
                    best[:, number] = np.minimum(best[:, number], readings)
                    results.append(process.results())
        return [figures_of(task, sides, values, results) for values in best.tolist()]


def later_calls(task: Task) -> int:
    """How many calls must follow the first before there are results to check."""
    return CHECKED_STEPS - 1 if task.work == "train" else 0
