"""Reductions and broadcast additions, over long, short and interleaved axes."""

import ctypes
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import torch

from .bridge import Node
from .trial import Case, TorchForm, Trial

_REDUCERS: dict[str, Callable[..., torch.Tensor]] = {
    "Sum": torch.sum,
    "Max": torch.amax,
    "L2": torch.linalg.vector_norm,
}

_REDUCTIONS = (
    ("Sum", (4096, 1024), (1,)),
    ("Sum", (4096, 1024), (0,)),
    ("Sum", (4096, 1024), (0, 1)),
    ("Max", (4096, 1024), (1,)),
    ("L2", (4096, 1024), (1,)),
    ("Sum", (32, 64, 28, 28), (0, 2, 3)),
    ("Sum", (32, 28, 28, 64), (0, 1, 2)),
    ("Sum", (1000000, 3), (0,)),
    ("Sum", (1000000, 3), (1,)),
    ("Sum", (16, 32, 16, 32, 16), (1, 3)),
    ("Sum", (64, 10), (1,)),
)

_ADDITIONS = (
    ((32, 64, 28, 28), (32, 64, 28, 28)),
    ((32, 64, 28, 28), (1, 64, 1, 1)),
    ((32, 2048, 7, 7), (1, 2048, 1, 1)),
    ((2048, 1), (1, 1024)),
    ((1000000, 3), (3,)),
    ((16, 1, 32, 1, 16), (1, 16, 1, 16, 1)),
    ((64, 10), (10,)),
)


def _text(shape: Sequence[int]) -> str:
    return "x".join(map(str, shape))


@dataclass(frozen=True)
class ReduceCase(Case):
    reducer: str
    shape: tuple[int, ...]
    axes: tuple[int, ...]

    def torch_form(self) -> TorchForm:
        x = self.random([self.shape[0] * self.batch_factor(self.shape), *self.shape[1:]])
        reduce, axes = _REDUCERS[self.reducer], self.axes
        return TorchForm(lambda x: reduce(x, dim=axes), [x])

    def trial(self, bridge: ctypes.CDLL) -> Trial:
        form = self.torch_form()
        y = self.poisoned(form().shape)
        axes = {"axes": list(self.axes)}
        node = Node(bridge, f"Reduce{self.reducer}", axes, form.arguments, [y])
        return Trial(node, y, form, [*form.arguments, y])


@dataclass(frozen=True)
class AddCase(Case):
    left: tuple[int, ...]
    right: tuple[int, ...]

    def torch_form(self) -> TorchForm:
        factor = self.batch_factor(torch.broadcast_shapes(self.left, self.right))
        left = [self.left[0] * factor, *self.left[1:]]
        right = left if self.right == self.left else self.right
        return TorchForm(torch.add, [self.random(left), self.random(right)])

    def trial(self, bridge: ctypes.CDLL) -> Trial:
        form = self.torch_form()
        y = self.poisoned(form().shape)
        return Trial(Node(bridge, "Add", {}, form.arguments, [y]), y, form, [*form.arguments, y])


def reduce_and_broadcast_cases(dtype: torch.dtype, is_large: bool) -> Iterator[Case]:
    for reducer, shape, axes in _REDUCTIONS:
        name = f"{reducer.lower()} {_text(shape)} over {' '.join(map(str, axes))}"
        yield ReduceCase("reduce", name, dtype, is_large, reducer, shape, axes)
    for left, right in _ADDITIONS:
        yield AddCase("broadcast", f"{_text(left)} + {_text(right)}", dtype, is_large, left, right)
