"""Describing a source of pictures, and importing it to a chosen folder."""

from pathlib import Path
from typing import Any, Unpack

import numpy as np
from PIL import Image

from wherewhat.data import DataOptions, Dataset, takes_data_options
from wherewhat.data.contact_sheet import contact_sheet
from wherewhat.data.cropping import CropLike
from wherewhat.data.exporting import import_to
from wherewhat.data.labels import Labels
from wherewhat.data.opening import open_request
from wherewhat.data.settings import ChannelChoice, Request, ValueRange
from wherewhat.data.sources import Source, source_files
from wherewhat.errors import SettingsError
from wherewhat.files import PathLike, atomic_path, check_outputs
from wherewhat.sizes import ResolutionLike

_LARGEST_FOR_A_LOOK = 64
_SHEET_SUFFIXES = (".png", ".jpg", ".jpeg", ".webp")


@takes_data_options
def data_info(
    data: Source,
    *,
    resolution: ResolutionLike | None = None,
    fit: str = "crop",
    crop: CropLike = 1,
    channels: int | None = None,
    background: str = "white",
    recipe: str = "none",
    use_channels: ChannelChoice | None = None,
    layout: str | None = None,
    value_range: ValueRange | None = None,
    strict: bool = False,
    sheet: PathLike | None = None,
    force: bool = False,
    **options: Unpack[DataOptions],
) -> dict[str, Any]:
    """Read every picture, and return the counts, sizes, modes, factors, and what is left out.

    `sheet` names a picture file for a contact sheet. Without a `resolution`, the source is read
    at its own size but at most 64 px. The other arguments are those of `open_dataset`.
    """
    if sheet is not None:
        if Path(sheet).suffix.lower() not in _SHEET_SUFFIXES:
            raise SettingsError(f"The contact sheet {sheet} must end in .png, .jpg or .webp.")
        check_outputs([sheet], source_files(data, options.get("labels")), force=force)
    dataset = open_request(data, Request.among(locals(), largest=_LARGEST_FOR_A_LOOK))
    if sheet is not None:
        with atomic_path(sheet) as partial:
            kind = Image.registered_extensions()[Path(sheet).suffix.lower()]
            contact_sheet(dataset).save(partial, kind)
    return describe(dataset) | {"sheet": None if sheet is None else str(sheet)}


@takes_data_options
def data_import(
    data: Source,
    out: PathLike,
    *,
    resolution: ResolutionLike | None = None,
    fit: str = "crop",
    crop: CropLike = 1,
    channels: int | None = None,
    background: str = "white",
    recipe: str = "none",
    use_channels: ChannelChoice | None = None,
    layout: str | None = None,
    value_range: ValueRange | None = None,
    strict: bool = False,
    force: bool = False,
    **options: Unpack[DataOptions],
) -> Dataset:
    """Decode a source into the folder `out`, which then stands alone wherever data is asked for.

    `force` replaces an earlier import. The other arguments are those of `open_dataset`.
    """
    return import_to(data, out, Request.among(locals()), force)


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
