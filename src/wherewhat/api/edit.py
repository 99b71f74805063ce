"""`edit`: changing chosen codes of real or generated pictures."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from wherewhat.api.pictures import as_generator
from wherewhat.api.project import PULL, STEPS, drawings, project_inputs
from wherewhat.editing.inputs import InputImage, listed, preprocessing_of, read_inputs
from wherewhat.editing.names import Selection, entries, resolve_codes
from wherewhat.editing.transfer import Values, set_codes, shift_codes, take_codes
from wherewhat.errors import SettingsError
from wherewhat.files import PathLike
from wherewhat.protocols import CodeModel
from wherewhat.reporting import edit_files


@dataclass(frozen=True)
class Edit:
    codes: Tensor
    """N×d after the edit. For a grid N×M×d, with a column for each source."""
    images: Tensor
    """N×C×H×W at the model's size. For a grid N×M×C×H×W."""
    error: Tensor
    """N: the mean squared error of each picture's projection, before the edit."""
    names: list[str]
    paths: list[Path]
    """The files that were written."""


def edit(
    model: CodeModel | PathLike,
    images: Any,
    *,
    set: Values | None = None,
    shift: Values | None = None,
    from_: Any = (),
    take: Selection = (),
    grid: bool = False,
    keep_detail: bool = False,
    out: PathLike | None = "edited",
    steps: int = STEPS,
    pull: float = PULL,
    distance: str | None = None,
    device: str = "auto",
    force: bool = False,
) -> Edit:
    """Project the pictures, then take codes from others, then set codes, then shift codes.

    images, from_: what `project` takes, or seeds (7 or "seed:7") for generated pictures.
    take: names or numbers. For several sources, one entry for them all or one for each.
    grid: give each source a column of its own, in one sheet, rather than combining them.
    keep_detail: add the generated change to the original, which is written at its own size.
    out: a folder, a picture file for a single result or a grid, or None to write nothing.
    """
    if not isinstance(set, Mapping | None) or not isinstance(shift, Mapping | None):
        raise SettingsError("set and shift must be mappings, such as {'smile': 1.5}.")
    model = as_generator(model, device)

    def adjusted(codes: Tensor) -> Tensor:
        return shift_codes(model, set_codes(model, codes, set or {}), shift or {})

    adjusted(torch.zeros(model.latent_dim))  # A wrong name shows before the slow part.
    targets = read_inputs(model, images)
    sources, takes = _paired(read_inputs(model, from_), listed(take))
    if not targets:
        raise SettingsError("No picture was given. Give a file, or a seed such as seed:7.")
    if not (sources or set or shift):
        raise SettingsError(
            "There is nothing to change. Give --set, --shift, or --from and --take."
        )
    _check_takes(model, sources, takes, combined=not grid)
    paths = [] if out is None else edit_files.plan(Path(out), targets, grid, force)

    found = project_inputs(model, [*targets, *sources], steps, pull, distance)
    count = len(targets)
    before, given = found.codes[:count], list(zip(found.codes[count:], takes, strict=True))
    if grid:
        columns = [take_codes(model, before, *source) for source in given]
    else:
        columns = [before]
        for source in given:
            columns[0] = take_codes(model, columns[0], *source)
    codes = adjusted(torch.stack(columns or [before], dim=1))
    pictures = drawings(model, codes)
    changes = pictures - found.images[:count, None]
    if keep_detail:
        originals = torch.stack([target.image.to(changes.device) for target in targets])
        pictures = (originals[:, None] + changes).clamp(0, 1)

    if paths and grid:
        titles = [", ".join(entries(selection)) for selection in takes]
        edit_files.write_grid(paths[0], targets, found.images[:count], sources, titles, pictures)
    elif paths:
        for path, target, picture, change in zip(paths, targets, pictures, changes, strict=True):
            if keep_detail and target.file:
                edit_files.write_detailed(path, target.file, change[0], preprocessing_of(model))
            else:
                edit_files.write_picture(path, picture[0])
    if not grid:
        codes, pictures = codes[:, 0], pictures[:, 0]
    return Edit(codes, pictures, found.error[:count], found.names[:count], paths)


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
