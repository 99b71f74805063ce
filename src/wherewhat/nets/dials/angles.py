"""Our addition: inside the networks, a code is an angle, as on a dial.

Hue and orientation come round to where they began. A straight code needs a second one to hold such
a factor, and a dial does not. Users still see normal codes: a dial is cut open where it is least
used, and each code names a quantile of the angles that real pictures take.
"""

import math

import torch
from torch import Tensor, nn

BINS = 64
_BIN_ANGLE = 2 * math.pi / BINS
# The histogram must keep up with the networks, at the same learning rate.
_LOGIT_GAIN = 3.0
# The rarest angles at each end were hardly trained, so no code reaches them.
_UNUSED_TAIL = 0.004
# sigmoid(1.702 c) is within 0.01 of the normal distribution function, and ONNX has its inverse.
_SLOPE = 1.702
# A reading stays within ±2.3: further out, a slight error in the angle is a large one in the code.
_FURTHEST_QUANTILE = 0.02
# A mean shorter than this is lost in the noise that G gets. It reads exactly 0.
_NOISE_LENGTH = 0.63


def directions_of(angles: Tensor) -> Tensor:
    return torch.stack([angles.cos(), angles.sin()], dim=-1)


def angles_of(directions: Tensor) -> Tensor:
    return torch.atan2(directions[..., 1], directions[..., 0])


def bin_centres(device: torch.device) -> Tensor:
    return (torch.arange(BINS, device=device) + 0.5) * _BIN_ANGLE - math.pi


class Dials(nn.Module):
    """A learned histogram of each dial's angles. A dial that is not `opened` does nothing."""

    opened: Tensor

    def __init__(self, count: int) -> None:
        super().__init__()
        self.logits = nn.Parameter(torch.zeros(count, BINS))
        self.register_buffer("opened", torch.ones(count))

    def log_shares(self) -> Tensor:
        """d×BINS, from −π on."""
        return (self.logits * _LOGIT_GAIN).log_softmax(1)

    def directions(self, codes: Tensor) -> Tensor:
        """N×d codes as N×d×2 unit vectors."""
        shares, cut, places = self._cut_open()
        before = ((places[:, None] < places[..., None]) * shares[:, None]).sum(2)
        quantiles = _UNUSED_TAIL + (1 - 2 * _UNUSED_TAIL) * (codes * _SLOPE).sigmoid()
        passed = ((quantiles[..., None] - before) / shares).clamp(0, 1).sum(2)
        return directions_of((cut + passed) * _BIN_ANGLE - math.pi) * self.opened[:, None]

    def codes(self, means: Tensor) -> Tensor:
        """N×d×2 vectors as N×d codes. A short one is an unsure reading, and gives a code near 0."""
        shares, cut, places = self._cut_open()
        passed = ((angles_of(means) + math.pi) / _BIN_ANGLE - cut) % BINS
        quantiles = ((passed[..., None] - places).clamp(0, 1) * shares).sum(2)
        quantiles = (quantiles - _UNUSED_TAIL) / (1 - 2 * _UNUSED_TAIL)
        codes = quantiles.clamp(_FURTHEST_QUANTILE, 1 - _FURTHEST_QUANTILE).logit() / _SLOPE
        confidence = ((means.square().sum(2) - _NOISE_LENGTH**2) / 2).relu().tanh()
        return codes * confidence * self.opened

    def _cut_open(self) -> tuple[Tensor, Tensor, Tensor]:
        """Each bin's share, each dial's first bin, and how far each bin lies past that one."""
        shares = self.log_shares().detach().exp().clamp_min(1e-9)
        near = shares + shares.roll(1, 1) + (shares.roll(-1, 1) + shares.roll(2, 1)) / 2
        cut = near.argmin(1)
        return shares, cut, (torch.arange(BINS, device=cut.device) - cut[:, None] + BINS) % BINS
