"""`edit`: changing chosen codes of real or generated pictures."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from torch import Tensor

from wherewhat.editing.edit import apply_edit, plan_edit
from wherewhat.editing.names import Selection
from wherewhat.editing.projection import PULL, STEPS
from wherewhat.editing.transfer import Values
from wherewhat.files import PathLike
from wherewhat.model.loading import as_generator
from wherewhat.model.pictures import preprocessing_of
from wherewhat.protocols import CodeModel
from wherewhat.reporting.edit_files import edit_paths, write_edits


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
    model = as_generator(model, device)
    plan = plan_edit(model, images, set, shift, from_, take, grid=grid, keep_detail=keep_detail)
    paths = [] if out is None else edit_paths(Path(out), plan.targets, grid, force)
    drawn = apply_edit(model, plan, steps, pull, distance)
    if paths:
        write_edits(paths, plan, drawn, preprocessing_of(model))
    columns = slice(None) if grid else 0
    names = [target.label for target in plan.targets]
    return Edit(drawn.codes[:, columns], drawn.images[:, columns], drawn.error, names, paths)
