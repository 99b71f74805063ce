"""Telling where a control acts. A decoder also changes the rest of its picture a little."""

from typing import NamedTuple

from torch import Tensor

from wherewhat.editing.filters import blurred, smoothstep


class Threshold(NamedTuple):
    sigma: float
    """As a share of the picture's side."""
    faint: float
    clear: float
    """Shares of the peak: nothing happens below `faint`, and all of the change above `clear`."""
    highest_peak: float
    """For an edit of several controls, so that a strong one does not hide a mild one."""

    def strength(self, difference: Tensor) -> Tensor:
        side = difference[0].numel() ** 0.5
        return blurred(difference.square().mean(0), side * self.sigma).sqrt()

    def of(self, difference: Tensor, several: bool) -> Tensor:
        strength = self.strength(difference)
        peak = strength.max().clamp(1e-6, self.highest_peak if several else None)
        return smoothstep(strength, self.faint * peak, self.clear * peak)
