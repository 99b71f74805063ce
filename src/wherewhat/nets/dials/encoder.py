"""The encoder Q of `dials`."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional

from wherewhat.nets import placement
from wherewhat.nets.critic import Critic, CriticShape
from wherewhat.nets.dials.angles import Dials, directions_of
from wherewhat.nets.dials.turning import Compass, turned
from wherewhat.nets.layer_list import LayerList
from wherewhat.nets.layers import LEAK, Dense
from wherewhat.nets.summary import summarize

_FEATURES = 128
_MEAN_GAIN = 4.0
_FINDER = CriticShape(kind="strided", widths=[16, 32])
_SMALLEST_FINDER_SIDE = 16
_FINDER_GAIN = 0.15
# The pose is read without doubt: at this length a mean's noise is a fifth of a bin.
_SURE_LENGTH = 50.0


class DialEncoder(nn.Module):
    """Maps images in [−1, 1] to N×d codes.

    It first finds the pose that Turn and Place give, and reads the other dials with that undone.
    """

    compiled_calls = ("unposed", "means")

    def __init__(self, architecture: LayerList, shape: CriticShape, dials: Dials) -> None:
        super().__init__()
        channels, side = architecture.channels, architecture.resolution
        outputs = 2 * (architecture.latent_dim - architecture.pose_codes)
        self.features = Critic(shape, channels, side, _FEATURES)
        self.head = Dense(_FEATURES, outputs, activate=False)
        self.summary = [*self.features.summary, summarize("Dense", (outputs,), self.head)]
        self.finder, self.compass = None, None
        if architecture.row("Turn"):
            self.compass = Compass(channels)
            self.summary.insert(0, summarize("Compass", (architecture.pose_codes,), self.compass))
        elif architecture.row("Place"):
            self._pooling = max(side // _SMALLEST_FINDER_SIDE, 1)
            self.finder = Critic(_FINDER, channels, side // self._pooling, placement.CODES)
            self.summary.insert(0, summarize("Find", (placement.CODES,), self.finder))
        # In a tuple, so that they are stored once, with the generator.
        self._shared = (dials,)

    def unposed(self, images: Tensor) -> tuple[Tensor, Tensor]:
        """The pictures, centred and upright, and the angles of the dials that would pose them."""
        if self.compass is not None:
            # A learned centre drifts off the object, and the compass then follows that offset.
            place = placement.measure_dials(images)
            centred = placement.undo_dials(images, place)
            turn = self.compass(centred)
            return turned(centred, -turn), torch.cat([turn[:, None], place], dim=1)
        if self.finder is not None:
            small = functional.avg_pool2d(images, self._pooling)
            place = (self.finder(small).float() * _FINDER_GAIN).tanh() * math.pi
            return placement.undo_dials(images, place.detach()), place
        return images, images.new_zeros(images.shape[0], 0)

    def means(self, unposed: Tensor, pose: Tensor) -> Tensor:
        """N×d×2: each points to its dial's angle, and is the longer the more certain that is."""
        read = self.head(functional.leaky_relu(self.features(unposed), LEAK)).float()
        read = read.unflatten(1, (-1, 2)) * _MEAN_GAIN
        return torch.cat([read, directions_of(pose) * _SURE_LENGTH], 1) if pose.shape[1] else read

    def forward(self, images: Tensor) -> Tensor:
        return self._shared[0].codes(self.means(*self.unposed(images)))
