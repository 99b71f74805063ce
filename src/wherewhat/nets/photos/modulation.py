"""How codes steer feature maps."""

import torch
from torch import Tensor, nn

_HIDDEN, _BLOCKS = 384, 2
_EPSILON = 1e-2


class Film(nn.Linear):
    """A scale and a shift for each channel, from a vector (Perez et al. 2018).

    `normalized` first brings each place to a root mean square of 1, so that unusual codes cannot
    pile up into burnt-out colours.
    """

    def __init__(self, inputs: int, channels: int, normalized: bool = False) -> None:
        super().__init__(inputs, 2 * channels)
        self.normalized = normalized

    def reset_parameters(self) -> None:
        nn.init.zeros_(self.weight)
        nn.init.zeros_(self.bias)

    def modulated(self, x: Tensor, vector: Tensor) -> Tensor:
        if self.normalized:
            x = x * (x.square().mean(1, True) + _EPSILON).rsqrt()
        scale, shift = self(vector)[..., None, None].chunk(2, dim=1)
        return torch.addcmul(shift, x, 1 + scale)


class MappingNetwork(nn.Module):
    """Codes to a style vector, as in StyleGAN (Karras et al. 2019). It starts as the identity.

    Normal codes combine what no real picture does, and here the decoder can learn to mend that.
    """

    def __init__(self, size: int) -> None:
        super().__init__()
        self.sharp_offset = nn.Parameter(torch.zeros(size))
        self.blocks = nn.ModuleList(_block(size) for _ in range(_BLOCKS))

    def forward(self, codes: Tensor, sharp: Tensor | float) -> Tensor:
        style = codes + sharp * self.sharp_offset
        for block in self.blocks:
            style = style + block(style)
        return style


def _block(size: int) -> nn.Module:
    first, last = nn.Linear(size, _HIDDEN), nn.Linear(_HIDDEN, size)
    nn.init.zeros_(last.weight)
    return nn.Sequential(first, nn.SiLU(), last)
