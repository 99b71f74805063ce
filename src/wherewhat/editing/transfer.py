"""Changing chosen codes. Codes are ...×d, and the arguments are left as they are."""

import math
from collections.abc import Mapping

import torch
from torch import Tensor

from wherewhat.editing.names import Selection, resolve_codes
from wherewhat.errors import SettingsError
from wherewhat.protocols import CodeModel

LARGEST_VALUE = 100.0

Values = Mapping[str, float] | Mapping[int, float] | Mapping[str | int, float]


def take_codes(model: CodeModel, codes: Tensor, source: Tensor, take: Selection) -> Tensor:
    """`codes` with the selected ones from `source`. The two broadcast against each other."""
    taken = torch.zeros(model.latent_dim, dtype=torch.bool, device=codes.device)
    taken[resolve_codes(model, take)] = True
    return torch.where(taken, source, codes)


def set_codes(model: CodeModel, codes: Tensor, values: Values) -> Tensor:
    """Every code of a group gets the group's value."""
    changed = codes.clone()
    for selection, value in values.items():
        changed[..., resolve_codes(model, selection)] = _checked_value(selection, value)
    return changed


def shift_codes(model: CodeModel, codes: Tensor, amounts: Values) -> Tensor:
    """Every code of a group moves by the group's amount."""
    changed = codes.clone()
    for selection, amount in amounts.items():
        changed[..., resolve_codes(model, selection)] += _checked_value(selection, amount)
    return changed


def _checked_value(selection: Selection, value: float) -> float:
    try:
        number = float(value)
    except (TypeError, ValueError):
        number = math.nan
    if not abs(number) <= LARGEST_VALUE:
        raise SettingsError(
            f"The value for {selection!r} must be a number within ±{LARGEST_VALUE:g}, "
            f"not {value!r}. Pictures are typical within ±2."
        )
    return number
