"""What a model file says of a `photos` model."""

from typing import ClassVar, Literal

from pydantic import Field
from torch import nn

from wherewhat.nets.architecture import Architecture
from wherewhat.nets.layout import Layout
from wherewhat.nets.photos.autoencoder import PhotoDecoder, PhotoEncoder
from wherewhat.nets.photos.descriptors import Descriptors
from wherewhat.sizes import height_width

FEWEST_CODES, MOST_CODES, MOST_WIDTH = 8, 512, 8


class PhotoArchitecture(Architecture):
    photographic: ClassVar[bool] = True

    kind: Literal["photos"] = "photos"
    prior: Literal["normal"] = "normal"
    latent_dim: int = Field(ge=FEWEST_CODES, le=MOST_CODES)
    width: int = Field(ge=1, le=MOST_WIDTH)
    backdrop: bool

    @property
    def layout(self) -> Layout:
        return Layout(self.channels, *height_width(self.resolution))

    def build(self) -> nn.ModuleDict:
        descriptors = Descriptors(self.layout, self.backdrop)
        return nn.ModuleDict(
            {
                "generator": PhotoDecoder(self.layout, self.latent_dim, self.width),
                "recognizer": PhotoEncoder(self.layout, self.latent_dim, self.width, descriptors),
            }
        )
