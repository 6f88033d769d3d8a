"""What the benchmark asks a peer to compute. bench/cpu/task.h describes the fields."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Shape = list[int]


@dataclass(frozen=True)
class Pooling:
    op: str
    channels_last: bool
    input: Shape
    output: Shape
    kernel: Shape
    stride: Shape
    dilation: Shape
    pad_begin: Shape
    pad_end: Shape
    overhang: Shape
    adaptive: bool
    count_include_pad: bool
    p: float

    def in_memory(self, shape: Shape) -> Shape:
        return [shape[0], *shape[2:], shape[1]] if self.channels_last else shape

    @property
    def operands(self) -> list[Shape]:
        return [self.in_memory(self.input)]

    @property
    def result(self) -> Shape:
        return self.in_memory(self.output)

    @property
    def is_global(self) -> bool:
        return self.kernel == self.input[2:] and not any(self.pad_begin + self.pad_end)


@dataclass(frozen=True)
class Reduce:
    op: str
    shape: Shape
    axes: list[int]

    @property
    def operands(self) -> list[Shape]:
        return [self.shape]

    @property
    def result(self) -> Shape:
        return [size for axis, size in enumerate(self.shape) if axis not in self.axes]


@dataclass(frozen=True)
class Broadcast:
    op: str
    lhs: Shape
    rhs: Shape
    result: Shape

    @property
    def operands(self) -> list[Shape]:
        return [self.lhs, self.rhs]


@dataclass(frozen=True)
class Task:
    operation: Pooling | Reduce | Broadcast
    direction: str
    dtype: str
    differentiated: list[int]

    @staticmethod
    def from_json(fields: dict[str, Any]) -> "Task":
        operation = dict(fields["operation"])
        kind = {"pooling": Pooling, "reduce": Reduce, "broadcast": Broadcast}[operation.pop("kind")]
        return Task(**{**fields, "operation": kind(**operation)})

    def empty(self, shape: Shape) -> Array:
        """An array that starts on a cache line, as Tarn's do. bfloat16 is held as its bits."""
        dtype = np.dtype("uint16" if self.dtype == "bfloat16" else self.dtype)
        size = math.prod(shape) * dtype.itemsize
        storage = np.empty(size + 64, np.uint8)
        start = -storage.ctypes.data % 64
        return storage[start : start + size].view(dtype).reshape(shape)

    def empty_inputs(self) -> list[Array]:
        """The operands and then, for the backward pass, the output's gradient."""
        gradient = [self.operation.result] if self.direction == "backward" else []
        return [self.empty(shape) for shape in self.operation.operands + gradient]


@dataclass(frozen=True)
class Configuration:
    """One way to run a task."""

    call: Callable[[], Any]
    # Turns what `call` returns into arrays in Tarn's memory order. It is not timed.
    to_arrays: Callable[[Any], list[Array]]


class Library(Protocol):
    """What the module of each peer provides."""

    NAME: str
    VERSION: str

    def use_threads(self, count: int) -> None: ...

    def accepts(self, task: Task) -> bool: ...

    def prepare(self, task: Task, inputs: list[Array]) -> dict[str, Configuration]: ...
