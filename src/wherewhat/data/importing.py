"""The one path from a reader to an imported folder."""

import json
import logging
import os
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import groupby
from pathlib import Path

import numpy as np

from wherewhat.data import store, texture
from wherewhat.data.cache import check_free_space
from wherewhat.data.findings import Findings, nothing_readable
from wherewhat.data.fitting import own_resolution, recipe_boxes, with_channels
from wherewhat.data.readers.base import Reader, page_name
from wherewhat.data.settings import Preprocessing, Request
from wherewhat.data.store import Manifest, PixelFile, Store
from wherewhat.files import short_hash, write_array, write_atomic
from wherewhat.imagefiles.intensity import NEARLY_BLACK
from wherewhat.progress import progress_bar
from wherewhat.sizes import height_width, pixel_count

logger = logging.getLogger(__name__)

_PEEK_POOL_FACTOR = 20
_RECIPE_SHAPES = {"celeba": "178×218", "halves": "twice as wide as high"}


def write_import(
    reader: Reader,
    request: Request,
    folder: Path,
    earlier: Sequence[Store] | None = None,
    most: int | None = None,
) -> None:
    """Fill an empty folder. The manifest comes last, so a folder that has one is complete.

    A cache entry is given `earlier`: those of this source with these settings. If one holds the
    same pictures, its pixels are shared, so that other labels cost no decoding. With `most`, only
    so many pictures are read.
    """
    from wherewhat.data.filtering import choose  # pyarrow is slow to import

    own = reader.labels
    choice = choose(
        reader.name,
        reader.names,
        reader.count,
        request.options,
        own=own,
        listing=reader.listing,
        sidecars=reader.sidecars,
        ordered=reader.kind == "stack",
    )
    reader.rows = choice.rows
    if most is not None:
        _subsample(reader, choice.rows, most)
    rows_hash = short_hash(reader.rows.tobytes())
    manifest, rows = _shared(earlier or (), rows_hash, folder) or _decoded(reader, request, folder)

    places = choice.rows.searchsorted(rows)
    # A torch Dataset gives its labels along with its pictures.
    labels = choice.labels or (None if own else reader.labels)
    if labels:
        write_array(folder / store.FACTORS, labels.classes[places].astype(np.int64, copy=False))
        write_atomic(folder / store.VALUES, json.dumps(labels.values))
    if choice.names is not None:
        names = _with_pages([choice.names[at] for at in places], rows, manifest.stacks)
        write_atomic(folder / store.NAMES, json.dumps(names))
    if earlier is not None:
        write_array(folder / store.ROWS, rows)
    matching, skipped = choice.findings, manifest.skipped
    matching.pictures_without_row = [n for n in matching.pictures_without_row if n not in skipped]
    manifest = manifest.model_copy(update=dict(matching))
    manifest.has_names = choice.names is not None
    manifest.factor_names = labels.names if labels else None
    manifest.options = {} if earlier is None else request.options.given()
    manifest.rows_hash = rows_hash
    write_atomic(folder / store.MANIFEST, json.dumps(manifest.model_dump(), indent=1))


def _subsample(reader: Reader, rows: np.ndarray, most: int) -> None:
    """Only files can be read out of turn; other sources are read as far as their last row."""
    pool = rows if reader.listing else rows[: _PEEK_POOL_FACTOR * most]
    places = np.linspace(0, len(pool) - 1, most).round().astype(int)
    reader.rows = np.unique(pool[places])
    reader.most_pages = -(-most // len(reader.rows))


def _with_pages(names: list[str], rows: np.ndarray, stacks: dict[int, int]) -> list[str]:
    """The pictures of a stack follow one another: one for each page, or two of a split pair."""
    if not stacks:
        return names
    paged = []
    for (row, name), group in groupby(zip(rows.tolist(), names, strict=True)):
        count, pages = len(list(group)), stacks.get(row)
        paged += [page_name(name, pages and at * pages // count) for at in range(count)]
    return paged


def _shared(
    earlier: Sequence[Store], rows_hash: str, folder: Path
) -> tuple[Manifest, np.ndarray] | None:
    for entry in earlier:
        with suppress(OSError, ValueError):  # not every disk has hard links
            if entry.manifest.rows_hash == rows_hash:
                rows = np.load(entry.folder / store.ROWS)
                (folder / store.PIXELS).hardlink_to(entry.folder / store.PIXELS)
                return entry.manifest, rows
    return None


def _decoded(reader: Reader, request: Request, folder: Path) -> tuple[Manifest, np.ndarray]:
    """Write the pixels. Returns what they are, and each picture's row in the source."""
    sizes, own_channels = reader.sample()
    cutting = replace(request, **reader.cutting)
    own_side = own_resolution(sizes, request.fit, cutting.recipe, cutting.crop)
    to = cutting.resolve(own_side, own_channels)
    if request.resolution is None and any(size != to.size for size in sizes):
        logger.info("Importing at %d px; --resolution chooses another size.", to.resolution)
    most = len(reader.rows) * max(len(recipe_boxes(size, to.recipe)) for size in sizes)
    check_free_space(folder.parent, most * pixel_count(to.resolution) * to.channels)

    kept, own_channels = [], 1
    with (
        (folder / store.PIXELS).open("w+b") as file,
        progress_bar(f"Importing {Path(reader.name).name}", len(reader.rows)) as bar,
    ):
        written = PixelFile(file, *height_width(to.resolution))
        for batch in reader.wanted_batches(to):
            own_channels = max(own_channels, batch.pixels.shape[-1])
            written.append(with_channels(batch.pixels, request.channels or own_channels))
            kept.append(batch.rows)
            bar.update(int(reader.rows.searchsorted(batch.rows[-1])) + 1)
        fingerprint = written.finish()
        file.flush()
        os.fsync(file.fileno())

    findings = reader.findings
    if not kept:
        raise nothing_readable(reader.name, findings.skipped)
    _note_darkness(reader, written)
    _note_unsuited_recipe(findings, to)
    manifest = Manifest(
        kind=reader.kind,
        count=written.count,
        fingerprint=fingerprint,
        preprocessing=request.resolve(own_side, own_channels, reader.value_range),
        own_resolution=own_side,
        own_channels=own_channels,
        read_options=request.read_options,
        sizes={f"{w}x{h}": count for (w, h), count in findings.sizes.most_common()},
        modes=dict(findings.modes.most_common()),
        skipped=findings.skipped,
        warnings=findings.warnings,
        stacks=findings.stacks,
        model_range=request.model_range,
    )
    rows = np.concatenate(kept)
    manifest.photographic = reader.photographic
    if manifest.photographic is None:
        manifest.photographic = _holds_photographs(reader, np.unique(rows), own_channels)
    return manifest, rows


def _holds_photographs(reader: Reader, readable: np.ndarray, channels: int) -> bool:
    """Reads a few pictures again, so that the size and the fit that were asked for do not count."""
    _subsample(reader, readable, texture.SAMPLE_COUNT)
    reader.findings = Findings()
    side = own_resolution(reader.sample()[0], "crop", "none")
    if side < texture.SMALLEST_PHOTOGRAPH:
        return False
    batches = reader.wanted_batches(texture.sample_preprocessing(side, channels))
    sample = [with_channels(batch.pixels, channels) for batch in batches]
    return texture.looks_photographic(np.concatenate(sample))


def _note_darkness(reader: Reader, written: PixelFile) -> None:
    warnings = reader.findings.warnings
    if written.brightest < NEARLY_BLACK and not any("nearly black" in w for w in warnings):
        warnings.append(
            f"The pictures of {reader.name} come out nearly black (at most {written.brightest} of "
            "255). If they use part of their range, say which with --value-range LOW,HIGH."
        )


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
