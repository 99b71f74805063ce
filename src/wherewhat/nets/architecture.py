"""The description of a model's networks that its file stores."""

from typing import Annotated, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

from wherewhat.errors import SettingsError
from wherewhat.nets.rows import CODE_KINDS, FINISHING_KINDS, MAX_WIDTH, Row, parse_rows
from wherewhat.priors import Prior

MAX_RESOLUTION = 1024

Widths = Annotated[list[Annotated[int, Field(ge=1, le=MAX_WIDTH)]], Field(min_length=1)]


class CriticShape(BaseModel):
    """The shape of a discriminator or recognizer.

    "residual" is the paper's, with a width for each size from the image's down to the smallest.
    "strided" is one 4×4 stride-2 convolution per width.
    """

    model_config = ConfigDict(extra="forbid", frozen=True)

    kind: Literal["residual", "strided"] = "residual"
    widths: Widths

    @property
    def halvings(self) -> int:
        return len(self.widths) - (self.kind == "residual")


class _Images(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    resolution: int = Field(ge=4, le=MAX_RESOLUTION)
    channels: Literal[1, 3]


class VaeArchitecture(_Images):
    kind: Literal["vae"] = "vae"
    prior: Literal["normal"] = "normal"
    latent_dim: int = Field(ge=1)
    widths: Widths
    hidden: int = Field(ge=1)


class GanArchitecture(_Images):
    kind: Literal["gan"] = "gan"
    prior: Prior
    squash_codes: bool
    dials: bool = False
    layers: list[str]
    recognizer: CriticShape | None

    @property
    def rows(self) -> list[Row]:
        return parse_rows(self.layers)

    @property
    def latent_dim(self) -> int:
        return sum(row.codes for row in self.rows)

    @property
    def pose_codes(self) -> int:
        """How many of the last codes turn, move and resize the finished picture."""
        return sum(row.codes for row in self.rows if row.kind in ("Turn", "Place"))

    def row(self, kind: str) -> Row | None:
        return next((row for row in self.rows if row.kind == kind), None)

    @property
    def const_size(self) -> int:
        return self.resolution >> sum(row.doublings for row in self.rows)

    @model_validator(mode="after")
    def _check_layers(self) -> Self:
        rows = self.rows
        if [index for index, row in enumerate(rows) if row.kind == "Const"] != [0]:
            raise SettingsError("A generator's layers start with its one Const, as in Const:64.")
        kinds = [row.kind for row in rows]
        finishing = [kind for kind in FINISHING_KINDS if kind in kinds]
        if kinds != [kind for kind in kinds if kind not in finishing] + finishing:
            raise SettingsError(
                "Shuffle, Paint, Turn and Place finish the picture, "
                "so each comes once, and last, in that order."
            )
        if "Turn" in kinds and "Place" not in kinds:
            raise SettingsError("Turn needs a Place after it, which finds the centre of the turn.")
        if not self.dials and {"Paint", "Turn"} & set(kinds):
            raise SettingsError("Paint and Turn need the method dials.")
        if self.dials and not (self.recognizer and self.prior == "normal"):
            raise SettingsError("Dials need a recognizer, and generator.prior = normal.")
        if self.dials and not any(kind in CODE_KINDS for kind in kinds):
            raise SettingsError("Dials need a layer that takes codes beside Place, such as SC-2-1.")
        if not self.latent_dim:
            raise SettingsError("A generator needs a layer that takes codes, such as SC-2-1.")
        doublings = sum(row.doublings for row in rows)
        if doublings < 0 or self.resolution % 2**doublings:
            raise SettingsError(
                f"Layers that double the size {doublings} times cannot make {self.resolution} px."
            )
        size = float(self.const_size)
        for row in rows:
            size *= 2.0**row.doublings
            if size % 1 or not 2 <= size <= MAX_RESOLUTION:
                raise SettingsError(f"The layer {row} would work at a size of {size:g} px.")
        return self


Architecture = Annotated[GanArchitecture | VaeArchitecture, Field(discriminator="kind")]
