"""The standard Inception network behind FID, KID and IS, from the `torch-fidelity` package."""

import io

import torch
from torch import Tensor

from wherewhat.errors import import_extra
from wherewhat.features.base import Embedding, as_rgb
from wherewhat.features.weights import WeightFile

_FILE_NAME = "weights-inception-2015-12-05-6726825d.pth"

WEIGHTS = WeightFile(
    network="Inception",
    file_name=_FILE_NAME,
    source=f"https://github.com/toshas/torch-fidelity/releases/download/v0.2.0/{_FILE_NAME}",
    sha256_start="6726825d0af5f729",
)


def load_inception(device: torch.device) -> Embedding:
    """The 2,048 pooled features of 8-bit pictures, resized as TensorFlow 1 did."""
    package = import_extra(
        "torch_fidelity.feature_extractor_inceptionv3", "paper-metrics", "Each of fid, kid and is"
    )
    with WEIGHTS.pytorch_tensors() as (state, digest), torch.random.fork_rng(devices=[]):
        # The package unpickles whatever it is given, so it gets only tensors that we wrote.
        tensors_only = io.BytesIO()
        torch.save(state, tensors_only)
        tensors_only.seek(0)
        network = package.FeatureExtractorInceptionV3("inception", ["2048"], tensors_only)
    classifier = network.fc.weight.detach().clone()
    network.to(device).eval()

    def pooled(images: Tensor) -> Tensor:
        return network(as_rgb(images * 255).round().to(torch.uint8))[0]

    return Embedding(
        "inception", device, pooled, digest, lambda _: network.INPUT_IMAGE_SIZE, classifier
    )
