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
from wherewhat.nets.photos.controls import POSE, ControlReader
from wherewhat.nets.photos.descriptions import Descriptions, place_size
from wherewhat.nets.photos.pose import Pose, coordinates, sampled_at

_PRESENCE_SLOPE, _ABSENT = 4.0, 0.15
_FLOW_POINTS, _FLOW_GAIN, _INVERSION_STEPS = 7, 0.1, 4


class Film(nn.Linear):
    """A scale and a shift for each channel, from the controls (Perez et al. 2018)."""

    def __init__(self, controls: int, channels: int) -> None:
        super().__init__(controls, 2 * channels)

    def reset_parameters(self) -> None:
        nn.init.zeros_(self.weight)
        nn.init.zeros_(self.bias)

    def modulated(self, x: Tensor, controls: Tensor) -> Tensor:
        scale, shift = self(controls)[..., None, None].chunk(2, dim=1)
        return torch.addcmul(shift, x, 1 + scale)


class Geometry(nn.Module):
    """How the controls move pixels: exactly for the pose, and by a learned flow for the others.

    The networks work in a frame with both taken out, so detail moves along with the subject.
    """

    to_pose: Tensor
    usual_pose: Tensor
    backdrop: Tensor
    is_spot: Tensor

    def __init__(self, controls: int, channels: int, has_pose: bool) -> None:
        super().__init__()
        self.has_pose = has_pose
        self.flow = nn.Parameter(torch.zeros(controls, 2 * _FLOW_POINTS**2))
        self.register_buffer("to_pose", torch.zeros(controls, len(POSE)))
        self.register_buffer("usual_pose", torch.zeros(len(POSE)))
        self.register_buffer("backdrop", torch.zeros(channels))
        self.register_buffer("is_spot", torch.zeros(controls))

    @property
    def may_have_spot(self) -> bool:
        """False only where asking is free: a GPU would stall, and a traced graph cannot branch."""
        can_ask = self.training and self.is_spot.is_cpu and not torch.compiler.is_compiling()
        return not can_ask or bool(self.is_spot.any())

    def presence(self, controls: Tensor) -> Tensor:
        """N values from 0 to 1: how fully the spot is there."""
        return (_PRESENCE_SLOPE * (controls * self.is_spot).sum(1)).sigmoid() * self.is_spot.sum()

    def with_place(self, latents: Tensor, place: Tensor) -> Tensor:
        kept = torch.where(self.is_spot.sum() > 0, place, latents[:, -2:])
        return torch.cat([latents[:, :-2], kept], dim=1)

    def unposed_place(self, place: Tensor, controls: Tensor) -> Tensor:
        if not self.has_pose:
            return place
        return torch.cat(self._pose(controls).to_canonical(*place.T[..., None, None]), 1)[..., 0]

    def appearance(self, controls: Tensor) -> Tensor:
        """The controls with those of the pose at 0, so that nothing else can depend on them."""
        return controls * (self.to_pose.abs().sum(1) == 0) if self.has_pose else controls

    def unposed(self, images: Tensor, controls: Tensor) -> Tensor:
        return self._pose(controls).undo(images, self.backdrop) if self.has_pose else images

    def posed(self, images: Tensor, controls: Tensor) -> Tensor:
        return self._pose(controls).apply(images, self.backdrop) if self.has_pose else images

    def posed_maps(self, maps: Tensor, controls: Tensor) -> Tensor:
        return self._pose(controls).apply(maps, maps.new_zeros(1)) if self.has_pose else maps

    def flowed(self, images: Tensor, appearance: Tensor) -> Tensor:
        """The flow is smooth and linear in the controls, so their negative about undoes it."""
        with torch.autocast(images.device.type, enabled=False):
            flow, (x, y) = self._flow(appearance, images.shape[2:]), coordinates(images)
            return sampled_at(images.float(), x + flow[:, 0], y + flow[:, 1])

    def origins(
        self, x: Tensor, y: Tensor, before: Tensor, after: Tensor, size: Sequence[int]
    ) -> tuple[Tensor, Tensor]:
        """N×h×w each: where h×w points of the pictures with the controls `after` were `before`."""
        x, y = self._pose(after).to_canonical(x, y)
        old, new = (self._flow(self.appearance(each), size) for each in (before, after))
        goal = torch.stack([x, y], dim=1) + sampled_at(new, x, y)
        for _ in range(_INVERSION_STEPS):
            x, y = (goal - sampled_at(old, x, y)).unbind(1)
        return self._pose(before).to_picture(x, y)

    def _flow(self, appearance: Tensor, size: Sequence[int]) -> Tensor:
        flow = (_FLOW_GAIN * appearance @ self.flow).unflatten(1, (2, _FLOW_POINTS, -1))
        return functional.interpolate(flow, tuple(size), mode="bilinear", align_corners=True)

    def _pose(self, controls: Tensor) -> Pose:
        with torch.autocast(controls.device.type, enabled=False):
            return Pose(*(self.usual_pose + controls @ self.to_pose).unbind(1))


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
        """`smooth` is for a decoder that meets a discriminator, which would provoke hatching."""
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
        self.films = nn.ModuleList(Film(controls, each) for each in channels)
        self.painter = spots.SpotPainter(controls, layout.channels)
        self.register_buffer("mean", torch.zeros(details))
        self.register_buffer("to_latents", torch.zeros(controls + details, details))
        self.register_buffer("places", torch.ones(controls, *place_size(layout)))

    def latents(self, codes: Tensor) -> Tensor:
        with torch.autocast(codes.device.type, enabled=False):
            return self.mean + codes @ self.to_latents

    def draw(self, latents: Tensor, controls: Tensor) -> Tensor:
        """The picture with its pose taken out."""
        controls = self.geometry.appearance(controls)
        x = self.dense(torch.cat([latents, controls], dim=1))
        x = x.unflatten(1, (*self.layout.cells(merged=4), -1)).permute(0, 3, 1, 2)
        stages = (self.coarse[:2], self.coarse[2:], self.fine)
        for film, stage in zip(self.films, stages, strict=True):
            x = stage(film.modulated(x, controls))  # type: ignore[operator]
        x = self.geometry.flowed(x[..., : self.layout.height, : self.layout.width], controls)
        if not self.geometry.may_have_spot:
            return x
        return self.painter(x, controls, latents[:, -2:], self.geometry.presence(controls))

    def forward(self, codes: Tensor, noise: Sequence[Tensor]) -> Tensor:
        controls = codes[:, : self.control_count]
        return self.geometry.posed(self.draw(self.latents(codes), controls), controls)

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
