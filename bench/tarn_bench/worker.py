"""Runs one library for cpu_bench, which decides what to time and for how long.

Usage: python -m tarn_bench.worker LIBRARY THREADS, with a socket as standard input.
bench/cpu/python_peer.cc is the other end.
"""

import gc
import importlib
import json
import socket
import struct
import sys
import time
from collections.abc import Sequence
from itertools import repeat
from typing import Any, cast

import numpy as np

from tarn_bench.task import Array, Configuration, Library, Task

LENGTH = struct.Struct("Q")


class Worker:
    def __init__(self, library: Library, connection: socket.socket) -> None:
        self.library = library
        self.connection = connection
        self.incoming = connection.makefile("rb")
        self.configurations: dict[str, Configuration] = {}

    def serve(self) -> None:
        while request := self.receive():
            match request["do"]:
                case "greet":
                    self.reply({"name": self.library.NAME, "version": self.library.VERSION})
                case "prepare":
                    self.prepare(Task.from_json(request["task"]))
                case "time":
                    self.time(self.configurations[request["configuration"]], request["calls"])
                case "results":
                    self.results(self.configurations[request["configuration"]], request["bytes"])

    def receive(self) -> Any:
        header = self.incoming.read(LENGTH.size)
        return json.loads(self.incoming.read(*LENGTH.unpack(header))) if header else None

    def reply(self, answer: object, arrays: Sequence[Array] = ()) -> None:
        text = json.dumps(answer).encode()
        self.connection.sendall(LENGTH.pack(len(text)) + text)
        for array in arrays:
            self.connection.sendall(np.ascontiguousarray(array).data)

    def prepare(self, task: Task) -> None:
        """Says whether it wants the data, and if so reads it and names its configurations."""
        self.configurations = {}
        accepted = self.library.accepts(task)
        self.reply(accepted)
        if accepted:
            self.receive()
            inputs = task.empty_inputs()
            for array in inputs:
                self.incoming.readinto(array.data)
            self.configurations = self.library.prepare(task, inputs)
            self.reply(list(self.configurations))

    def time(self, configuration: Configuration, calls: int) -> None:
        call = configuration.call
        start = time.perf_counter()
        for _ in repeat(None, calls):
            call()
        self.reply(time.perf_counter() - start)

    def results(self, configuration: Configuration, wanted_bytes: list[int]) -> None:
        arrays = configuration.to_arrays(configuration.call())
        if [array.nbytes for array in arrays] != wanted_bytes:
            shapes = [array.shape for array in arrays]
            raise ValueError(f"results of shapes {shapes} do not have {wanted_bytes} bytes")
        self.reply(None, arrays)


def main() -> None:
    name, threads = sys.argv[1:]
    library = cast(Library, importlib.import_module(f"tarn_bench.{name}_peer"))
    library.use_threads(int(threads))
    # Spares later collections, which may fall in a timed loop, the library's own objects.
    gc.freeze()
    Worker(library, socket.socket(fileno=sys.stdin.fileno())).serve()


if __name__ == "__main__":
    main()
