"""PyTorch, eager: every operator, forward and backward."""

from collections.abc import Callable, Sequence
from functools import partial

import torch

from tarn_bench.pytorch_pooling import Function, pooling_functions, window_maxima, with_two_axes
from tarn_bench.task import Array, Broadcast, Configuration, Pooling, Reduce, Task

NAME = "PyTorch"
VERSION = str(torch.__version__)

REDUCTIONS = {
    "sum": torch.sum,
    "mean": torch.mean,
    "max": torch.amax,
    "l2": torch.linalg.vector_norm,
}

Tensors = Sequence[torch.Tensor]
Calls = dict[str, Callable[[], torch.Tensor | Tensors]]


def use_threads(count: int) -> None:
    torch.set_num_threads(count)
    torch.set_grad_enabled(False)


def accepts(task: Task) -> bool:
    return task.operation.op == "max" or "float" in task.dtype


def backward_calls(function: Function, task: Task, inputs: Tensors) -> Calls:
    """The backward pass alone, without the cost of the autograd engine where it is one node."""
    *operands, dy = (tensor.detach() for tensor in inputs)
    wanted = [operands[index].requires_grad_() for index in task.differentiated]
    with torch.enable_grad():
        y = function(*operands)
    buffers = [torch.empty_like(operand) for operand in wanted]

    def written(gradients: Tensors) -> Tensors:
        # PyTorch may answer with a view that repeats a few cells, and leave the writing for later.
        return [
            buffer.copy_(gradient)
            if gradient.data_ptr() == dy.data_ptr() or 0 in gradient.stride()
            else gradient
            for gradient, buffer in zip(gradients, buffers, strict=True)
        ]

    def through_node() -> Tensors:
        found = y.grad_fn(dy)
        found = found if isinstance(found, tuple) else (found,)
        return written([found[i].sum_to_size(operands[i].shape) for i in task.differentiated])

    sources = [node for node, _ in y.grad_fn.next_functions if node is not None]
    if all(hasattr(node, "variable") for node in sources):
        return {"node": through_node}
    return {"autograd": lambda: written(torch.autograd.grad(y, wanted, dy, retain_graph=True))}


def calls_of(functions: dict[str, Function], task: Task, inputs: Tensors) -> Calls:
    """PyTorch's max pooling always records indices, so its training pass is its forward pass."""
    if task.direction != "backward":
        return {name: partial(function, *inputs) for name, function in functions.items()}
    return {
        f"{name}, {route}": call
        for name, function in functions.items()
        for route, call in backward_calls(function, task, inputs).items()
    }


def pooling_calls(task: Task, pooling: Pooling, inputs: Tensors) -> Calls:
    image = with_two_axes(pooling)
    shapes = [image.input, image.output]
    views = [x.view(image.in_memory(shape)) for x, shape in zip(inputs, shapes, strict=False)]
    if pooling.channels_last:
        views = [view.movedim(-1, 1) for view in views]
    calls = calls_of(pooling_functions(image), task, views)
    # The one kernel that records no indices.
    is_signal = len(pooling.kernel) == 1 and not pooling.channels_last
    if is_signal and pooling.op == "max" and task.direction == "forward":
        calls["1-D"] = partial(window_maxima(pooling), inputs[0])
    return calls


def all_calls(task: Task, inputs: Tensors) -> Calls:
    match task.operation:
        case Pooling() as pooling:
            return pooling_calls(task, pooling, inputs)
        case Reduce(op=op, axes=axes):
            function: Function = partial(REDUCTIONS[op], dim=axes)
        case Broadcast(op=op):
            function = getattr(torch, op)
    if task.direction == "forward":
        function = partial(function, out=function(*inputs))
    return calls_of({task.operation.op: function}, task, inputs)


def prepare(task: Task, inputs: list[Array]) -> dict[str, Configuration]:
    channels_last = isinstance(task.operation, Pooling) and task.operation.channels_last

    def to_arrays(result: torch.Tensor | Tensors) -> list[Array]:
        tensors = [result] if isinstance(result, torch.Tensor) else result
        ordered = [tensor.movedim(1, -1) if channels_last else tensor for tensor in tensors]
        return [tensor.contiguous().view(-1).view(torch.uint8).numpy() for tensor in ordered]

    tensors = [torch.from_numpy(array).view(getattr(torch, task.dtype)) for array in inputs]
    try:
        calls = all_calls(task, tensors)
        for call in calls.values():
            call()
    except RuntimeError:
        # Some of its kernels refuse some of the narrow types.
        if task.dtype == "float32":
            raise
        return {}
    return {name: Configuration(call, to_arrays) for name, call in calls.items()}
