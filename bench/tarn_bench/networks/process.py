"""Starts a side and talks to it.

A side takes WORK MODEL FOLDER CONFIGURATION, reads FOLDER/input_N.npy, and prints its version.
It then answers each line with the seconds that it took:

    load    loads the model and makes the first call
    N       makes that many more calls
    save    writes its results to FOLDER/output_N.npy
"""

import os
import signal
import statistics
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from tarn_bench.networks.side import load_numbered
from tarn_bench.task import Array

# A peer that allocates its results reuses memory, on huge pages, instead of mapping it anew.
KEEP_MEMORY = (
    "glibc.malloc.mmap_max=0:glibc.malloc.trim_threshold=0xffffffff:glibc.malloc.hugetlb=1"
)
LONG_ENOUGH_WITHOUT_WARMING = 0.1
MEGABYTE = 1 << 20


@dataclass(frozen=True)
class Side:
    library: str
    command: tuple[str, ...]
    configuration: str = ""


@dataclass(frozen=True)
class Task:
    work: str
    model: Path
    folder: Path


class Process:
    """It is stopped between requests, so that its idle threads cannot spin against others."""

    def __init__(self, side: Side, task: Task, keeps_memory: bool = False) -> None:
        self.side = side
        self.folder = task.folder
        arguments = [
            *side.command,
            task.work,
            str(task.model),
            str(task.folder),
            side.configuration,
        ]
        environment = os.environ | ({"GLIBC_TUNABLES": KEEP_MEMORY} if keeps_memory else {})
        start = time.perf_counter()
        self.child = subprocess.Popen(
            arguments, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, env=environment
        )
        self.version = self.read_line()
        self.start_up_seconds = time.perf_counter() - start
        self.start_up_megabytes = self.megabytes("VmRSS")
        self.child.send_signal(signal.SIGSTOP)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.child.kill()
        self.child.wait()

    def read_line(self) -> str:
        assert self.child.stdout
        if not (line := self.child.stdout.readline()):
            raise ChildProcessError(
                f"{self.side.library} has ended with status {self.child.wait()}"
            )
        return str(line).strip()

    def ask(self, *requests: object) -> list[float]:
        self.child.send_signal(signal.SIGCONT)
        seconds = []
        for request in requests:
            print(request, file=self.child.stdin, flush=True)
            seconds.append(float(self.read_line()))
        self.child.send_signal(signal.SIGSTOP)
        return seconds

    def take_turn(self, estimate: float, turn_seconds: float) -> float:
        """The median time of a call over several batches, after as many that warm up.

        Threads that have just been woken may share one core for a tenth of a second.
        """
        if estimate > max(LONG_ENOUGH_WITHOUT_WARMING, turn_seconds):
            return self.ask(1)[0]
        batches = max(1, min(8, int(turn_seconds / estimate)))
        calls = max(1, int(turn_seconds / estimate / batches))
        return statistics.median_low(self.ask(calls * batches, *[calls] * batches)[1:]) / calls

    def results(self) -> list[Array]:
        for old in self.folder.glob("output_*.npy"):
            old.unlink()
        self.ask("save")
        return load_numbered(self.folder, "output")

    def megabytes(self, field: str) -> float:
        status = Path(f"/proc/{self.child.pid}/status").read_text()
        return int(status.partition(f"{field}:")[2].split()[0]) * 1024 / MEGABYTE

    def peak_megabytes(self) -> float:
        """Beyond start-up."""
        return self.megabytes("VmHWM") - self.start_up_megabytes
