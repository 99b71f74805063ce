"""ResNet-18 (timm's a1_in1k weights) as a backbone, a perceptual distance and as an embedding."""

from collections.abc import Iterator, Mapping
from itertools import islice, product

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from wherewhat.devices import computing_type, upload
from wherewhat.features.backbone import Backbone, FeatureInfo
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


class ResNet18(Backbone):
    """The first `stages` stages, with each batch norm folded into the convolution before it.

    Its maps are "stem", before pooling, and the blocks' outputs, "layer1.0" to "layer4.1".
    """

    weight_file = WEIGHTS

    def __init__(self, stages: int = 4) -> None:
        super().__init__()
        info, shapes, before = {"stem": FeatureInfo(64, 2)}, {"conv1": (64, 12, 4, 4)}, 64
        for stage, block in product(range(1, stages + 1), range(2)):
            name, width = f"layer{stage}.{block}", 32 << stage
            info[name] = FeatureInfo(width, 2 << stage)
            shapes |= {
                f"{name}.conv1": (width, before, 3, 3),
                f"{name}.conv2": (width, width, 3, 3),
            }
            if width != before:
                shapes[f"{name}.downsample.0"] = (width, before, 1, 1)
            before = width
        self.feature_info, self._numbers = info, {name: k for k, name in enumerate(shapes)}
        self.kernels = nn.ParameterList(torch.zeros(shape) for shape in shapes.values())
        self.biases = nn.ParameterList(torch.zeros(shape[0]) for shape in shapes.values())
        self._reduced: dict[tuple[str, torch.dtype], tuple[Tensor, Tensor]] = {}

    def converted(self, published: Mapping[str, Tensor]) -> dict[str, Tensor]:
        state: dict[str, Tensor] = {}
        for name, number in self._numbers.items():
            norm = name.replace("conv", "bn").replace("downsample.0", "downsample.1")
            gain = published[f"{norm}.weight"] / (published[f"{norm}.running_var"] + 1e-5).sqrt()
            bias = published[f"{norm}.bias"] - gain * published[f"{norm}.running_mean"]
            folded = published[f"{name}.weight"] * gain.view(-1, 1, 1, 1)
            if name == "conv1":
                folded = _patches(F.pad(folded, (1, 0, 1, 0)).movedim(1, -1).flatten(2))
            state |= {f"kernels.{number}": folded, f"biases.{number}": bias}
        return state

    def maps(self, images: Tensor) -> Iterator[Tensor]:
        yield (x := self._stem(images).relu_())
        x = F.max_pool2d(x, kernel_size=3, stride=2, padding=1)
        for name in list(self.feature_info)[1:]:
            stride = 2 if f"{name}.downsample.0" in self._numbers else 1
            yield (x := self._block(name, x, stride))

    def _stem(self, images: Tensor) -> Tensor:
        """The 7×7 convolution of stride 2, as a 4×4 one on 2×2 patches: a far faster gradient."""
        kernel, bias = self._weights("conv1", images)
        height, width = images.shape[2:]
        # Rows of RGBRGB…, since loops over three channels at a time are slow.
        rows = as_rgb(images).movedim(1, -1).flatten(2)
        statistics = upload(torch.tensor(IMAGENET_STATISTICS, dtype=rows.dtype), rows.device)
        mean, deviation = statistics.repeat(1, width)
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
        dtype, number = computing_type(x.device), self._numbers[name]
        kernel, bias = self.kernels[number], self.biases[number]
        if dtype == kernel.dtype:
            return kernel, bias
        if (name, dtype) not in self._reduced:
            self._reduced[name, dtype] = (kernel.to(dtype), bias.to(dtype))
        return self._reduced[name, dtype]


def _patches(rows: Tensor) -> Tensor:
    """N×H×3W rows of pixels as N×12×H/2×W/2."""
    return rows.unflatten(2, (-1, 6)).unflatten(1, (-1, 2)).transpose(2, 3).flatten(3).movedim(3, 1)


def load_resnet18(device: torch.device, stages: int = 4) -> ResNet18:
    network = ResNet18(stages).load_published()
    return network.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]


def distance(device: torch.device) -> Distance:
    """LPIPS without learned heads, over the stem and stages 1 to 3, at the picture's own size."""
    network = load_resnet18(device, stages=3)

    def features(images: Tensor) -> Tensor:
        return unit_features((maps, 1 / 4) for maps in islice(network.maps(images), 0, None, 2))

    return Distance("resnet18", device, features, WEIGHTS.sha256_start)


def embedding(device: torch.device) -> Embedding:
    """The last stage's 512 channels, averaged over positions."""
    network = load_resnet18(device)

    def pooled(images: Tensor) -> Tensor:
        return network(resized(images, _embedding_side(max(images.shape[-2:])))).mean((2, 3))

    return Embedding("resnet18", device, pooled, WEIGHTS.sha256_start, _embedding_side)


def _embedding_side(picture_side: int) -> int:
    # Below 64 px the last stage is a single position, and tells shapes apart poorly.
    return min(max(picture_side, 64), 224)
