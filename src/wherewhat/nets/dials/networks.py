"""The architecture of `dials`: its generator G, which ends in Paint, Turn and Place, and Q."""

import math
from typing import Literal, Self

import torch
from pydantic import model_validator
from torch import Tensor, nn
from torch.nn import functional

from wherewhat.errors import SettingsError
from wherewhat.nets import placement
from wherewhat.nets.architecture import summarize
from wherewhat.nets.critic import Critic, CriticShape
from wherewhat.nets.dials.angles import Dials, angles_of, directions_of
from wherewhat.nets.dials.turning import Compass, turned
from wherewhat.nets.generator import LayeredGenerator, LayerList
from wherewhat.nets.layers import LEAK, Dense
from wherewhat.nets.rows import CODE_KINDS

_FEATURES = 128
_MEAN_GAIN = 4.0
_FINDER = CriticShape(kind="strided", widths=[16, 32])
_SMALLEST_FINDER_SIDE = 16
_FINDER_GAIN = 0.15
# The pose is read without doubt: at this length a mean's noise is a fifth of a bin.
_SURE_LENGTH = 50.0

# With one harmonic the colours would lie on an ellipse, which holds hues but not, say, hair.
_HARMONICS = 3
_OVERTONE_GAIN = 0.7
_COLOUR_GAIN = 0.3
_REGION_GAIN = 3.0


class DialArchitecture(LayerList):
    kind: Literal["dials"] = "dials"
    recognizer: CriticShape

    @model_validator(mode="after")
    def _check_codes(self) -> Self:
        if self.prior != "normal":
            raise SettingsError("Dials need generator.prior = normal.")
        if not any(row.kind in CODE_KINDS for row in self.rows):
            raise SettingsError("Dials need a layer that takes codes beside Place, such as SC-2-1.")
        return self

    def build(self) -> nn.ModuleDict:
        generator = DialGenerator(self)
        encoder = DialEncoder(self, self.recognizer, generator.dials)
        return nn.ModuleDict({"generator": generator, "recognizer": encoder})


class DialGenerator(LayeredGenerator):
    """Each code turns a dial. In place of codes it also takes their N×d×2 directions."""

    def __init__(self, architecture: LayerList) -> None:
        paint = architecture.row("Paint")
        super().__init__(architecture, axes=2, extra_planes=paint.codes if paint else 0)
        self.pose_codes = architecture.pose_codes
        self.paint_codes = slice(len(self.has_mask), architecture.latent_dim - self.pose_codes)
        self.paint = None
        if paint:
            self.paint = Paint(architecture.channels, paint.codes)
            self._add_finishing(paint, self.paint, masked=True)
        for row in filter(None, map(architecture.row, ("Turn", "Place"))):
            self._add_finishing(row)
        self.dials = Dials(architecture.latent_dim)

    def _inputs(self, codes: Tensor) -> Tensor:
        return codes if codes.dim() == 3 else self.dials.directions(codes)

    def _colour(self, planes: Tensor, inputs: Tensor) -> Tensor:
        return planes if self.paint is None else self.paint(planes, inputs[:, self.paint_codes])

    def _masks_of(self, layer: nn.Module, x: Tensor) -> Tensor | None:
        if layer is self.to_image and self.paint is not None:
            return self.paint.shares(layer(x))[:, 1:]
        return super()._masks_of(layer, x)

    def _move(self, x: Tensor, inputs: Tensor) -> Tensor:
        if not self.pose_codes:
            return x
        angles = angles_of(inputs[:, -self.pose_codes :])
        if self.pose_codes > placement.CODES:
            x = turned(x, angles[:, 0])
        return placement.apply_dials(x, angles[:, -placement.CODES :])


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


class Paint(nn.Module):
    """Our addition: dials that each lay a colour over one region, and cannot move an outline.

    Takes N×(C + count)×R×R: the image's channels, then the logits of each dial's region.
    """

    def __init__(self, channels: int, count: int) -> None:
        super().__init__()
        self.channels, self.count = channels, count
        palette = torch.randn(count, 2 * _HARMONICS, channels)
        palette[:, 2:] = 0
        self.palette = nn.Parameter(palette)
        self.mean = nn.Parameter(torch.zeros(count, channels))

    def colours(self, directions: Tensor) -> Tensor:
        """N×count×2 directions as N×count×C colours, by a Fourier series in each dial's angle."""
        x, y = directions.unbind(2)
        terms = [x, y]
        for _ in range(_HARMONICS - 1):
            cos, sin = (term * _OVERTONE_GAIN for term in terms[-2:])
            terms += [cos * x - sin * y, cos * y + sin * x]
        return (torch.stack(terms, 2)[..., None] * self.palette).sum(2) * _COLOUR_GAIN + self.mean

    def shares(self, x: Tensor) -> Tensor:
        """N×(1 + count)×R×R: how much of each pixel is the image's, and how much each dial's."""
        logits = x[:, self.channels :].float().contiguous() * _REGION_GAIN - 1
        return functional.pad(logits, (0, 0, 0, 0, 1, 0)).softmax(1)

    def forward(self, x: Tensor, directions: Tensor) -> Tensor:
        shares, image = self.shares(x), x[:, : self.channels].float()
        with torch.autocast(x.device.type, enabled=False):
            painted = self.colours(directions).mT @ shares[:, 1:].flatten(2)
        return torch.addcmul(painted.view(image.shape), image, shares[:, :1])
