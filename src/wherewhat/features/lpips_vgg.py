"""LPIPS 0.1 on VGG-16, the paper's distance, from the `lpips` package's own layers and heads."""

import warnings
from importlib import resources

import torch
from torch import Tensor

from wherewhat.errors import ModelError, import_extra
from wherewhat.features.base import Distance, as_rgb, unit_features
from wherewhat.features.weights import WeightFile

WEIGHTS = WeightFile(
    network="VGG-16",
    file_name="vgg16-397923af.pth",
    source="https://download.pytorch.org/models/vgg16-397923af.pth",
    sha256_start="397923af8e79cdbb",
)

_SMALLEST_SIDE = 16


def distance(device: torch.device) -> Distance:
    """The heads weigh each channel's squared difference, so their roots scale the features."""
    lpips = import_extra("lpips", "paper-metrics", "The lpips-vgg distance")
    # Without pnet_rand the package would fetch VGG itself, past the user's folder.
    with warnings.catch_warnings(), torch.random.fork_rng(devices=[]):
        warnings.simplefilter("ignore")
        network = lpips.LPIPS(net="vgg", pretrained=False, pnet_rand=True, verbose=False)
    # The trunk cuts torchvision's layers into slices: its "slice2.5.bias" is "features.5.bias".
    names = {key: "features." + key.partition(".")[2] for key in network.net.state_dict()}
    with WEIGHTS.pytorch_tensors() as (state, digest):
        network.net.load_state_dict({key: state[name] for key, name in names.items()})
    network.to(device)
    with (resources.files(lpips) / "weights" / "v0.1" / "vgg.pth").open("rb") as file:
        head_state = torch.load(file, map_location=device, weights_only=True)
    heads = [head_state[f"lin{layer}.model.1.weight"].flatten() for layer in range(5)]

    def features(images: Tensor) -> Tensor:
        if min(images.shape[-2:]) < _SMALLEST_SIDE:
            raise ModelError(f"lpips-vgg needs pictures of {_SMALLEST_SIDE} px or more. Use pixel.")
        maps = network.net(network.scaling_layer(as_rgb(images) * 2 - 1))
        return unit_features(zip(maps, heads, strict=True))

    return Distance("lpips-vgg", device, features, digest)
