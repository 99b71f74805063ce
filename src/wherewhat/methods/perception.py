"""A frozen ResNet-18's features, for perceptual losses and the projected discriminator."""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from wherewhat.features.resnet import load_resnet18
from wherewhat.methods.phase import Batch
from wherewhat.methods.pictures import TrainingPictures
from wherewhat.nets.layout import Layout, centre_weights
from wherewhat.seeds import derive_seed

FIRST_BLOCK, STAGE_1, STAGE_2, STAGE_3 = "layer1.0", "layer1.1", "layer2.1", "layer3.1"
_LARGEST_SHIFT = 3
_EXAMPLES = 256
_LARGEST_VALUE = 1.1


def unit(maps: Tensor) -> Tensor:
    """Each position's vector at length 1, in float32."""
    maps = maps.float()
    return maps * (maps.square().sum(1, keepdim=True) + 1e-6).rsqrt()


class Features(NamedTuple):
    overview: dict[str, Tensor]
    """By the block's name."""
    close_up: dict[str, Tensor]
    """The same for a part of the picture at its own size; empty if the overview has that size."""

    @property
    def shallow(self) -> list[Tensor]:
        return [blocks[FIRST_BLOCK] for blocks in self if blocks]

    @property
    def deep(self) -> list[Tensor]:
        return [self.overview[STAGE_2], self.overview[STAGE_3]]

    @property
    def for_discriminator(self) -> list[Tensor]:
        return [self.overview[STAGE_1], *self.deep, *self.shallow[1:]]

    def distance(self, real: "Features") -> Tensor:
        """The mean squared distance of the shallow features, each at length 1."""
        return torch.stack(list(map(_distance, self.shallow, real.shallow))).mean()

    def deep_distance(self, real: "Features") -> Tensor:
        """The same at the end of the second stage."""
        return _distance(self.overview[STAGE_2], real.overview[STAGE_2])


class Perception:
    def __init__(self, layout: Layout, device: torch.device) -> None:
        self._layout, self._network, self._device = layout, load_resnet18(device, 3), device

    def examples(self, pictures: TrainingPictures) -> Features:
        """The features of a few training pictures, to standardise others by."""
        rows = torch.randperm(len(pictures), generator=torch.Generator().manual_seed(0))[:_EXAMPLES]
        return self(pictures.images(rows).to(self._device) * 2 - 1, STAGE_3, 0)

    def of_real(self, batch: Batch) -> Features:
        """Computed once for all the phases of a step."""
        if "features" not in batch.cache:
            batch.cache["features"] = self(batch.real, STAGE_3, batch.images_seen)
        return batch.cache["features"]

    def __call__(self, images: Tensor, last: str, moment: int) -> Features:
        """Images seen at one `moment` share a random shift, and the place of the close-up.

        Without the shift the decoder learns a checkerboard that fits the network's strides.
        """
        generator = torch.Generator().manual_seed(derive_seed(moment, "view"))
        left, top, across, down = torch.rand(4, generator=generator).tolist()
        overview = self._layout.overview(images)
        rows, columns = overview.shape[2:]
        padded = functional.pad(overview, (1, _LARGEST_SHIFT - 1) * 2, mode="replicate")
        shifted = self._blocks(_crop(padded, rows, columns, top, left), last)
        if self._layout.zoom == 1:
            return Features(shifted, {})
        return Features(
            shifted, self._blocks(_crop(images, rows, columns, down, across), FIRST_BLOCK)
        )

    def _blocks(self, images: Tensor, last: str) -> dict[str, Tensor]:
        return self._network.features(images / 2 + 0.5, last)


def _crop(images: Tensor, rows: int, columns: int, down: float, across: float) -> Tensor:
    top = int(down * (images.shape[2] - rows + 1))
    left = int(across * (images.shape[3] - columns + 1))
    return images[..., top : top + rows, left : left + columns]


def _distance(decoded: Tensor, real: Tensor) -> Tensor:
    decoded = decoded.float()
    cosine = (decoded * unit(real)).sum(1) * (decoded.square().sum(1) + 1e-6).rsqrt()
    return ((2 - 2 * cosine) * centre_weights(cosine)).mean()


def overshoot(images: Tensor) -> Tensor:
    """A penalty on pixels outside [−1, 1]. Once clamped, they get no other gradient."""
    return functional.mse_loss(images, images.detach().clamp(-_LARGEST_VALUE, _LARGEST_VALUE))
