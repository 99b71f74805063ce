"""What an edit does to a photograph, read from the model's drawings:

    edited = gain · paled(photograph(place + flow)) + offset

The detail is what the photograph has and its drawing lacks. It moves with the flow. The gain is
the local slope of the new drawing on the moved old one: 1 where content stays, the ratio of the
contrasts where it is recoloured, and 0 where other content replaces it.
"""

from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor

from wherewhat.editing.backdrop import plain_backdrop, subject_share
from wherewhat.editing.filters import blurred, smoothstep
from wherewhat.editing.motion import follow, warped
from wherewhat.editing.samples import luma


class _Region(NamedTuple):
    """Where a control acts. A decoder also stirs the rest of its picture a little."""

    sigma: float
    faint: float
    clear: float
    """Shares of the peak: nothing happens below `faint`, and all of the change above `clear`."""
    highest_peak: float
    """Where several things change, so that a strong one does not hide a mild one."""

    def of(self, difference: Tensor, side: float, several: bool) -> Tensor:
        strength = blurred(difference.square().mean(0), side * self.sigma).sqrt()
        peak = strength.max().clamp(1e-6, self.highest_peak if several else None)
        return smoothstep(strength, self.faint * peak, self.clear * peak)


# Lengths are shares of the side of the model's picture.
_REPAINTED = _Region(1 / 32, 0.12, 0.3, 0.3)
_TOUCHED = _Region(1 / 8, 0.36, 0.64, 0.18)
_GAIN_SIGMA, _HUE_SIGMA = 1 / 40, 1 / 32
_FLAT = 1e-3
_LARGEST_GAIN = 1.5
# Shares of the way to white.
_KNEE, _CEILING = 0.3, 0.75
_SAME_HUE, _OTHER_HUE, _MOST_PALING = 0.03, 0.14, 0.8
_DYED_SHARE, _HUE_SHARE = 0.5, 0.2


class Change:
    def __init__(
        self, drawings: Tensor, backdrop: Tensor | None = None, several: bool = False
    ) -> None:
        """From K×C×H×W drawings that lead from the photograph's codes to the edited ones.

        With the colour of a `backdrop`, nothing moves, and pixels of that colour stay.
        """
        self.backdrop = backdrop
        self._old, self._new = drawings[0], drawings[-1]
        self._side = (drawings.shape[-2] * drawings.shape[-1]) ** 0.5
        self._region = _REPAINTED.of(self._new - self._old, self._side, several)
        around = _TOUCHED if backdrop is None else _REPAINTED
        self._around = around.of(self._new - self._old, self._side, several)
        # On a plain backdrop, sparing highlights would leave ghosts, and sharpening halos.
        self._is_scene = plain_backdrop(self._old) is None
        self._flow = follow(drawings if backdrop is None else drawings[:1]) * self._around

    @property
    def dyes_subject(self) -> bool:
        """Whether it gives a subject on a plain backdrop another hue, such as a white shoe red."""
        if self.backdrop is None or len(self._new) != 3:
            return False
        gap = self._new - self._old
        hue, whole = (gap - gap.mean(0)).square().sum(), gap.square().sum()
        # Of the subject, since a smile too changes the hue of the lips.
        subject = subject_share(self._old, self.backdrop)
        is_broad = (self._region * subject).sum() > _DYED_SHARE * subject.sum()
        return bool(is_broad and hue > _HUE_SHARE * whole)

    def maps(self, convert: Callable[[Tensor], Tensor]) -> Tensor:
        """The flow, the paling, the gain less 1, and the offset. All are 0 where nothing changes.

        `convert` brings a drawing into the photograph's own channels and colour space.
        """
        old, new = convert(self._old), convert(self._new)
        old, new = warped(old, self._flow), torch.lerp(old, new, self._region)
        new = _rolled_off(old, new) if self._is_scene else new
        paling = self._paling(old, new)
        old = paled(old, paling)
        gain, explained = _local_fit(old, new, max(self._side * _GAIN_SIGMA, 0.8))
        if self.backdrop is None:
            gain = gain * explained
        if self._is_scene:  # New content gets no detail from the photograph.
            new = new + (1 - explained) * (new - blurred(new, 1))
        return torch.cat(
            [self._flow, torch.cat([paling, gain - 1, new - gain * old]) * self._around]
        )

    def _paling(self, old: Tensor, new: Tensor) -> Tensor:
        """1×H×W. The part of the old colour that the model missed would tint the new one."""
        if len(old) != 3:
            return torch.zeros_like(old[:1])
        gap = new - old
        hue_gap = blurred((gap - luma(gap)).square().mean(0, True), self._side * _HUE_SIGMA)
        return _MOST_PALING * smoothstep(hue_gap.sqrt(), _SAME_HUE, _OTHER_HUE)


def paled(colours: Tensor, paling: Tensor) -> Tensor:
    return torch.lerp(colours, luma(colours), paling) if len(colours) == 3 else colours


def _rolled_off(old: Tensor, new: Tensor) -> Tensor:
    """Brightening slows as it nears white, where the photograph's detail would be clipped."""
    room = (1 - old).clamp_min(1e-3)
    beyond = ((new - old) / room - _KNEE).clamp_min(0)
    return new - room * (beyond - (_CEILING - _KNEE) * (beyond / (_CEILING - _KNEE)).tanh())


def _local_fit(old: Tensor, new: Tensor, sigma: float) -> tuple[Tensor, Tensor]:
    """Around each pixel: the slope of new on old, and the share of new's variance it explains."""
    old_mean, new_mean, *products = blurred(
        torch.stack([old, new, old * old, old * new, new * new]), sigma
    )
    means = (old_mean**2, old_mean * new_mean, new_mean**2)
    before, shared, after = (p - mean + _FLAT for p, mean in zip(products, means, strict=True))
    slope = (shared / before).clamp(0, _LARGEST_GAIN)
    return blurred(slope, sigma), blurred((slope * shared / after).clamp(0, 1), sigma)
