"""Optical flow between two decoded pictures, followed along the pictures in between.

A flow is 2×H×W, across and down, in pixels. It points from a place to where its content came from.
"""

import torch
from torch import Tensor
from torch.nn import functional

from wherewhat.editing.filters import blurred, pixel_centres, resampled, size_of, slopes, within

_SIDE = 64
_BACKGROUND_SIGMA = 3.0
_WINDOW_SIGMA = 2.0
# Where a window holds no edge, those in a wider one decide, so that a surface moves as a whole.
_WIDE_SIGMA, _WIDE_WEIGHT = 5.0, 0.15
_SMOOTHING_SIGMA = 1.5
# Squared slopes and contrasts below these are noise.
_FLAT = 1e-4
_FAINT = 1e-4
_LONGEST_STEP = 1.5


def optical_flow(images: Tensor, known: Tensor | None = None) -> Tensor:
    """The flow from the last of K×C×H×W images back to the first.

    `known` holds the flows from the last image to each earlier one, as far as the model knows
    them. Only the motion that they leave is estimated.
    """
    if known is not None:
        known = blurred(known, _SMOOTHING_SIGMA * images.shape[-1] / _SIDE)
        rest = optical_flow(torch.stack([*map(warped, images[:-1], known), images[-1]]))
        return rest + warped(known[0], rest)
    small = within(images, _SIDE)
    flow = small.new_zeros(2, *small.shape[-2:])
    for step in _step_flows(small - blurred(small, _BACKGROUND_SIGMA)):
        flow = step + warped(flow, step)
    scale = size_of(images) / size_of(flow)
    return resampled(blurred(flow, _SMOOTHING_SIGMA), *images.shape[-2:]) * scale


def warped(image: Tensor, flow: Tensor, padding: str = "border") -> Tensor:
    """C×H×W: the image at each place plus its flow."""
    moved = sampled(image, pixel_centres(*flow.shape[1:]) + flow, padding)
    return torch.where(flow.any(0), moved, image)


def sampled(image: Tensor, points: Tensor, padding: str = "border", fast: bool = False) -> Tensor:
    """C×h×w: the image at 2×h×w points. It is bicubic, or bilinear if `fast`."""
    height, width = image.shape[-2:]
    grid = torch.stack([points[0] * (2 / width) - 1, points[1] * (2 / height) - 1], dim=-1)
    mode = "bilinear" if fast else "bicubic"
    return functional.grid_sample(image[None], grid[None], mode, padding, False)[0]


def _step_flows(edges: Tensor) -> Tensor:
    """Lucas-Kanade between neighbours: next − this ≈ slope · flow + gain · this, in each window.

    Without the gain, an edge that only changes its contrast would seem to move.
    """
    middle = (edges[1:] + edges[:-1]) / 2
    change = edges[1:] - edges[:-1]
    terms = torch.stack([*slopes(middle), change])
    with_middle = blurred(terms * middle, _WINDOW_SIGMA)
    contrast = blurred(middle.square(), _WINDOW_SIGMA) + _FAINT

    def product(i: int, j: int) -> Tensor:
        explained = (with_middle[i] * with_middle[j] / contrast).mean(1)
        near = blurred((terms[i] * terms[j]).mean(1), _WINDOW_SIGMA) - explained
        return near + _WIDE_WEIGHT * blurred(near, _WIDE_SIGMA)

    xx = product(0, 0) + _FLAT
    yy = product(1, 1) + _FLAT
    xy = product(0, 1)
    xt, yt = product(0, 2), product(1, 2)
    flows = torch.stack([yy * xt - xy * yt, xx * yt - xy * xt], 1) / (xx * yy - xy**2)[:, None]
    return flows.clamp(-_LONGEST_STEP, _LONGEST_STEP)
