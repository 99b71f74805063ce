"""DINOv2 (ViT-S/14, Oquab et al. 2023), frozen and in plain torch: a backbone and an embedding."""

from collections.abc import Callable, Iterator, Mapping
from functools import cache

import torch
from torch import Tensor, nn
from torch.nn import functional

from wherewhat.features.backbone import Backbone, FeatureInfo, Linear
from wherewhat.features.base import Embedding, imagenet_normalized, resized
from wherewhat.features.weights import HubModel, WeightFile

WEIGHTS = WeightFile(
    network="dinov2",
    file_name="dinov2-small.safetensors",
    source=HubModel("facebook/dinov2-small", "ed25f3a31f01632728cabb09d1542f84ab7b0056"),
    sha256_start="ae1e99fcefd534ed",
)

FAST = "dinov2-fast"
PATCH, WIDTH = 14, 384
_PUBLISHED_SIDE = 224
_DEPTH, _HEADS, _TRAINED_GRID, _EPSILON = 12, 6, 37, 1e-6


class Block(nn.Module):
    """The norms' gains and the layer scales are folded into the linear layers."""

    def __init__(self) -> None:
        super().__init__()
        self.qkv, self.projection = Linear(WIDTH, 3 * WIDTH), Linear(WIDTH, WIDTH)
        self.fc1, self.fc2 = Linear(WIDTH, 4 * WIDTH), Linear(4 * WIDTH, WIDTH)

    def forward(self, x: Tensor) -> Tensor:
        heads = self.qkv(_normalized(x)).unflatten(2, (3, _HEADS, -1)).permute(2, 0, 3, 1, 4)
        attended = functional.scaled_dot_product_attention(*heads.unbind())
        x = x + self.projection(attended.transpose(1, 2).flatten(2))
        return x + self.fc2(functional.gelu(self.fc1(_normalized(x))))


class Dinov2(Backbone):
    """`grid` is the usual rows and columns of 14 px patches. For others, positions are resized."""

    weight_file = WEIGHTS

    def __init__(self, grid: tuple[int, int]) -> None:
        super().__init__()
        self.feature_info = {"patches": FeatureInfo(WIDTH, PATCH)}
        self._grid, self.input_size = grid, (PATCH * grid[0], PATCH * grid[1])
        self.patches = nn.Conv2d(3, WIDTH, PATCH, PATCH)
        self.class_token = nn.Parameter(torch.zeros(1, 1, WIDTH))
        self.positions = nn.Parameter(torch.zeros(grid[0] * grid[1], WIDTH))
        self.blocks = nn.Sequential(*(Block() for _ in range(_DEPTH)))
        self.norm = nn.LayerNorm(WIDTH, _EPSILON)

    def tokens(self, images: Tensor) -> Tensor:
        """Images in [0, 1] to N×tokens×384: the class token, then the patches row by row."""
        patches = self.patches(imagenet_normalized(images))
        patches = patches.flatten(2).mT + self._positions(tuple(patches.shape[2:]))
        tokens = torch.cat([self.class_token.expand(patches.shape[0], -1, -1), patches], dim=1)
        return self.norm(self.blocks(tokens))

    def maps(self, images: Tensor) -> Iterator[Tensor]:
        yield self.tokens(images)[:, 1:].mT.unflatten(2, (images.shape[2] // PATCH, -1))

    def _positions(self, grid: tuple[int, ...]) -> Tensor:
        if grid == self._grid:
            return self.positions
        own = self.positions.T.unflatten(1, self._grid)[None]
        return functional.interpolate(own, grid, mode="bicubic")[0].flatten(1).T

    def converted(self, published: Mapping[str, Tensor]) -> dict[str, Tensor]:
        def layer(name: str) -> tuple[Tensor, Tensor]:
            return published[f"{name}.weight"], published[f"{name}.bias"]

        def after_norm(norm: str, *names: str) -> tuple[Tensor, Tensor]:
            gain, shift = layer(norm)
            weight, bias = map(torch.cat, zip(*map(layer, names), strict=True))
            return weight * gain, bias + weight @ shift

        def scaled(name: str, scale: str) -> tuple[Tensor, Tensor]:
            (weight, bias), gain = layer(name), published[f"{scale}.lambda1"]
            return weight * gain[:, None], bias * gain

        layers = {
            "patches": layer("embeddings.patch_embeddings.projection"),
            "norm": layer("layernorm"),
        }
        for index in range(_DEPTH):
            old, new = f"encoder.layer.{index}", f"blocks.{index}"
            qkv = (f"{old}.attention.attention.{part}" for part in ("query", "key", "value"))
            layers |= {
                f"{new}.qkv": after_norm(f"{old}.norm1", *qkv),
                f"{new}.projection": scaled(f"{old}.attention.output.dense", f"{old}.layer_scale1"),
                f"{new}.fc1": after_norm(f"{old}.norm2", f"{old}.mlp.fc1"),
                f"{new}.fc2": scaled(f"{old}.mlp.fc2", f"{old}.layer_scale2"),
            }
        positions = published["embeddings.position_embeddings"]
        square = positions[:, 1:].mT.unflatten(2, (_TRAINED_GRID, _TRAINED_GRID))
        state = {
            "class_token": published["embeddings.cls_token"] + positions[:, :1],
            "positions": functional.interpolate(square, self._grid, mode="bicubic")[0].flatten(1).T,
        }
        for name, (weight, bias) in layers.items():
            state |= {f"{name}.weight": weight, f"{name}.bias": bias}
        return state


def _normalized(tokens: Tensor) -> Tensor:
    return functional.layer_norm(tokens, (WIDTH,), eps=_EPSILON)


def embedding(device: torch.device) -> Embedding:
    """The class token's 384 values, for the whole picture at 224 px (no crop)."""
    return _class_token("dinov2", device, lambda _: _PUBLISHED_SIDE)


def fast_embedding(device: torch.device) -> Embedding:
    """The same at 56 to 112 px, which takes a fourth to a fifteenth of the work."""
    return _class_token(FAST, device, _fast_side)


def _fast_side(picture_side: int) -> int:
    if picture_side <= 32:
        return 56
    return 70 if picture_side <= 70 else 112


def _class_token(name: str, device: torch.device, side_for: Callable[[int], int]) -> Embedding:
    """No built-in method takes a gradient through it."""
    _, digest = WEIGHTS.fetch()

    @cache
    def network(side: int) -> Dinov2:
        return Dinov2((side // PATCH, side // PATCH)).load_published().to(device)

    def embed(images: Tensor) -> Tensor:
        side = side_for(max(images.shape[-2:]))
        return network(side).tokens(resized(images, side))[:, 0]

    return Embedding(name, device, embed, digest, side_for)
