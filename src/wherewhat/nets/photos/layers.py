"""The convolutional trunks of the encoder and the decoder."""

from torch import Tensor, nn
from torch.nn import functional

from wherewhat.nets.layout import Layout

# Channels at the coarsest cells, at the middle ones and at the finest, for a width of 1.
ENCODER_CHANNELS, DECODER_CHANNELS = (128, 80, 48), (128, 96, 48)


class Residual(nn.Module):
    """Starts as the identity."""

    def __init__(self, width: int, second_kernel: int = 3) -> None:
        super().__init__()
        self.first = nn.Conv2d(width, width, 3, padding=1)
        self.second = nn.Conv2d(width, width, second_kernel, padding=second_kernel // 2)
        nn.init.zeros_(self.second.weight)

    def forward(self, x: Tensor) -> Tensor:
        return x + self.second(functional.silu(self.first(functional.silu(x))))


def encoder_layers(layout: Layout, width: int) -> nn.Sequential:
    """From a picture's overview to its coarsest cells."""
    coarse, middle, fine = (width * channels for channels in ENCODER_CHANNELS)
    patch = layout.patch // layout.zoom
    return nn.Sequential(
        nn.Conv2d(layout.channels, fine, patch, patch),
        nn.SiLU(),
        nn.Conv2d(fine, middle, 3, 2, 1),
        Residual(middle, second_kernel=1),
        nn.Conv2d(middle, coarse, 3, 2, 1),
        Residual(coarse, second_kernel=1),
    )


def coarse_layers(width: int) -> nn.Sequential:
    """From the coarsest cells to the finest."""
    coarse, middle, fine = (width * channels for channels in DECODER_CHANNELS)
    return nn.Sequential(
        Residual(coarse), _doubling(coarse, middle), Residual(middle), _doubling(middle, fine)
    )


def fine_layers(layout: Layout, width: int) -> nn.Sequential:
    """From the finest cells to pixels."""
    channels = width * DECODER_CHANNELS[-1]
    layers = nn.Sequential(Residual(channels), Residual(channels, second_kernel=1))
    for _ in range(layout.zoom.bit_length() - 1):
        layers.extend([_doubling(channels, 24 * width), Residual(24 * width, second_kernel=1)])
        channels = 24 * width
    patch = layout.patch // layout.zoom
    layers.append(nn.Conv2d(channels, layout.channels * patch**2, 3, padding=1))
    return layers.append(nn.PixelShuffle(patch))


def _doubling(before: int, after: int) -> nn.Module:
    return nn.Sequential(nn.Conv2d(before, 4 * after, 1), nn.PixelShuffle(2))
