"""What a model file says of a `photos` model."""

from typing import ClassVar, Literal, Self, cast

from pydantic import Field, model_validator
from torch import nn

from wherewhat.nets.architecture import Architecture
from wherewhat.nets.layout import Layout
from wherewhat.nets.photos.aids import PhotoAids
from wherewhat.nets.photos.autoencoder import DetailEncoder, PhotoDecoder, PhotoEncoder
from wherewhat.nets.photos.controls import ControlReader, Framing, has_pose
from wherewhat.nets.photos.descriptions import Descriptions
from wherewhat.nets.photos.geometry import Geometry
from wherewhat.sizes import height_width

FEWEST_CODES, MOST_CODES, MOST_WIDTH = 8, 512, 8
FEWEST_CONTROLS, MOST_CONTROLS = 6, 40

BackboneName = Literal["dinov2", "resnet18"]


class PhotoArchitecture(Architecture):
    photographic: ClassVar[bool] = True

    kind: Literal["photos"] = "photos"
    prior: Literal["normal"] = "normal"
    latent_dim: int = Field(ge=FEWEST_CODES, le=MOST_CODES)
    controls: int = Field(ge=FEWEST_CONTROLS, le=MOST_CONTROLS)
    width: int = Field(ge=1, le=MOST_WIDTH)
    framing: Framing
    backbone: BackboneName
    backbone_weights: str
    """The start of the SHA-256 of the published file that the stored weights come from."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.controls + 2 > self.latent_dim:
            raise ValueError("there must be at least two detail codes")
        return self

    @property
    def control_count(self) -> int:
        return self.controls

    @property
    def layout(self) -> Layout:
        return Layout(self.channels, *height_width(self.resolution))

    def parts(self) -> tuple[PhotoEncoder, PhotoDecoder]:
        def geometry() -> Geometry:
            return Geometry(self.controls, self.channels, has_pose(self.framing))

        layout, details = self.layout, self.latent_dim - self.controls
        encoder = PhotoEncoder(
            ControlReader(layout, self.backbone, self.framing, self.controls),
            DetailEncoder(layout, geometry(), details, self.width),
            Descriptions(layout, self.controls),
        )
        smooth = self.framing == "scene"
        return encoder, PhotoDecoder(layout, geometry(), details, self.width, smooth)

    def editing_aids(self, networks: nn.ModuleDict) -> PhotoAids:
        encoder, decoder = networks["recognizer"], networks["generator"]
        return PhotoAids(cast(PhotoEncoder, encoder), cast(PhotoDecoder, decoder))

    def build(self) -> nn.ModuleDict:
        encoder, decoder = self.parts()
        return nn.ModuleDict({"generator": decoder, "recognizer": encoder})
