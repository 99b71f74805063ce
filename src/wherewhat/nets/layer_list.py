"""An architecture whose generator is written as a list of layers."""

from typing import Self

from pydantic import Field, model_validator

from wherewhat.errors import SettingsError
from wherewhat.nets.architecture import MAX_RESOLUTION, Architecture
from wherewhat.nets.critic import CriticShape
from wherewhat.nets.rows import FINISHING_KINDS, Row, parse_rows


class LayerList(Architecture):
    resolution: int = Field(ge=4, le=MAX_RESOLUTION)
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
