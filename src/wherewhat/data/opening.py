"""Opening any source as a Dataset."""

import logging
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, Unpack

from wherewhat.data import builtin, cache
from wherewhat.data.cropping import (
    UNCROPPED,
    CropLike,
    crop_box,
    in_shares,
    is_in_pixels,
    parse_crop,
)
from wherewhat.data.dataset import Dataset
from wherewhat.data.findings import describe_skipped, report_matching, strict_stop
from wherewhat.data.fitting import same_shape
from wherewhat.data.importing import write_import
from wherewhat.data.options import DataOptions, Options, takes_data_options
from wherewhat.data.readers.detect import signatures
from wherewhat.data.settings import ChannelChoice, Preprocessing, Request, ValueRange
from wherewhat.data.sources import Source, locate, reader_of
from wherewhat.data.store import is_imported
from wherewhat.errors import DataError, WherewhatError
from wherewhat.imagefiles.raster import ChannelError
from wherewhat.sizes import ResolutionLike, height_width, size_text

logger = logging.getLogger(__name__)

_GLOBS = ("include", "exclude")


@takes_data_options
def open_dataset(
    source: Source,
    resolution: ResolutionLike | None = None,
    fit: str = "crop",
    *,
    crop: CropLike = 1,
    channels: int | None = None,
    background: str = "white",
    recipe: str = "none",
    use_channels: ChannelChoice | None = None,
    layout: str | None = None,
    value_range: ValueRange | None = None,
    strict: bool = False,
    **options: Unpack[DataOptions],
) -> Dataset:
    """Open pictures at one size. A file or folder is decoded once, then cached.

    source: a path, "builtin:NAME", an array, a torch Dataset, or a Dataset to bring to a new size.
    resolution: a square's side, or "WIDTHxHEIGHT"; by default a square of the source's own size.
    fit: "crop", "pad" or "stretch", for pictures of another shape.
    crop: the part to keep, before `fit`: the middle share of each side, as 0.5; a box (left, top,
        right, bottom), in shares if none is over 1 and else in pixels; or "subject:0.4", a square
        of that share of the shorter side, around each picture's subject on a plain backdrop.
    channels: 1 or 3; by default 1 only if every picture is grey.
    background: the colour behind transparency and padding.
    recipe: "celeba" takes the paper's face crop; "halves" splits side-by-side pairs.
    use_channels: which one to three channels of a file or array to take, from 0, as in [0, 2, 3].
    layout: "nhw", "nhwc" or "nchw", where an array's shape leaves it open.
    value_range: the values of black and white in an array or a 16-bit or float picture, such as
        (0, 4095). By default one range is found from the whole set.
    strict: stop at an unreadable file instead of skipping it.
    labels: a table of labels, or several: CSV, JSON lines, Parquet or a workbook.
    labels_from_path: a pattern such as "{kind}/{id}.jpg". {id} is matched with the table's key.
    key: the table's column that names the pictures, where that is in doubt.
    factors: the labels to keep, as a list or as "a,b".
    where: conditions that a picture must meet, as "kind=Boot", "age>=30" or {"kind": "Boot"}.
    include, exclude: globs for the files to take, and to leave out.

    Returns a Dataset, whose `images(indices)` are N×C×H×W in [0, 1].

    >>> data = wherewhat.open_dataset("builtin:sprites", 32, where="shape=heart")
    """
    request = Request(
        resolution=resolution,
        channels=channels,
        fit=fit,
        background=background,
        recipe=recipe,
        crop=parse_crop(crop),
        use_channels=use_channels,
        layout=layout,
        value_range=value_range,
        strict=strict,
        options=Options.of(options),
    )
    return open_request(source, request)


def peek(
    source: Source, count: int, resolution: ResolutionLike | None = None, **how: Any
) -> Dataset:
    """Up to `count` evenly spread pictures, read quietly and not cached.

    `how` is as in `open_dataset`. The result's `manifest.sizes` counts their original sizes, and
    `manifest.available` is the number of pictures that an import would take.
    """
    request = Request.from_settings(how | {"resolution": resolution, "strict": False})
    if not request.options.where:
        request = replace(request, options=Options.of(request.options.given(_GLOBS)))
    fill = partial(import_into, locate(source), request, most=count)
    return Dataset(cache.uncached(fill), None)


def open_as(
    source: Source,
    preprocessing: Preprocessing,
    *,
    layout: str | None = None,
    value_range: ValueRange | None = None,
    strict: bool = False,
    fingerprint: str | None = None,
    **options: Unpack[DataOptions],
) -> Dataset:
    """Open a source the way a model's training pictures were opened.

    `fingerprint` is as in `open_request`.
    """
    settings = _settings_of(preprocessing)
    given = {"layout": layout, "value_range": value_range, "strict": strict}
    request = Request.from_settings(settings | given | options)
    if isinstance(source, Dataset):
        differs = _settings_of(source.preprocessing) != settings
        if (differs or _is_on_other_scale(source, preprocessing)) and _has_origin(source):
            again = Request.from_settings(source.read_options | settings)
            source = open_request(
                source.source, replace(again, model_range=preprocessing.value_range)
            )
    elif value_range is None:  # A range that is given wins over the model's.
        request = replace(request, model_range=preprocessing.value_range)
    return _on_scale_of(open_request(source, request, fingerprint), preprocessing)


def _settings_of(preprocessing: Preprocessing) -> dict[str, Any]:
    """Without the value range, which may have been found and not asked for."""
    return preprocessing.model_dump(exclude={"value_range"})


def _is_on_other_scale(dataset: Dataset, model: Preprocessing) -> bool:
    own, wanted = dataset.preprocessing.value_range, model.value_range
    # Fractions are scaled already, and a range that was given wins.
    if own is None or wanted is None or own == (0, 1) or wanted[1] <= 1:
        return False
    return own != wanted and "value_range" not in dataset.read_options


def _on_scale_of(dataset: Dataset, model: Preprocessing) -> Dataset:
    """Refuse an import whose pixels mean other intensities than they do to the model."""
    if _is_on_other_scale(dataset, model) and dataset.manifest.model_range is None:
        own, wanted = (
            ",".join(f"{end:.9g}" for end in each.value_range or ())
            for each in (dataset.preprocessing, model)
        )
        raise DataError(
            f"These pictures were read with the value range {own}, and the model's with {wanted}. "
            f"Give the original files, or import them again with --value-range={wanted}"
        )
    return dataset


def open_request(source: Source, request: Request, fingerprint: str | None = None) -> Dataset:
    """`fingerprint` is that of the pictures that a run began with. The caller checks it."""
    source = locate(source)
    if isinstance(source, Dataset):
        return _reopen(source, request)
    try:
        dataset = _imported(source, request)
    except ChannelError:
        if (earlier := _as_first_read(source, request, fingerprint)) is None:
            raise
        dataset = earlier
    if fingerprint not in (None, dataset.fingerprint):
        dataset = _as_first_read(source, request, fingerprint) or dataset
    return report_findings(dataset, request.strict)


def _imported(source: Source, request: Request) -> Dataset:
    fill = partial(import_into, source, request)
    if isinstance(source, Path | str):
        state = signatures(source) if isinstance(source, Path) else (builtin.signature(source), "")
        return Dataset(cache.cached(str(source), state, request, fill), str(source))
    return Dataset(cache.uncached(fill), None)


def _as_first_read(source: Source, request: Request, fingerprint: str | None) -> Dataset | None:
    """The pictures as version 0.1 read them, if those are the ones that a run began with."""
    with suppress(WherewhatError):
        earlier = _imported(source, replace(request, first_release=True)) if fingerprint else None
        if earlier and earlier.fingerprint == fingerprint:
            logger.warning(
                "This run began with version 0.1, so its pictures are read as they were then. "
                "A new run would get every page and channel, on one intensity scale."
            )
            return earlier
    return None


def import_into(
    source: Source,
    request: Request,
    folder: Path,
    earlier: list[Path] | None = None,
    most: int | None = None,
) -> None:
    """Decode a located source into an empty folder. The last two are those of `write_import`."""
    if isinstance(source, Dataset):
        request = replace(_inherit(source, request), options=_new_options(source, request))
    with reader_of(source, request) as reader:
        if isinstance(source, Dataset):
            reader.crop = _crop_of_stored(source, request.crop)
        write_import(reader, request, folder, earlier, most)


def _crop_of_stored(dataset: Dataset, crop: str) -> str:
    """What is still to be cut from the stored pictures, for the originals to be cropped so."""
    had = dataset.preprocessing
    if crop == had.crop:
        return UNCROPPED
    sizes = [height_width(size)[::-1] for size in dataset.manifest.sizes]
    if had.crop == UNCROPPED and all(same_shape(size, had.size) for size in sizes):
        if not is_in_pixels(crop):
            return crop
        if len(sizes) == 1:
            return in_shares(crop_box(sizes[0], crop), sizes[0])
    how = f"--fit {had.fit}" if had.crop == UNCROPPED else f"--crop {had.crop}"
    raise DataError(
        f"These pictures were imported with {how}, so --crop {crop} cannot be applied to them. "
        f"Give the original files, or import them again with --crop {crop}"
    )


def _inherit(dataset: Dataset, request: Request) -> Request:
    """The request, with whatever it leaves at the default taken from an open Dataset."""
    had, default = dataset.preprocessing, Request()
    kept = {
        key: value
        for key, value in (_settings_of(had) | dataset.manifest.read_options).items()
        if getattr(request, key) == getattr(default, key)
    }
    return replace(request, model_range=request.model_range or had.value_range, **kept)


def _new_options(dataset: Dataset, request: Request) -> Options:
    had = dataset.manifest.options
    new = {k: v for k, v in request.options.given().items() if had.get(k) != v}
    if "labels" in new:  # the pattern says which part of a name is the key
        new.setdefault("labels_from_path", had.get("labels_from_path"))
    return Options.of(new)


def _has_origin(dataset: Dataset) -> bool:
    """Whether the uncut pictures that it was made from can be read again."""
    if dataset.source is None:
        return False
    path = Path(dataset.source)
    return dataset.source.startswith(builtin.PREFIX) or (path.exists() and not is_imported(path))


def _reopen(dataset: Dataset, request: Request) -> Dataset:
    had, source = dataset.preprocessing, dataset.source
    request = _inherit(dataset, request)
    wanted = request.resolve(had.resolution, had.channels, had.value_range)
    old, new = dataset.manifest.options, _new_options(dataset, request).given()
    if wanted == had and not new:
        return dataset
    # New options apply to what the old ones left. After globs, or a pattern that stays, both can
    # be applied at once.
    staying = {name for name in ("labels_from_path",) if old.get(name) == new.get(name)}
    merges = not new or old.keys() <= (set(_GLOBS) - new.keys()) | staying
    if merges and (_has_origin(dataset) or (old and source and Path(source).exists())):
        return open_request(source, replace(request, options=Options.of(old | new)))

    # Only the stored pictures are left, so cutting the originals another way is not possible.
    cut: dict[str, Any] = {"recipe": had.recipe, "use_channels": had.use_channels}
    if wanted.use_channels != had.use_channels:
        logger.warning(
            "These pictures keep the channels that they were imported with. "
            "Start from the original files for --use-channels to apply."
        )
    reshaped = not same_shape(wanted.size, had.size)
    if not reshaped and wanted.crop == had.crop:
        cut |= {"fit": had.fit, "background": had.background}
    uncut = all(same_shape(height_width(size)[::-1], had.size) for size in dataset.manifest.sizes)
    if not uncut and reshaped:
        logger.warning(
            "These pictures were already fitted to %s, and are now fitted again, to %s. "
            "Start from the original files to keep more of them.",
            size_text(had.resolution),
            size_text(wanted.resolution),
        )
    elif not uncut and (request.fit, request.recipe) != (had.fit, had.recipe):
        logger.warning(
            "These pictures were imported with --fit %s --recipe %s, and stay so. "
            "Start from the original files to change that.",
            had.fit,
            had.recipe,
        )
    request = replace(request, **cut)
    if request.resolve(had.resolution, had.channels, had.value_range) == had and not new:
        return dataset

    fill = partial(import_into, dataset, request)
    if source and Path(source).exists() and not old:
        made = Dataset(cache.cached(source, signatures(Path(source)), request, fill), source)
    else:
        made = Dataset(cache.uncached(fill), None)
    report_matching(made.manifest)
    return made


def report_findings(dataset: Dataset, strict: bool) -> Dataset:
    manifest = dataset.manifest
    if skipped := manifest.skipped:
        if strict:
            raise strict_stop(dataset.source or "the given files", skipped)
        logger.warning("Skipped %d file(s): %s.", len(skipped), describe_skipped(skipped, 10))
    for warning in manifest.warnings:
        logger.warning("%s", warning)
    report_matching(manifest)
    return dataset
