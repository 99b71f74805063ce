"""DINOv2 (ViT-S/14) as an embedding."""

import torch
from safetensors.torch import load_file
from torch import Tensor

from wherewhat.errors import import_extra
from wherewhat.features.base import Embedding, imagenet_normalized, resized
from wherewhat.features.weights import HubModel, WeightFile

WEIGHTS = WeightFile(
    network="dinov2",
    file_name="dinov2-small.safetensors",
    source=HubModel("facebook/dinov2-small", "ed25f3a31f01632728cabb09d1542f84ab7b0056"),
    sha256_start="ae1e99fcefd534ed",
)

SIDE = 224


def embedding(device: torch.device) -> Embedding:
    """The class token's 384 values, for the whole picture at 224 px (no crop)."""
    transformers = import_extra("transformers", "dinov2", "The dinov2 embedding")
    path, digest = WEIGHTS.fetch()
    config = transformers.Dinov2Config(
        hidden_size=384, num_attention_heads=6, patch_size=14, image_size=518
    )
    network = transformers.Dinov2Model.from_pretrained(
        None, config=config, state_dict=load_file(path)
    )
    network.to(device).eval().requires_grad_(False)

    def class_token(images: Tensor) -> Tensor:
        return network(pixel_values=imagenet_normalized(resized(images, SIDE))).pooler_output

    version = transformers.__version__
    return Embedding("dinov2", device, class_token, digest, lambda _: SIDE, library=version)
