"""`project` and `edit`: finding the codes of pictures, and changing them."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from wherewhat.data.sources import source_files
from wherewhat.editing.destinations import destinations
from wherewhat.editing.inputs import listed, read_inputs, unstacked
from wherewhat.editing.job import Job
from wherewhat.editing.photo import PhotoEditor
from wherewhat.editing.plan import EditPlan
from wherewhat.editing.projection import PULL, STEPS, Projection, Projector, project_inputs
from wherewhat.editing.result import Edit, finished, write_projection
from wherewhat.editing.transfer import Values
from wherewhat.files import PathLike
from wherewhat.model.loading import as_generator
from wherewhat.model.names import Selection
from wherewhat.model.outputs import output_path
from wherewhat.protocols import CodeModel


def project(
    model: CodeModel | PathLike,
    images: Any,
    *,
    out: PathLike | None = None,
    steps: int = STEPS,
    pull: float = PULL,
    distance: str | None = None,
    device: str = "auto",
    force: bool = False,
) -> Projection:
    """Find the codes whose decoded picture is nearest to each given one.

    model: a model, or the path of a run or a model file.
    images: N×C×H×W in [0, 1] at the model's size, or files, folders, Pillow images or a Dataset.
    out: a .npy file for the codes, or a .png of each picture beside its reconstruction.
    steps: of gradient descent; 0 gives the encoder's codes as they are. The controls of a `photos`
        model always stay as the encoder reads them.
    pull: the weight of the penalty on the codes' mean square.
    distance: the perceptual distance; by default resnet18, or pixel without its weights.
    force: replace `out`.

    Returns the N×d `.codes`, the reconstructions as `.images`, and each one's `.error` and `.fit`.

    >>> codes = wherewhat.project("runs/demo", "pictures/").codes
    """
    model = as_generator(model, device)
    images, path = listed(images), None
    if out is not None:
        path = output_path(model, out, "codes.npy", (".npy", ".png"), force, source_files(images))
    inputs = unstacked(model, read_inputs(model, images))
    result = project_inputs(model, inputs, Projector(model, steps, pull, distance))
    if path:
        write_projection(path, inputs, result)
    return result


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
    """Change chosen codes of pictures, and write the results.

    Each picture's codes are found first. Then codes are taken from other pictures, then set, then
    shifted.

    model: a model, or the path of a run or a model file.
    images, from_: what `project` takes, or seeds (7 or "seed:7") for generated pictures.
    set, shift: values by name or number. A list of values gives a variant for each.
    take: the names or numbers to copy from `from_`: one entry for all sources, or one for each.
    box: the subject's left, top, right and bottom edges, and perhaps its clockwise tilt in
        degrees; or "whole", to cut as training did. By default the subject is looked for.
    mask: a picture, or H×W values in [0, 1]. The pictures change only where it is white.
    grid: write one sheet, with a column for each source and variant.
    keep_detail: change the photograph itself, at its own size. A `photos` model always does.
    keep_paths: give the results the originals' subfolders, names and formats.
    keep_location: keep GPS positions, place names and serial numbers in the results.
    use_channels: which of a file's channels the model gets, from 0; by default as in training.
    out: a folder, a picture file for a single result or a grid, or None to write nothing.
    steps, pull, distance: as in `project`. `steps` is 100, or 0 for a `photos` model.
    strict: stop at an unreadable picture, instead of skipping it.
    resume: edit only the pictures that the same edit into `out` has not finished.
    force: replace existing results.

    Returns the new `.codes`, the edited subjects as `.images`, the `.paths` that were written, and
    each subject's `.boxes` and `.fit`.

    >>> wherewhat.edit("runs/faces", "me.jpg", shift={"smile": 2}, out="smiling.jpg")
    """
    model, path = as_generator(model, device), None if out is None else Path(out).expanduser()
    images, from_ = listed(images), listed(from_)
    editor = PhotoEditor(model, distance, steps, pull, use_channels)
    plan = EditPlan(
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
    return finished(job, job.run([model, *images, *from_, [mask]], resume))
