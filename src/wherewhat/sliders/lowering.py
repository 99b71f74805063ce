"""Torch's larger operations, written with the few that a recording knows.

Each has the name and the arguments of the ATen operation that it stands for.
"""

import functools
import itertools
import math
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor

Sizes = Sequence[int]

LOWERINGS: dict[str, Callable[..., Any]] = {}


def _lowers(*names: str) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    def register(function: Callable[..., Any]) -> Callable[..., Any]:
        LOWERINGS.update(dict.fromkeys(names, function))
        return function

    return register


@_lowers("mm")
def _mm(a: Tensor, b: Tensor) -> Tensor:
    return torch.bmm(a[None], b[None])[0]


@_lowers("addmm", "baddbmm")
def _add_product(x: Tensor, a: Tensor, b: Tensor, beta: float = 1, alpha: float = 1) -> Tensor:
    return torch.add(x * beta, a @ b, alpha=alpha).contiguous()


@_lowers("convolution")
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
        padded = _constant_pad(x[0], [padding[1]] * 2 + [padding[0]] * 2)
        windows = _windows(padded, spans, stride, dilation)
        patches = windows.unflatten(0, (groups, -1)).permute(0, 2, 3, 1, 4, 5)
        y = weight.reshape(groups, -1, weight[0].numel()) @ patches.flatten(3).flatten(1, 2).mT
        y = y.view(-1, *windows.shape[1:3])
    return (y if bias is None else y + bias[:, None, None])[None].contiguous()


def _windows(x: Tensor, spans: Sizes, stride: Sizes, dilation: Sizes) -> Tensor:
    """C×H×W as a view C×H′×W′×K×L of what a kernel covers at each position."""
    windows = x.unfold(1, spans[0], stride[0]).unfold(2, spans[1], stride[1])
    return windows[..., :: dilation[0], :: dilation[1]]


@_lowers("avg_pool2d")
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
        padded = _constant_pad(planes, [padding[1]] * 2 + [padding[0]] * 2)
        return _windows(padded, kernel, stride, (1, 1)).sum([3, 4])

    totals = sums(x.reshape(-1, *x.shape[-2:]))
    counts = math.prod(kernel) if count_padding else sums(x.new_ones(1, *x.shape[-2:]))
    return (totals / (divisor or counts)).contiguous().view(*x.shape[:-2], *totals.shape[1:])


@_lowers("div", "floor_divide")
def _rounded_quotient(a: Tensor, b: Any, rounding_mode: str = "floor") -> Tensor:
    rest = a.remainder(b) if rounding_mode == "floor" else a.fmod(b)
    return ((a - rest) / b).round().to(rest.dtype)


@_lowers("bitwise_not")
def _bitwise_not(x: Tensor) -> Tensor:
    return x.logical_not() if x.dtype == torch.bool else -x - 1


@_lowers("constant_pad_nd")
def _constant_pad(x: Tensor, margins: Sizes, value: float = 0) -> Tensor:
    sizes, inner = list(x.shape), [slice(None)] * x.ndim
    for back, (before, after) in enumerate(zip(margins[::2], margins[1::2], strict=True), 1):
        sizes[-back] += before + after
        x = x.narrow(-back, max(-before, 0), x.shape[-back] + min(before, 0) + min(after, 0))
        inner[-back] = slice(max(before, 0), max(before, 0) + x.shape[-back])
    padded = x.new_full(sizes, value)
    padded[tuple(inner)].copy_(x)
    return padded


@_lowers("cat")
def _cat(parts: Sequence[Tensor], dim: int = 0) -> Tensor:
    parts = [part for part in parts if part.numel()]
    sizes = list(parts[0].shape)
    sizes[dim] = sum(part.shape[dim] for part in parts)
    kind = functools.reduce(torch.promote_types, [part.dtype for part in parts])
    whole = parts[0].new_zeros(sizes, dtype=kind)
    for room, part in zip(whole.split([p.shape[dim] for p in parts], dim), parts, strict=True):
        room.copy_(part)
    return whole


@_lowers("index", "_unsafe_index")
def _index(x: Tensor, indices: Sequence[Tensor | None]) -> Tensor:
    given = {axis: index for axis, index in enumerate(indices) if index is not None}
    first, last = min(given), max(given)
    if len(given) != last - first + 1 or any(i.dtype == torch.bool for i in given.values()):
        return NotImplemented
    flat = torch.zeros((), dtype=torch.long, device=x.device)
    for axis, index in given.items():
        flat = flat * x.shape[axis] + index % x.shape[axis]
    taken = _index_select(x.flatten(first, last), first, flat.flatten())
    return taken.view(*x.shape[:first], *flat.shape, *x.shape[last + 1 :])


@_lowers("index_select")
def _index_select(x: Tensor, dim: int, index: Tensor) -> Tensor:
    along, sizes = [1] * x.ndim, list(x.shape)
    along[dim] = sizes[dim] = index.numel()
    return x.gather(dim, index.view(along).expand(sizes))


@_lowers("flip")
def _flip(x: Tensor, dims: Sizes) -> Tensor:
    for dim in dims:
        x = _index_select(x, dim, torch.arange(x.shape[dim] - 1, -1, -1, device=x.device))
    return x


@_lowers("repeat")
def _repeat(x: Tensor, counts: Sizes) -> Tensor:
    sizes = [1] * (len(counts) - x.ndim) + list(x.shape)
    spaced = x.reshape([n for size in sizes for n in (1, size)])
    tiled = spaced.expand([n for pair in zip(counts, sizes, strict=True) for n in pair])
    return tiled.contiguous().view([a * b for a, b in zip(counts, sizes, strict=True)])


@_lowers("clamp", "hardtanh", "clamp_min")
def _clamp(x: Tensor, min: Any = None, max: Any = None) -> Tensor:
    if min is not None:
        x = x.maximum(torch.as_tensor(min, device=x.device))
    return x if max is None else x.minimum(torch.as_tensor(max, device=x.device))


@_lowers("clamp_max")
def _clamp_max(x: Tensor, max: Any) -> Tensor:
    return _clamp(x, None, max)


@_lowers("addcmul")
def _addcmul(x: Tensor, a: Tensor, b: Tensor, value: float = 1) -> Tensor:
    return torch.add(x, a * b, alpha=value)


@_lowers("lerp")
def _lerp(start: Tensor, end: Tensor, share: Any) -> Tensor:
    return start + (end - start) * share


@_lowers("mean")
def _mean(x: Tensor, dim: Sizes | None = None, keepdim: bool = False, dtype: Any = None) -> Tensor:
    total = x.sum(list(dim or ()), keepdim)
    return total * (total.numel() / x.numel())


@_lowers("var")
def _var(
    x: Tensor, dim: Sizes | None = None, correction: float | None = None, keepdim: bool = False
) -> Tensor:
    total = (x - _mean(x, dim, True)).square().sum(list(dim or ()), keepdim)
    return total / (x.numel() / total.numel() - (1 if correction is None else correction))


@_lowers("_softmax")
def _softmax(x: Tensor, dim: int, _widen: bool) -> Tensor:
    weights = (x - x.amax(dim, True)).exp()
    return weights / weights.sum(dim, True)


@_lowers("native_group_norm")
def _group_norm(
    x: Tensor, scale: Tensor | None, shift: Tensor | None, *sizes: Any
) -> tuple[Tensor, Tensor, Tensor]:
    count, _, _, groups, epsilon = sizes
    normalized, mean, gain = _normalized(x.reshape(count * groups, -1), epsilon)
    return _by_channel(normalized.view(x.shape), scale, shift), mean, gain


@_lowers("native_layer_norm")
def _layer_norm(
    x: Tensor, shape: Sizes, scale: Tensor | None, shift: Tensor | None, epsilon: float
) -> tuple[Tensor, Tensor, Tensor]:
    normalized, mean, gain = _normalized(x.reshape(-1, math.prod(shape)), epsilon)
    flat = (None if part is None else part.flatten() for part in (scale, shift))
    return _by_channel(normalized, *flat).view(x.shape), mean, gain


@_lowers("native_batch_norm")
def _batch_norm(
    x: Tensor, scale: Tensor | None, shift: Tensor | None, mean: Tensor, variance: Tensor, *how: Any
) -> tuple[Tensor, Tensor, Tensor]:
    from_batch, _, epsilon = how
    if from_batch:  # as instance norm is, too
        channels = x.transpose(0, 1)
        normalized, mean, gain = _normalized(channels.flatten(1), epsilon)
        normalized = normalized.view(channels.shape).transpose(0, 1)
    else:
        gain = (variance + epsilon).rsqrt()
        normalized = _by_channel(x, gain, -mean * gain)
    return _by_channel(normalized, scale, shift), mean, gain


def _normalized(rows: Tensor, epsilon: float) -> tuple[Tensor, Tensor, Tensor]:
    mean = rows.mean(1, True)
    centred = rows - mean
    gain = ((centred * centred).mean(1, True) + epsilon).rsqrt()
    return (centred * gain).contiguous(), mean, gain


def _by_channel(x: Tensor, scale: Tensor | None, shift: Tensor | None) -> Tensor:
    along = (-1, *[1] * (x.ndim - 2))
    x = x if scale is None else x * scale.view(along)
    return x if shift is None else x + shift.view(along)
