"""Putting what the decoder adds, such as teeth or a fringe, in place of the photograph's pixels.

Adding the decoder's change to the photograph would leave the old lips or forehead showing through.
So the new part is copied, and only its colour is matched to its surroundings, as in seamless
cloning (Pérez et al. 2003).
"""

from typing import NamedTuple

from torch import Tensor

from wherewhat.editing.filters import blurred, inpainted, smoothstep
from wherewhat.editing.threshold import Threshold

_REGION = Threshold(1 / 14, 0.3, 0.55, 0.18)
# A slight change is not worth the photograph's own detail.
_SLIGHT, _CLEAR = 0.018, 0.033
_SHARPENING = 0.5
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
    is_whole_edit: bool

    def share(self, unexplained: Tensor, several: bool) -> Tensor:
        """H×W: how far each pixel is cloned. Motion leaves `unexplained` of the whole edit."""
        difference = self.difference * self.place
        strength = _REGION.strength(difference).minimum(_REGION.strength(unexplained * self.place))
        return _REGION.of(difference, several) * smoothstep(strength.max(), _SLIGHT, _CLEAR)


def matched(source: Tensor, target: Tensor, share: Tensor) -> Tensor:
    """The source, plus the broad difference that the target has from it where `share` is 0."""
    source = source + _SHARPENING * (source - blurred(source, 1))
    error = target - source
    trust = (1 + error.square().mean(0, True) / _LARGEST_ERROR**2) ** -2
    return source + inpainted(error, trust * (1 - share) ** 4)
