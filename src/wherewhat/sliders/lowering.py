"""Torch's larger operations, written with the few that a recording knows.

Each has the name and the arguments of the ATen operation that it stands for. The recorder takes
all others apart with torch's own decompositions. For these, torch has none that a page can run.
"""

import functools
import itertools
import math
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

Sizes = Sequence[int]


def _mm(a: Tensor, b: Tensor) -> Tensor:
    return torch.bmm(a[None], b[None])[0]


def _convolution(
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    stride: Sizes,
    padding: Sizes,
    dilation: Sizes,
    transposed: bool,
    extra: Sizes,
    groups: int,
) -> Tensor:
    if x.ndim != 4 or len(x) != 1:
        return NotImplemented
    stride, padding, dilation, extra = ((*s, *s)[:2] for s in (stride, padding, dilation, extra))
    spans = [step * (taps - 1) + 1 for step, taps in zip(dilation, weight.shape[2:], strict=True)]
    if transposed:
        sizes = [s * (n - 1) + k for s, n, k in zip(stride, x.shape[2:], spans, strict=True)]
        y = x.new_zeros(groups * weight.shape[1], sizes[0] + extra[0], sizes[1] + extra[1])
        patches = weight.reshape(groups, -1, weight[0].numel()).mT @ x.reshape(
            groups, -1, x[0, 0].numel()
        )
        patches = patches.view(len(y), *weight.shape[2:], *x.shape[2:])
        targets = _windows(y, spans, stride, dilation)[:, : x.shape[2], : x.shape[3]]
        for row, column in itertools.product(*map(range, weight.shape[2:])):
            targets[..., row, column].add_(patches[:, row, column])
        y = y[:, padding[0] : y.shape[1] - padding[0], padding[1] : y.shape[2] - padding[1]]
    else:
        windows = _windows(x[0], spans, stride, dilation, padding)
        patches = windows.unflatten(0, (groups, -1)).permute(0, 2, 3, 1, 4, 5)
        y = weight.reshape(groups, -1, weight[0].numel()) @ patches.flatten(3).flatten(1, 2).mT
        y = y.view(-1, *windows.shape[1:3])
    return (y if bias is None else y + bias[:, None, None])[None].contiguous()


def _windows(
    x: Tensor, spans: Sizes, stride: Sizes, dilation: Sizes, padding: Sizes = (0, 0)
) -> Tensor:
    """C×H×W as C×H′×W′×K×L: what a kernel covers at each position. Without padding, a view."""
    if any(padding):
        x = functional.pad(x, [padding[1]] * 2 + [padding[0]] * 2)
    windows = x.unfold(1, spans[0], stride[0]).unfold(2, spans[1], stride[1])
    return windows[..., :: dilation[0], :: dilation[1]]


def _average_pool(
    x: Tensor,
    kernel: Sizes,
    stride: Sizes = (),
    padding: Sizes = (0,),
    ceil_mode: bool = False,
    count_padding: bool = True,
    divisor: int | None = None,
) -> Tensor:
    if ceil_mode:
        return NotImplemented
    kernel, stride, padding = ((*s, *s)[:2] for s in (kernel, stride or kernel, padding))

    def sums(planes: Tensor) -> Tensor:
        return _windows(planes, kernel, stride, (1, 1), padding).sum([3, 4])

    totals = sums(x.reshape(-1, *x.shape[-2:]))
    counts = math.prod(kernel) if count_padding else sums(x.new_ones(1, *x.shape[-2:]))
    return (totals / (divisor or counts)).contiguous().view(*x.shape[:-2], *totals.shape[1:])


def _rounded_quotient(a: Tensor, b: Any, rounding_mode: str) -> Tensor:
    rest = a.remainder(b) if rounding_mode == "floor" else a.fmod(b)
    return ((a - rest) / b).round().to(rest.dtype)


def _bitwise_not(x: Tensor) -> Tensor:
    return x.logical_not() if x.dtype == torch.bool else -x - 1


def _cat(parts: Sequence[Tensor], dim: int = 0) -> Tensor:
    parts = [part for part in parts if part.numel()]
    sizes = list(parts[0].shape)
    sizes[dim] = sum(part.shape[dim] for part in parts)
    kind = functools.reduce(torch.promote_types, [part.dtype for part in parts])
    whole = parts[0].new_zeros(sizes, dtype=kind)
    for room, part in zip(whole.split([p.shape[dim] for p in parts], dim), parts, strict=True):
        room.copy_(part)
    return whole


def _index(x: Tensor, indices: Sequence[Tensor | None]) -> Tensor:
    given = {axis: index for axis, index in enumerate(indices) if index is not None}
    first, last = min(given), max(given)
    if len(given) != last - first + 1 or any(i.dtype == torch.bool for i in given.values()):
        return NotImplemented
    flat = torch.zeros((), dtype=torch.long, device=x.device)
    for axis, index in given.items():
        flat = flat * x.shape[axis] + index % x.shape[axis]
    source = x.flatten(first, last)
    along, sizes = [1] * source.ndim, list(source.shape)
    along[first] = sizes[first] = flat.numel()
    taken = source.gather(first, flat.reshape(along).expand(sizes))
    return taken.view(*x.shape[:first], *flat.shape, *x.shape[last + 1 :])


def _flip(x: Tensor, dims: Sizes) -> Tensor:
    for dim in dims:
        x = x.index_select(dim, torch.arange(x.shape[dim] - 1, -1, -1, device=x.device))
    return x


def _clamp(x: Tensor, min: Any = None, max: Any = None) -> Tensor:
    """Torch's own takes ten times the steps, to pass NaN on."""
    if min is not None:
        x = x.maximum(torch.as_tensor(min, device=x.device))
    return x if max is None else x.minimum(torch.as_tensor(max, device=x.device))


def _var(
    x: Tensor, dim: Sizes | None = None, correction: float | None = None, keepdim: bool = False
) -> Tensor:
    axes = list(dim or range(x.ndim))
    total = (x - x.mean(axes, True)).square().sum(axes, keepdim)
    return total / (x.numel() / total.numel() - (1 if correction is None else correction))


LOWERINGS: dict[str, Callable[..., Any]] = {
    "mm": _mm,
    "convolution": _convolution,
    "avg_pool2d": _average_pool,
    "div": _rounded_quotient,
    "bitwise_not": _bitwise_not,
    "cat": _cat,
    "index": _index,
    "flip": _flip,
    "clamp": _clamp,
    "var": _var,
}
