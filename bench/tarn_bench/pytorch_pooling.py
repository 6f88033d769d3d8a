"""Pooling as a PyTorch user would write it: one call if there is one, and otherwise a few."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial

import torch
from torch.nn import functional

from tarn_bench.task import Pooling

Function = Callable[..., torch.Tensor]


def with_two_axes(pooling: Pooling) -> Pooling:
    """PyTorch has no channels-last kernels for one axis, so a signal becomes a flat image."""
    if len(pooling.kernel) > 1:
        return pooling
    return replace(
        pooling,
        input=[*pooling.input[:2], 1, pooling.input[2]],
        output=[*pooling.output[:2], 1, pooling.output[2]],
        kernel=[1, *pooling.kernel],
        stride=[1, *pooling.stride],
        dilation=[1, *pooling.dilation],
        pad_begin=[0, *pooling.pad_begin],
        pad_end=[0, *pooling.pad_end],
        overhang=[0, *pooling.overhang],
    )


def builtin(name: str, pooling: Pooling, **options: object) -> Function:
    return partial(getattr(functional, f"{name}{len(pooling.kernel)}d"), **options)


def is_ceil_mode_enough(pooling: Pooling) -> bool:
    """It acts on all axes or none, and drops a last window that starts past the input."""
    if not any(pooling.overhang):
        return True
    for axis, (size, count) in enumerate(zip(pooling.input[2:], pooling.output[2:], strict=True)):
        stride, pad = pooling.stride[axis], pooling.pad_begin[axis]
        span = size + 2 * pad - pooling.dilation[axis] * (pooling.kernel[axis] - 1) - 1
        if count != min(math.ceil(span / stride) + 1, math.ceil((size + pad) / stride)):
            return False
    return True


def sliding(name: str, pooling: Pooling, **options: object) -> Function:
    """Pads by PyTorch's own options if they can say it, and otherwise with a padded copy."""
    pool = builtin(name, pooling, kernel_size=pooling.kernel, stride=pooling.stride, **options)
    if pooling.pad_begin == pooling.pad_end and is_ceil_mode_enough(pooling):
        return partial(pool, padding=pooling.pad_begin, ceil_mode=any(pooling.overhang))
    return after_padding(pool, pooling, -math.inf if name == "max_pool" else 0)


def after_padding(pool: Function, pooling: Pooling, value: float) -> Function:
    sides = zip(pooling.pad_begin, pooling.pad_end, pooling.overhang, strict=True)
    pads = [pad for begin, end, more in reversed(list(sides)) for pad in (begin, end + more)]
    return (lambda x: pool(functional.pad(x, pads, value=value))) if any(pads) else pool


def window_maxima(pooling: Pooling) -> Function:
    if pooling.adaptive:
        return builtin("adaptive_max_pool", pooling, output_size=pooling.output[2:])
    return sliding("max_pool", pooling, dilation=pooling.dilation)


def window_sums(pooling: Pooling) -> Function:
    if pooling.adaptive:
        means, taps = window_means(pooling), adaptive_taps(pooling)
        return lambda x: means(x) * taps
    if max(pooling.dilation) == 1:
        return sliding("avg_pool", pooling, divisor_override=1)
    channels = pooling.input[1]
    convolve = builtin("conv", pooling, weight=torch.ones(channels, 1, *pooling.kernel))
    convolve = partial(convolve, stride=pooling.stride, dilation=pooling.dilation, groups=channels)
    return after_padding(convolve, pooling, 0)


def adaptive_taps(pooling: Pooling) -> torch.Tensor:
    taps = torch.ones(())
    for size, count in zip(pooling.input[2:], pooling.output[2:], strict=True):
        lengths = [math.ceil((i + 1) * size / count) - i * size // count for i in range(count)]
        taps = taps.unsqueeze(-1) * torch.tensor(lengths)
    return taps


def divisors(pooling: Pooling) -> torch.Tensor:
    """The sums of a plane of ones, which takes in the padding if that counts."""
    plane = pooling.input[2:]
    if pooling.count_include_pad:
        plane = list(map(sum, zip(plane, pooling.pad_begin, pooling.pad_end, strict=True)))
        pooling = replace(pooling, pad_begin=[0] * len(plane), pad_end=[0] * len(plane))
    return window_sums(replace(pooling, input=[1, 1, *plane]))(torch.ones(1, 1, *plane))


def window_means(pooling: Pooling) -> Function:
    if pooling.adaptive:
        return builtin("adaptive_avg_pool", pooling, output_size=pooling.output[2:])
    copy_counts_alike = pooling.count_include_pad and not any(pooling.overhang)
    if max(pooling.dilation) == 1 and (pooling.pad_begin == pooling.pad_end or copy_counts_alike):
        return sliding("avg_pool", pooling, count_include_pad=pooling.count_include_pad)
    sums, counts = window_sums(pooling), divisors(pooling)
    return lambda x: sums(x) / counts


def window_norms(pooling: Pooling) -> Function:
    if pooling.p != 2:
        raise ValueError(f"lp is written here for p = 2 alone, but p is {pooling.p}")
    sums = window_sums(pooling)
    return lambda x: sums(x.square()).sqrt()


def pooling_functions(pooling: Pooling) -> dict[str, Function]:
    makers = {"max": window_maxima, "avg": window_means, "sum": window_sums, "lp": window_norms}
    functions = {"pool": makers[pooling.op](pooling)}
    if pooling.is_global and pooling.op == "avg":
        functions["mean"] = window_means(replace(pooling, adaptive=True))
    return functions
