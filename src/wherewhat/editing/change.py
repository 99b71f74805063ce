"""What an edit does to a photograph, read from the decoder's pictures before and after:

    edited = gain · paled(photograph(place + flow)) + offset

The photograph's detail moves with the flow. What motion does not explain is split in two. A
change of colour that a whole thing shares is spread over that thing, and keeps its detail. The
rest is new content: there the gain is the local slope of the new picture on the old one, which is
1 where the content stays and 0 where something else replaces it. If the model can draw it
sharply, the main part of it is cloned from that picture instead.
"""

from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass
from typing import NamedTuple

import torch
from torch import Tensor

from wherewhat.editing.backdrop import plain_backdrop, subject_share
from wherewhat.editing.canvas import Canvas
from wherewhat.editing.cloning import Part, matched, novelty
from wherewhat.editing.filters import blurred, inpainted, smoothstep
from wherewhat.editing.fit import middle_weights
from wherewhat.editing.motion import warped
from wherewhat.editing.propagation import Propagation, paled, paling_for
from wherewhat.editing.threshold import Threshold

# Lengths are shares of the side of the model's picture.
_REPAINTED = Threshold(1 / 32, 0.12, 0.3, 0.3)
_TOUCHED = Threshold(1 / 8, 0.36, 0.64, 0.18)
_STRONG = Threshold(1 / 32, 0.6, 0.85, 0.3)
# With this mean motion and this share of the frame changed, all of the subject moves, also where
# that hardly changes the picture.
_LOCAL_MOTION, _WHOLE_MOTION, _LOCAL_AREA, _WHOLE_AREA = 0.012, 0.02, 0.3, 0.45
_SOME_MOTION, _MOSTLY_MOTION = 0.4, 0.55
_GAIN_SIGMA, _HUE_SIGMA, _POSED_SIGMA = 1 / 40, 1 / 32, 1 / 8
# A plain backdrop already keeps the change off the frame's edges.
_FADE_ON_BACKDROP = 1 / 50
_FLAT, _FLAT_IN_PHOTOGRAPH = 1e-3, 4e-3
_LARGEST_GAIN, _LARGEST_CONTRAST = 1.5, 3.0
# Shares of the way: where a change begins to slow, and where it ends.
_TO_WHITE, _TO_BLACK = (0.3, 0.75), (0.55, 0.85)
# With the first gain the photograph keeps enough of its detail, and with the second none.
_DETAIL_GAINS = (0.85, 0.0)
_DYED_SHARE, _HUE_SHARE = 0.5, 0.2


class Maps(NamedTuple):
    """The terms of the formula above, each with channels first. All are 0 where nothing changes."""

    flow: Tensor
    kept: Tensor
    """The share of the unedited photograph that still shows."""
    paling: Tensor
    extra_gain: Tensor
    """The gain less 1."""
    offset: Tensor

    @classmethod
    def split(cls, stacked: Tensor) -> "Maps":
        return cls(stacked[:2], stacked[2:3], stacked[3:4], *stacked[4:].chunk(2))


class Pose(NamedTuple):
    """A shift, zoom and turn of the whole subject."""

    flow: Tensor
    """On the canvas."""
    backdrop: Tensor


@dataclass
class Change:
    canvas: Canvas
    old: Tensor
    new: Tensor
    """The decoder's pictures before and after, both in the photograph's own pose."""
    _: KW_ONLY
    flow: Tensor | None = None
    """From `new` back to `old`."""
    propagation: Propagation | None = None
    backdrop: Tensor | None = None
    """If given, pixels of this colour stay."""
    removal: Tensor | None = None
    """Of spots, as `Spots.removed_by` gives it."""
    pose: Pose | None = None
    several: bool = False
    """Whether more than one control moves."""
    part: Part | None = None
    is_broad: bool = False
    """Whether the model knows that the edit is of more than one part."""

    def __post_init__(self) -> None:
        canvas, difference = self.canvas, self.new - self.old
        place = self.part.place if self.part and self.part.is_whole_edit else 1
        self._region = _REPAINTED.of(difference, self.several)
        if self.backdrop is None:
            around = _TOUCHED.of(difference * place, self.several)
            self._window = around * canvas.frame_window()
        else:
            around = self._region
            self._window = around * canvas.frame_window(_FADE_ON_BACKDROP)
        flow = torch.zeros(2, *around.shape) if self.flow is None else self.flow
        motion = flow.norm(dim=0).mean() / canvas.side
        moves_whole = smoothstep(motion, _LOCAL_MOTION, _WHOLE_MOTION)
        if not self.is_broad:
            moves_whole = moves_whole * smoothstep(around.mean(), _LOCAL_AREA, _WHOLE_AREA)
        flow = flow * around.clamp_min(moves_whole)
        if any(canvas.margins):
            self._flow = _extended(canvas, flow)
        else:
            self._flow = flow = flow * canvas.frame_window()
        self._moved = warped(self.old, flow) if flow.any() else self.old
        self._before = warped(canvas.image, self._flow) if flow.any() else canvas.image
        self._content = self.new - self._moved
        self._recoloured = self._before
        self._contrast = torch.zeros_like(self._before[:1])
        only_moves = moves_whole * (not self.several)
        if self.part:
            cloned = self.part.share(self._content, canvas.frame.seen - self.old, self.several)
            cloned = cloned * canvas.frame_window()
            only_moves = only_moves * (1 - cloned.max())
            self._cloned = cloned * novelty(self.part.sharp, canvas.cropped(self._before))
        if (self.propagation or self.part) and difference.any():
            self._split(flow, only_moves)

    def _split(self, flow: Tensor, only_moves: Tensor) -> None:
        """Take from the content what is a change of colour, and what is the decoder's error."""
        middle = middle_weights(*flow.shape[1:])
        left, whole = ((x.square() * middle).sum() for x in (self._content, self.new - self.old))
        # Where motion is most of the change, no thing is meant to change its colour.
        is_motion = smoothstep(1 - left / whole, _SOME_MOTION, _MOSTLY_MOTION).maximum(only_moves)
        # What a warp of the whole subject leaves unexplained would show as ghosts of its edges.
        self._content = self._content * (1 - only_moves)
        if is_motion == 1 or not self.propagation:
            return
        highest_peak = _TOUCHED.highest_peak if self.several else None
        found = self.propagation(warped(self._content, -flow), highest_peak)
        moved = warped(torch.cat([found.extra_contrast, found.change]), self._flow)
        moved = moved * (1 - is_motion)
        self._contrast = moved[:1]
        recoloured = _rolled_off(self._before, self._before + moved[1:], *_TO_WHITE)
        self._recoloured = 1 - _rolled_off(1 - self._before, 1 - recoloured, *_TO_BLACK)
        # Where the decoder's change is strong, none of it may be lost between the two parts.
        taken = torch.lerp(torch.ones(()), found.share, _STRONG.of(self._content, self.several))
        self._content = self._content - warped(found.explained, flow) * taken * (1 - is_motion)

    @property
    def dyes_subject(self) -> bool:
        """Whether it gives a subject on a plain backdrop another hue, such as a white shoe red."""
        if self.backdrop is None or len(self.new) != 3:
            return False
        gap = self.new - self.old
        hue = (gap - gap.mean(0)).square().sum()
        whole = gap.square().sum()
        # Of the subject, since a smile too changes the hue of the lips.
        subject = subject_share(self.old, self.backdrop)
        is_broad = (self._region * subject).sum() > _DYED_SHARE * subject.sum()
        return bool(is_broad and hue > _HUE_SHARE * whole)

    def maps(self, convert: Callable[[Tensor], Tensor]) -> tuple[Tensor, Tensor]:
        """On the canvas: the stacked `Maps`, and a 1×H×W map of how far detail is replaced.

        `convert` brings sRGB into the photograph's colours.
        """
        canvas, before = self.canvas, convert(self._before.clamp(0, 1))
        paling, extra_gain, offset = map(canvas.padded, self._content_maps(convert))
        gain = 1 + extra_gain
        replaced = smoothstep(gain.mean(0, True), *_DETAIL_GAINS)
        if self._recoloured is not self._before:
            added = convert(self._recoloured.clamp(0, 1)) - before
            slope = _guided_slope(before, added, self._contrast) * gain
            gain = gain + slope
            offset = offset + added - slope * paled(before, paling)
        if self.part and self._cloned.any():
            target = canvas.cropped(gain * paled(before, paling) + offset)
            fill = matched(convert(self.part.sharp), target, self._cloned)
            share = canvas.padded(self._cloned)
            gain = gain * (1 - share)
            offset = torch.lerp(offset, canvas.padded(fill), share)
            replaced = replaced + share * (1 - replaced)
        if self.removal is not None:
            share, sources = warped(canvas.padded(self.removal), self._flow).clamp(0, 1).split(1)
            known = sources * (share < 0.05)
            fill = inpainted(gain * paled(before, paling) + offset, known)
            gain = gain * (1 - share)
            offset = torch.lerp(offset, fill, share)
        maps = Maps(self._flow, torch.zeros_like(paling), paling, gain - 1, offset)
        if pose := self.pose:
            maps, replaced = self._posed(maps, pose, convert), warped(replaced, pose.flow)
        return torch.cat(maps), replaced

    def _content_maps(self, convert: Callable[[Tensor], Tensor]) -> list[Tensor]:
        """At the frame's size: the paling, the gain less 1, and the offset."""
        side = self.canvas.side
        new = self._moved + self._content * self._region
        old = convert(self._moved.clamp(0, 1))
        new = convert(new.clamp(0, 1))
        # On a plain backdrop, sparing highlights would leave ghosts.
        is_scene = self.backdrop is None and plain_backdrop(self.old) is None
        new = _rolled_off(old, new, *_TO_WHITE) if is_scene else new
        paling = paling_for(new - old, side * _HUE_SIGMA)
        old = paled(old, paling)
        gain, explained = _local_fit(old, new, max(side * _GAIN_SIGMA, 0.8))
        if self.backdrop is None:
            gain = gain * explained
        return [term * self._window for term in (paling, gain - 1, new - gain * old)]

    def _posed(self, maps: Maps, pose: Pose, convert: Callable[[Tensor], Tensor]) -> Maps:
        """The subject moves as a whole, and fades into its surroundings, which stay."""
        canvas = self.canvas
        subject = subject_share(torch.stack([self.old, self.new]).mean(0), pose.backdrop)
        near = blurred(canvas.padded(subject[None]), canvas.side * _POSED_SIGMA)
        near = smoothstep(near / near.max().clamp_min(1e-6), 0.01, 0.12)
        moved = Maps.split(warped(torch.cat(maps), pose.flow))
        shown, arrived = warped(torch.cat([canvas.is_shown, near]), pose.flow, padding="zeros")
        shown = shown.clamp(0, 1)
        return Maps(
            pose.flow + moved.flow,
            1 - torch.maximum(near, arrived.clamp(0, 1)) * canvas.reach,
            moved.paling,
            (moved.extra_gain + 1) * shown - 1,
            torch.lerp(convert(pose.backdrop), moved.offset, shown),
        )


def _extended(canvas: Canvas, flow: Tensor) -> Tensor:
    """The flow beyond the frame: that of its edge, smoothed and dying away."""
    outside = canvas.padded(flow, "replicate")
    inside = canvas.padded(torch.ones_like(flow[:1]))
    nearness = (2 * blurred(inside, canvas.side / 5)).clamp_max(1)
    own = canvas.padded(canvas.frame_window()[None])
    return torch.lerp(blurred(outside, canvas.side / 12) * nearness, outside, own) * canvas.reach


def _rolled_off(old: Tensor, new: Tensor, knee: float, ceiling: float) -> Tensor:
    """Brightening slows as it nears white, where the photograph's detail would be clipped."""
    room = (1 - old).clamp_min(1e-3)
    beyond = ((new - old) / room - knee).clamp_min(0)
    return new - room * (beyond - (ceiling - knee) * (beyond / (ceiling - knee)).tanh())


def _guided_slope(guide: Tensor, added: Tensor, usual: Tensor) -> Tensor:
    """The local slope of a change on the photograph, as in a guided filter (He et al. 2010).

    At an edge, it lets the enlarged change end where the photograph's own pixels change. Where
    the photograph is flat, it is `usual`.
    """
    variance, shared, _ = _moments(guide, added, 1)
    slope = (shared + _FLAT_IN_PHOTOGRAPH * usual) / (variance + _FLAT_IN_PHOTOGRAPH)
    return slope.clamp(-1, _LARGEST_CONTRAST - 1)


def _local_fit(old: Tensor, new: Tensor, sigma: float) -> tuple[Tensor, Tensor]:
    """Around each pixel: the slope of new on old, and the share of new's variance it explains."""
    before, shared, after = _moments(old, new, sigma) + _FLAT
    slope = (shared / before).clamp(0, _LARGEST_GAIN)
    return blurred(slope, sigma), blurred((slope * shared / after).clamp(0, 1), sigma)


def _moments(x: Tensor, y: Tensor, sigma: float) -> Tensor:
    """Around each pixel: the variance of x, the covariance, and the variance of y."""
    x_mean, y_mean = blurred(torch.stack([x, y]), sigma)
    products = blurred(torch.stack([x * x, x * y, y * y]), sigma)
    return products - torch.stack([x_mean**2, x_mean * y_mean, y_mean**2])
