"""Many pictures through a model, in bounded batches and without gradients."""

import torch
from torch import Tensor

from wherewhat.metrics.batches import batch_for, generated_resolution
from wherewhat.protocols import CodeModel


@torch.no_grad()
def encoded(model: CodeModel, images: Tensor) -> Tensor:
    size = batch_for(max(images.shape[-2:]), model.device)
    return torch.cat([model.encode(batch) for batch in images.split(size)])


@torch.no_grad()
def decoded(model: CodeModel, codes: Tensor) -> Tensor:
    """...×C×H×W for ...×d codes."""
    batches = codes.flatten(0, -2).split(batch_size_of(model))
    return torch.cat([model.generate(batch) for batch in batches]).unflatten(0, codes.shape[:-1])


def batch_size_of(model: CodeModel) -> int:
    return batch_for(generated_resolution(model), model.device)
