"""The description of a `dials` model."""

from typing import Literal, Self

from pydantic import model_validator
from torch import nn

from wherewhat.errors import SettingsError
from wherewhat.nets.critic import CriticShape
from wherewhat.nets.dials.encoder import DialEncoder
from wherewhat.nets.dials.generator import DialGenerator
from wherewhat.nets.layer_list import LayerList
from wherewhat.nets.rows import CODE_KINDS


class DialArchitecture(LayerList):
    kind: Literal["dials"] = "dials"
    recognizer: CriticShape

    @model_validator(mode="after")
    def _check_codes(self) -> Self:
        if self.prior != "normal":
            raise SettingsError("Dials need generator.prior = normal.")
        if not any(row.kind in CODE_KINDS for row in self.rows):
            raise SettingsError("Dials need a layer that takes codes beside Place, such as SC-2-1.")
        return self

    def build(self) -> nn.ModuleDict:
        generator = DialGenerator(self)
        encoder = DialEncoder(self, self.recognizer, generator.dials)
        return nn.ModuleDict({"generator": generator, "recognizer": encoder})
