"""The encoder and decoder. They speak latents; a change of basis turns those into codes.

codes = (latents − mean) · to_codes, and latents = mean + codes · to_latents.
"""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

from wherewhat.nets.layout import Layout
from wherewhat.nets.photos.descriptors import Descriptors

_NOISE_CHANNELS = 8


class Residual(nn.Module):
    """Starts as the identity."""

    def __init__(self, width: int, second_kernel: int = 3) -> None:
        super().__init__()
        self.first = nn.Conv2d(width, width, 3, padding=1)
        self.second = nn.Conv2d(width, width, second_kernel, padding=second_kernel // 2)
        nn.init.zeros_(self.second.weight)

    def forward(self, x: Tensor) -> Tensor:
        return x + self.second(functional.silu(self.first(functional.silu(x))))


def _doubling(before: int, after: int) -> nn.Module:
    return nn.Sequential(nn.Conv2d(before, 4 * after, 1), nn.PixelShuffle(2))


class PhotoEncoder(nn.Module):
    compiled_calls = ("latents",)
    mean: Tensor
    to_codes: Tensor

    def __init__(self, layout: Layout, latent_dim: int, width: int, descriptors: Descriptors):
        super().__init__()
        self.layout, self.descriptors = layout, descriptors
        fine, middle, coarse = 48 * width, 80 * width, 128 * width
        patch = layout.patch // layout.zoom
        self.convolutions = nn.Sequential(
            nn.Conv2d(layout.channels, fine, patch, patch),
            nn.SiLU(),
            nn.Conv2d(fine, middle, 3, 2, 1),
            Residual(middle, second_kernel=1),
            nn.Conv2d(middle, coarse, 3, 2, 1),
            Residual(coarse, second_kernel=1),
        )
        rows, columns = layout.cells(merged=4)
        self.dense = nn.Linear(coarse * rows * columns, latent_dim - descriptors.count)
        self.register_buffer("mean", torch.zeros(latent_dim))
        self.register_buffer("to_codes", torch.eye(latent_dim))

    def latents(self, images: Tensor) -> Tensor:
        """The descriptors, then what the network reads."""
        overview = self.layout.overview(images).contiguous(memory_format=torch.channels_last)
        learned = self.dense(self.convolutions(overview).permute(0, 2, 3, 1).flatten(1))
        return torch.cat([self.descriptors(images), learned.float()], dim=1)

    def forward(self, images: Tensor) -> Tensor:
        return (self.latents(images) - self.mean) @ self.to_codes


class PhotoDecoder(nn.Module):
    compiled_calls = ("draw",)
    mean: Tensor
    to_latents: Tensor
    places: Tensor

    def __init__(self, layout: Layout, latent_dim: int, width: int) -> None:
        super().__init__()
        self.layout, self.start = layout, layout.cells(merged=4)
        rows, columns = self.start
        fine, middle, coarse = 48 * width, 96 * width, 128 * width
        self.has_mask = [True] * latent_dim
        self.noise_shapes = [(_NOISE_CHANNELS, 4 * rows, 4 * columns)]
        self.dense = nn.Linear(latent_dim, coarse * rows * columns)
        self.coarse = nn.Sequential(
            Residual(coarse), _doubling(coarse, middle), Residual(middle), _doubling(middle, fine)
        )
        self.noise = nn.Conv2d(_NOISE_CHANNELS, fine, 1, bias=False)
        nn.init.zeros_(self.noise.weight)
        self.fine = nn.Sequential(Residual(fine), Residual(fine, second_kernel=1))
        for _ in range(layout.zoom.bit_length() - 1):
            self.fine.extend([_doubling(fine, 24 * width), Residual(24 * width, second_kernel=1)])
            fine = 24 * width
        patch = layout.patch // layout.zoom
        self.fine.append(nn.Conv2d(fine, layout.channels * patch**2, 3, padding=1))
        self.fine.append(nn.PixelShuffle(patch))
        self.register_buffer("mean", torch.zeros(latent_dim))
        self.register_buffer("to_latents", torch.eye(latent_dim))
        # Where each code was measured to act. Until then, it may act anywhere.
        self.register_buffer("places", torch.ones(latent_dim, *(2 * n for n in layout.cells())))

    def draw(self, latents: Tensor, noise: Tensor) -> Tensor:
        start = self.dense(latents).unflatten(1, (*self.start, -1)).permute(0, 3, 1, 2)
        images = self.fine(self.coarse(start) + self.noise(noise))
        return images[..., : self.layout.height, : self.layout.width].float()

    def forward(self, codes: Tensor, noise: Sequence[Tensor]) -> Tensor:
        return self.draw(self.mean + codes @ self.to_latents, noise[0])

    def masks(self, codes: Tensor, noise: Sequence[Tensor]) -> Tensor:
        size = (self.layout.height, self.layout.width)
        masks = functional.interpolate(self.places[None], size, mode="bilinear")
        return masks.expand(len(codes), -1, -1, -1)


def set_basis(encoder: PhotoEncoder, decoder: PhotoDecoder, mean: Tensor, basis: Tensor) -> None:
    """Row i of `basis` is the change of the latents that one unit of code i makes."""
    encoder.mean.copy_(mean)
    decoder.mean.copy_(mean)
    encoder.to_codes.copy_(torch.linalg.inv(basis.cpu().double()))
    decoder.to_latents.copy_(basis)


def parts(networks: nn.ModuleDict) -> tuple[PhotoEncoder, PhotoDecoder]:
    encoder, decoder = networks["recognizer"], networks["generator"]
    assert isinstance(encoder, PhotoEncoder) and isinstance(decoder, PhotoDecoder)
    return encoder, decoder
