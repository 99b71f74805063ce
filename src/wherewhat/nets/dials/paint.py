"""Our addition: dials that choose a colour each, and cannot move an outline.

G generates a picture and divides it into regions. Each dial lays its colour over one of them.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional

# With one harmonic the colours would lie on an ellipse, which holds hues but not, say, hair.
_HARMONICS = 3
_OVERTONE_GAIN = 0.7
_COLOUR_GAIN = 0.3
_REGION_GAIN = 3.0


class Paint(nn.Module):
    """Takes N×(C + count)×R×R: the image's channels, then the logits of each dial's region."""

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
