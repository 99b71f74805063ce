"""A small thing that can appear anywhere, such as a parasite: finding it, and drawing it there.

A backbone's features tell that a picture has it, but hardly where, since attention spreads that
over all places. Top-hat filters tell where. A decoder, in turn, can only draw it sharply if it is
given the place.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional

from wherewhat.nets.layout import Layout
from wherewhat.nets.photos.pose import coordinates

# Lightness; red against blue; green against both.
_OPPONENT_COLOURS = ((1 / 3, 1 / 3, 1 / 3), (0.5, 0.0, -0.5), (-1 / 3, 2 / 3, -1 / 3))
_WINDOWS = (3, 7)
RESPONSES = 2 * 2 * len(_OPPONENT_COLOURS) * len(_WINDOWS)
# In halves of the picture's longer side.
_RADIUS, _CENTROID_RADIUS = 0.28, 0.1
_PATCH, _HIDDEN = 16, 64


def opponent_colours(images: Tensor) -> Tensor:
    red, green, blue = images.expand(-1, 3, -1, -1).unbind(1)
    return torch.stack([r * red + g * green + b * blue for r, g, b in _OPPONENT_COLOURS], dim=1)


def top_hats(images: Tensor, layout: Layout) -> Tensor:
    """N×RESPONSES×h×w: how far each place stands out from its surroundings, and the squares.

    Both signs of each opponent colour count apart. The grid is about 32 × 32.
    """
    colours = opponent_colours(functional.avg_pool2d(images, max(layout.patch // 2, 1)))
    colours = torch.cat([colours, -colours], dim=1).contiguous(memory_format=torch.channels_last)
    hats = torch.cat([colours - _dilated(-_dilated(-colours, k), k) for k in _WINDOWS], dim=1)
    return torch.cat([hats, hats.square()], dim=1)


def evidence(responses: Tensor, weights: Tensor) -> Tensor:
    """N×k×h×w, from RESPONSES×k weights."""
    return functional.avg_pool2d(torch.einsum("nrhw,rk->nkhw", responses, weights), 3, 1, 1)


def strength(maps: Tensor, floor: Tensor) -> Tensor:
    """The logarithm of each map's peak."""
    return (maps.amax((-2, -1)).clamp_min(0) + floor).log()


def peak(maps: Tensor) -> Tensor:
    """…×2: x and y of the centroid around each map's highest point."""
    x, y = coordinates(maps)
    index = maps.flatten(-2).argmax(-1)
    across, down = (at.expand(maps.shape[-2:]).flatten()[index][..., None, None] for at in (x, y))
    near = (-((x - across).square() + (y - down).square()) / (2 * _CENTROID_RADIUS**2)).exp()
    # Not a tiny addend, which ONNX's optimizer would drop as a zero.
    weights = near * maps.clamp_min(1e-6).square()
    weights = weights / weights.sum((-2, -1), keepdim=True)
    return torch.stack([(weights * at).sum((-2, -1)) for at in (x, y)], dim=-1)


class SpotFinder(nn.Module):
    """Refines the one control that is a spot. If none is, all its weights are 0."""

    weights: Tensor
    floor: Tensor
    gains: Tensor
    """How much of the spot's strength each control gets."""

    def __init__(self, layout: Layout, controls: int) -> None:
        super().__init__()
        self.layout = layout
        self.register_buffer("weights", torch.zeros(RESPONSES, 1))
        self.register_buffer("floor", torch.ones(()))
        self.register_buffer("gains", torch.zeros(controls))

    def forward(self, images: Tensor) -> Tensor:
        """N×1×h×w: the evidence for the spot at each place."""
        return evidence(top_hats(images, self.layout), self.weights)

    def shifts(self, maps: Tensor) -> Tensor:
        """N×controls: what the evidence adds to the controls."""
        return strength(maps, self.floor) * self.gains


class SpotPainter(nn.Module):
    """Draws a small patch from the controls alone, as a scale and a shift of what lies below."""

    def __init__(self, controls: int, channels: int) -> None:
        super().__init__()
        self.hidden = nn.Linear(controls, _HIDDEN)
        self.patch = nn.Linear(_HIDDEN, 2 * channels * _PATCH**2)
        nn.init.zeros_(self.patch.weight)
        nn.init.zeros_(self.patch.bias)

    def forward(self, images: Tensor, controls: Tensor, place: Tensor, presence: Tensor) -> Tensor:
        """`place` is N×2, and `presence` has N values from 0 to 1."""
        patch = self.patch(functional.silu(self.hidden(controls))).float() * presence[:, None]
        patch = patch.unflatten(1, (-1, _PATCH, _PATCH))
        x, y = coordinates(patch)
        patch = patch * (1 - x.square() - y.square()).clamp_min(0)
        across, down = (_interpolation(offsets) for offsets in _offsets(images, place))
        scale, shift = (down[:, None] @ patch @ across[:, None].mT).float().chunk(2, dim=1)
        return images + scale * images + shift


def hidden(images: Tensor, place: Tensor, presence: Tensor) -> Tensor:
    """With the spot painted over in the colour around it, so that detail codes cannot hold it."""
    x, y = _offsets(images, place)
    distance = x.square()[:, None, None] + y.square()[:, None, :, None]
    hole, ring = (-(1.6 * distance).square().square()).exp(), distance * (-2 * distance).exp()
    colour = (images * ring).sum((2, 3), keepdim=True) / (ring.sum((2, 3), keepdim=True) + 1e-6)
    return images + hole * presence[:, None, None, None] * (colour - images)


def _offsets(images: Tensor, place: Tensor) -> tuple[Tensor, Tensor]:
    """N×W and N×H: from the spot to each column and row, in its radii."""
    x, y = coordinates(images)
    return (x - place[:, :1]) / _RADIUS, (y.T - place[:, 1:]) / _RADIUS


def _interpolation(offsets: Tensor) -> Tensor:
    """…×_PATCH: the weights that read a patch's side linearly at these offsets."""
    centres = torch.arange(_PATCH, device=offsets.device) + (1 - _PATCH) / 2
    return (1 - (offsets[..., None] * (_PATCH / 2) - centres).abs()).clamp_min(0)


def _dilated(maps: Tensor, window: int) -> Tensor:
    maps = functional.max_pool2d(maps, (window, 1), 1, (window // 2, 0))
    return functional.max_pool2d(maps, (1, window), 1, (0, window // 2))
