"""A taught control as the model file keeps it, and moving ...×d codes along one."""

from typing import Self

import torch
from pydantic import BaseModel, ConfigDict, Field, FiniteFloat, model_validator
from torch import Tensor

from wherewhat.errors import SettingsError
from wherewhat.protocols import CodeModel

Point = list[FiniteFloat]

_LISTED_VALUES = 5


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


def direction(model: CodeModel, name: str) -> Tensor:
    """d: one unit of the control, which is the difference between its two groups."""
    without, with_ = _groups(model, name)
    return with_ - without


def position(model: CodeModel, name: str, codes: Tensor) -> Tensor:
    """...: 0 at the mean of the pictures without, and 1 at that of the pictures with."""
    without, with_ = (mean.to(codes) for mean in _groups(model, name))
    return (codes - without) @ (with_ - without) / (with_ - without).square().sum()


def at_level(model: CodeModel, name: str, codes: Tensor, level: float) -> Tensor:
    low, high = model.controls[name].levels
    amount = (level - low) / (high - low) - position(model, name, codes)
    return codes + amount[..., None] * direction(model, name).to(codes)


def at_value(control: Control, codes: Tensor, value: str) -> Tensor:
    """Moved to that value's mean, in those directions alone in which the values differ."""
    means = codes.new_tensor(list(control.values.values())).cpu()
    differences = means[1:] - means[0]
    within = (torch.linalg.pinv(differences) @ differences).to(codes)
    changed = codes.clone()
    gap = codes.new_tensor(control.values[value]) - codes[..., control.codes]
    changed[..., control.codes] += gap @ within
    return changed


def _groups(model: CodeModel, name: str) -> Tensor:
    control = model.controls[name]
    if control.groups is None:
        values = list(control.values)
        raise SettingsError(
            f"{name!r} has values, and no direction to move in: "
            f"{', '.join(values[:_LISTED_VALUES])}. Set one, as in --set {name}={values[0]}."
        )
    means = torch.zeros(2, model.latent_dim)
    means[:, control.codes] = torch.tensor(control.groups)
    return means
