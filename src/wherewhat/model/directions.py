"""Moving codes along a taught control. Codes are ...×d."""

import torch
from torch import Tensor

from wherewhat.errors import SettingsError
from wherewhat.model.controls import Control
from wherewhat.protocols import CodeModel

_LISTED_VALUES = 5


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
