"""A plain backdrop, as catalogues have, which recolouring the subject must leave as it is."""

import torch
from torch import Tensor

from wherewhat.editing.filters import smoothstep

# The largest difference of a channel: below the first a pixel is backdrop, above the second not.
_SAME, _OTHER = 0.025, 0.12
_PLAIN_SHARE_OF_BORDER = 0.85
_SHARE_WITHIN_OUTLINE = 0.75


def plain_backdrop(image: Tensor) -> Tensor | None:
    """C×1×1: the colour of the border of C×H×W, if nearly all of it has one."""
    border = torch.cat([image[:, 0], image[:, -1], image[..., 0], image[..., -1]], dim=1)[..., None]
    colour = border.median(1, keepdim=True).values
    return colour if 1 - subject_share(border, colour).mean() >= _PLAIN_SHARE_OF_BORDER else None


def subject_share(image: Tensor, backdrop: Tensor) -> Tensor:
    """H×W: 0 on the backdrop, and 1 on the subject."""
    return smoothstep((image - backdrop).abs().amax(0), _SAME, _OTHER)


def only_recolours(old: Tensor, new: Tensor) -> bool:
    """Whether two drawings differ mostly where both show their subject."""
    if (backdrop := plain_backdrop(old)) is None:
        return False
    squared = (new - old).square().sum(0)
    both = subject_share(old, backdrop) * subject_share(new, backdrop)
    return bool((squared * both).sum() > _SHARE_WITHIN_OUTLINE * squared.sum())
