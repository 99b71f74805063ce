"""A frozen, pretrained network that gives feature maps."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from typing import Any, ClassVar, NamedTuple, Self

import torch
from safetensors.torch import load_file
from torch import Tensor, nn

from wherewhat.features.weights import WeightFile


class FeatureInfo(NamedTuple):
    channels: int
    stride: int


class Backbone(nn.Module, ABC):
    """It is built without weights. They come from `load_published`, or from a model file."""

    weight_file: ClassVar[WeightFile]
    feature_info: Mapping[str, FeatureInfo]
    """Its feature maps by name, the deepest last."""
    input_size: tuple[int, int] | None = None
    """The height and width that it takes, or None if it takes any."""

    @abstractmethod
    def maps(self, images: Tensor) -> Iterator[Tensor]:
        """N×C×h×w for each entry of `feature_info`, from images in [0, 1]."""

    @abstractmethod
    def converted(self, published: Mapping[str, Tensor]) -> dict[str, Tensor]:
        """This module's state, from the tensors of its publisher's file."""

    def forward(self, images: Tensor) -> Tensor:
        """The deepest map."""
        *_, deepest = self.maps(images)
        return deepest

    def features(self, images: Tensor, last: str) -> dict[str, Tensor]:
        """The maps by name. Those after `last` are not computed."""
        names = list(self.feature_info)
        return dict(zip(names[: names.index(last) + 1], self.maps(images), strict=False))

    def load_published(self) -> Self:
        path, _ = self.weight_file.fetch()
        self.load_state_dict(self.converted(load_file(path)))
        return self.eval().requires_grad_(False)

    def store_as_half(self) -> Self:
        """Make `state_dict` give float16, which halves a model file. It computes in float32."""
        self.register_state_dict_post_hook(_to_half)
        return self


class Linear(nn.Linear):
    """Without the random start, which takes longer than loading the weights."""

    def reset_parameters(self) -> None:
        pass


def _to_half(module: nn.Module, state: dict[str, Tensor], prefix: str, _: Any) -> None:
    state.update({name: state[name].to(torch.float16) for name in state if name.startswith(prefix)})
