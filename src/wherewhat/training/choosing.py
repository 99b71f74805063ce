"""The preset and the size that suit the pictures, where the user has left them open."""

import logging
from collections import Counter
from collections.abc import Mapping
from typing import Any

from wherewhat.config.toml import DEFAULT_PRESET, Preset, default_preset, load_config
from wherewhat.data import builtin
from wherewhat.data.opening import peek
from wherewhat.data.texture import LOOKED_AT, SMALLEST_PHOTOGRAPH, looks_photographic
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
    chooses: bool,
) -> tuple[Preset | None, Mapping[str, Any]]:
    """The preset and the changes to start from. Unless it `chooses`, it only points to a preset."""
    chooses = chooses and preset is None
    named = str(default_preset(changes.get("method")) if preset is None else preset)
    if changes.get("training.init_from") or named not in (FOR_PHOTOGRAPHS, *_FOR_DRAWINGS):
        return preset, changes
    if resume and folder.config.is_file():
        if named == FOR_PHOTOGRAPHS:
            changes = {"data.resolution": load_config(folder.config).data.resolution, **changes}
        return preset, changes
    if isinstance(source, str) and source.startswith(builtin.PREFIX):
        if chooses:
            preset = _chosen(changes, False, "the built-in pictures are drawings")
        return preset, changes
    # Settings that are wrong for any pictures are refused before one is read.
    fixed = {k: v for k, v in changes.items() if not (chooses and k == "data.resolution")}
    data = load_config(named, fixed).data
    how = data.model_dump(exclude={"resolution", "mirror", "holdout"})
    some = peek(source, LOOKED_AT, _SIDE, **how)
    if (own := some.manifest.own_resolution) < _SIDE:
        some = peek(source, LOOKED_AT, max(own, _SHORTEST_SIDE), **how)
    photographs = looks_photographic(some)
    if chooses:
        small = f"the pictures are under {SMALLEST_PHOTOGRAPH} px"
        drawn = "the pictures lack the fine shading of photographs"
        preset = named = _chosen(
            changes, photographs, small if own < SMALLEST_PHOTOGRAPH else drawn
        )
    elif named in _FOR_DRAWINGS and photographs:
        logger.warning(
            "These look like photographs, and the preset %s is made for drawn shapes. "
            "--preset %s suits them better.",
            named,
            FOR_PHOTOGRAPHS,
        )
    if named == FOR_PHOTOGRAPHS and data.recipe == "none":
        changes = {"data.resolution": usual_size(some.manifest.sizes), **changes}
    return preset, changes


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
