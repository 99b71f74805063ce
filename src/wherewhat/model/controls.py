"""A taught control, as the model file keeps it."""

from typing import Self

from pydantic import BaseModel, ConfigDict, Field, FiniteFloat, model_validator

Point = list[FiniteFloat]


class Control(BaseModel):
    """Where groups of pictures lie, on a few codes. Each point has one entry for each of those."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    codes: list[int] = Field(min_length=1)
    """The most telling first."""
    groups: tuple[Point, Point] | None = None
    """The means of the pictures without and with. A label of many unordered values has none."""
    levels: tuple[FiniteFloat, FiniteFloat] = (0, 1)
    """The numbers that `--set` takes for those two groups."""
    ends: tuple[str, str] = ("without", "with")
    values: dict[str, Point] = {}
    """The mean of the pictures with each of a label's values."""
    separation: FiniteFloat | None = None
    """AUROC on pictures that it was not taught from: 0.5 is chance."""
    model_labelled: bool = False

    @property
    def has_direction(self) -> bool:
        return self.groups is not None

    @model_validator(mode="after")
    def _check_points(self) -> Self:
        points = [*(self.groups or ()), *self.values.values()]
        if len(points) < 2 or any(len(point) != len(self.codes) for point in points):
            raise ValueError("a control needs two or more points on its codes")
        if self.levels[0] == self.levels[1] or (self.groups and self.groups[0] == self.groups[1]):
            raise ValueError("a control's two groups must differ")
        return self
