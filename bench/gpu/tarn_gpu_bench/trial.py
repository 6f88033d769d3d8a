"""What a case is, to the code that times it."""

import ctypes
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import torch

from .bridge import Node
from .timing import Work

LARGE_BYTES = 200_000_000


@dataclass
class TorchForm:
    """A case as a PyTorch function, for eager mode, for torch.compile and for the right answer."""

    function: Callable[..., torch.Tensor]
    arguments: Sequence[torch.Tensor]

    def __call__(self) -> torch.Tensor:
        return self.function(*self.arguments)

    def in_float32(self) -> torch.Tensor:
        # With channels last, PyTorch 2.11 gets the gradient of a padded average wrong.
        dense = (argument.contiguous() for argument in self.arguments)
        return self.function(*(a.float() if a.is_floating_point() else a for a in dense))


@dataclass
class Trial:
    tarn: Node
    result: torch.Tensor
    pytorch: TorchForm
    moved: Sequence[torch.Tensor]
    """What must be read or written at least once."""
    other_peers: dict[str, Work] = field(default_factory=dict)


@dataclass(frozen=True)
class Case:
    family: str
    name: str
    dtype: torch.dtype
    is_large: bool

    def label(self) -> str:
        size = "large" if self.is_large else "small"
        return f"{self.name}, {size}, {str(self.dtype).removeprefix('torch.')}"

    def torch_form(self) -> TorchForm:
        raise NotImplementedError

    def trial(self, bridge: ctypes.CDLL) -> Trial:
        raise NotImplementedError

    def batch_factor(self, shape: Sequence[int]) -> int:
        """By how much the first axis grows for a tensor of this shape to pass 200 MB."""
        size = math.prod(shape) * self.dtype.itemsize
        return LARGE_BYTES // size + 1 if self.is_large else 1

    def random(self, shape: Sequence[int]) -> torch.Tensor:
        return torch.randn(*shape, dtype=self.dtype, device="cuda")

    def poisoned(self, shape: Sequence[int]) -> torch.Tensor:
        return torch.full(tuple(shape), math.nan, dtype=self.dtype, device="cuda")
