"""The shift, zoom and turn that bring one picture onto another (Lucas and Kanade 1981)."""

import torch
from torch import Tensor

from wherewhat.editing.filters import blurred, pixel_centres, size_of, slopes, within
from wherewhat.editing.fit import middle_weights
from wherewhat.editing.motion import sampled

_SIDE, _SIGMAS, _STEPS = 64, (2.0, 1.0), 8
_FLAT, _DAMPING = 2e-4, 1e-3


def similarity(image: Tensor, target: Tensor) -> tuple[Tensor, float, float]:
    """The part of the image that looks like the target, both C×H×W.

    It is given by its shift across and down in shares of the width, its width as a share, and its
    clockwise tilt in degrees. The middle counts most, since outlines vary more than eyes do.
    """
    image, target = within(image, _SIDE), within(target, _SIDE)
    points, width = pixel_centres(*image.shape[1:]), image.shape[2]
    x, y = points - size_of(image) / 2
    one, zero = torch.full_like(x, width), torch.zeros_like(x)
    motions = torch.stack([one, zero, zero, one, x, y, -y, x]).unflatten(0, (4, 2))
    weights, amounts = middle_weights(*x.shape) ** 3, torch.zeros(4)
    for sigma in _SIGMAS:
        moving, fixed = _band(image, sigma), _band(target, sigma)
        for _ in range(_STEPS):
            moved = sampled(moving, points + torch.tensordot(amounts, motions, 1), fast=True)
            gradient = torch.cat(slopes((moved + fixed) / 2))
            jacobian = ((motions * gradient).sum(1) * weights).flatten(1)
            residual = ((fixed - moved) * weights).flatten()
            normal = jacobian @ jacobian.T + _DAMPING * torch.eye(4)
            amounts = amounts + torch.linalg.solve(normal, jacobian @ residual)
    zoom = torch.complex(1 + amounts[2], amounts[3])
    return amounts[:2], float(zoom.abs()), float(zoom.angle().rad2deg())


def _band(image: Tensor, sigma: float) -> Tensor:
    """In units of the contrast nearby, so that a soft picture can be matched with a crisp one."""
    grey = image.mean(0, True)
    band = blurred(grey, sigma) - blurred(grey, 2.5 * sigma)
    return band * (blurred(band.square(), 4 * sigma) + _FLAT).rsqrt()
