"""The recognizer of a generator with dials."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional

from wherewhat.nets import placement
from wherewhat.nets.architecture import CriticShape, GanArchitecture
from wherewhat.nets.critic import Critic
from wherewhat.nets.dials import Dials, directions_of
from wherewhat.nets.layers import LEAK, Dense
from wherewhat.nets.summary import summarize

_FEATURES = 128
_POINTER_GAIN = 4.0
_FINDER = CriticShape(kind="strided", widths=[16, 32])
_SMALLEST_FINDER_SIDE = 16
_FINDER_GAIN = 0.15
# Place's dials are read without doubt: at this length a pointer's noise is a fifth of a bin.
_SURE_LENGTH = 50.0


class DialReader(nn.Module):
    """Maps images in [−1, 1] to N×d codes.

    With Place it first finds the object, and reads the other dials from the centred picture.
    """

    def __init__(self, architecture: GanArchitecture, shape: CriticShape, dials: Dials) -> None:
        super().__init__()
        channels, side = architecture.channels, architecture.resolution
        placed = architecture.rows[-1].kind == "Place"
        outputs = 2 * (architecture.latent_dim - placed * placement.CODES)
        self.features = Critic(shape, channels, side, _FEATURES)
        self.head = Dense(_FEATURES, outputs, activate=False)
        self.summary = [*self.features.summary, summarize("Dense", (outputs,), self.head)]
        self.finder = None
        if placed:
            self._pooling = max(side // _SMALLEST_FINDER_SIDE, 1)
            self.finder = Critic(_FINDER, channels, side // self._pooling, placement.CODES)
            self.summary.insert(0, summarize("Find", (placement.CODES,), self.finder))
        # In a tuple, so that they are stored once, with the generator.
        self._shared = (dials,)

    def pointers(self, images: Tensor) -> Tensor:
        """N×d×2: each points to its dial's angle, and is the longer the surer that is."""
        found = []
        if self.finder is not None:
            small = functional.avg_pool2d(images, self._pooling)
            angles = (self.finder(small).float() * _FINDER_GAIN).tanh() * math.pi
            images = placement.undo_dials(images, angles.detach())
            found.append(directions_of(angles) * _SURE_LENGTH)
        read = self.head(functional.leaky_relu(self.features(images), LEAK)).float()
        return torch.cat([read.unflatten(1, (-1, 2)) * _POINTER_GAIN, *found], dim=1)

    def forward(self, images: Tensor) -> Tensor:
        return self._shared[0].codes(self.pointers(images))
