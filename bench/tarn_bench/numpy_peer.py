"""NumPy: reduce and broadcast, and those gradients that are a single call."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from tarn_bench.task import Array, Broadcast, Configuration, Pooling, Reduce, Task

NAME = "NumPy"
VERSION = np.__version__

REDUCTIONS: dict[str, Callable[..., Any]] = {
    "sum": np.add.reduce,
    "mean": np.mean,
    "max": np.maximum.reduce,
    "l2": np.linalg.vector_norm,
}
BINARY: dict[str, np.ufunc] = {
    "add": np.add,
    "sub": np.subtract,
    "mul": np.multiply,
    "div": np.divide,
    "maximum": np.maximum,
}


def use_threads(count: int) -> None:
    """NumPy runs these operators on one thread."""


def accepts(task: Task) -> bool:
    if isinstance(task.operation, Pooling):
        return False
    is_one_call = task.operation.op in ("sum", "add") and len(task.differentiated) == 1
    return task.direction == "forward" or is_one_call


def reduce_call(task: Task, reduce: Reduce, inputs: list[Array]) -> Callable[[], Any]:
    axes = tuple(reduce.axes)
    if task.direction == "forward":
        return partial(REDUCTIONS[reduce.op], inputs[0], axis=axes)
    return partial(np.positive, np.expand_dims(inputs[-1], axes), task.empty(reduce.shape))


def broadcast_call(task: Task, broadcast: Broadcast, inputs: list[Array]) -> Callable[[], Any]:
    if task.direction == "forward":
        return partial(BINARY[broadcast.op], *inputs, out=task.empty(broadcast.result))
    dy = inputs[-1]
    operand = np.broadcast_to(inputs[task.differentiated[0]], dy.shape)
    stretched = tuple(axis for axis, step in enumerate(operand.strides) if step == 0)
    return partial(np.add.reduce, dy, axis=stretched)


def prepare(task: Task, inputs: list[Array]) -> dict[str, Configuration]:
    match task.operation:
        case Reduce() as reduce:
            call = reduce_call(task, reduce, inputs)
        case Broadcast() as broadcast:
            call = broadcast_call(task, broadcast, inputs)
    return {"ufunc": Configuration(call, lambda result: [np.asarray(result)])}
