"""`edit`: changing chosen codes of real or generated pictures."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from wherewhat.editing.destinations import destinations
from wherewhat.editing.plan import plan_edit
from wherewhat.editing.inputs import listed
from wherewhat.editing.job import Job
from wherewhat.editing.photo import PhotoEditor
from wherewhat.editing.projection import PULL
from wherewhat.editing.result import Edit
from wherewhat.editing.sheets import finished
from wherewhat.editing.transfer import Values
from wherewhat.files import PathLike
from wherewhat.model.loading import as_generator
from wherewhat.model.names import Selection
from wherewhat.protocols import CodeModel


def edit(
    model: CodeModel | PathLike,
    images: Any,
    *,
    set: Values | None = None,
    shift: Values | None = None,
    from_: Any = (),
    take: Selection = (),
    box: str | Sequence[float] | None = None,
    mask: Any = None,
    grid: bool = False,
    keep_detail: bool = False,
    keep_paths: bool = False,
    keep_location: bool = False,
    use_channels: str | int | Sequence[int] | None = None,
    out: PathLike | None = "edited",
    steps: int | None = None,
    pull: float = PULL,
    distance: str | None = None,
    device: str = "auto",
    strict: bool = False,
    resume: bool = False,
    force: bool = False,
) -> Edit:
    """Find the pictures' codes, then take codes from others, then set codes, then shift codes.

    images, from_: what `project` takes, or seeds (7 or "seed:7") for generated pictures.
    set, shift: by name or number. A list of values gives a variant for each.
    take: names or numbers. For several sources, one entry for them all or one for each.
    box: the subject's left, top, right and bottom edges, or "whole"; by default it is looked for.
    grid: one sheet, with a column for each source and variant.
    keep_detail: change the photograph itself, at its own size. A `photos` model always does.
    keep_paths: give the results the originals' subfolders, names and formats.
    keep_location: keep GPS positions, place names and serial numbers in the results.
    use_channels: which of a file's channels the model gets, from 0; by default as in training.
    out: a folder, a picture file for a single result or a grid, or None to write nothing.
    steps: of the search for codes; by default 100, or 0 for a `photos` model.
    strict: stop at an unreadable picture, instead of skipping it.
    resume: edit only the pictures that the same edit into `out` has not finished.
    """
    model, path = as_generator(model, device), None if out is None else Path(out).expanduser()
    images, from_ = listed(images), listed(from_)
    editor = PhotoEditor(model, distance, steps, pull, use_channels)
    plan = plan_edit(
        model,
        images,
        set,
        shift,
        from_,
        take,
        grid=grid,
        keep_detail=keep_detail,
        box=box,
        mask=mask,
        out=path,
    )
    places = destinations(path, plan, keep_paths, sheet=keep_paths or model.photographic)
    job = Job(editor, plan, places, strict, path, force, keep_location)
    return finished(job, job.run([model, *images, *from_, *listed(mask)], resume))
