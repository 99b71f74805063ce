"""Our addition: three codes that move and resize the finished picture."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor, nn

CODES = 3
# A weight of 1 moves the picture by this share of its side, or is this much log zoom.
_UNITS = (0.1, 0.1, 0.2)
# Wide, so that no other code has a reason to learn position first.
_FIRST_REACH = 1.2
# Half a turn of a dial moves the picture by this share of its side, or is this much log zoom.
_HALF_TURN = (0.5, 0.5, 1.2)
# With dials, G generates its object larger than it is shown, and so in more detail.
_LOG_ZOOM_AT_REST = -0.5
# A measured object is generated with this root-mean-square radius, as a share of the side.
_RADIUS = 0.17


class Placement(nn.Module):
    """Codes 0 and 1 shift the picture right and down, and code 2 zooms it, each by a learned reach.

    Where the real pictures do not vary so, the discriminator drives that reach to nothing.
    """

    def __init__(self) -> None:
        super().__init__()
        self.reach = nn.Parameter(torch.full((CODES,), _FIRST_REACH))
        self.zoom = nn.Parameter(torch.zeros(1))

    def forward(self, x: Tensor, codes: Tensor) -> Tensor:
        """N×C×R×R, for any R, and N×3 codes."""
        right, down, growth = _scaled_columns(codes * self.reach, _UNITS)
        return _moved(x, right, down, (growth + self.zoom * _UNITS[2]).exp())


def apply_dials(x: Tensor, angles: Tensor) -> Tensor:
    """Shift and zoom by N×3 angles in [−π, π]. Their histograms take the place of a reach."""
    return _moved(x, *_dial_settings(angles))


def undo_dials(x: Tensor, angles: Tensor) -> Tensor:
    right, down, zoom = _dial_settings(angles)
    return _moved(x, -right / zoom, -down / zoom, 1 / zoom)


def measure_dials(x: Tensor) -> Tensor:
    """The N×3 angles that place an object on a plain ground: by its centre of mass and spread."""
    border = torch.cat([x[:, :, 0], x[:, :, -1], x[..., 0], x[..., -1]], dim=2)
    ink = (x - border.mean(2)[..., None, None]).square().sum(1) + 1e-7
    lines = torch.stack([ink.sum(1), ink.sum(2)], dim=1) / ink.sum((1, 2), keepdim=True)
    places = (torch.arange(x.shape[2], device=x.device) + 0.5) / x.shape[2] - 0.5
    centre = (lines * places).sum(2)
    variance = (lines * (places - centre[..., None]).square()).sum((1, 2)).clamp_min(1e-6)
    growth = (variance.sqrt() / _RADIUS).log() - _LOG_ZOOM_AT_REST
    pose = (*centre.unbind(1), growth)
    shares = torch.stack([part / unit for part, unit in zip(pose, _HALF_TURN, strict=True)], dim=1)
    return shares.clamp(-1, 1) * math.pi


def _dial_settings(angles: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    right, down, growth = _scaled_columns(angles / math.pi, _HALF_TURN)
    return right, down, (growth + _LOG_ZOOM_AT_REST).exp()


def _scaled_columns(x: Tensor, factors: Sequence[float]) -> list[Tensor]:
    """Making a tensor of the factors would make the host wait for a GPU."""
    return [column * factor for column, factor in zip(x.unbind(1), factors, strict=True)]


def _moved(x: Tensor, right: Tensor, down: Tensor, zoom: Tensor) -> Tensor:
    with torch.autocast(x.device.type, enabled=False):
        rows, columns = (_resampling(shift, zoom, x.shape[2]) for shift in (down, right))
        return (rows[:, None] @ x.to(rows.dtype) @ columns[:, None].mT).to(x.dtype)


def _resampling(shift: Tensor, zoom: Tensor, side: int) -> Tensor:
    """N×R×R: the weight of each old pixel in each new one. Beyond the border, it repeats."""
    centres = torch.arange(side, device=shift.device) - (side - 1) / 2
    zoom = zoom[:, None, None]
    sources = (centres[:, None] - shift[:, None, None] * side) / zoom
    sources = sources.clamp(-(side - 1) / 2, (side - 1) / 2)
    # The overlap of two pixels' extents: linear interpolation, widened where the picture shrinks.
    width = (1 / zoom).clamp_min(1)
    weights = ((width + 1) / 2 - (sources - centres).abs()).clamp(0, 1)
    return weights / weights.sum(2, keepdim=True)
