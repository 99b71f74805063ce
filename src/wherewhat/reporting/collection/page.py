"""The page of a collection: one HTML file, of bounded size, that holds its pictures."""

import base64
import hashlib
import json
from importlib import resources
from pathlib import Path
from typing import Any

import numpy as np
import torch

from wherewhat.data.dataset import Dataset
from wherewhat.metrics.change_map import change_maps
from wherewhat.metrics.many_codes import has_many_codes
from wherewhat.progress import progress_bar
from wherewhat.protocols import CodeModel
from wherewhat.reporting import inline, tiles
from wherewhat.reporting.collection.lists import AT_EACH_END, Collection, sample_rows
from wherewhat.reporting.places import stored_places
from wherewhat.reporting.templating import load_template
from wherewhat.sizes import height_width
from wherewhat.version import __version__

MOST_BYTES = 18_000_000
MOST_CODES = 256
MOST_LABELS = 100
_MOST_GROUPS, _MOST_IN_A_GROUP = 300, 8
_LONGEST_VALUE = 60
_THUMBNAIL_SIDES = (128, 96, 64, 48, 32, 16)
_TRIAL_THUMBNAILS = 50
_BATCH = 50
_MAP_DRAWS, _MAP_SIDE = 4, 48
_LEVELS = 2**16 - 1


def render_collection(model: CodeModel, found: Collection, seed: int) -> str:
    pictures, shown = found.pictures, min(model.latent_dim, MOST_CODES)
    strips = [[entry["index"] for entry in code["pictures"]] for code in found.along_codes[:shown]]
    worst = [entry["index"] for entry in found.worst_fits]
    groups = [[entry["index"] for entry in group] for group in found.duplicates[:_MOST_GROUPS]]
    sample = sample_rows(len(pictures), seed)
    rows = np.unique(
        np.concatenate([sample, *strips, worst, *(group[:_MOST_IN_A_GROUP] for group in groups)])
    ).astype(int)

    def places(some: Any) -> list[int]:
        return np.searchsorted(rows, some).tolist()

    values = found.codes[rows, :shown]
    low, span = values.min(0), np.ptp(values, axis=0)
    levels = ((values - low) / np.where(span > 0, span, 1) * _LEVELS).round().astype("<u2")
    order, maps = _order_and_maps(model, pictures, sample, shown, seed)
    names = pictures.names
    content = {
        "names": [names[row] if names else f"picture {row}" for row in rows],
        "sample": places(sample),
        "codes": [
            {
                "code": code,
                "title": tiles.code_title(model, code),
                "low": float(low[code]),
                "step": float(span[code]) / _LEVELS,
                "strip": places(strips[code]),
                "map": maps.get(code),
            }
            for code in order
        ],
        "levels": base64.b64encode(levels.T.tobytes()).decode(),
        "labels": _labels(pictures, rows),
        "misfits": None if found.misfits is None else _rounded(found.misfits[rows]),
        "worst": list(zip(places(worst), _redrawn(model, found.codes[worst]), strict=True)),
        "groups": [[len(group), places(group[:_MOST_IN_A_GROUP])] for group in groups],
    }
    content["thumbnails"] = _thumbnails(pictures, rows, MOST_BYTES - len(_as_script(content)))
    script = (resources.files("wherewhat.reporting") / "templates/browse.js").read_text("utf-8")
    height, width = height_width(pictures.resolution)
    return load_template("browse.html", {}).render(
        title=Path(pictures.source).name if pictures.source else "Your pictures",
        found=found,
        content=_as_script(content),
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        held=len(rows),
        sampled=len(sample),
        shown_codes=shown,
        shown_groups=len(groups),
        at_each_end=AT_EACH_END,
        has_maps=bool(maps),
        aspect=f"{width} / {height}",
        version=__version__,
    )


def _as_script(content: dict[str, Any]) -> str:
    """JSON that no name can end or comment out."""
    return json.dumps(content, separators=(",", ":")).replace("<", "\\u003c")


def _rounded(values: np.ndarray) -> list[float]:
    return values.astype(float).round(2).tolist()


def _order_and_maps(
    model: CodeModel, pictures: Dataset, sample: np.ndarray, shown: int, seed: int
) -> tuple[list[int], dict[int, str]]:
    """The codes that change most come first, unless the model has put them in order."""
    if not model.can_generate or model.latent_dim > shown:
        return list(range(shown)), {}
    if (maps := stored_places(model)) is None:
        maps = change_maps(model, draws=_MAP_DRAWS if has_many_codes(model) else 16, seed=seed)
    is_ordered = has_many_codes(model) or model.photographic
    order = np.arange(shown) if is_ordered else np.argsort(-maps.mean((1, 2)))
    backdrop = tiles.as_tiles(pictures.images(sample[:_BATCH]), _MAP_SIDE).mean(0) / 255
    uris = [inline.heat_uri(one, backdrop, True, _MAP_SIDE) for one in maps]
    return order.tolist(), dict(enumerate(uris))


def _labels(pictures: Dataset, rows: np.ndarray) -> list[dict[str, Any]]:
    """Each label's words, and for each row the number of its word, or −1."""
    if pictures.factors is None:
        return []
    labels = []
    for column, name in enumerate((pictures.factor_names or [])[:MOST_LABELS]):
        classes = pictures.factors[rows, column]
        used = np.unique(classes[classes >= 0])
        words = pictures.factor_values[column] if pictures.factor_values else None
        labels.append(
            {
                "name": name,
                "values": [str(words[one] if words else one)[:_LONGEST_VALUE] for one in used],
                "of": np.where(classes < 0, -1, np.searchsorted(used, classes)).tolist(),
            }
        )
    return labels


def _redrawn(model: CodeModel, codes: np.ndarray) -> list[str]:
    if not len(codes):
        return []
    drawn = tiles.generate_tiles(model, torch.from_numpy(codes), _THUMBNAIL_SIDES[0])
    return [inline.still_uri(tile, lossy=True) for tile in drawn]


def _thumbnails(pictures: Dataset, rows: np.ndarray, room: int) -> list[str]:
    """At the largest size at which they all fit into `room` bytes."""

    def uris(some: np.ndarray, side: int) -> list[str]:
        small = tiles.as_tiles(pictures.images(some), side)
        return [inline.still_uri(tile, lossy=True) for tile in small]

    trial = rows[:: -(-len(rows) // _TRIAL_THUMBNAILS)]
    for side in _THUMBNAIL_SIDES:
        is_last = side == _THUMBNAIL_SIDES[-1]
        if not is_last and np.mean([*map(len, uris(trial, side))]) * len(rows) > 0.9 * room:
            continue
        thumbnails: list[str] = []
        with progress_bar("thumbnails", len(rows)) as bar:
            for start in range(0, len(rows), _BATCH):
                thumbnails += uris(rows[start : start + _BATCH], side)
                bar.update(len(thumbnails))
        if sum(map(len, thumbnails)) <= room:
            break
    return thumbnails
