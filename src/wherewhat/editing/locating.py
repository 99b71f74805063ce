"""Finding the place and scale at which a model fits a photograph best.

Drawing every box would take minutes. So the mean edges of the model's own samples are slid over
the photograph at each scale, the model draws the best matches, and the best of those are nudged.
"""

import itertools

import numpy as np
import torch
from PIL import Image
from torch import Tensor
from torch.nn import functional

from wherewhat.data import Preprocessing
from wherewhat.data.dataset import to_images
from wherewhat.data.fitting import Box
from wherewhat.editing.fit import Fitter, edge_features, middle_weights
from wherewhat.editing.frames import rounded

_SCALE_STEP = 1.12
# The smallest box: a share of the largest that the photograph holds, and a width in pixels.
_SMALLEST_SHARE, _FEWEST_PIXELS = 1 / 8, 48
_MOST_PIXELS = 2**20
_DRAWN, _NUDGED = 56, 3
_NUDGES = (0.04, 0.025, 0.015)
# There are more small boxes than large ones, so more of them fit by chance.
_SIZE_WEIGHT = 0.12
_SAME_PLACE = 0.75


class Locator:
    """Boxes are rows of left, top, right and bottom, with the model's proportions."""

    def __init__(self, fitter: Fitter, to: Preprocessing) -> None:
        self._fitter, self._to = fitter, to
        self._template = fitter.template * middle_weights(*fitter.template.shape[1:])

    def search(self, picture: Image.Image) -> Box:
        factor = max(int((picture.width * picture.height / _MOST_PIXELS) ** 0.5), 1)
        width, height = (max(side // factor, 1) * factor for side in picture.size)
        small = picture.reduce(
            factor, (0, 0, min(width, picture.width), min(height, picture.height))
        )
        small = small.convert("L" if self._to.channels == 1 else "RGB")
        boxes = self._matches(small)
        boxes = boxes[self._fits(small, boxes).argsort(descending=True)[:_NUDGED]]
        for step in _NUDGES:
            tried = _nudged(boxes, step, small.size)
            fits, best = self._fits(small, tried.flatten(0, 1)).view(len(boxes), -1).max(1)
            boxes = tried[torch.arange(len(boxes)), best]
        return rounded((boxes[fits.argmax()] * factor).tolist())

    def _matches(self, picture: Image.Image) -> Tensor:
        """The boxes whose edges are most like the template's, no two in one place."""
        rows, columns = self._template.shape[1:]
        largest = min(picture.width / columns, picture.height / rows)
        smallest = min(
            max(largest * _SMALLEST_SHARE, min(_FEWEST_PIXELS, self._to.size[0]) / columns), largest
        )
        count = 1 + round(np.log(largest / smallest) / np.log(_SCALE_STEP))
        found, grey = [], picture.convert("L")
        for scale in np.geomspace(largest, smallest, count):
            size = [round(side / scale) for side in picture.size]
            level = np.asarray(grey.resize((size[0], size[1]), Image.Resampling.BILINEAR))
            scores = _correlation(
                edge_features(to_images(level[None, ..., None]))[0], self._template
            )
            y, x = (scores == functional.max_pool2d(scores[None], 3, 1, 1)[0]).nonzero().T
            stretch = torch.tensor(picture.size * 2) / torch.tensor(size * 2)
            corners = torch.stack([x, y, x + columns, y + rows], 1) * stretch
            found.append(torch.cat([corners, scores[y, x, None]], 1))
        peaks = torch.cat(found)
        boxes = peaks[peaks[:, 4].argsort(descending=True)[: 12 * _DRAWN], :4]
        chosen: list[Tensor] = []
        while len(boxes) and len(chosen) < _DRAWN:
            chosen.append(boxes[0])
            boxes = boxes[overlap(boxes, boxes[0]) < _SAME_PLACE]
        return torch.stack(chosen)

    def _fits(self, picture: Image.Image, boxes: Tensor) -> Tensor:
        inside = boxes.clamp_min(0).minimum(torch.tensor(picture.size * 2)).tolist()
        parts = [picture.resize(self._to.size, Image.Resampling.BILINEAR, box) for box in inside]
        seen = to_images(np.stack([np.atleast_3d(np.asarray(part)) for part in parts]))
        return self._fitter.promise(seen) + _SIZE_WEIGHT * (boxes[:, 2] - boxes[:, 0]).log()


def overlap(boxes: Tensor, other: Tensor) -> Tensor:
    """Intersection over union."""

    def area(first: Tensor, last: Tensor) -> Tensor:
        return (last[..., 2:] - first[..., :2]).clamp_min(0).prod(-1)

    shared = area(boxes.maximum(other), boxes.minimum(other))
    return shared / (area(boxes, boxes) + area(other, other) - shared)


def _correlation(features: Tensor, template: Tensor) -> Tensor:
    """At each place where the template lies wholly inside."""
    size = features.shape[1:]
    spectrum = torch.fft.rfft2(features) * torch.fft.rfft2(template, size).conj()
    scores = torch.fft.irfft2(spectrum.sum(0), size)
    return scores[: size[0] - template.shape[1] + 1, : size[1] - template.shape[2] + 1]


def _nudged(boxes: Tensor, step: float, size: tuple[int, int]) -> Tensor:
    """N×moves×4: each box, moved and scaled by a share of its size, inside the picture."""
    moves = [move for move in itertools.product((0, -1, 1), repeat=3) if move.count(0) >= 2]
    shifts, growth = (step * torch.tensor(moves)).split(2, dim=1)
    first, last, limit = boxes[:, None, :2], boxes[:, None, 2:], torch.tensor(size)
    sides = (last - first) * (1 + 1.5 * growth)
    sides = sides * (limit / sides).amin(2, keepdim=True).clamp_max(1)
    first = ((first + last - sides) / 2 + shifts * sides).clamp_min(0).minimum(limit - sides)
    return torch.cat([first, first + sides], dim=2)
