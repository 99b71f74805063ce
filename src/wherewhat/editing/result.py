"""What `edit` returns, and the sheets of projected and edited pictures."""

import tempfile
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from wherewhat import display
from wherewhat.data.fitting import Box, as_picture
from wherewhat.data.settings import Preprocessing
from wherewhat.editing.inputs import InputImage, printable, shared_mode
from wherewhat.editing.job import Edited, Job
from wherewhat.editing.journal import Written
from wherewhat.editing.projection import Projection
from wherewhat.files import write_array, write_atomic
from wherewhat.imagefiles.writing import SUFFIXES
from wherewhat.visualization import sheets, tiles

_MOST_VALUES_IN_MEMORY = 2**26
_SHOWN = 6

_CORNER_GREY = 100
_WORST_SHOWN = 36
_MOST_VARIANTS_SHOWN = 8
_ROWS = 12
_SMALLEST_TILE = 128


@dataclass(frozen=True, repr=False)
class Edit:
    """The N pictures that this call edited. A grid, or several variants, have M columns."""

    codes: Tensor
    """N×d after the edit, or N×M×d."""
    images: Tensor
    """N×C×H×W or N×M×C×H×W: the subjects, at the model's size."""
    error: Tensor
    """N: the mean squared error of each picture's projection, before the edit."""
    names: list[str]
    paths: list[Path]
    """The results that were written."""
    fit: Tensor
    """N: how well the model reconstructs each picture, from 0 to 1."""
    boxes: list[Box]
    """N: where each subject is."""
    tilts: list[float]
    """N: the degrees by which each box is turned clockwise."""
    columns: list[str]
    """M titles, such as "smile=2"."""
    skipped: dict[str, str]
    """The pictures that could not be edited, each with the reason."""
    sheet: Path | None
    """The worst fits, before and after."""

    def __repr__(self) -> str:
        skipped = f", {len(self.skipped):,} skipped" if self.skipped else ""
        return f"<Edit of {len(self.names):,} pictures{skipped}; {len(self.paths):,} files written>"

    def _repr_html_(self) -> str:
        images = self.images.flatten(0, -4)[:_SHOWN]
        rows = zip(self.names[:_SHOWN], self.fit.tolist(), strict=False)
        captions = [
            f"{name} {title} (fit {fit:.2f})" for name, fit in rows for title in self.columns
        ]
        return display.block(
            display.heading(repr(self).strip("<>")),
            display.row(map(display.picture, images, captions)),
            display.table((), ([path] for path in self.paths), _SHOWN) if self.paths else None,
        )


def gathered(job: Job, results: Iterable[Edited]) -> Edit:
    """The tensors lie where the first picture does."""
    plan, to = job.plan, job.editor.to
    shape = (len(plan.targets), len(plan.titles))
    codes = torch.empty(*shape, job.editor.model.latent_dim)
    images = _room((*shape, to.channels, *to.size[::-1]))
    names, errors, fits, boxes, tilts, paths = [], [], [], [], [], []
    for row, edited in enumerate(results):
        codes[row], images[row] = edited.codes, edited.images
        names.append(edited.photo.given.label)
        errors.append(edited.photo.error)
        fits.append(edited.photo.fit)
        boxes.append(edited.photo.box)
        tilts.append(edited.photo.frame.tilt)
        paths += edited.paths
    part = (slice(len(names)), slice(None) if plan.grid or shape[1] > 1 else 0)
    device = getattr(plan.targets[0].source, "device", "cpu")
    return Edit(
        codes=codes[part].to(device),
        images=images[part].to(device),
        error=torch.tensor(errors, device=device),
        names=names,
        paths=[job.places.grid] if job.places.grid else paths,
        fit=torch.tensor(fits, device=device),
        boxes=boxes,
        tilts=tilts,
        columns=plan.titles,
        skipped=job.skipped,
        sheet=job.places.sheet,
    )


def _room(shape: tuple[int, ...]) -> Tensor:
    """A large catalogue's pictures are kept on disk."""
    if np.prod(shape) <= _MOST_VALUES_IN_MEMORY:
        return torch.empty(shape)
    with tempfile.TemporaryFile() as file:
        return torch.from_numpy(np.memmap(file, np.float32, "w+", shape=shape))


def write_projection(path: Path, inputs: Sequence[InputImage], result: Projection) -> None:
    """The codes as a .npy file, or each picture beside its reconstruction."""
    if path.suffix.lower() == ".npy":
        write_array(path, result.codes.numpy(force=True))
        return
    rows = np.stack([tiles.as_tiles(result.originals), tiles.as_tiles(result.images)], axis=1)
    labels = [given.stem for given in inputs]
    sheet = sheets.sheet(rows, row_labels=labels, column_labels=["original", "projected"])
    write_atomic(path, _encoded(sheet, path), mode=shared_mode(inputs))


def finished(job: Job, results: Iterable[Edited]) -> Edit:
    """Go through the job's results, and write its grid or its sheet."""
    shown = [*job.plan.targets, *job.plan.sources]
    if job.places.grid:
        results = list(results)
        job.write(job.places.grid, _encoded(_grid(job, results), job.places.grid), shown)
    edit = gathered(job, results)
    if job.places.sheet:
        job.write(job.places.sheet, _encoded(_before_and_after(job), job.places.sheet), shown)
    return edit


def _grid(job: Job, results: Sequence[Edited]) -> Image.Image:
    """A row for each target: its original, its projection, then its results.

    The sources head their columns, under the names of what is taken from them.
    """
    rows = [
        tiles.as_tiles(torch.stack([each.photo.seen, each.photo.reconstruction, *each.images]))
        for each in results
    ]
    labels = [each.photo.given.stem for each in results]
    if job.sources:
        seen = [source.seen for source in job.sources for _ in job.plan.variants]
        corner = np.full_like(rows[0][:2], _CORNER_GREY)
        rows.insert(0, np.concatenate([corner, tiles.as_tiles(torch.stack(seen))]))
        labels.insert(0, "source")
    titles = ["original", "projected", *(t or "edited" for t in job.plan.titles)]
    return sheets.sheet(rows, row_labels=labels, column_labels=titles)


def _before_and_after(job: Job) -> Image.Image:
    """The files as they were written, the worst fit first, in blocks from left to right."""
    worst = sorted(job.written, key=lambda written: written.fit)[:_WORST_SHOWN]
    titles = ["before", *(t or "after" for t in job.plan.titles[:_MOST_VARIANTS_SHOWN])]
    blocks = []
    for start in range(0, len(worst), _ROWS):
        some = worst[start : start + _ROWS]
        labels = [f"{each.fit:.2f} {printable(Path(each.given.label).name)}" for each in some]
        rows = [_compared(job, each) for each in some]
        blocks.append(sheets.sheet(rows, row_labels=labels, column_labels=titles))
    width = sum(block.width for block in blocks)
    corner = blocks[0].getpixel((0, 0))
    page, left = Image.new("RGB", (width, blocks[0].height), corner), 0
    for block in blocks:
        page.paste(block, (left, 0))
        left += block.width
    return page


def _compared(job: Job, written: Written) -> np.ndarray:
    to, whole_size = job.editor.to, job.plan.keep_detail
    files = [InputImage(str(path), path) for path in written.paths[:_MOST_VARIANTS_SHOWN]]
    # A decoded picture holds the chosen channels already.
    reading = to if whole_size else to.model_copy(update={"use_channels": None})
    after = [_tile(file, reading, written.box if whole_size else None) for file in files]
    return np.stack([_tile(written.given, to, written.box), *after])


def _tile(given: InputImage, to: Preprocessing, box: Box | None) -> np.ndarray:
    if given.is_file:
        picture = given.picture(to)
    else:
        picture = as_picture(tiles.as_tiles(given.image(to)[None])[0])
    scale = max(_SMALLEST_TILE / max(to.size), 1)
    size = (round(to.size[0] * scale), round(to.size[1] * scale))
    return np.asarray(picture.resize(size, box=box, reducing_gap=3).convert("RGB"))


def _encoded(picture: Image.Image, path: Path) -> bytes:
    return sheets.image_bytes(picture, SUFFIXES[path.suffix.lower()], quality=95)
