"""Where a picture shows each code, for a model whose encoder cannot say."""

import torch
from torch import Tensor

from wherewhat.protocols import CodeModel


@torch.no_grad()
def attribution_by_ablation(model: CodeModel, images: Tensor) -> Tensor:
    """Each code's value, spread over the pixels that change when the code is set to 0.

    Without a generator it is spread evenly.
    """
    codes = model.encode(images)
    count = model.control_count
    maps = images.new_ones(len(images), count, *images.shape[2:])
    if model.can_generate:
        whole = model.generate(codes)
        for code in range(count):
            without = codes.clone()
            without[:, code] = 0
            maps[:, code] = (whole - model.generate(without)).abs().mean(1) + 1e-6
    return maps * codes[:, :count, None, None] / maps.mean((2, 3), keepdim=True)
