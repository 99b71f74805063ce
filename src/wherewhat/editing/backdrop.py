"""A plain backdrop, as catalogues have, which recolouring the subject must leave as it is."""

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from wherewhat.data.fitting import Box
from wherewhat.editing.filters import smoothstep
from wherewhat.editing.samples import as_tensor

# The largest difference of a channel: below the first a pixel is backdrop, above the second not.
_SAME, _OTHER = 0.025, 0.12
_PLAIN_SHARE_OF_BORDER = 0.85
_SHARE_WITHIN_OUTLINE = 0.75
_SHARE_IN_BOX, _MARGIN, _SIDE = 0.93, 0.5, 128


def plain_backdrop(image: Tensor, usual: Tensor | None = None) -> Tensor | None:
    """C×1×1: the colour of the border of C×H×W, if nearly all of it has one.

    Corners of the model's `usual` backdrop are enough, since a subject may touch every edge.
    """
    corner = image[:, [0, 0, -1, -1], [0, -1, 0, -1]].median(1).values[:, None, None]
    border = torch.cat([image[:, 0], image[:, -1], image[..., 0], image[..., -1]], dim=1)[..., None]
    colour = border.median(1, keepdim=True).values
    if 1 - subject_share(border, colour).mean() >= _PLAIN_SHARE_OF_BORDER:
        return colour
    return corner if usual is not None and subject_share(corner, usual) < 0.5 else None


def subject_share(image: Tensor, backdrop: Tensor) -> Tensor:
    """H×W: 0 on the backdrop, and 1 on the subject."""
    return smoothstep((image - backdrop).abs().amax(0), _SAME, _OTHER)


def only_recolours(old: Tensor, new: Tensor, usual: Tensor | None) -> bool:
    """Whether two decoded pictures differ mostly where both show their subject."""
    if (backdrop := plain_backdrop(old, usual)) is None:
        return False
    squared = (new - old).square().sum(0)
    both = subject_share(old, backdrop) * subject_share(new, backdrop)
    return bool((squared * both).sum() > _SHARE_WITHIN_OUTLINE * squared.sum())


def cuts_subject(picture: Image.Image, box: Box, backdrop: Tensor) -> bool:
    """Whether much of what is not backdrop lies just outside the box."""
    corners = np.reshape(box, (2, 2))
    margin = _MARGIN * (corners[1] - corners[0])
    first, last = np.clip([corners[0] - margin, corners[1] + margin], 0, picture.size)
    part = picture.resize((_SIDE, _SIDE), Image.Resampling.BOX, (*first, *last))
    share = subject_share(as_tensor(part, len(backdrop)), backdrop)
    left, top, right, bottom = np.rint((corners - first) / (last - first) * _SIDE).astype(int).flat
    return bool(share[top:bottom, left:right].sum() < _SHARE_IN_BOX * share.sum())
