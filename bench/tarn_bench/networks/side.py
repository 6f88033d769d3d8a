"""One side of a comparison, in a process of its own. process.py is the other end."""

import os
import sys
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from tarn_bench.task import Array


@dataclass(frozen=True)
class Job:
    work: str
    model: Path
    folder: Path
    configuration: str
    inputs: list[Array]
    threads: int


@dataclass(frozen=True)
class Loaded:
    call: Callable[[], object]
    results: Callable[[], Sequence[Array]]


def load_numbered(folder: Path, stem: str) -> list[Array]:
    count = len(list(folder.glob(f"{stem}_*.npy")))
    return [np.load(folder / f"{stem}_{number}.npy") for number in range(count)]


def save_numbered(folder: Path, stem: str, arrays: Sequence[Array]) -> None:
    for number, array in enumerate(arrays):
        np.save(folder / f"{stem}_{number}.npy", array)


def serve(version: str, load: Callable[[Job], Loaded]) -> None:
    work, model, name, configuration = sys.argv[1:]
    folder = Path(name)
    threads = int(os.environ["OMP_NUM_THREADS"])
    job = Job(work, Path(model), folder, configuration, load_numbered(folder, "input"), threads)
    print(version, flush=True)
    for line in sys.stdin:
        request = line.strip()
        start = time.perf_counter()
        if request == "load":
            loaded = load(job)
        if request == "save":
            save_numbered(folder, "output", loaded.results())
        else:
            for _ in range(1 if request == "load" else int(request)):
                loaded.call()
        print(time.perf_counter() - start, flush=True)
