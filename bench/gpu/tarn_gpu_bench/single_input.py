"""Activations and changes of layout, which write as much as they read."""

import ctypes
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import torch

from .bridge import Node
from .trial import Case, TorchForm, Trial


@dataclass(frozen=True)
class Operator:
    op: str
    attributes: dict[str, str]
    function: Callable[[torch.Tensor], torch.Tensor]


_OPERATORS = {
    "relu": Operator("Relu", {}, lambda x: torch.relu(x)),
    "sigmoid": Operator("Sigmoid", {}, lambda x: torch.sigmoid(x)),
    "gelu": Operator("Gelu", {}, lambda x: torch.nn.functional.gelu(x)),
    "to NHWC": Operator(
        "ConvertLayout", {"from": "NCHW", "to": "NHWC"}, lambda x: x.movedim(1, -1).contiguous()
    ),
    "to NCHW": Operator(
        "ConvertLayout", {"from": "NHWC", "to": "NCHW"}, lambda x: x.movedim(-1, 1).contiguous()
    ),
}

_CASES = (
    *(("activation", name, (32, 64, 28, 28)) for name in ("relu", "sigmoid", "gelu")),
    ("layout", "to NHWC", (2, 128, 112, 112)),
    ("layout", "to NCHW", (2, 112, 112, 128)),
    ("layout", "to NHWC", (8, 3, 224, 224)),
    ("layout", "to NCHW", (8, 224, 224, 3)),
    ("layout", "to NHWC", (32, 2048, 7, 7)),
    ("layout", "to NCHW", (32, 7, 7, 2048)),
)


@dataclass(frozen=True)
class SingleInputCase(Case):
    operator: str
    shape: tuple[int, ...]

    def torch_form(self) -> TorchForm:
        x = self.random([self.shape[0] * self.batch_factor(self.shape), *self.shape[1:]])
        return TorchForm(_OPERATORS[self.operator].function, [x])

    def trial(self, bridge: ctypes.CDLL) -> Trial:
        form, operator = self.torch_form(), _OPERATORS[self.operator]
        y = self.poisoned(form().shape)
        node = Node(bridge, operator.op, operator.attributes, form.arguments, [y])
        return Trial(node, y, form, [*form.arguments, y])


def single_input_cases(dtype: torch.dtype, is_large: bool) -> Iterator[Case]:
    for family, operator, shape in _CASES if is_large else ():
        name = f"{operator} {'x'.join(map(str, shape))}"
        yield SingleInputCase(family, name, dtype, is_large, operator, shape)
