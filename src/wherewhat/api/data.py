"""Describing a source of pictures, and importing it to a chosen folder."""

import math
from pathlib import Path
from typing import Any, Unpack

import numpy as np
from PIL import Image

from wherewhat.data.dataset import Dataset
from wherewhat.data.fitting import as_picture
from wherewhat.data.labels import Labels
from wherewhat.data.opening import import_to, open_request
from wherewhat.data.settings import ReadOptions, Request, takes_read_options
from wherewhat.data.sources import Source, source_files
from wherewhat.errors import SettingsError
from wherewhat.files import PathLike, atomic_path, check_outputs
from wherewhat.sizes import ResolutionLike

_LARGEST_FOR_A_LOOK = 64
_SHEET_SUFFIXES = (".png", ".jpg", ".jpeg", ".webp")
_COLUMNS, _ROWS = 12, 8
_CELL, _GAP = 96, 4
_GAP_COLOUR = (70, 90, 130)  # shows the edges of black, white and grey pictures


@takes_read_options
def data_info(
    data: Source,
    *,
    resolution: ResolutionLike | None = None,
    fit: str = "crop",
    sheet: PathLike | None = None,
    force: bool = False,
    **options: Unpack[ReadOptions],
) -> dict[str, Any]:
    """Read every picture, and describe what was found.

    data: any source of `open_dataset`, whose other arguments also apply.
    resolution: by default the source's own size, but at most 64 px.
    sheet: a PNG, JPEG or WebP file to write a contact sheet to.
    force: replace that file if it exists.

    Returns the counts, sizes, colour modes and labels, and the files that were skipped or left out.

    >>> wherewhat.data_info("builtin:sprites", sheet="sheet.png")["count"]
    """
    if sheet is not None:
        if Path(sheet).suffix.lower() not in _SHEET_SUFFIXES:
            raise SettingsError(f"The contact sheet {sheet} must end in .png, .jpg or .webp.")
        check_outputs([sheet], source_files(data, options.get("labels")), force=force)
    request = Request.from_settings(
        options, resolution=resolution, fit=fit, largest=_LARGEST_FOR_A_LOOK
    )
    dataset = open_request(data, request)
    if sheet is not None:
        with atomic_path(sheet) as partial:
            kind = Image.registered_extensions()[Path(sheet).suffix.lower()]
            _contact_sheet(dataset).save(partial, kind)
    return describe(dataset) | {"sheet": None if sheet is None else str(sheet)}


@takes_read_options
def data_import(
    data: Source,
    out: PathLike,
    *,
    resolution: ResolutionLike | None = None,
    fit: str = "crop",
    force: bool = False,
    **options: Unpack[ReadOptions],
) -> Dataset:
    """Decode a source into the folder `out`, which then stands alone wherever data is asked for.

    data: any source of `open_dataset`, whose other arguments also apply.
    out: a new or empty folder.
    force: replace an earlier import in `out`.

    Returns the imported Dataset.

    >>> wherewhat.data_import("builtin:sprites", "hearts", where="shape=heart")
    """
    request = Request.from_settings(options, resolution=resolution, fit=fit)
    return import_to(data, out, request, force)


def describe(dataset: Dataset) -> dict[str, Any]:
    manifest = dataset.manifest
    return {
        "source": dataset.source,
        "format": manifest.kind,
        "count": len(dataset),
        **dataset.preprocessing.model_dump(mode="json"),
        "fingerprint": dataset.fingerprint,
        "sizes": manifest.sizes,
        "modes": manifest.modes,
        "factors": _describe_factors(dataset.labels) if dataset.labels else [],
        "skipped": [{"path": path, "reason": why} for path, why in manifest.skipped.items()],
        "left_out": manifest.left_out,
        "tables": [join.model_dump() for join in manifest.joins],
        "rows_without_picture": manifest.rows_without_picture,
        "pictures_without_row": manifest.pictures_without_row,
    }


def _describe_factors(labels: Labels) -> list[dict[str, Any]]:
    described = []
    for name, values, classes in zip(labels.names, labels.values, labels.classes.T, strict=True):
        unlabelled, *counts = np.bincount(classes + 1, minlength=len(values) + 1).tolist()
        described.append(
            {"name": name, "values": values, "counts": counts, "unlabelled": unlabelled}
        )
    return described


def _contact_sheet(dataset: Dataset) -> Image.Image:
    """Up to 96 pictures in their order: a fixed random choice, as a stride would follow a grid."""
    count = min(len(dataset), _COLUMNS * _ROWS)
    chosen = np.sort(np.random.default_rng(0).choice(len(dataset), count, replace=False))
    side = max(dataset.preprocessing.size)
    cell = side * math.ceil(_CELL / side) if side <= 2 * _CELL else 2 * _CELL
    resampling = Image.Resampling.NEAREST if cell >= side else Image.Resampling.BICUBIC
    width, height = (max(length * cell // side, 1) for length in dataset.preprocessing.size)
    columns, across, down = min(count, _COLUMNS), width + _GAP, height + _GAP
    size = (columns * across + _GAP, math.ceil(count / columns) * down + _GAP)
    sheet = Image.new("RGB", size, _GAP_COLOUR)
    for place, pixels in enumerate(dataset.pixels(chosen)):
        row, column = divmod(place, columns)
        corner = (_GAP + column * across, _GAP + row * down)
        sheet.paste(as_picture(pixels).resize((width, height), resampling), corner)
    return sheet
