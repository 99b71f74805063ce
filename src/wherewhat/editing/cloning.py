"""Putting what the decoder adds, such as teeth or a fringe, in place of the photograph's pixels.

Adding the decoder's change to the photograph would leave the old lips or forehead showing through.
So the new part is copied, and only its colour is matched to its surroundings, as in seamless
cloning (Pérez et al. 2003).
"""

from typing import NamedTuple

import torch
from torch import Tensor

from wherewhat.editing.filters import blurred, inpainted, smoothstep
from wherewhat.editing.threshold import Threshold

_REGION = Threshold(1 / 18, 0.18, 0.38, 0.18)
# The decoder also moves cheeks and nose a little, and those are better left to the photograph.
_PLACE_POWER = 1.5
# A slight change is not worth the photograph's own detail.
_SLIGHT, _CLEAR = 0.018, 0.033
# Nor is one that is small beside the detail that it would cover, such as fur or wrinkles.
_SMALL_GAIN, _LARGE_GAIN, _DETAIL_SIGMA = 0.5, 0.7, 1 / 24
# A decoder that misses the photograph's own edges would put its part beside them.
_LOOSE_FIT, _CLOSE_FIT = 0.6, 0.72
_SHAPE_SIGMA, _FLAT, _SAME_SHAPE, _NEW_SHAPE = 1 / 20, 3e-3, 0.15, 0.35
# A pixel that differs by more than this shows some other thing, and says little about the light.
_LARGEST_ERROR = 0.1


class Part(NamedTuple):
    """What the model's local controls add to an edit."""

    difference: Tensor
    """C×H×W: what they change in the decoder's picture."""
    place: Tensor
    """H×W: where they act among real pictures."""
    sharp: Tensor
    """C×H×W: the decoder's picture of the whole edit, with invented detail."""
    fit: float
    """Of the photograph."""
    is_whole_edit: bool

    def share(self, unexplained: Tensor, missed: Tensor, several: bool) -> Tensor:
        """H×W: how far each pixel is cloned.

        unexplained: what motion leaves of the whole edit.
        missed: the photograph less its reconstruction.
        """
        difference = self.difference * self.place
        strength = _REGION.strength(difference).minimum(_REGION.strength(unexplained * self.place))
        region = _REGION.of(self.difference * self.place**_PLACE_POWER, several)
        detail = missed - blurred(missed, _DETAIL_SIGMA * region.numel() ** 0.5)
        gained, lost = ((each.square() * region).sum().sqrt() for each in (unexplained, detail))
        suits = smoothstep(torch.tensor(self.fit), _LOOSE_FIT, _CLOSE_FIT)
        suits = suits * smoothstep(gained / (lost + 1e-6), _SMALL_GAIN, _LARGE_GAIN)
        return region * smoothstep(strength.max(), _SLIGHT, _CLEAR) * suits


def novelty(source: Tensor, photograph: Tensor) -> Tensor:
    """H×W: 0 where the photograph already has the source's shapes, so that it keeps its own."""
    side = source[0].numel() ** 0.5
    both = torch.stack([source, photograph])
    bands = blurred(both, side / 128) - blurred(both, side * _SHAPE_SIGMA)
    energies = torch.stack([(bands[0] - bands[1]).square(), bands.square().sum(0)]).mean(1)
    gap, whole = blurred(energies, side * _SHAPE_SIGMA)
    return smoothstep(gap / (whole + _FLAT), _SAME_SHAPE, _NEW_SHAPE)


def matched(source: Tensor, target: Tensor, share: Tensor) -> Tensor:
    """The source, plus the broad difference that the target has from it where `share` is 0."""
    error = target - source
    trust = (1 + error.square().mean(0, True) / _LARGEST_ERROR**2) ** -2
    return source + inpainted(error, trust * (1 - share) ** 4)
