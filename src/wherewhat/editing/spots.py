"""Removing a small thing, such as a parasite, from an otherwise smooth subject.

A decoder blurs such a thing, so most of it is in the photograph's detail, which an edit keeps.
Here each spot that stands out is inpainted, and the encoder tells which controls it carried. An
edit that takes those controls back removes the spot.
"""

import torch
from scipy import ndimage
from torch import Tensor
from torch.nn import functional

from wherewhat.editing.backdrop import subject_share
from wherewhat.editing.filters import blurred, inpainted, resampled, smoothstep, within
from wherewhat.metrics.batches import encoded
from wherewhat.protocols import CodeModel

# A pixel's difference from the median around it, over the typical such difference.
_OUTLIER, _NOISE = 3.5, 0.011
# A subject whose typical difference is above this has detail everywhere, and no spots.
_BUSY = 0.04
_SIDE, _WINDOW, _DILATION = 64, 11, 3
_FEWEST_PIXELS, _MOST_SPOTS = 3, 6
# What a spot must carry of the edit: in standard deviations, and as a share of its main control.
_LEAST_EFFECT, _LEAST_SHARE = 0.15, 0.3


class Spots:
    def __init__(self, model: CodeModel, seen: Tensor, backdrop: Tensor | None) -> None:
        self._count, small = model.control_count, within(seen, _SIDE)
        subject = torch.ones_like(seen[:1])
        if backdrop is not None:
            subject = subject_share(seen, backdrop)[None]
        # Near the outline, pixels mix the subject's colour with the backdrop's.
        inner = functional.max_pool2d(1 - within(subject, _SIDE), 5, 1, 2) < 0.05
        self._sources = resampled(inner.float(), *seen.shape[1:]).clamp(0, 1)
        """1×H×W: the pixels that a spot may be filled from."""
        self._masks = resampled(_outlying_spots(small, inner), *seen.shape[1:]).clamp(0, 1)
        self._effects = torch.empty(0, self._count)
        if len(self._masks):
            every = self._masks.amax(0, True)
            clean = inpainted(seen, self._sources * (every < 0.05))
            # Each is put back alone, since one of several would hardly be missed.
            removed = torch.cat([every, every - self._masks])[:, None] * subject
            codes = encoded(model, torch.lerp(seen, clean, removed))[:, : self._count]
            self._effects = codes[1:] - codes[0]

    def removed_by(self, step: Tensor) -> Tensor | None:
        """2×H×W, if the codes move by `step`: how far each pixel is inpainted, and the sources."""
        step = step[: self._count]
        carried = self._effects @ -functional.normalize(step, dim=0)
        chosen = carried > (_LEAST_SHARE * self._effects.abs().amax(1)).clamp_min(_LEAST_EFFECT)
        if not chosen.any():
            return None
        share = (step.norm() / carried.max()).clamp_max(1)
        return torch.cat([share * self._masks[chosen].amax(0, True), self._sources])


def _outlying_spots(image: Tensor, inner: Tensor) -> Tensor:
    """K×H×W soft masks, a little wider than the spots, the clearest first."""
    gaps = (image - _medians(image, inner)).nan_to_num().abs().amax(0) * inner[0]
    typical = gaps[inner[0]].median().nan_to_num(1).clamp_min(_NOISE)
    outliers = (gaps > _OUTLIER * typical) & (typical < _BUSY)
    grown = ndimage.binary_dilation(outliers.numpy(), iterations=2)
    labels, count = ndimage.label(ndimage.binary_fill_holes(grown))
    spots = torch.from_numpy(labels) == torch.arange(1, count + 1)[:, None, None]
    spots = spots[(spots & outliers).sum((1, 2)) >= _FEWEST_PIXELS].float()
    order = (spots * gaps.square()).sum((1, 2)).argsort(descending=True)
    return smoothstep(blurred(spots[order[:_MOST_SPOTS]], 1.2), 0.05, 0.4)


def _medians(image: Tensor, counted: Tensor) -> Tensor:
    reach = _DILATION * (_WINDOW // 2)
    padded = functional.pad(image.where(counted, torch.nan), (reach,) * 4, value=torch.nan)
    windows = functional.unfold(padded[:, None], _WINDOW, _DILATION)
    return windows.mT.contiguous().nanmedian(2).values.view_as(image)
