"""Runs Tarn's operators on PyTorch's tensors, through bridge.cc."""

import ctypes
import weakref
from collections.abc import Mapping, Sequence
from pathlib import Path

import torch


class _Buffer(ctypes.Structure):
    _fields_ = (
        ("data", ctypes.c_void_p),
        ("dtype", ctypes.c_char_p),
        ("shape", ctypes.POINTER(ctypes.c_int64)),
        ("rank", ctypes.c_size_t),
    )


class _Call(ctypes.Structure):
    _fields_ = (
        ("op", ctypes.c_char_p),
        ("attributes", ctypes.POINTER(ctypes.c_char_p)),
        ("inputs", ctypes.POINTER(_Buffer)),
        ("input_count", ctypes.c_size_t),
        ("outputs", ctypes.POINTER(_Buffer)),
        ("output_count", ctypes.c_size_t),
        ("stream", ctypes.c_void_p),
    )


def _buffer(tensor: torch.Tensor | None) -> _Buffer:
    if tensor is None:
        return _Buffer()
    assert tensor.is_contiguous()
    dtype = str(tensor.dtype).removeprefix("torch.").encode()
    shape = (ctypes.c_int64 * tensor.dim())(*tensor.shape)
    return _Buffer(tensor.data_ptr(), dtype, shape, tensor.dim())


def _check(error: bytes | None) -> None:
    if error is not None:
        raise RuntimeError(error.decode())


def load_bridge(build: Path) -> ctypes.CDLL:
    library = ctypes.CDLL(str(build / "lib" / "libgpu_bench_bridge.so"))
    for function in (library.bridge_bind, library.bridge_run, library.bridge_kernel):
        function.restype = ctypes.c_char_p
    return library


class Node:
    """An executor of one operator on the current stream. Making it runs it once."""

    def __init__(
        self,
        bridge: ctypes.CDLL,
        op: str,
        attributes: Mapping[str, object],
        inputs: Sequence[torch.Tensor],
        outputs: Sequence[torch.Tensor | None],
    ) -> None:
        texts = [str(part).encode() for pair in attributes.items() for part in pair]
        call = _Call(
            op.encode(),
            (ctypes.c_char_p * (len(texts) + 1))(*texts),
            (_Buffer * len(inputs))(*map(_buffer, inputs)),
            len(inputs),
            (_Buffer * len(outputs))(*map(_buffer, outputs)),
            len(outputs),
            torch.cuda.current_stream().cuda_stream,
        )
        self._bridge = bridge
        self._tensors = (inputs, outputs)
        self._handle = ctypes.c_void_p()
        _check(bridge.bridge_bind(ctypes.byref(call), ctypes.byref(self._handle)))
        weakref.finalize(self, bridge.bridge_free, self._handle)
        self.kernel: str = bridge.bridge_kernel(self._handle).decode()

    def __call__(self) -> None:
        _check(self._bridge.bridge_run(self._handle))
