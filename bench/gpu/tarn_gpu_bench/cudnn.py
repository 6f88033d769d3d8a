"""cuDNN's pooling, which PyTorch does not use, called on PyTorch's tensors."""

import ctypes
import functools
from collections.abc import Sequence

import torch

_MAX, _AVERAGE_WITH_PADDING = 0, 1
_PROPAGATE_NAN = 1
_DATA_TYPES = {torch.float32: 0, torch.float16: 2}
_ONE, _ZERO = ctypes.pointer(ctypes.c_float(1)), ctypes.pointer(ctypes.c_float(0))


@functools.cache
def _library() -> ctypes.CDLL:
    return ctypes.CDLL("libcudnn.so.9")


def _call(name: str, *arguments: object) -> None:
    status = getattr(_library(), f"cudnn{name}")(*arguments)
    if status != 0:
        raise RuntimeError(f"cudnn{name} failed with status {status}")


def _create(name: str) -> ctypes.c_void_p:
    handle = ctypes.c_void_p()
    _call(f"Create{name}", ctypes.byref(handle))
    return handle


@functools.cache
def _handle() -> ctypes.c_void_p:
    handle = _create("")
    _call("SetStream", handle, ctypes.c_void_p(torch.cuda.current_stream().cuda_stream))
    return handle


def _ints(values: Sequence[int]) -> "ctypes.Array[ctypes.c_int]":
    return (ctypes.c_int * len(values))(*values)


def _described(tensor: torch.Tensor) -> tuple[ctypes.c_void_p, ctypes.c_void_p]:
    descriptor = _create("TensorDescriptor")
    shape = (tensor.dim(), _ints(tensor.shape), _ints(tensor.stride()))
    _call("SetTensorNdDescriptor", descriptor, _DATA_TYPES[tensor.dtype], *shape)
    return descriptor, ctypes.c_void_p(tensor.data_ptr())


class CudnnPooling:
    """Writes `y`, or `dx`. The tensors are (N, C, spatial...) with any strides."""

    def __init__(
        self,
        is_max: bool,
        window: Sequence[Sequence[int]],
        tensors: tuple[torch.Tensor, torch.Tensor, torch.Tensor, torch.Tensor],
    ) -> None:
        kernel, stride, pad = map(_ints, window)
        mode = _MAX if is_max else _AVERAGE_WITH_PADDING
        self._pooling = _create("PoolingDescriptor")
        sizes = (len(kernel), kernel, pad, stride)
        _call("SetPoolingNdDescriptor", self._pooling, mode, _PROPAGATE_NAN, *sizes)
        self._tensors = tensors
        self._x, self._y, self._dy, self._dx = map(_described, tensors)

    def forward(self) -> None:
        _call("PoolingForward", _handle(), self._pooling, _ONE, *self._x, _ZERO, *self._y)

    def backward(self) -> None:
        inputs = (*self._y, *self._dy, *self._x)
        _call("PoolingBackward", _handle(), self._pooling, _ONE, *inputs, _ZERO, *self._dx)
