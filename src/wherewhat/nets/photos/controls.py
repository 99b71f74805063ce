"""Reading the controls from a picture. Nothing here is trained by gradient descent.

A control is a linear function of the backbone's feature map, and of a few measurements of the
subject: its colour, and either how the light falls or, on a plain backdrop, its geometry.
"""

import copy
import math
from typing import Literal, NamedTuple, Self

import torch
from torch import Tensor, nn
from torch.nn import functional

from wherewhat.features import BACKBONES, int8
from wherewhat.nets.layout import Layout, centre_weights
from wherewhat.nets.photos.pose import Moments, Pose, PoseFinder, coordinates, sampled_at
from wherewhat.nets.photos.spots import SpotFinder, peak

Framing = Literal["scene", "backdrop", "moving", "turning"]
"""The subject fills a scene, or is on a plain backdrop: in one place, anywhere, or at any angle."""

POSE = ("x", "y", "size", "angle")
GEOMETRY = (*POSE, "elongation")
COLOURS = ("warmth", "lightness", "tint")
LIGHT = ("light across", "light down")
MEASUREMENTS = (*GEOMETRY, *COLOURS, *LIGHT)
CHANNELS = 64
"""How many principal components of each place's feature vector are kept."""

_CELLS_ACROSS, _SMALLEST_CELL = 8, 4
# The subject's deviation, in half widths of the picture, that the backbone sees at the least.
_LEAST_SEEN_SIZE = 0.25
_SUBJECT_THRESHOLD, _SUBJECT_SHARPNESS = 0.3, 15.0
# Keeps the hue of a dark subject from being all noise.
_DARK = 0.3


MEASURED: dict[Framing, tuple[str, ...]] = {
    "scene": (*COLOURS, *LIGHT),
    "backdrop": ("elongation", *COLOURS),
    "moving": ("x", "y", "size", "elongation", *COLOURS),
    "turning": (*GEOMETRY, *COLOURS),
}
"""The measurements that become controls."""


def has_pose(framing: Framing) -> bool:
    return framing in ("moving", "turning")


class View(NamedTuple):
    """What the backbone is shown, and what it finds."""

    images: Tensor
    """In [−1, 1], with the pose taken out."""
    maps: Tensor
    """N×h×w×C."""
    moments: Moments
    pose: Pose | None


class Summary(NamedTuple):
    """All that the controls depend on."""

    features: Tensor
    """N×h×w×CHANNELS: how each place differs from the usual."""
    measurements: Tensor
    """N×len(MEASUREMENTS)."""


class ControlReader(nn.Module):
    """Images in [−1, 1] to N×count controls, each with a mean of 0 and a variance of 1."""

    usual_log_size: Tensor
    usual_map: Tensor
    to_channels: Tensor
    subject_probe: Tensor
    feature_weights: Tensor
    measurement_weights: Tensor
    bias: Tensor

    def __init__(self, layout: Layout, backbone: str, framing: Framing, count: int) -> None:
        super().__init__()
        size = (layout.height, layout.width)
        cell = max(max(size) / _CELLS_ACROSS, _SMALLEST_CELL)
        rows, columns = self.grid = (max(round(size[0] / cell), 2), max(round(size[1] / cell), 2))
        self.layout, self.framing = layout, framing
        self.backbone = BACKBONES[backbone](self.grid).store_as_half()
        *_, (channels, stride) = self.backbone.feature_info.values()
        self._input_size = self.backbone.input_size or (stride * rows, stride * columns)
        self.finder = PoseFinder(layout.channels, *size)
        self.spots = SpotFinder(layout, count)
        self.register_buffer("usual_log_size", torch.zeros(()))
        self.register_buffer("usual_map", torch.zeros(rows, columns, channels))
        self.register_buffer("to_channels", torch.zeros(channels, CHANNELS))
        self.register_buffer("subject_probe", torch.zeros(channels + 1))
        self.register_buffer("feature_weights", torch.zeros(rows * columns, CHANNELS, count))
        self.register_buffer("measurement_weights", torch.zeros(len(MEASUREMENTS), count))
        self.register_buffer("bias", torch.zeros(count))

    def forward(self, images: Tensor) -> tuple[Tensor, Tensor]:
        """The controls, and as N×2 the place of the spot."""
        return self.with_spot(self.controls(self.summary(self.view(images))), images)

    def with_spot(self, controls: Tensor, images: Tensor) -> tuple[Tensor, Tensor]:
        evidence = self.spots(images)
        return controls + self.spots.shifts(evidence), peak(evidence[:, 0])

    def view(self, images: Tensor) -> View:
        images, moments, pose = self._posed(images)
        return View(images, self.backbone(self._as_input(images)).movedim(1, -1), moments, pose)

    def summary(self, view: View) -> Summary:
        features, subject = (view.maps - self.usual_map) @ self.to_channels, self._subject(view)
        if has_pose(self.framing):  # Around the subject, the warp has left edges.
            features = features * subject[..., None]
        weights = _resized(subject[:, None], view.images)
        if self.framing != "scene":
            weights = weights * (self.finder.mass(view.images)[:, None] + 1e-3)
        x, y, log_size, angle, elongation, _ = view.moments
        if self.framing != "turning":
            elongation = -elongation * (2 * angle).cos()  # Height over width.
        geometry = (x, y, log_size, angle, elongation)
        measurements = (*geometry, *_colour(view.images, weights), *_light(view.images))
        return Summary(features, torch.stack(measurements, dim=1))

    def controls(self, summary: Summary) -> Tensor:
        seen = summary.features.flatten(1) @ self.feature_weights.flatten(0, 1)
        return seen + summary.measurements @ self.measurement_weights + self.bias

    def attribution(self, images: Tensor) -> Tensor:
        """N×count×H×W, with each control's value as the mean of its map.

        A place contributes its own term of the linear function. What no place accounts for, such
        as a measured colour, is spread over the subject. A spot's map is its finder's evidence.
        """
        view = self.view(images)
        summary = self.summary(view)
        terms = torch.einsum("npc,pck->nkp", summary.features.flatten(1, 2), self.feature_weights)
        terms = terms.unflatten(2, self.grid) * math.prod(self.grid)
        maps = _resized(torch.cat([self._subject(view)[:, None], terms], dim=1), images)
        if view.pose is not None:
            maps = sampled_at(maps, *view.pose.to_canonical(*coordinates(maps)), padding="zeros")
        subject, maps = maps[:, :1].clamp_min(1e-6), maps[:, 1:]
        evidence, is_spot = self.spots(images), (self.spots.gains != 0)[:, None, None]
        maps = torch.where(is_spot, _resized(evidence, images), maps)
        spread = torch.where(is_spot, 1, subject / subject.mean((2, 3), keepdim=True))
        controls = self.controls(summary) + self.spots.shifts(evidence)
        return maps + (controls[..., None, None] - maps.mean((2, 3), keepdim=True)) * spread

    def accelerated(self, examples: Tensor) -> Self:
        """A reader for many pictures like these: in int8, where the processor gains by that."""
        if not int8.is_available(examples.device):
            return self
        fast = copy.deepcopy(self)
        int8.quantize(fast.backbone, self._as_input(self._posed(examples)[0]))
        return fast

    def _posed(self, images: Tensor) -> tuple[Tensor, Moments, Pose | None]:
        if self.framing == "scene":
            return images, Moments(*[torch.zeros_like(images[:, 0, 0, 0])] * 6), None
        moments = self.finder(images)
        if not has_pose(self.framing):
            return images, moments, None
        log_zoom = moments.log_size - self.usual_log_size.clamp_min(math.log(_LEAST_SEEN_SIZE))
        pose = Pose(moments.x, moments.y, log_zoom, torch.zeros_like(log_zoom))
        if self.framing == "turning":
            # With its heavier end always on one side, a half turn of the subject changes nothing.
            pose = pose._replace(angle=moments.angle + math.pi * (moments.skew < 0))
        return pose.undo(images, self.finder.backdrop), moments, pose

    def _as_input(self, images: Tensor) -> Tensor:
        if (factor := images.shape[2] // self._input_size[0]) > 1:
            images = functional.avg_pool2d(images, factor)
        images = functional.interpolate(images, self._input_size, mode="bicubic")
        return (images / 2 + 0.5).clamp(0, 1)

    def _subject(self, view: View) -> Tensor:
        """N×h×w, near 1 where the features are like those usual in the middle of a picture."""
        centrality = view.maps @ self.subject_probe[:-1] + self.subject_probe[-1]
        return (_SUBJECT_SHARPNESS * (centrality - _SUBJECT_THRESHOLD)).sigmoid()


def _resized(maps: Tensor, like: Tensor) -> Tensor:
    return functional.interpolate(maps, like.shape[2:], mode="bilinear")


def _colour(images: Tensor, weights: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Red against blue, lightness, and green against purple, of the weighted mean colour."""
    colour = (images * weights).sum((2, 3)) / (weights.sum((2, 3)) + 1e-6) / 2 + 0.5
    red, green, blue = colour.expand(-1, 3).unbind(1)
    total = red + green + blue
    return (red - blue) / (total + _DARK), total, (2 * green - red - blue) / (total + _DARK)


def _light(images: Tensor) -> list[Tensor]:
    """The centre of the brightness along the picture's middle row, and along its middle column."""
    brightness, centre = images.mean(1) / 2 + 0.51, centre_weights(images, power=4)
    bands = (brightness * centre.mean(1, True), brightness * centre)
    pairs = zip(bands, coordinates(images), strict=True)
    return [(band * along).sum((1, 2)) / band.sum((1, 2)) for band, along in pairs]
