"""The global codes. They are measured, not learned, so that each has one meaning.

A picture is summed up by the mean colour of its subject, and by its form: the rows and columns
that the subject fills where it stands on a plain backdrop, and otherwise how the light falls.
Descriptor k is one direction of that summary, less what the descriptors before it and their
squares predict, mapped by its quantiles to a standard normal.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional

from wherewhat.nets.layout import Layout, centre_weights

_KNOTS = 21
_OUTERMOST_KNOT = 2.5
# Squared distance from the backdrop, in [−1, 1], at which a pixel is half subject.
_SUBJECT_CONTRAST = 0.03
# Lightness; red against blue; green against both.
_COLOUR_AXES = ((1.0, 1.0, 1.0), (1.0, 0.0, -1.0), (-1.0, 2.0, -1.0))
_FILLED_PIXELS = 5
_LEAST_SPREAD = 1e-3


def border_pixels(images: Tensor) -> Tensor:
    """N×C×P: the outermost rows and columns."""
    return torch.cat([images[..., 0, :], images[..., -1, :], images[..., 0], images[..., -1]], 2)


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

    def misfit(self, images: Tensor, codes: Tensor) -> Tensor:
        """N×count: how far the images are from having these descriptors, in deviations.

        It is taken before the quantile map, whose steep parts would swamp the gradient.
        """
        with torch.autocast(images.device.type, enabled=False):
            measured = self._summary(images.float(), self.backdrop) @ self.directions.T
            knots = _knots(images.device)
            wanted = [
                _interpolate(c, knots, q) for c, q in zip(codes.T, self.quantiles, strict=True)
            ]
            return (
                measured - _powers(codes, self.count) @ self.regression.T - torch.stack(wanted, 1)
            )

    def fit(self, images: Tensor) -> None:
        """Find the backdrop's colour, the directions and the quantiles in a sample of pictures."""
        self.backdrop.copy_(border_pixels(images).transpose(0, 1).flatten(1).median(1).values)
        summaries = torch.cat([self._summary(some, self.backdrop) for some in images.split(64)])
        summaries, channels = summaries.double(), self.layout.channels
        codes, knots = summaries[:, :0], _knots().double()
        for k in range(self.count):
            powers = _powers(codes, self.count)
            ridge = 1e-6 * len(powers) * torch.eye(powers.shape[1])
            regression = torch.linalg.solve(powers.T @ powers + ridge, powers.T @ summaries)
            left = summaries - powers @ regression
            direction = summaries.new_zeros(summaries.shape[1])
            if k < channels:
                direction[:channels] = torch.tensor(_COLOUR_AXES[k][:channels])
            else:
                direction[channels:] = _principal_direction(left[:, channels:])
            direction /= (left @ direction).std(correction=0).clamp_min(_LEAST_SPREAD)
            # The slope keeps the map one to one where many pictures have the same value.
            quantiles = (left @ direction).quantile(torch.special.ndtr(knots)) + 0.02 * knots
            self.directions[k], self.regression[k] = direction, regression @ direction
            self.quantiles[k] = quantiles
            codes = torch.cat([codes, _interpolate(left @ direction, quantiles, knots)[:, None]], 1)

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


def _principal_direction(rows: Tensor) -> Tensor:
    direction = torch.linalg.eigh(rows.T @ rows).eigenvectors[:, -1]
    return direction * direction[direction.abs().argmax()].sign()
