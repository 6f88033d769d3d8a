"""Pooling layers of well-known networks."""

import ctypes
import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass

import torch

from .bridge import Node
from .cudnn import CudnnPooling
from .timing import Work
from .trial import Case, TorchForm, Trial


@dataclass(frozen=True)
class Layer:
    kind: str
    shape: tuple[int, ...]
    kernel: int | None = None
    """None for global pooling."""
    stride: int = 1
    pad: int = 0


LAYERS = {
    "ResNet stem": Layer("max", (1, 64, 112, 112), 3, 2, 1),
    "ResNet stem, batch": Layer("max", (32, 64, 112, 112), 3, 2, 1),
    "VGG": Layer("max", (8, 128, 112, 112), 2, 2),
    "AlexNet": Layer("max", (16, 256, 27, 27), 3, 2),
    "LeNet": Layer("max", (64, 6, 28, 28), 2, 2),
    "Inception": Layer("avg", (8, 288, 35, 35), 3, 1, 1),
    "GoogLeNet": Layer("max", (8, 480, 14, 14), 3, 1, 1),
    "DenseNet": Layer("avg", (8, 128, 56, 56), 2, 2),
    "YOLO SPPF": Layer("max", (1, 256, 20, 20), 5, 1, 2),
    "YOLO SPP": Layer("max", (1, 512, 19, 19), 13, 1, 6),
    "classifier head": Layer("avg", (32, 2048, 7, 7)),
    "3-D U-Net": Layer("max", (1, 32, 64, 64, 64), 2, 2),
    "I3D": Layer("max", (2, 192, 16, 28, 28), 3, 1, 1),
    "audio": Layer("max", (16, 128, 4000), 4, 4),
    "Autoformer": Layer("avg", (32, 512, 120), 25),
}


@dataclass(frozen=True)
class PoolingCase(Case):
    """Tensors here are (N, C, spatial...) with the layout's strides. As in PyTorch and cuDNN, one
    spatial axis is two, of which the first has size 1."""

    layer: Layer
    channels_last: bool
    is_backward: bool

    def label(self) -> str:
        layout = "last" if self.channels_last else "first"
        return f"{super().label()}, {layout}, {'backward' if self.is_backward else 'forward'}"

    def _window(self) -> tuple[list[int], list[int], list[int]]:
        layer = self.layer
        rank = len(layer.shape) - 2
        kernel = list(layer.shape[2:]) if layer.kernel is None else [layer.kernel] * rank
        lead = 1 if rank == 1 else 0
        return (
            [1] * lead + kernel,
            [1] * lead + [layer.stride] * rank,
            [0] * lead + [layer.pad] * rank,
        )

    def _shapes(self) -> tuple[list[int], list[int]]:
        batch, channels, *sides = self.layer.shape
        leading = [batch * self.batch_factor(self.layer.shape), channels]
        sides = sides if len(sides) > 1 else [1, *sides]
        pooled = [
            (n + 2 * p - k) // s + 1 for n, k, s, p in zip(sides, *self._window(), strict=True)
        ]
        return leading + sides, leading + pooled

    def _in_memory_order(self, tensor: torch.Tensor) -> torch.Tensor:
        return tensor.movedim(1, -1) if self.channels_last else tensor

    def _laid_out(self, tensor: torch.Tensor) -> torch.Tensor:
        """Takes the elements of a dense tensor as lying in this case's layout."""
        if not self.channels_last:
            return tensor
        return tensor.view(self._in_memory_order(tensor).shape).movedim(-1, 1)

    def _forward_form(self, x: torch.Tensor) -> TorchForm:
        window = self._window()
        if self.layer.kernel is None:
            return TorchForm(lambda x: x.mean(dim=(2, 3), keepdim=True), [x])
        pool = getattr(torch.nn.functional, f"{self.layer.kind}_pool{x.dim() - 2}d")
        return TorchForm(lambda x: pool(x, *window), [x])

    def _backward_form(self, x: torch.Tensor, dy: torch.Tensor) -> TorchForm:
        window, rank = self._window(), x.dim() - 2
        if self.layer.kernel is None:
            taps = math.prod(window[0])
            return TorchForm(lambda dy, x: torch.empty_like(x).copy_(dy / taps), [dy, x])
        if self.layer.kind == "avg":
            average = getattr(torch.ops.aten, f"avg_pool{rank}d_backward")
            return TorchForm(lambda dy, x: average(dy, x, *window, False, True, None), [dy, x])
        _, indices = getattr(torch.ops.aten, f"max_pool{rank}d_with_indices")(x, *window)
        scatter = getattr(torch.ops.aten, f"max_pool{rank}d_with_indices_backward")
        options = (*window, [1] * rank, False)
        return TorchForm(lambda dy, x, i: scatter(dy, x, *options, i), [dy, x, indices])

    def torch_form(self) -> TorchForm:
        x, dy = (self._laid_out(self.random(shape)) for shape in self._shapes())
        return self._backward_form(x, dy) if self.is_backward else self._forward_form(x)

    def _attributes(self) -> dict[str, object]:
        kernel, stride, pad = map(tuple, self._window())
        spatial = "DHW"[-len(kernel) :]
        layout = f"N{spatial}C" if self.channels_last else f"NC{spatial}"
        common: dict[str, object] = {"pool_type": self.layer.kind, "layout": layout}
        if self.layer.kernel is None:
            return common | {"global_pool": "true"}
        return common | {"kernel": kernel, "stride": stride, "pad": pad}

    def trial(self, bridge: ctypes.CDLL) -> Trial:
        def node(op: str, inputs: list[torch.Tensor], outputs: list[torch.Tensor | None]) -> Node:
            def dense(tensor: torch.Tensor) -> torch.Tensor:
                return tensor if tensor.dim() == 1 else self._in_memory_order(tensor)

            results = [None if output is None else dense(output) for output in outputs]
            return Node(bridge, op, self._attributes(), [dense(i) for i in inputs], results)

        form = self.torch_form()
        dx, y = (self._laid_out(self.poisoned(shape)) for shape in self._shapes())
        dy, x = form.arguments[:2] if self.is_backward else (y, form.arguments[0])
        is_max = self.layer.kind == "max"
        tensors = (x, torch.empty_like(y), dy, torch.empty_like(dx))
        cudnn = CudnnPooling(is_max, self._window(), tensors)
        if not self.is_backward:
            return Trial(node("Pooling", [x], [y]), y, form, [x, y], {"cuDNN": cudnn.forward})
        cudnn.forward()
        peers: dict[str, Work] = {"cuDNN": cudnn.backward}
        if not is_max:
            return Trial(node("PoolingBackward", [dy, x], [dx]), dx, form, [dy, dx], peers)
        workspace = torch.empty(y.numel(), dtype=torch.uint8, device="cuda")
        node("Pooling", [x], [y, None, workspace])
        backward = node("MaxPoolingBackward", [dy, x, workspace], [dx])
        return Trial(backward, dx, form, [dy, workspace, dx], peers)


def pooling_cases(dtype: torch.dtype, is_large: bool) -> Iterator[Case]:
    for name, layer in LAYERS.items():
        if is_large and name == "ResNet stem, batch":
            continue  # It would be "ResNet stem" again.
        for channels_last, is_backward in itertools.product((False, True), repeat=2):
            yield PoolingCase("pooling", name, dtype, is_large, layer, channels_last, is_backward)
