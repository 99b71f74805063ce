"""How much, where and how each code changes generated pictures, and which few to show in full."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from wherewhat.metrics.many_codes import LEADING
from wherewhat.protocols import CodeModel
from wherewhat.visualization import inline, tiles

VISIBLE_LEVELS, CLEAR_LEVELS = 10, 25
"""A change by so many of 255 levels can be seen on a close look, and at a glance."""

_MOST_CHANGED_SHARE = 0.01
_EDGES_IN_PLACE = 0.9
_OFF_CENTRE, _WIDESPREAD = 0.12, 0.27  # as shares of a side
_REGIONS = (
    ("at the top left", "at the top", "at the top right"),
    ("on the left", "in the middle", "on the right"),
    ("at the bottom left", "at the bottom", "at the bottom right"),
)

_MOST_NAMED = 24
_LOCAL = 12
# Two codes whose places are more alike than this cosine are not both chosen.
_MOST_OVERLAP = 0.7


@dataclass(frozen=True)
class Change:
    levels: float
    """How far the hundredth of the pixels that change most move, of 255 levels."""
    description: str


def code_changes(model: CodeModel, starts: Tensor) -> list[Change]:
    """Of each control, moved as far as the pages move it, from N×d starts."""
    paths = tiles.traversal_codes(starts, range(model.control_count), 3, tiles.shown_limit(model))
    return [change_along(tiles.generate_tiles(model, path, inline.LARGEST_TILE)) for path in paths]


def change_along(strips: np.ndarray) -> Change:
    """From N×steps tiles. The middle counts too, since the two ends of a hue look alike."""
    starts = (strips[:, 0], strips[:, strips.shape[1] // 2])
    return max((_change(start, strips[:, -1]) for start in starts), key=lambda one: one.levels)


def _change(low: np.ndarray, high: np.ndarray) -> Change:
    low, high = low.astype(np.float32), high.astype(np.float32)
    size = np.abs(high - low).max(axis=-1)
    count = max(round(_MOST_CHANGED_SHARE * size[0].size), 1)
    levels = float(np.sort(size.reshape(len(size), -1))[:, -count:].mean())
    if levels < 1:
        return Change(levels, "No visible change")
    return Change(levels, f"{_kind(low, high, size)}, {_where(np.square(size).mean(0))}")


def _kind(low: np.ndarray, high: np.ndarray, size: np.ndarray) -> str:
    """Colour and brightness leave the edges where they are, and only make them weaker."""
    first, second = (_edges(end) * _near(size) for end in (low, high))
    # The floor counts a region without edges at either end as unmoved.
    floor = float(np.square(size).sum()) * 1e-3
    lengths = (np.square(first).sum() + floor) * (np.square(second).sum() + floor)
    if ((first * second).sum() + floor) / lengths**0.5 < _EDGES_IN_PLACE:
        return "Shape or position"
    difference = high - low
    grey = np.square(difference.mean(axis=-1)).sum()
    return "Colour" if difference.var(axis=-1).sum() > grey / 4 else "Brightness"


def _edges(some: np.ndarray) -> np.ndarray:
    down, across = (np.diff(some, axis=k, append=some.take([-1], k)) for k in (1, 2))
    return np.sqrt((np.square(down) + np.square(across)).sum(axis=-1))


def _near(size: np.ndarray) -> np.ndarray:
    """Weights for `_edges`, whose value at a pixel also depends on the next one."""
    padded = np.pad(size, ((0, 0), (0, 1), (0, 1)))
    return np.maximum.reduce([size, padded[:, 1:, :-1], padded[:, :-1, 1:]]) / size.max()


def _where(energy: np.ndarray) -> str:
    weights = energy / energy.sum()
    places, variance = [], 0.0
    for profile in (weights.sum(1), weights.sum(0)):
        positions = (np.arange(len(profile)) + 0.5) / len(profile) - 0.5
        centre = float(profile @ positions)
        variance += float(profile @ np.square(positions - centre))
        places.append(1 + (centre > _OFF_CENTRE) - (centre < -_OFF_CENTRE))
    if places == [1, 1] and variance > _WIDESPREAD**2:
        return "across the picture"
    return _REGIONS[places[0]][places[1]]


def stored_places(model: CodeModel) -> np.ndarray | None:
    """d×H×W: the change that training measured for each code, smoother than a few draws give."""
    if not model.photographic:
        return None
    with torch.no_grad():
        places = model.masks(torch.zeros(1, model.latent_dim))[0].numpy()
    return places if places.min() < 0.99 else None  # An unfinished run has measured none.


def featured_codes(model: CodeModel, live: np.ndarray, strengths: np.ndarray) -> list[int]:
    """The first live codes, those with names, and strong ones that act in different places."""
    chosen = np.flatnonzero(live)[:LEADING].tolist()
    named = {code for codes in model.code_names.values() for code in codes if live[code]}
    chosen += sorted(named - set(chosen))[:_MOST_NAMED]
    if (places := stored_places(model)) is not None:
        others = np.setdiff1d(np.flatnonzero(live), chosen)
        chosen += others[spread_out(places[others], strengths[others], _LOCAL)].tolist()
    return sorted(chosen)


def spread_out(places: np.ndarray, strengths: np.ndarray, count: int) -> list[int]:
    """Up to `count` of the N×H×W places, no two alike. The subject is taken to be in the middle."""
    rows, columns = (np.sin(np.pi * (np.arange(n) + 0.5) / n) for n in places.shape[1:])
    energy = np.square(places, dtype=float).reshape(len(places), len(rows) * len(columns)) + 1e-12
    central = energy @ np.outer(rows, columns).ravel() / energy.sum(1)
    energy /= np.linalg.norm(energy, axis=1, keepdims=True)
    chosen: list[int] = []
    for one in np.argsort(-strengths * central, kind="stable").tolist():
        if len(chosen) < count and (energy[chosen] @ energy[one] <= _MOST_OVERLAP).all():
            chosen.append(one)
    return chosen
