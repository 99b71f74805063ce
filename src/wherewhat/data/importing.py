"""The one path from a reader to an imported folder."""

import json
import logging
import os
from dataclasses import replace
from pathlib import Path

import numpy as np

from wherewhat.data import store
from wherewhat.data.decoding import NEARLY_BLACK
from wherewhat.data.fitting import own_resolution, recipe_boxes, with_channels
from wherewhat.data.limits import check_free_space
from wherewhat.data.pixel_file import PixelFile
from wherewhat.data.readers.base import Findings, Reader, nothing_readable
from wherewhat.data.settings import Preprocessing, Request
from wherewhat.files import atomic_path, write_atomic
from wherewhat.progress import progress_bar
from wherewhat.sizes import height_width, pixel_count

logger = logging.getLogger(__name__)

_RECIPE_SHAPES = {"celeba": "178×218", "halves": "twice as wide as high"}


def write_import(reader: Reader, request: Request, folder: Path) -> None:
    """Fill an empty folder. The manifest comes last, so a folder that has one is complete."""
    sizes, own_channels = reader.sample()
    recipe = "none" if reader.recipe_applied else request.recipe
    own_side = own_resolution(sizes, request.fit, recipe)
    to = replace(request, recipe=recipe).resolve(own_side, own_channels)
    if request.resolution is None and any(size != to.size for size in sizes):
        logger.info("Importing at %d px; --resolution chooses another size.", to.resolution)
    most = reader.count * max(len(recipe_boxes(size, to.recipe)) for size in sizes)
    check_free_space(folder.parent, most * pixel_count(to.resolution) * to.channels)

    kept, own_channels = [], 1
    with (
        (folder / store.PIXELS).open("w+b") as file,
        progress_bar(f"Importing {Path(reader.name).name}", reader.count) as bar,
    ):
        written = PixelFile(file, *height_width(to.resolution))
        for batch in reader.batches(to):
            own_channels = max(own_channels, batch.pixels.shape[-1])
            written.append(with_channels(batch.pixels, request.channels or own_channels))
            kept.append(batch.rows)
            bar.update(int(batch.rows[-1]) + 1)
        fingerprint = written.finish()
        file.flush()
        os.fsync(file.fileno())

    findings = reader.findings
    if not kept:
        raise nothing_readable(reader.name, findings.skipped)
    if written.brightest < NEARLY_BLACK and reader.names is None:  # files warn one by one
        findings.warnings.append(
            f"The pictures of {reader.name} come out nearly black (at most {written.brightest} of "
            "255). If they use part of their range, say which with --value-range LOW,HIGH."
        )
    _note_unsuited_recipe(findings, to)
    _write_rows(reader, np.concatenate(kept), folder)
    manifest = store.Manifest(
        kind=reader.kind,
        count=written.count,
        fingerprint=fingerprint,
        preprocessing=request.resolve(own_side, own_channels),
        own_resolution=own_side,
        own_channels=own_channels,
        read_options=request.read_options,
        factor_names=reader.labels.names if reader.labels else None,
        has_names=reader.names is not None,
        sizes={f"{w}x{h}": count for (w, h), count in findings.sizes.most_common()},
        modes=dict(findings.modes.most_common()),
        skipped=findings.skipped,
        rows_without_picture=findings.rows_without_picture,
        pictures_without_row=[
            n for n in findings.pictures_without_row if n not in findings.skipped
        ],
        warnings=findings.warnings,
        reads_deep_colour=True,
    )
    write_atomic(folder / store.MANIFEST, json.dumps(manifest.model_dump(), indent=1))


def _write_rows(reader: Reader, rows: np.ndarray, folder: Path) -> None:
    if reader.labels:
        with atomic_path(folder / store.FACTORS) as partial, partial.open("wb") as file:
            np.save(file, reader.labels.classes[rows])
        write_atomic(folder / store.VALUES, json.dumps(reader.labels.values))
    if reader.names is not None:
        write_atomic(folder / store.NAMES, json.dumps([reader.names[row] for row in rows]))


def _note_unsuited_recipe(findings: Findings, to: Preprocessing) -> None:
    whole = sum(
        count
        for size, count in findings.sizes.items()
        if size[0] != size[1] and recipe_boxes(size, to.recipe) == [(0, 0, *size)]
    )
    if whole and to.recipe != "none":
        findings.warnings.append(
            f"The {to.recipe} recipe is for pictures that are {_RECIPE_SHAPES[to.recipe]}. "
            f"{whole:,} have another shape, and only --fit {to.fit} was applied to them."
        )
