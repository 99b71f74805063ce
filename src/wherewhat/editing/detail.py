"""The last stage of an edit: detail beyond the model's resolution, where the content is new."""

import math
from dataclasses import replace

import torch
from PIL import Image
from torch import Tensor

from wherewhat.editing.change import Maps
from wherewhat.editing.filters import cubic_weights, resampled, smoothstep
from wherewhat.editing.frames import Edges
from wherewhat.editing.rendering import rendered
from wherewhat.editing.samples import Samples
from wherewhat.editing.sharpening import sharpened
from wherewhat.editing.texture import texture
from wherewhat.imagefiles.raster import Raster

_NOT_ENLARGED, _ENLARGED = 1.2, 2.2
# In the model's pixels: what the filters need around a place, and how far texture may come from.
_CONTEXT, _REACH = 3, 36
# These bound time and memory. Beyond them, detail is made at a lower resolution and enlarged.
_LARGEST_ZOOM_FOR_EDGES, _MOST_PIXELS = 4, 2**22


def detailed(
    before: Samples,
    after: Raster,
    replaced: Tensor,
    edges: Edges,
    zoom: float,
    mask: Image.Image | None = None,
) -> Raster:
    """`after`, which is an edit of `before`, with crisp edges and the photograph's texture.

    replaced: a map that covers `edges`, from 0 where the photograph's own detail remains to 1.
    zoom: the photograph's pixels in one of the model's.
    """
    replaced = replaced * smoothstep(torch.tensor(zoom), _NOT_ENLARGED, _ENLARGED)
    if after is before.raster or not replaced.any():
        return after
    rows, columns = _around(replaced, edges, _CONTEXT * zoom, after.size)
    nearby = _around(replaced, edges, _REACH * zoom, after.size)
    if min(len(rows), len(columns)) < _CONTEXT * zoom:
        return after
    step = math.ceil((math.prod(map(len, nearby)) / _MOST_PIXELS) ** 0.5)
    samples = replace(before, raster=after)
    image = samples.flat(_sliced([rows, columns], step))[: samples.colours]
    example = before.flat(_sliced(nearby, step))[: samples.colours]
    down = cubic_weights(torch.tensor(rows[::step]), *edges[1::2], replaced.shape[0])
    across = cubic_weights(torch.tensor(columns[::step]), *edges[::2], replaced.shape[1])
    share = (down @ replaced @ across.T).clamp(0, 1)

    added = share * _edge_change(image, zoom / step)
    added += texture(image + added, share, example, zoom / step)
    unchanged = torch.zeros_like(added)
    maps = Maps(torch.zeros(2, *share.shape), unchanged[:1], unchanged[:1], unchanged, added)
    left, top = (span.start + (1 - step) / 2 for span in (columns, rows))
    covered = (left, top, left + step * share.shape[1], top + step * share.shape[0])
    return rendered(samples, torch.cat(maps), covered, mask=mask)


def _edge_change(image: Tensor, zoom: float) -> Tensor:
    scale = min(_LARGEST_ZOOM_FOR_EDGES / zoom, 1)
    small = resampled(image, *(round(scale * length) for length in image.shape[1:]))
    return resampled(sharpened(small, scale * zoom) - small, *image.shape[1:])


def _around(share: Tensor, edges: Edges, margin: float, size: tuple[int, int]) -> list[range]:
    """The photograph's rows and columns that are within the margin of where `share` is not 0."""
    spans = []
    for active, (start, end), length in zip(
        (share.any(1), share.any(0)), (edges[1::2], edges[::2]), size[::-1], strict=True
    ):
        cells, cell = active.nonzero(), (end - start) / len(active)
        first, last = start + cell * int(cells[0]), start + cell * int(cells[-1] + 1)
        spans.append(range(max(round(first - margin), 0), min(round(last + margin), length)))
    return spans


def _sliced(spans: list[range], step: int) -> tuple[slice, ...]:
    return tuple(slice(span.start, span.stop, step) for span in spans)
