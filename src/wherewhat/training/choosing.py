"""The preset and the framing that suit the pictures, where the user has left them open."""

import logging
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from wherewhat.config.toml import DEFAULT_PRESET, default_preset, load_config
from wherewhat.data import builtin, framing, subject
from wherewhat.data.cropping import UNCROPPED
from wherewhat.data.dataset import Dataset
from wherewhat.data.opening import peek
from wherewhat.data.sources import locate
from wherewhat.data.texture import SAMPLE_COUNT, SMALLEST_PHOTOGRAPH
from wherewhat.errors import SettingsError
from wherewhat.methods.settings import DataSettings, Preset
from wherewhat.model.loading import load
from wherewhat.sizes import height_width
from wherewhat.training.folder import RunFolder

logger = logging.getLogger(__name__)

FOR_PHOTOGRAPHS = "photos"
_FOR_DRAWINGS = ("quick", "standard")
_FRAMING = ("resolution", "crop", "fit", "background")
_SIDE, _SHORTEST_SIDE = 64, 16


def choose_preset(
    source: Any,
    folder: RunFolder,
    preset: Preset | None,
    changes: Mapping[str, Any],
    *,
    resume: bool,
) -> tuple[Preset | None, Mapping[str, Any]]:
    """The preset and the changes to start from.

    If the user named a preset or a method, only warn where it does not suit the pictures.
    """
    auto_select = preset is None and changes.get("method") is None
    named = str(default_preset(changes.get("method")) if preset is None else preset)
    start = changes.get("training.init_from")
    if start and preset == FOR_PHOTOGRAPHS:
        return preset, _with_framing(load(start).preprocessing.model_dump(), changes)
    if start or named not in (FOR_PHOTOGRAPHS, *_FOR_DRAWINGS):
        return preset, changes
    if resume and folder.config.is_file():
        if named == FOR_PHOTOGRAPHS:
            changes = _with_framing(load_config(folder.config).data.model_dump(), changes)
        return preset, changes
    if isinstance(source, str) and source.startswith(builtin.PREFIX):
        if auto_select:
            preset = _chosen(changes, False, "the built-in pictures are drawings")
        return preset, changes
    data = _data_settings(named, changes, auto_select)
    how = data.model_dump(exclude={"resolution", "mirror", "holdout"})
    sample = peek(source, SAMPLE_COUNT, _SHORTEST_SIDE, **how)
    if auto_select:
        why_not = "the pictures lack the fine shading of photographs"
        if sample.manifest.own_resolution < SMALLEST_PHOTOGRAPH:
            why_not = f"the pictures are under {SMALLEST_PHOTOGRAPH} px"
        preset = named = _chosen(changes, sample.photographic, why_not)
    elif named in _FOR_DRAWINGS and sample.photographic:
        logger.warning(
            "These look like photographs, and the preset %s is made for drawn shapes. "
            "--preset %s suits them better.",
            named,
            FOR_PHOTOGRAPHS,
        )
    if named == FOR_PHOTOGRAPHS and data.recipe == "none":
        changes = _with_framing(_framed(source, data, changes), changes)
    return preset, changes


def _data_settings(preset: str, changes: Mapping[str, Any], auto_select: bool) -> DataSettings:
    """Refuses settings that are wrong for any pictures, before one is read."""
    if not auto_select:
        return load_config(preset, changes).data
    changes = {name: value for name, value in changes.items() if name != "data.resolution"}
    try:
        return load_config(preset, changes).data
    except SettingsError as error:
        with suppress(SettingsError):
            return load_config(FOR_PHOTOGRAPHS, changes).data
        raise error from None


def _framed(source: Any, data: DataSettings, changes: Mapping[str, Any]) -> dict[str, Any]:
    """The size for photographs, and their crop and fit unless the user has settled either."""
    source, resolution = locate(source), changes.get("data.resolution")
    how = data.model_dump(exclude={"resolution", "mirror", "holdout", "fit", "crop"})
    is_imported = isinstance(source, Dataset)
    if is_imported or any(changes.get(name) is not None for name in ("data.crop", "data.fit")):
        sizes = peek(source, SAMPLE_COUNT, _SHORTEST_SIDE, **how).manifest.sizes
        is_cropped = is_imported and source.preprocessing.crop == data.crop
        return {"resolution": framing.usual_size(sizes, UNCROPPED if is_cropped else data.crop)}
    sample = peek(source, framing.SAMPLE_COUNT, subject.SIDE, fit="stretch", **how)
    pixels = sample.pixels(range(len(sample)))
    chosen = framing.choose_framing(pixels, sample.manifest.sizes, resolution)
    if chosen.findings:
        flags = [f"--{k} {v}" for k, v in chosen.settings.items() if k in ("crop", "fit")]
        logger.info(
            "Chose %s: %s. --crop overrides this, and --crop 1 turns it off.",
            " ".join(flags),
            ", and ".join(chosen.findings),
        )
    return chosen.settings


def _with_framing(settings: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    """What the user gave wins."""
    return {f"data.{name}": settings[name] for name in _FRAMING if name in settings} | {**changes}


def _chosen(changes: Mapping[str, Any], photographs: bool, why_not: str) -> str:
    if photographs:
        preset, reason = FOR_PHOTOGRAPHS, "the pictures have the fine shading of photographs"
    elif len(set(height_width(changes.get("data.resolution", _SIDE)))) > 1:
        preset, reason = FOR_PHOTOGRAPHS, "it takes sizes that are not square"
    else:
        preset, reason = DEFAULT_PRESET, why_not
    logger.info("Chose the preset %s: %s. --preset names another.", preset, reason)
    return preset
