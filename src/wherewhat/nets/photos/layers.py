"""The convolutional trunks of the encoder and the decoder."""

from itertools import pairwise

import torch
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


def fine_layers(layout: Layout, width: int, smooth: bool = False) -> nn.Sequential:
    """From the finest cells to pixels. `smooth` adds a stage, so that fewer pixels share a cell."""
    extra = int(smooth and layout.patch > layout.zoom)
    finer = (32 if smooth else 24) * width
    channels = width * DECODER_CHANNELS[-1]
    layers = nn.Sequential(Residual(channels), Residual(channels, second_kernel=1))
    for _ in range(layout.zoom.bit_length() - 1 + extra):
        layers.extend([_doubling(channels, finer), Residual(finer, second_kernel=1)])
        channels = finer
    patch = layout.patch // layout.zoom >> extra
    layers.append(nn.Conv2d(channels, layout.channels * patch**2, 3, padding=1))
    return layers.append(nn.PixelShuffle(patch))


@torch.no_grad()
def equalize_subpixels(network: nn.Module) -> None:
    """Start each pixel shuffle without a checkerboard: ICNR (Aitken et al. 2017)."""
    for stage in (module for module in network.modules() if isinstance(module, nn.Sequential)):
        for convolution, shuffle in pairwise(stage):
            if isinstance(shuffle, nn.PixelShuffle):
                copies = shuffle.upscale_factor**2
                for weight in convolution.parameters():
                    weight.copy_(weight[::copies].repeat_interleave(copies, 0))


def _doubling(before: int, after: int) -> nn.Module:
    return nn.Sequential(nn.Conv2d(before, 4 * after, 1), nn.PixelShuffle(2))
