"""What `wherewhat presets NAME` prints about a layer."""

from typing import NamedTuple

from torch import nn


class LayerSummary(NamedTuple):
    layer: str
    shape: tuple[int, ...]
    parameters: int


def summarize(name: str, shape: tuple[int, ...], *modules: nn.Module) -> LayerSummary:
    count = sum(parameter.numel() for module in modules for parameter in module.parameters())
    return LayerSummary(name, shape, count)
