"""Sheets of projected and edited pictures."""

from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np
import torch
from PIL import Image

from wherewhat.data import Preprocessing
from wherewhat.data.fitting import Box, as_picture
from wherewhat.editing.inputs import InputImage, printable, shared_mode
from wherewhat.editing.job import Edited, Job
from wherewhat.editing.journal import Written
from wherewhat.editing.projection import Projection
from wherewhat.editing.result import Edit, gathered
from wherewhat.files import write_array, write_atomic
from wherewhat.imagefiles import SUFFIXES
from wherewhat.visualization import sheets, tiles

_CORNER_GREY = 100
_WORST_SHOWN = 36
_MOST_VARIANTS_SHOWN = 8
_ROWS = 12
_SMALLEST_TILE = 128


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
