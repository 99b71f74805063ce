"""Applying a change to a photograph's own samples, a strip at a time."""

import math
from dataclasses import replace

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from wherewhat.editing.backdrop import subject_share
from wherewhat.editing.change import Maps
from wherewhat.editing.filters import cubic_weights, luma, pair, pixel_centres
from wherewhat.editing.frames import Edges
from wherewhat.editing.motion import sampled
from wherewhat.editing.propagation import paled
from wherewhat.editing.samples import Samples
from wherewhat.imagefiles.raster import Raster

_PIXELS_AT_ONCE = 2**19


def rendered(
    samples: Samples,
    maps: Tensor,
    edges: Edges,
    backdrop: Tensor | None = None,
    mask: Image.Image | None = None,
) -> Raster:
    """The samples' raster after a change, or the same object if no pixel is reached.

    maps: the stacked `Maps`, which cover `edges`. The flow is in the samples' pixels.
    backdrop: a colour that is not recoloured.
    mask: of mode L and the samples' size. Where it is black, nothing changes.
    """
    active = (maps[:2].any(0) | maps[3:].any(0)) & (maps[2] < 1)
    limits = mask.getbbox() or (0, 0, 0, 0) if mask else (0, 0, *samples.raster.size)
    columns, across = _spread(active.any(0), edges[::2], range(*limits[::2]))
    rows, down = _spread(active.any(1), edges[1::2], range(*limits[1::2]))
    if not (rows and columns):
        return samples.raster
    result, moves_outline = samples.values.copy(), samples.is_cut_out
    backdrop = None if backdrop is None else samples.converted(backdrop)
    # As the share that changes, this map too is exactly 0 wherever nothing does.
    maps = torch.cat([maps[:2], (1 - maps[2:3]) * maps[2].any(), maps[3:]])
    is_blended = bool(maps[2].any())
    strip = max(_PIXELS_AT_ONCE // len(columns), 1)
    for start in range(0, len(rows), strip):
        some = rows[start : start + strip]
        part = np.s_[some.start : some.stop, columns.start : columns.stop]
        enlarged = down[start : start + strip] @ maps @ across.T
        flow, share, paling, extra_gain, offset = Maps.split(enlarged)
        before = samples.flat(part)
        moved = _moved(samples, before, flow, (columns.start, some.start))
        own = moved[: samples.colours]
        colours = paled(own, paling)
        scaled = luma(colours) if len(offset) < len(colours) else colours
        subject = torch.ones(()) if backdrop is None else subject_share(own, backdrop)
        own.lerp_(colours + extra_gain * scaled + offset, subject)
        if not moves_outline:
            moved[samples.colours :] = before[samples.colours :]
        if is_blended:
            moved = torch.lerp(before, moved, share.clamp(0, 1))
        if mask:
            allowed = np.array(mask.crop((columns.start, some.start, columns.stop, some.stop)))
            moved = torch.lerp(before, moved, torch.from_numpy(allowed) / 255)
        changed = (moved != before).any(0).numpy()[..., None]
        np.copyto(result[part], samples.unflat(moved, part), where=changed)
    return replace(samples.raster, values=result)


def _moved(samples: Samples, before: Tensor, flow: Tensor, corner: tuple[int, int]) -> Tensor:
    """A copy of the strip `before`, with each pixel taken from where the flow points."""
    if not flow.any():
        return before.clone()
    points = pixel_centres(*flow.shape[1:]) + flow + pair(*corner)
    (left, right), (top, bottom) = (
        (min(max(math.floor(along.min()) - 2, 0), length - 1), max(math.ceil(along.max()) + 2, 1))
        for along, length in zip(points, samples.raster.size, strict=True)
    )
    source = samples.flat(np.s_[top:bottom, left:right])
    points -= pair(left, top)
    return torch.where(flow.any(0), sampled(source, points), before)


def _spread(active: Tensor, edges: tuple[float, ...], allowed: range) -> tuple[range, Tensor]:
    """Along one axis: the pixels that may change, and their weights on the maps' pixels."""
    pixels = torch.arange(allowed.start, allowed.stop)
    pixels = pixels[(pixels + 0.5 > edges[0]) & (pixels + 0.5 < edges[1])]
    weights = cubic_weights(pixels, edges[0], edges[1], len(active))
    if not (reached := weights[:, active].any(1).nonzero()[:, 0].tolist()):
        return range(0), weights
    first, last = reached[0], reached[-1]
    return range(pixels[first], pixels[last] + 1), weights[first : last + 1]
