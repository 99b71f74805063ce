"""Changing chosen codes and controls. Codes are ...×d, and the arguments are left as they are."""

import math
from collections.abc import Iterable, Mapping
from typing import Any

import torch
from torch import Tensor

from wherewhat.errors import SettingsError, unknown_name
from wherewhat.model.controls import at_level, at_value, direction, position
from wherewhat.model.names import Selection, entries, normal, resolve_codes
from wherewhat.protocols import CodeModel

LARGEST_VALUE = 100.0

# A number or a label's value, by name or by number. `edit` also takes a list of them.
Values = Mapping[str, Any] | Mapping[int, Any] | Mapping[str | int, Any]


def take_codes(model: CodeModel, codes: Tensor, source: Tensor, take: Selection) -> Tensor:
    """`codes` with the selected ones from `source`. The two broadcast against each other."""
    taught, plain = _split(model, take)
    taken = torch.zeros(model.latent_dim, dtype=torch.bool, device=codes.device)
    taken[plain] = True
    for name in taught:
        if (control := model.controls[name]).has_direction:
            gap = position(model, name, source) - position(model, name, codes)
            codes = codes + gap[..., None] * direction(model, name).to(codes)
        else:
            taken[control.codes] = True
    return torch.where(taken, source, codes)


def set_codes(model: CodeModel, codes: Tensor, values: Values) -> Tensor:
    """Every code of a group gets the group's value. A control also takes a label's value."""
    changed = codes.clone()
    for selection, value in values.items():
        taught, plain = _split(model, selection)
        for name in taught:
            changed = _set_control(model, name, changed, value)
        if plain:
            changed[..., plain] = _checked_value(selection, value)
    return changed


def shift_codes(model: CodeModel, codes: Tensor, amounts: Values) -> Tensor:
    """Every code of a group moves by the group's amount."""
    changed = codes.clone()
    for selection, amount in amounts.items():
        taught, plain = _split(model, selection)
        for name in taught:
            changed += direction(model, name).to(codes) * _checked_value(selection, amount)
        changed[..., plain] += _checked_value(selection, amount)
    return changed


def label_value(model: CodeModel, selection: Selection, value: Any) -> str | None:
    """The value as the label behind this control spells it, if it is one of that label's."""
    control = model.controls.get(entries(selection)[0])
    text = f"{value:.10g}" if isinstance(value, float) else normal(str(value))
    known = control.values if control else {}
    alike = [each for each in known if each.casefold() == text.casefold()]
    return text if text in known else alike[0] if len(alike) == 1 else None


def listed_values(model: CodeModel, selection: Selection, given: Any) -> list[Any]:
    """One value or several: a list, or text with commas that is not itself a label's value."""
    if isinstance(given, str):
        whole = label_value(model, selection, given) is not None
        values = [given] if whole else [part.strip() for part in given.split(",")]
    else:
        plain = given.tolist() if hasattr(given, "tolist") else given
        values = list(plain) if isinstance(plain, Iterable) else [plain]
    if not values:
        raise SettingsError(f"The list of values for {selection!r} is empty. Give at least one.")
    return values


def value_text(model: CodeModel, selection: Selection, value: Any) -> str:
    return label_value(model, selection, value) or f"{_number(value):.10g}"


def _split(model: CodeModel, selection: Selection) -> tuple[list[str], list[int]]:
    """The selection's taught controls, and its other codes."""
    taught = [text for text in entries(selection) if text in model.controls]
    others = [text for text in entries(selection) if text not in taught]
    return taught, resolve_codes(model, others) if others or not taught else []


def _set_control(model: CodeModel, name: str, codes: Tensor, value: Any) -> Tensor:
    control = model.controls[name]
    if (known := label_value(model, name, value)) is not None:
        return at_value(control, codes, known)
    level, (low, high) = _number(value), control.levels
    if control.values and (math.isnan(level) or not control.has_direction):
        raise unknown_name(f"value of {name}", str(value), control.values)
    if not abs((level - low) / (high - low)) <= LARGEST_VALUE:
        raise SettingsError(
            f"The value for {name!r} must be a number near {low:g} ({control.ends[0]}) "
            f"or {high:g} ({control.ends[1]}), not {value!r}."
        )
    return at_level(model, name, codes, level)


def _number(value: Any) -> float:
    try:
        return float(value)
    except (TypeError, ValueError):
        return math.nan


def _checked_value(selection: Selection, value: Any) -> float:
    if not abs(number := _number(value)) <= LARGEST_VALUE:
        raise SettingsError(
            f"The value for {selection!r} is {value!r}, which is not a number within "
            f"±{LARGEST_VALUE:g}. Pictures are typical within ±2."
        )
    return number
