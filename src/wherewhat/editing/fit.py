"""How well a model suits a picture, from 0 to 1.

The pixel error would favour whatever is flat, and many codes can reproduce the blur of almost
anything. So the fit is the agreement between the fine detail of the picture and of its
reconstruction. It is lowered where the edges, colours or codes are unlike those of the samples.
A model with a backbone takes the geometric mean of that and of how typical the features are.
"""

import logging
from collections.abc import Mapping
from functools import cached_property

import torch
from torch import Tensor
from torch.nn import functional

from wherewhat.editing.filters import blurred, slopes, within
from wherewhat.metrics.batches import batch_size_of, decoded, encoded, random_codes
from wherewhat.protocols import CodeModel

logger = logging.getLogger(__name__)

POOR_FIT = 0.45

_DETAIL_SIDE, _LAYOUT_SIDE = 64, 28
_SAMPLES = 64
# Samples below this quantile count as unusual themselves.
_UNUSUAL_SHARE = 0.1
# Squared slopes and contrasts below this are noise.
_FLAT = 2e-4
_PENALTY_WEIGHTS = torch.tensor([1, 0.33, 0.33])
_SEARCH_WEIGHTS = torch.tensor([0.25, 0.33, 0.33])
_TYPICAL = 0.6
_MOST_NAMED = 3


class Fitter:
    """Pictures are N×C×H×W, on the processor."""

    def __init__(self, model: CodeModel) -> None:
        self._model = model

    def fit(self, pictures: Tensor, codes: Tensor, reconstructions: Tensor) -> Tensor:
        shortfalls = (self._usual_signs - self._signs(pictures, codes)).clamp_min(0)
        outlier_penalty = (shortfalls @ _PENALTY_WEIGHTS).clamp_max(1)
        fit = _agreement(pictures, reconstructions).clamp_min(0) * (1 - outlier_penalty)
        if aids := self._model.aids:
            return (fit * (aids.typicality(pictures) / _TYPICAL).clamp(0, 1)).sqrt()
        return fit

    def search_score(self, pictures: Tensor) -> Tensor:
        """Higher for a better framed subject. Unlike the fit, it has no ceiling."""
        if aids := self._model.aids:
            return aids.typicality(pictures) / _TYPICAL
        codes = encoded(self._model, pictures)
        agreement = _agreement(pictures, decoded(self._model, codes))
        return agreement + self._signs(pictures, codes) @ _SEARCH_WEIGHTS

    @cached_property
    def samples(self) -> Tensor:
        """Small pictures that the model generates."""
        batches = random_codes(self._model, _SAMPLES, 0).split(batch_size_of(self._model))
        return torch.cat([within(decoded(self._model, codes), _LAYOUT_SIDE) for codes in batches])

    def _signs(self, pictures: Tensor, codes: Tensor) -> Tensor:
        """N×3, higher if usual: the likeness of edges and of colours, and the codes' smallness."""
        pairs = zip(_layouts(within(pictures, _LAYOUT_SIDE)), self._sample_layouts, strict=True)
        likeness = [_cosine(own, samples.mean(0, True)) for own, samples in pairs]
        return torch.stack([*likeness, -codes.square().mean(1).sqrt()], dim=1)

    @cached_property
    def _usual_signs(self) -> Tensor:
        """A likeness asks nothing where the samples themselves have no usual layout."""
        likeness = torch.stack([_cosine(each, each.sum(0) - each) for each in self._sample_layouts])
        size = random_codes(self._model, _SAMPLES, 0).square().mean(1).sqrt()
        return torch.cat([likeness, -size[None]]).quantile(_UNUSUAL_SHARE, dim=1)

    @cached_property
    def _sample_layouts(self) -> tuple[Tensor, Tensor]:
        return _layouts(self.samples)


def edge_features(images: Tensor) -> Tensor:
    """N×4×H×W: slopes in units of those nearby, and their direction whichever side is lighter."""
    both = torch.cat(slopes(blurred(images.mean(1, True), 0.6)), dim=1)
    across, down = (both * (blurred(both.square().mean(1, True), 2) + _FLAT).rsqrt()).unbind(1)
    length = (across.square() + down.square() + 0.1).sqrt()
    doubled = [(across.square() - down.square()) / length, 2 * across * down / length]
    return torch.stack([across, down, *doubled], dim=1)


def _layouts(images: Tensor) -> tuple[Tensor, Tensor]:
    edges = edge_features(images)
    return edges - edges.mean((2, 3), True), images - images.mean(1, True)


def _agreement(pictures: Tensor, reconstructions: Tensor) -> Tensor:
    """2ab / (a² + b²) for a band of the two grey pictures, in units of the contrast nearby."""
    greys = [within(images, _DETAIL_SIDE).mean(1) for images in (pictures, reconstructions)]
    a, b = (blurred(grey, 1) - blurred(grey, 2) for grey in greys)
    energy = (a.square() + b.square()) / 2
    weights = middle_weights(*a.shape[1:]).square() / (blurred(energy, 4) + _FLAT)
    return ((a * b * weights).sum((1, 2)) + 0.01) / ((energy * weights).sum((1, 2)) + 0.01)


def _cosine(first: Tensor, second: Tensor) -> Tensor:
    """The middle counts more than the border, and two blank pictures agree."""
    weights = middle_weights(*first.shape[-2:])
    a, b = (functional.pad((x * weights).flatten(1), (0, 1), value=0.01) for x in (first, second))
    return functional.cosine_similarity(a, b)


def warn_of_poor_fits(
    fits: Mapping[str, float], cure: str = "If its subject is small or off centre, give --box."
) -> None:
    poor = sorted((fit, label) for label, fit in fits.items() if fit < POOR_FIT)
    for fit, label in poor[:_MOST_NAMED]:
        logger.warning(
            "%s looks unlike the training pictures: its fit is %.2f, and an edit below %g is "
            "often wrong. %s",
            label,
            fit,
            POOR_FIT,
            cure,
        )
    if len(poor) > _MOST_NAMED:
        logger.warning("%d more pictures have a fit below %g.", len(poor) - _MOST_NAMED, POOR_FIT)


def middle_weights(height: int, width: int) -> Tensor:
    """H×W: about 1 in the middle, and falling to 0 at the border."""
    rows, columns = (((torch.arange(n) + 0.5) * torch.pi / n).sin() for n in (height, width))
    return rows[:, None] * columns
