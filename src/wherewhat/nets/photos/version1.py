"""The networks of `photos` models from wherewhat 0.1, so that those files still open.

They are an autoencoder whose first latents are measured: colour, and light or outline. A change of
basis turns the latents into codes. Nothing here is trained any more.
"""

from collections.abc import Sequence
from typing import ClassVar, Literal

import torch
from pydantic import Field
from torch import Tensor, nn
from torch.nn import functional

from wherewhat.nets.architecture import Architecture
from wherewhat.nets.layout import Layout, centre_weights
from wherewhat.nets.photos import layers
from wherewhat.nets.photos.architecture import FEWEST_CODES, MOST_CODES, MOST_WIDTH
from wherewhat.sizes import height_width

_NOISE_CHANNELS = 8
_KNOTS = 21
_OUTERMOST_KNOT = 2.5
# Squared distance from the backdrop, in [−1, 1], at which a pixel is half subject.
_SUBJECT_CONTRAST = 0.03
_FILLED_PIXELS = 5


class FirstPhotoArchitecture(Architecture):
    photographic: ClassVar[bool] = True

    kind: Literal["photos-1"] = "photos-1"
    prior: Literal["normal"] = "normal"
    latent_dim: int = Field(ge=FEWEST_CODES, le=MOST_CODES)
    width: int = Field(ge=1, le=MOST_WIDTH)
    backdrop: bool

    def build(self) -> nn.ModuleDict:
        sizes = (Layout(self.channels, *height_width(self.resolution)), self.latent_dim, self.width)
        return nn.ModuleDict(
            {"generator": Decoder(*sizes), "recognizer": Encoder(*sizes, self.backdrop)}
        )


class Encoder(nn.Module):
    mean: Tensor
    to_codes: Tensor

    def __init__(self, layout: Layout, latent_dim: int, width: int, has_backdrop: bool) -> None:
        super().__init__()
        self.layout, self.descriptors = layout, Descriptors(layout, has_backdrop)
        self.convolutions = layers.encoder_layers(layout, width)
        rows, columns = layout.cells(merged=4)
        inputs = width * layers.ENCODER_CHANNELS[0] * rows * columns
        self.dense = nn.Linear(inputs, latent_dim - self.descriptors.count)
        self.register_buffer("mean", torch.zeros(latent_dim))
        self.register_buffer("to_codes", torch.eye(latent_dim))

    def forward(self, images: Tensor) -> Tensor:
        overview = self.layout.overview(images).contiguous(memory_format=torch.channels_last)
        learned = self.dense(self.convolutions(overview).permute(0, 2, 3, 1).flatten(1))
        return (torch.cat([self.descriptors(images), learned], dim=1) - self.mean) @ self.to_codes


class Decoder(nn.Module):
    mean: Tensor
    to_latents: Tensor
    places: Tensor

    def __init__(self, layout: Layout, latent_dim: int, width: int) -> None:
        super().__init__()
        self.layout, self.start = layout, layout.cells(merged=4)
        rows, columns = self.start
        coarse, _, fine = (width * channels for channels in layers.DECODER_CHANNELS)
        self.has_mask = [True] * latent_dim
        self.noise_shapes = [(_NOISE_CHANNELS, 4 * rows, 4 * columns)]
        self.dense = nn.Linear(latent_dim, coarse * rows * columns)
        self.coarse, self.fine = layers.coarse_layers(width), layers.fine_layers(layout, width)
        self.noise = nn.Conv2d(_NOISE_CHANNELS, fine, 1, bias=False)
        self.register_buffer("mean", torch.zeros(latent_dim))
        self.register_buffer("to_latents", torch.eye(latent_dim))
        self.register_buffer("places", torch.ones(latent_dim, *(2 * n for n in layout.cells())))

    def forward(self, codes: Tensor, noise: Sequence[Tensor]) -> Tensor:
        start = self.dense(self.mean + codes @ self.to_latents).unflatten(1, (*self.start, -1))
        images = self.fine(self.coarse(start.permute(0, 3, 1, 2)) + self.noise(noise[0]))
        return images[..., : self.layout.height, : self.layout.width]

    def masks(self, codes: Tensor, noise: Sequence[Tensor]) -> Tensor:
        size = (self.layout.height, self.layout.width)
        masks = functional.interpolate(self.places[None], size, mode="bilinear")
        return masks.expand(len(codes), -1, -1, -1)


def subject_share(images: Tensor, backdrop: Tensor) -> Tensor:
    """0 for a pixel of the backdrop's colour, and 1 for one that is clearly not. Drops axis 1."""
    contrast = (images.movedim(1, -1) - backdrop).square().mean(-1).square()
    return contrast / (contrast + _SUBJECT_CONTRAST**2)


class Descriptors(nn.Module):
    """Images in [−1, 1] to N×count codes: the colours first, then the form."""

    backdrop: Tensor
    directions: Tensor
    regression: Tensor
    quantiles: Tensor

    def __init__(self, layout: Layout, has_backdrop: bool) -> None:
        super().__init__()
        self.layout, self.has_backdrop = layout, has_backdrop
        # Light has two angles. Of an outline, only the first direction is free of the others.
        self.count = layout.channels + (1 if has_backdrop else 2)
        size = self._summary(
            torch.zeros(1, layout.channels, layout.height, layout.width),
            torch.zeros(layout.channels),
        ).shape[1]
        self.register_buffer("backdrop", torch.zeros(layout.channels))
        self.register_buffer("directions", torch.zeros(self.count, size))
        self.register_buffer("regression", torch.zeros(self.count, 2 * self.count))
        self.register_buffer("quantiles", _knots().repeat(self.count, 1))

    def forward(self, images: Tensor) -> Tensor:
        with torch.autocast(images.device.type, enabled=False):
            measured = self._summary(images.float(), self.backdrop) @ self.directions.T
            # Not grown from an empty tensor, which ONNX cannot reshape.
            codes, columns = torch.zeros_like(measured), torch.eye(self.count, device=images.device)
            for k in range(self.count):
                residual = measured[:, k] - _powers(codes, self.count) @ self.regression[k]
                code = _interpolate(residual, self.quantiles[k], _knots(images.device))
                codes = codes + code[:, None] * columns[k]
        return codes

    def _summary(self, images: Tensor, backdrop: Tensor) -> Tensor:
        images = self.layout.overview(images)
        if self.has_backdrop:
            weights = subject_share(images, backdrop)
            # Eroded, or the decoder learns to fill a row with a thin line.
            solid = functional.avg_pool2d(weights, 3, stride=1, padding=1) ** 3
            form = 1 - (-torch.cat([solid.sum(1), solid.sum(2)], dim=1) / _FILLED_PIXELS).exp()
        else:
            weights = centre_weights(images, power=4)[None]
            side = max(2 * self.layout.patch // self.layout.zoom, 1)
            light = functional.avg_pool2d(images.mean(1, True), side, ceil_mode=True)[:, 0]
            light, centre = light.clamp_min(-1) / 2 + 0.51, centre_weights(light)
            form = (light * centre / (light * centre).mean((1, 2), True)).sqrt().flatten(1)
        colour = (images * weights[:, None]).sum((2, 3)) / (weights.sum((1, 2))[:, None] + 1)
        return torch.cat([colour, form], dim=1)


def _knots(device: torch.device | None = None) -> Tensor:
    return torch.linspace(-_OUTERMOST_KNOT, _OUTERMOST_KNOT, _KNOTS, device=device)


def _powers(codes: Tensor, count: int) -> Tensor:
    """N×2count: 1, then each code and its square, and zeros for codes not yet measured."""
    # Bounded, so that an odd picture does not throw the later descriptors far off.
    codes = codes[:, : count - 1].clamp(-3, 3)
    pairs = torch.stack([codes, codes.square()], dim=2).flatten(1)
    return functional.pad(
        functional.pad(pairs, (1, 0), value=1.0), (0, 2 * count - 1 - pairs.shape[1])
    )


def _interpolate(values: Tensor, known: Tensor, mapped: Tensor) -> Tensor:
    """The piecewise linear map from `known` to `mapped`. Beyond them it has a slope of 1."""
    shares = ((values[:, None] - known[:-1]) / (known[1:] - known[:-1])).clamp(0, 1)
    beyond = values - values.clamp(known[0], known[-1])
    return mapped[0] + shares @ (mapped[1:] - mapped[:-1]) + beyond.tanh()
