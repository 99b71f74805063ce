"""An edit: project the pictures, then take codes from others, then set codes, then shift codes."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from wherewhat.editing.inputs import InputImage, listed, read_inputs
from wherewhat.editing.names import Selection, resolve_codes
from wherewhat.editing.projection import drawings, project_inputs
from wherewhat.editing.transfer import Values, set_codes, shift_codes, take_codes
from wherewhat.errors import SettingsError
from wherewhat.protocols import CodeModel


@dataclass(frozen=True)
class EditPlan:
    targets: list[InputImage]
    sources: list[InputImage]
    takes: list[Selection]
    """One for each source."""
    adjust: Callable[[Tensor], Tensor]
    grid: bool
    keep_detail: bool


@dataclass(frozen=True)
class EditedImages:
    """N targets in M columns: one column, or in a grid one for each source."""

    codes: Tensor
    images: Tensor
    changes: Tensor
    """N×M×C×H×W: what the edit adds to the N×C×H×W `projected` pictures."""
    projected: Tensor
    error: Tensor


def plan_edit(
    model: CodeModel,
    images: Any,
    set: Values | None,
    shift: Values | None,
    from_: Any,
    take: Selection,
    *,
    grid: bool,
    keep_detail: bool,
) -> EditPlan:
    """Read the pictures and check the request, so that a mistake shows before the slow part."""
    if not isinstance(set, Mapping | None) or not isinstance(shift, Mapping | None):
        raise SettingsError("set and shift must be mappings, such as {'smile': 1.5}.")

    def adjust(codes: Tensor) -> Tensor:
        return shift_codes(model, set_codes(model, codes, set or {}), shift or {})

    adjust(torch.zeros(model.latent_dim))
    targets = read_inputs(model, images)
    sources, takes = _paired(read_inputs(model, from_), listed(take))
    if not targets:
        raise SettingsError("No picture was given. Give a file, or a seed such as seed:7.")
    if not (sources or set or shift):
        raise SettingsError(
            "There is nothing to change. Give --set, --shift, or --from and --take."
        )
    _check_takes(model, sources, takes, combined=not grid)
    return EditPlan(targets, sources, takes, adjust, grid, keep_detail)


def apply_edit(
    model: CodeModel, plan: EditPlan, steps: int, pull: float, distance: str | None
) -> EditedImages:
    found = project_inputs(model, [*plan.targets, *plan.sources], steps, pull, distance)
    count = len(plan.targets)
    before, given = found.codes[:count], list(zip(found.codes[count:], plan.takes, strict=True))
    if plan.grid:
        columns = [take_codes(model, before, *source) for source in given]
    else:
        columns = [before]
        for source in given:
            columns[0] = take_codes(model, columns[0], *source)
    codes = plan.adjust(torch.stack(columns or [before], dim=1))
    pictures = drawings(model, codes)
    changes = pictures - found.images[:count, None]
    if plan.keep_detail:
        originals = torch.stack([target.image.to(changes.device) for target in plan.targets])
        pictures = (originals[:, None] + changes).clamp(0, 1)
    return EditedImages(codes, pictures, changes, found.images[:count], found.error[:count])


def _paired(
    sources: list[InputImage], takes: list[Any]
) -> tuple[list[InputImage], list[Selection]]:
    """As many of each: a single source or a single selection serves all of the other."""
    if bool(sources) != bool(takes):
        raise SettingsError("--from and --take go together: a picture, and what to take from it.")
    if len(sources) == 1:
        return sources * len(takes), takes
    if len(takes) not in (1, len(sources)):
        raise SettingsError(
            f"There are {len(sources)} pictures to take from, and {len(takes)} --take. "
            "Give one --take for them all, or one for each."
        )
    return sources, takes * len(sources) if len(takes) == 1 else takes


def _check_takes(
    model: CodeModel, sources: Sequence[InputImage], takes: Sequence[Selection], combined: bool
) -> None:
    giver: dict[int, InputImage] = {}
    for source, selection in zip(sources, takes, strict=True):
        for code in resolve_codes(model, selection):
            if giver.setdefault(code, source) is not source and combined:
                raise SettingsError(
                    f"Code {code} cannot come from both {giver[code].label} and {source.label}. "
                    "Add --grid to see each, or give each its own --take."
                )
