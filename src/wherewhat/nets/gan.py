"""A GAN's generator G(c, z), and the recognizer Q that reads c back."""

import math
from typing import Literal, Self

from pydantic import model_validator
from torch import Tensor, nn

from wherewhat.errors import SettingsError
from wherewhat.nets import placement
from wherewhat.nets.code_layers import SpatialConstriction
from wherewhat.nets.critic import Critic
from wherewhat.nets.generator import LayeredGenerator, LayerList


class GanArchitecture(LayerList):
    kind: Literal["gan"] = "gan"
    squash_codes: bool
    spread_masks: bool = False

    @model_validator(mode="after")
    def _check_finishing(self) -> Self:
        if self.row("Paint") or self.row("Turn"):
            raise SettingsError("Paint and Turn need the method dials.")
        return self

    def build(self) -> nn.ModuleDict:
        networks = nn.ModuleDict({"generator": Generator(self)})
        if shape := self.recognizer:
            networks["recognizer"] = Critic(shape, self.channels, self.resolution, self.latent_dim)
        return networks


class Generator(LayeredGenerator):
    def __init__(self, architecture: GanArchitecture) -> None:
        super().__init__(architecture)
        self.squash_codes = architecture.squash_codes
        if architecture.spread_masks:
            masked = (layer for layer in self.layers if isinstance(layer, SpatialConstriction))
            for number, layer in enumerate(masked):
                layer.spread(upright=number % 2 == 0)
        self.placement = None
        if row := architecture.row("Place"):
            self.placement = placement.Placement()
            self._add_finishing(row, self.placement)

    def _inputs(self, codes: Tensor) -> Tensor:
        return squash(codes) if self.squash_codes else codes

    def _move(self, x: Tensor, inputs: Tensor) -> Tensor:
        return x if self.placement is None else self.placement(x, inputs[:, -placement.CODES :])


def squash(codes: Tensor) -> Tensor:
    """Our addition: map N(0, 1) to the uniform distribution of the same variance.

    A normal prior looks alike from every direction; a box has axes for the factors to follow.
    """
    return (codes / math.sqrt(2)).erf() * math.sqrt(3)
