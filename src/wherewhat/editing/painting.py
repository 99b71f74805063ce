"""Carrying a change out on a photograph's own samples, a strip at a time."""

import math
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from wherewhat.editing.backdrop import subject_share
from wherewhat.editing.change import Change, paled
from wherewhat.editing.filters import cubic_weights, smoothstep
from wherewhat.editing.frames import Edges
from wherewhat.editing.motion import warped
from wherewhat.editing.samples import Samples, luma

# Where the picture goes on beyond the box, the change fades over this share of the box's side.
# A plain backdrop already keeps the change off the box's edges.
_FADE, _FADE_ON_BACKDROP = 1 / 6, 1 / 50
_PIXELS_AT_ONCE = 2**20


def painted(samples: Samples, change: Change, edges: Edges, box: Edges) -> Samples:
    """The samples after the change, which lies within `edges`. Only those in `box` may differ."""
    maps = change.maps(samples.converted)
    active = maps.abs().amax(0) > 0
    height, width = samples.values.shape[:2]
    fade = _FADE if change.backdrop is None else _FADE_ON_BACKDROP
    columns, across = _spread(active.any(0), edges[::2], box[::2], width, fade)
    rows, down = _spread(active.any(1), edges[1::2], box[1::2], height, fade)
    maps[0] *= (edges[2] - edges[0]) / maps.shape[2]
    maps[1] *= (edges[3] - edges[1]) / maps.shape[1]
    if not (rows and columns):
        return samples
    result = samples.values.copy()
    reach = math.ceil(2 * maps[:2].abs().max()) + 2
    moves_outline = samples.is_cut_out
    backdrop = None if change.backdrop is None else samples.converted(change.backdrop)
    strip = max(_PIXELS_AT_ONCE // len(columns), 1)
    for start in range(0, len(rows), strip):
        some = rows[start : start + strip]
        part = np.s_[some.start : some.stop, columns.start : columns.stop]
        enlarged = down[start : start + strip] @ maps @ across.T
        flow, paling, extra_gain, offset = enlarged[:2], enlarged[2], *enlarged[3:].chunk(2)
        left, top = max(columns.start - reach, 0), max(some.start - reach, 0)
        source = samples.flat(np.s_[top : some.stop + reach, left : columns.stop + reach])
        before = samples.flat(part)
        moved = before.clone()
        if flow.any():
            origin = (columns.start - left, some.start - top)
            moved = torch.where((flow != 0).any(0), warped(source, flow, origin), before)
        colours = paled(moved[: samples.colours], paling)
        scaled = luma(colours) if len(offset) < len(colours) else colours
        share = (
            torch.ones(()) if backdrop is None else subject_share(before[: len(colours)], backdrop)
        )
        moved[: samples.colours].lerp_(colours + extra_gain * scaled + offset, share)
        if not moves_outline:
            moved[samples.colours :] = before[samples.colours :]
        changed = (enlarged != 0).any(0).numpy()[..., None]
        np.copyto(result[part], samples.unflat(moved, part), where=changed)
    return replace(samples, values=result)


def _spread(
    active: Tensor, edges: tuple[float, ...], box: tuple[float, ...], length: int, share: float
) -> tuple[range, Tensor]:
    """Along one axis: the pixels that may change, and their weights on the model's pixels."""
    pixels = torch.arange(length)
    weights = cubic_weights(pixels, edges[0], edges[1], len(active))
    start, end, fade = box[0], box[1], (box[1] - box[0]) * share
    if start > 0.5:
        weights *= smoothstep(pixels + 0.5, start, start + fade)[:, None]
    if end < length - 0.5:
        weights *= smoothstep(pixels + 0.5, end, end - fade)[:, None]
    reached = pixels[(weights[:, active] != 0).any(1)].tolist()
    span = range(reached[0], reached[-1] + 1) if reached else range(0)
    return span, weights[span.start : span.stop]
