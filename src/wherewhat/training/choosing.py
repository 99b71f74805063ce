"""The preset and the size that suit the pictures, where the user has left them open."""

import logging
from collections import Counter
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from wherewhat.config.schema import DataSettings
from wherewhat.config.toml import DEFAULT_PRESET, Preset, default_preset, load_config
from wherewhat.data import builtin
from wherewhat.data.opening import peek
from wherewhat.data.texture import SAMPLE_COUNT, SMALLEST_PHOTOGRAPH
from wherewhat.errors import SettingsError
from wherewhat.sizes import height_width, parse_resolution
from wherewhat.training.folder import RunFolder

logger = logging.getLogger(__name__)

FOR_PHOTOGRAPHS = "photos"
_FOR_DRAWINGS = ("quick", "standard")
_SIDE, _SIDE_STEP, _SHORTEST_SIDE = 64, 8, 16


def suited(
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
    if changes.get("training.init_from") or named not in (FOR_PHOTOGRAPHS, *_FOR_DRAWINGS):
        return preset, changes
    if resume and folder.config.is_file():
        if named == FOR_PHOTOGRAPHS:
            changes = {"data.resolution": load_config(folder.config).data.resolution, **changes}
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
        changes = {"data.resolution": usual_size(sample.manifest.sizes), **changes}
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


def usual_size(sizes: Mapping[str, int]) -> int | str:
    """About 64 px, in the shape that most pictures have. A square, if they have no such shape."""
    shapes: Counter[tuple[int, int]] = Counter()
    for size, count in sizes.items():
        height, width = height_width(size)
        scale = min(_SIDE / max(height, width), 1) / _SIDE_STEP
        shapes[round(width * scale), round(height * scale)] += count
    ((steps, count),) = shapes.most_common(1)
    if 3 * count < 2 * shapes.total():
        steps = (max(steps), max(steps))
    return parse_resolution([max(_SIDE_STEP * step, _SHORTEST_SIDE) for step in steps])


def _chosen(changes: Mapping[str, Any], photographs: bool, why_not: str) -> str:
    if photographs:
        preset, reason = FOR_PHOTOGRAPHS, "the pictures have the fine shading of photographs"
    elif len(set(height_width(changes.get("data.resolution", _SIDE)))) > 1:
        preset, reason = FOR_PHOTOGRAPHS, "it takes sizes that are not square"
    else:
        preset, reason = DEFAULT_PRESET, why_not
    logger.info("Chose the preset %s: %s. --preset names another.", preset, reason)
    return preset
