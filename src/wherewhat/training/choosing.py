"""The preset and the size that suit the pictures, where the user has left them open."""

import logging
from collections import Counter
from collections.abc import Mapping
from typing import Any

import numpy as np

from wherewhat.config.toml import DEFAULT_PRESET, Preset, default_preset, load_config
from wherewhat.data import builtin
from wherewhat.data.dataset import Dataset
from wherewhat.data.opening import peek
from wherewhat.sizes import height_width, parse_resolution
from wherewhat.training.folder import RunFolder

logger = logging.getLogger(__name__)

FOR_PHOTOGRAPHS = "photos"
_FOR_DRAWINGS = ("quick", "standard")
_PEEKED = 48
_SIDE, _SIDE_STEP, _SHORTEST_SIDE = 64, 8, 16
# Below this size, the smoothed edges of a drawing are most of it, and pass for texture.
_SMALLEST_PHOTOGRAPH = 32
# In levels of 255: what differs from the backdrop, and the bends of a flat place and of an edge.
_SUBJECT_CONTRAST, _FLAT, _EDGE = 8, 1, 32
# At 64 px, up to 3% of a photographed subject is flat, and from 15% of a cartoon or a rendering.
_MOST_FLAT = 0.08
# Line drawings and noise are not flat either, but nearly all edge.
_MOST_EDGES = 0.85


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
    named = str(default_preset(changes.get("method")) if preset is None else preset)
    if changes.get("training.init_from") or named not in (FOR_PHOTOGRAPHS, *_FOR_DRAWINGS):
        return preset, changes
    if resume and folder.config.is_file():
        if named == FOR_PHOTOGRAPHS:
            changes = {"data.resolution": load_config(folder.config).data.resolution, **changes}
        return preset, changes
    if isinstance(source, str) and source.startswith(builtin.PREFIX):
        if chooses and preset is None:
            preset = _chosen(changes, False, "the built-in pictures are drawings")
        return preset, changes
    # Settings that are wrong for any pictures are refused before one is read.
    data = load_config(named, {k: v for k, v in changes.items() if k != "data.resolution"}).data
    how = data.model_dump(exclude={"resolution", "mirror", "holdout"})
    some = peek(source, _PEEKED, _SIDE, **how)
    if (own := some.manifest.own_resolution) < _SIDE:
        some = peek(source, _PEEKED, max(own, _SHORTEST_SIDE), **how)
    photographs = own >= _SMALLEST_PHOTOGRAPH and looks_photographic(some)
    if chooses and preset is None:
        small = f"the pictures are under {_SMALLEST_PHOTOGRAPH} px"
        drawn = "the pictures lack the fine shading of photographs"
        preset = named = _chosen(
            changes, photographs, small if own < _SMALLEST_PHOTOGRAPH else drawn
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


def looks_photographic(pictures: Dataset) -> bool:
    flat, edges = flat_and_edges(pictures)
    return flat < _MOST_FLAT and edges < _MOST_EDGES


def flat_and_edges(pictures: Dataset) -> tuple[float, float]:
    """The shares of a typical picture's subject, by the second differences of its pixels."""
    shares = []
    for picture in pictures.pixels(np.arange(len(pictures))).astype(np.int16):
        rows = picture.reshape(-1, picture.shape[2])
        colours, counts = np.unique(rows, return_counts=True, axis=0)
        subject = np.abs(picture - colours[counts.argmax()]).max(2)[1:-1, 1:-1] > _SUBJECT_CONTRAST
        down, across = np.diff(picture, 2, axis=0)[:, 1:-1], np.diff(picture, 2, axis=1)[1:-1]
        bends = np.maximum(np.abs(down), np.abs(across)).max(2)[subject]
        shares.append(((bends <= _FLAT).mean(), (bends > _EDGE).mean()) if len(bends) else (1, 0))
    flat, edges = np.median(shares, axis=0)
    return float(flat), float(edges)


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
