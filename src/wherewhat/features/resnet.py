"""ResNet-18 (timm's a1_in1k weights) as a perceptual distance and as an embedding."""

from collections.abc import Iterator
from itertools import islice

import torch
import torch.nn.functional as F
from safetensors.torch import load_file
from torch import Tensor

from wherewhat.devices import computing_type
from wherewhat.features.base import (
    IMAGENET_STATISTICS,
    Distance,
    Embedding,
    as_rgb,
    resized,
    unit_features,
)
from wherewhat.features.weights import HubModel, WeightFile

WEIGHTS = WeightFile(
    network="resnet18",
    file_name="resnet18.a1_in1k.safetensors",
    source=HubModel("timm/resnet18.a1_in1k", "491b427b45c94c7fb0e78b5474cc919aff584bbf"),
    sha256_start="80c49dee3da4822c",
)


class ResNet18:
    """The frozen network, with each batch norm folded into the convolution before it."""

    def __init__(self, state: dict[str, Tensor], device: torch.device) -> None:
        self._convolutions: dict[tuple[str, torch.dtype], tuple[Tensor, Tensor]] = {}
        for key, kernel in state.items():
            if kernel.ndim != 4:
                continue
            name = key.removesuffix(".weight")
            norm = name.replace("conv", "bn").replace("downsample.0", "downsample.1")
            gain = state[f"{norm}.weight"] / (state[f"{norm}.running_var"] + 1e-5).sqrt()
            bias = state[f"{norm}.bias"] - gain * state[f"{norm}.running_mean"]
            folded = kernel * gain.view(-1, 1, 1, 1)
            if name == "conv1":
                folded = _patches(F.pad(folded, (1, 0, 1, 0)).movedim(1, -1).flatten(2))
            folded = folded.to(device, memory_format=torch.channels_last)
            self._convolutions[name, torch.float32] = (folded, bias.to(device))

    def blocks(self, images: Tensor) -> Iterator[Tensor]:
        """The output of the stem (before pooling), then of each block, two to a stage."""
        yield (x := self._stem(images).relu_())
        x = F.max_pool2d(x, kernel_size=3, stride=2, padding=1)
        for stage in range(1, 5):
            yield (x := self._block(f"layer{stage}.0", x, stride=1 if stage == 1 else 2))
            yield (x := self._block(f"layer{stage}.1", x, stride=1))

    def maps(self, images: Tensor, stages: int) -> Iterator[Tensor]:
        """The output of the stem, then of each of the first `stages` stages."""
        return islice(self.blocks(images), 0, 2 * stages + 1, 2)

    def _stem(self, images: Tensor) -> Tensor:
        """The 7×7 convolution of stride 2, as a 4×4 one on 2×2 patches: a far faster gradient."""
        kernel, bias = self._weights("conv1", images)
        height, width = images.shape[2:]
        # Rows of RGBRGB…, since loops over three channels at a time are slow.
        rows = as_rgb(images).movedim(1, -1).flatten(2)
        mean, deviation = (rows.new_tensor(values).repeat(width) for values in IMAGENET_STATISTICS)
        rows = torch.addcdiv(-mean / deviation, rows, deviation).to(kernel.dtype)
        padded = F.pad(rows, (3 * 4, 3 * (2 + width % 2), 4, 2 + height % 2))
        return F.conv2d(_patches(padded), kernel, bias)

    def _block(self, name: str, x: Tensor, stride: int) -> Tensor:
        shortcut = x if stride == 1 else self._convolve(f"{name}.downsample.0", x, stride)
        hidden = self._convolve(f"{name}.conv1", x, stride).relu_()
        return self._convolve(f"{name}.conv2", hidden, stride=1).add_(shortcut).relu_()

    def _convolve(self, name: str, x: Tensor, stride: int) -> Tensor:
        kernel, bias = self._weights(name, x)
        return F.conv2d(x, kernel, bias, stride, padding=kernel.shape[-1] // 2)

    def _weights(self, name: str, x: Tensor) -> tuple[Tensor, Tensor]:
        """Autocast would convert frozen weights anew at every call."""
        dtype = computing_type(x.device)
        if (name, dtype) not in self._convolutions:
            kernel, bias = self._convolutions[name, torch.float32]
            self._convolutions[name, dtype] = (kernel.to(dtype), bias.to(dtype))
        return self._convolutions[name, dtype]


def _patches(rows: Tensor) -> Tensor:
    """N×H×3W rows of pixels as N×12×H/2×W/2."""
    return rows.unflatten(2, (-1, 6)).unflatten(1, (-1, 2)).transpose(2, 3).flatten(3).movedim(3, 1)


def load_resnet18(device: torch.device) -> tuple[ResNet18, str]:
    """The network, and the start of its weights' hash."""
    path, digest = WEIGHTS.fetch()
    return ResNet18(load_file(path), device), digest


def distance(device: torch.device) -> Distance:
    """LPIPS without learned heads, over the stem and stages 1 to 3, at the picture's own size."""
    network, digest = load_resnet18(device)

    def features(images: Tensor) -> Tensor:
        return unit_features((maps, 1 / 4) for maps in network.maps(images, stages=3))

    return Distance("resnet18", device, features, digest)


def embedding(device: torch.device) -> Embedding:
    """The last stage's 512 channels, averaged over positions."""
    network, digest = load_resnet18(device)

    def pooled(images: Tensor) -> Tensor:
        *_, last = network.maps(resized(images, _embedding_side(max(images.shape[-2:]))), stages=4)
        return last.mean((2, 3))

    return Embedding("resnet18", device, pooled, digest, _embedding_side)


def _embedding_side(picture_side: int) -> int:
    # Below 64 px the last stage is a single position, and tells shapes apart poorly.
    return min(max(picture_side, 64), 224)
