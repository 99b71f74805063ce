"""The conditional autoencoder: the decoder draws a picture from its controls and detail latents.

The public codes are the controls, followed by what the latents hold beyond them, made white:

    latents = mean + codes · to_latents

So moving a control also moves the latents as it does among real pictures. If a control is a spot,
the last two latents are its place.
"""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

from wherewhat.nets.layout import Layout
from wherewhat.nets.photos import layers, spots
from wherewhat.nets.photos.controls import ControlReader
from wherewhat.nets.photos.descriptions import Descriptions, place_size
from wherewhat.nets.photos.geometry import Geometry
from wherewhat.nets.photos.modulation import Film, MappingNetwork

_ABSENT = 0.15


class DetailEncoder(nn.Module):
    compiled_calls = ("latents",)
    mean: Tensor
    explained: Tensor
    to_codes: Tensor

    def __init__(self, layout: Layout, geometry: Geometry, details: int, width: int) -> None:
        super().__init__()
        controls, (rows, columns) = len(geometry.flow), layout.cells(merged=4)
        coarse, middle, _ = (width * channels for channels in layers.ENCODER_CHANNELS)
        self.layout, self.geometry = layout, geometry
        self.convolutions, self.film = layers.encoder_layers(layout, width), Film(controls, middle)
        self.dense = nn.Linear(coarse * rows * columns + controls, details)
        self.register_buffer("mean", torch.zeros(details))
        self.register_buffer("explained", torch.zeros(controls, details))
        self.register_buffer("to_codes", torch.eye(details))

    def latents(self, unposed: Tensor, controls: Tensor) -> Tensor:
        controls = self.geometry.appearance(controls)
        x = self.layout.overview(self.geometry.flowed(unposed, -controls))
        x = self.convolutions[:3](x.contiguous(memory_format=torch.channels_last))
        x = self.convolutions[3:](self.film.modulated(x, controls))
        return self.dense(torch.cat([x.permute(0, 2, 3, 1).flatten(1), controls], dim=1)).float()

    def forward(self, images: Tensor, controls: Tensor, place: Tensor) -> Tensor:
        latents = self.latents_with_spot(self.geometry.unposed(images, controls), controls, place)
        return self.codes(latents, controls)

    def codes(self, latents: Tensor, controls: Tensor) -> Tensor:
        """The detail codes."""
        with torch.autocast(latents.device.type, enabled=False):
            return (latents - self.mean - controls @ self.explained) @ self.to_codes

    def latents_with_spot(self, unposed: Tensor, controls: Tensor, place: Tensor) -> Tensor:
        if not self.geometry.may_have_spot:
            return self.latents(unposed, controls)
        presence = self.geometry.presence(controls)
        place = self.geometry.unposed_place(place, controls)
        # Without a spot, the peak is some flaw of the outline. A new spot belongs further in.
        place = torch.where(presence[:, None] < _ABSENT, place / 2, place)
        spotless = spots.hidden(unposed, place, presence)
        return self.geometry.with_place(self.latents(spotless, controls), place)


class PhotoEncoder(nn.Module):
    """Images in [−1, 1] to the controls, then the detail codes."""

    def __init__(
        self, controls: ControlReader, details: DetailEncoder, notes: Descriptions
    ) -> None:
        super().__init__()
        self.controls, self.details, self.notes = controls, details, notes

    def forward(self, images: Tensor) -> Tensor:
        controls, place = self.controls(images)
        return torch.cat([controls, self.details(images, controls, place)], dim=1)

    def attribution(self, images: Tensor) -> Tensor:
        return self.controls.attribution(images)

    def descriptions(self) -> list[str]:
        return self.notes.in_words(has_upright=self.controls.framing != "turning")

    def accelerated(self, examples: Tensor) -> "PhotoEncoder":
        return PhotoEncoder(self.controls.accelerated(examples), self.details, self.notes)


class PhotoDecoder(nn.Module):
    compiled_calls = ("draw",)
    noise_shapes = ()
    mean: Tensor
    to_latents: Tensor
    places: Tensor

    def __init__(
        self, layout: Layout, geometry: Geometry, details: int, width: int, smooth: bool
    ) -> None:
        """`smooth` is for a decoder that meets a discriminator, which would provoke hatching.

        It adds a finer stage, a mapping network, and normalization before each FiLM.
        """
        super().__init__()
        controls, (rows, columns) = len(geometry.flow), layout.cells(merged=4)
        channels = [width * each for each in layers.DECODER_CHANNELS]
        self.layout, self.geometry, self.control_count = layout, geometry, controls
        self.has_mask = [True] * controls + [False] * details
        self.dense = nn.Linear(details + controls, channels[0] * rows * columns)
        self.coarse = layers.coarse_layers(width)
        self.fine = layers.fine_layers(layout, width, smooth)
        if smooth:
            layers.equalize_subpixels(self)
        self.mapping = MappingNetwork(details + controls) if smooth else None
        styles = details + controls if smooth else controls
        self.films = nn.ModuleList(Film(styles, each, normalized=smooth) for each in channels)
        self.painter = spots.SpotPainter(controls, layout.channels)
        self.register_buffer("mean", torch.zeros(details))
        self.register_buffer("to_latents", torch.zeros(controls + details, details))
        self.register_buffer("places", torch.ones(controls, *place_size(layout)))

    def latents(self, codes: Tensor) -> Tensor:
        with torch.autocast(codes.device.type, enabled=False):
            return self.mean + codes @ self.to_latents

    def draw(self, latents: Tensor, controls: Tensor, sharp: Tensor | float = 0) -> Tensor:
        """The picture with its pose taken out.

        For a real picture's codes the decoder hedges, and blurs what they leave open. Where the
        N×1 flags `sharp` are set it was trained by the discriminator alone, and invents detail.
        """
        style = controls = self.geometry.appearance(controls)
        x = torch.cat([latents, controls], dim=1)
        if self.mapping:
            x = style = self.mapping(x, sharp)
        x = self.dense(x)
        x = x.unflatten(1, (*self.layout.cells(merged=4), -1)).permute(0, 3, 1, 2)
        stages = (self.coarse[:2], self.coarse[2:], self.fine)
        for film, stage in zip(self.films, stages, strict=True):
            x = stage(film.modulated(x, style))  # type: ignore[operator]
        x = self.geometry.flowed(x[..., : self.layout.height, : self.layout.width], controls)
        if not self.geometry.may_have_spot:
            return x
        return self.painter(x, controls, latents[:, -2:], self.geometry.presence(controls))

    def forward(self, codes: Tensor, noise: Sequence[Tensor], sharp: float = 0) -> Tensor:
        controls = codes[:, : self.control_count]
        return self.geometry.posed(self.draw(self.latents(codes), controls, sharp), controls)

    def masks(self, codes: Tensor, noise: Sequence[Tensor]) -> Tensor:
        size = (self.layout.height, self.layout.width)
        masks = functional.interpolate(self.places[None], size, mode="bilinear")
        masks = masks.expand(len(codes), -1, -1, -1)
        masks = self.geometry.posed_maps(masks, codes[:, : self.control_count])
        return functional.pad(masks, (0, 0, 0, 0, 0, len(self.mean)), value=1.0)


def set_basis(
    encoder: DetailEncoder, decoder: PhotoDecoder, mean: Tensor, explained: Tensor, basis: Tensor
) -> None:
    """latents = mean + controls · explained + detail codes · basis."""
    encoder.mean.copy_(mean)
    encoder.explained.copy_(explained)
    encoder.to_codes.copy_(torch.linalg.inv(basis))
    decoder.mean.copy_(mean)
    decoder.to_latents.copy_(torch.cat([explained, basis]))
