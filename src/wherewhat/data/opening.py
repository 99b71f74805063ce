"""Opening any source as a Dataset: through the cache, or into a folder of the user's choice."""

import logging
import os
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, Unpack

from wherewhat.data import builtin, cache
from wherewhat.data.dataset import Dataset
from wherewhat.data.findings import describe_skipped, report_matching, strict_stop
from wherewhat.data.fitting import same_shape
from wherewhat.data.importing import write_import
from wherewhat.data.options import Options
from wherewhat.data.settings import Preprocessing, ReadOptions, Request, takes_read_options
from wherewhat.data.sources import Source, locate, reader_of, signatures, source_files
from wherewhat.data.store import IMPORT_FILES, Store, is_imported
from wherewhat.errors import DataError, SettingsError, WherewhatError
from wherewhat.files import PathLike, check_outputs, short_hash
from wherewhat.imagefiles.raster import ChannelError
from wherewhat.sizes import ResolutionLike, size_text

logger = logging.getLogger(__name__)

_GLOBS = ("include", "exclude")


@takes_read_options
def open_dataset(
    source: Source,
    resolution: ResolutionLike | None = None,
    fit: str = "crop",
    **options: Unpack[ReadOptions],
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
    return open_request(source, Request.from_settings(options, resolution=resolution, fit=fit))


def peek(
    source: Source, count: int, resolution: ResolutionLike | None = None, **how: Any
) -> Dataset:
    """Up to `count` evenly spread pictures, read quietly and not cached.

    `how` is as in `open_dataset`. The result's `manifest.sizes` counts their original sizes.
    """
    request = Request.from_settings(how, resolution=resolution, strict=False)
    if not request.options.where:
        request = replace(request, options=Options.of(request.options.given(_GLOBS)))
    fill = partial(_import_into, locate(source), request, most=count)
    return Dataset(cache.uncached(fill), None)


def open_as(
    source: Source, preprocessing: Preprocessing, fingerprint: str | None = None, **how: Any
) -> Dataset:
    """Open a source the way a model's training pictures were opened.

    `fingerprint` is as in `open_request`, and `how` has further arguments of `open_dataset`.
    """
    settings, model_range = _settings_of(preprocessing), preprocessing.value_range
    request = Request.from_settings(settings | how)
    if isinstance(source, Dataset):
        differs = _settings_of(source.preprocessing) != settings
        if (differs or _is_on_other_scale(source, preprocessing)) and _has_origin(source):
            again = Request.from_settings(source.read_options | settings, model_range=model_range)
            source = open_request(source.source, again)
    elif request.value_range is None:  # A range that is given wins over the model's.
        request = replace(request, model_range=model_range)
    dataset = open_request(source, request, fingerprint)
    if _is_on_other_scale(dataset, preprocessing) and dataset.manifest.model_range is None:
        own, wanted = (
            ",".join(f"{end:.9g}" for end in ends or ())
            for ends in (dataset.preprocessing.value_range, model_range)
        )
        raise DataError(
            f"These pictures were read with the value range {own}, and the model's with {wanted}. "
            f"Give the original files, or import them again with --value-range={wanted}"
        )
    return dataset


def _settings_of(preprocessing: Preprocessing) -> dict[str, Any]:
    """Without the value range, which may have been found and not asked for."""
    return preprocessing.model_dump(exclude={"value_range"})


def _is_on_other_scale(dataset: Dataset, model: Preprocessing) -> bool:
    own, wanted = dataset.preprocessing.value_range, model.value_range
    # Fractions are scaled already, and a range that was given wins.
    if own is None or wanted is None or own == (0, 1) or wanted[1] <= 1:
        return False
    return own != wanted and "value_range" not in dataset.read_options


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
    return _reported(dataset, request.strict)


def _imported(source: Source, request: Request) -> Dataset:
    """From the cache, if the source has a name by which it can be found there again."""
    fill = partial(_import_into, source, request)
    if isinstance(source, Dataset) and _is_on_disk(source) and not source.manifest.options:
        source = Path(str(source.source))
    if isinstance(source, Path | str):
        return Dataset(cache.cached(str(source), signatures(source), request, fill), str(source))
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


def _import_into(
    source: Source,
    request: Request,
    folder: Path,
    earlier: list[Store] | None = None,
    most: int | None = None,
) -> None:
    """Decode a located source into an empty folder. The last two are those of `write_import`."""
    if isinstance(source, Dataset):
        request = replace(_inherit(source, request), options=_new_options(source, request))
    with reader_of(source, request) as reader:
        write_import(reader, request, folder, earlier, most)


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
    given = request.options.given()
    new = {name: value for name, value in given.items() if had.get(name) != value}
    if "labels" in new:  # the pattern says which part of a name is the key
        new.setdefault("labels_from_path", had.get("labels_from_path"))
    return Options.of(new)


def _is_on_disk(dataset: Dataset) -> bool:
    return dataset.source is not None and Path(dataset.source).exists()


def _has_origin(dataset: Dataset) -> bool:
    """Whether the uncut pictures that it was made from can be read again."""
    source = dataset.source or ""
    return source.startswith(builtin.PREFIX) or (
        _is_on_disk(dataset) and not is_imported(Path(source))
    )


def _reopen(dataset: Dataset, request: Request) -> Dataset:
    had = dataset.preprocessing
    request = _inherit(dataset, request)
    old, new = dataset.manifest.options, _new_options(dataset, request).given()

    def changes_nothing(request: Request) -> bool:
        return not new and request.resolve(had.resolution, had.channels, had.value_range) == had

    if changes_nothing(request):
        return dataset
    # New options apply to what the old ones left. After globs, or a pattern that stays, both can
    # be applied at once.
    compatible = set(_GLOBS) - new.keys()
    if old.get("labels_from_path") == new.get("labels_from_path"):
        compatible.add("labels_from_path")
    merges = not new or old.keys() <= compatible
    if merges and (_has_origin(dataset) or (old and _is_on_disk(dataset))):
        return open_request(dataset.source, replace(request, options=Options.of(old | new)))
    request = _possible_for_stored(dataset, request)
    if changes_nothing(request):
        return dataset
    made = _imported(dataset, request)
    report_matching(made.manifest)
    return made


def _possible_for_stored(dataset: Dataset, request: Request) -> Request:
    """Only the stored pictures are left, so cutting the originals another way is not possible."""
    had, wanted = dataset.preprocessing, request.resolve(dataset.resolution, dataset.channels)
    is_reshaped = not same_shape(wanted.size, had.size)
    fixed: dict[str, Any] = {"recipe": had.recipe, "use_channels": had.use_channels}
    if not is_reshaped and wanted.crop == had.crop:
        fixed |= {"fit": had.fit, "background": had.background}
    limits = []
    if wanted.use_channels != had.use_channels:
        limits.append(
            "keep the channels that they were imported with, whatever --use-channels says"
        )
    if dataset.manifest.is_fitted and is_reshaped:
        limits.append(f"were already fitted to {size_text(had.resolution)}, and are fitted again")
    elif dataset.manifest.is_fitted and (wanted.fit, wanted.recipe) != (had.fit, had.recipe):
        limits.append(f"were imported with --fit {had.fit} --recipe {had.recipe}, and stay so")
    for limit in limits:
        logger.warning("These pictures %s. Start from the original files to change that.", limit)
    return replace(request, **fixed)


def _reported(dataset: Dataset, strict: bool) -> Dataset:
    manifest = dataset.manifest
    if skipped := manifest.skipped:
        if strict:
            raise strict_stop(dataset.source or "the given files", skipped)
        logger.warning("Skipped %d file(s): %s.", len(skipped), describe_skipped(skipped, 10))
    for warning in manifest.warnings:
        logger.warning("%s", warning)
    report_matching(manifest)
    return dataset


def import_to(source: Source, out: PathLike, request: Request, force: bool) -> Dataset:
    """`out` appears only once it is complete. `force` replaces an import, and nothing else."""
    source, target = locate(source), Path(out).expanduser().resolve()
    with cache.locked(str(target)):
        _check_target(target, force)
        replaced = [target / name for name in IMPORT_FILES]
        check_outputs(replaced, source_files(source, request.options.labels), force=force)
        hidden_name = short_hash(os.fsencode(target.name))
        with cache.scratch_folder(target.parent, hidden_name, target) as staging:
            (staging / "new").mkdir()
            _import_into(source, request, staging / "new")
            _check_target(target, force)
            if target.exists():
                target.rename(staging / "replaced")
            (staging / "new").rename(target)
    return _reported(Dataset(Store(target), str(target)), request.strict)


def _check_target(target: Path, force: bool) -> None:
    if not target.exists():
        return
    ours = {*IMPORT_FILES, ".DS_Store"}
    content = {entry.name for entry in target.iterdir()} if target.is_dir() else None
    if content is None or (content and not (is_imported(target) and content <= ours)):
        raise SettingsError(
            f"{target} exists and holds something other than an import, which even --force does "
            "not replace. Choose a new or empty folder."
        )
    if content:
        check_outputs([target], force=force)
