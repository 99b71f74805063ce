"""What the page needs to know about a model, measured once before the server starts."""

from pathlib import Path
from typing import Any

import torch

from wherewhat.editing.transfer import LARGEST_VALUE
from wherewhat.errors import ModelError
from wherewhat.explorer.drawing import grid_steps
from wherewhat.explorer.guard import MAX_UPLOAD_BYTES
from wherewhat.explorer.naming import why_unnameable
from wherewhat.features import Distance
from wherewhat.metrics.change_map import change_maps, live_codes
from wherewhat.metrics.many_codes import has_many_codes, shown_order
from wherewhat.metrics.tpl import traversal_length
from wherewhat.model.pictures import preprocessing_of
from wherewhat.model.trained import MODEL_FILE_NAME
from wherewhat.priors import UNIFORM_LIMIT
from wherewhat.protocols import CodeModel
from wherewhat.reporting import inline, tiles
from wherewhat.reporting.effort import effort_for

# Enough to order the codes, and several times quicker than the report's ten.
_MOST_TPL_DRAWS = 3
_MOST_MAP_DRAWS = 32
# Many codes keep their own order, so these only have to tell the dead from the live.
_MOST_DRAWS_AMONG_MANY = (1, 8)
_NORMAL_SLIDER_LIMIT = 3.0
_LARGEST_END = 96


def survey(model: CodeModel, distance: Distance) -> dict[str, Any]:
    """As JSON would hold it. Names are not part of it, since they change."""
    height, width, _ = tiles.generate_tiles(model, torch.zeros(model.latent_dim)).shape
    method = getattr(model, "provenance", {}).get("method")
    count = f"{model.latent_dim} code{'s' if model.latent_dim > 1 else ''}"
    return {
        "title": _title(model),
        "facts": [str(fact) for fact in (method, count, f"{width}×{height} px") if fact],
        "identity": getattr(model, "fingerprint", ""),
        "aspect": width / height,
        "crisp": max(height, width) <= inline.LARGEST_EXACT_TILE,
        "has_masks": bool(model.has_mask.any()),
        "distance": distance.name,
        "codes": _codes(model, distance),
        "first_sample": sample_codes(model, 0),
        "slider_limit": UNIFORM_LIMIT if model.prior == "uniform" else _NORMAL_SLIDER_LIMIT,
        "shown_limit": tiles.shown_limit(model),
        "ordered_by_tpl": not has_many_codes(model),
        "largest_code": LARGEST_VALUE,
        "grid_steps": grid_steps(max(height, width)),
        "max_upload_bytes": MAX_UPLOAD_BYTES,
        "cannot_rename": why_unnameable(model),
        "cannot_project": _why_no_projection(model),
    }


def sample_codes(model: CodeModel, seed: int) -> list[float]:
    return tiles.random_codes(model, 1, seed)[0].tolist()


def _codes(model: CodeModel, distance: Distance) -> list[dict[str, Any]]:
    """An entry for each code, in the order shown."""
    effort = effort_for(model)
    many = has_many_codes(model)
    tpl_draws, map_draws = _MOST_DRAWS_AMONG_MANY if many else (_MOST_TPL_DRAWS, _MOST_MAP_DRAWS)
    draws = min(effort.tpl_draws, tpl_draws)
    length = traversal_length(model, distance, points=effort.tpl_points, draws=draws)
    lengths = length.per_code
    maps = change_maps(model, draws=min(effort.map_draws, map_draws))
    live = live_codes(length.active, maps)
    start = tiles.typical_codes(model, 1, 0)
    paths = tiles.traversal_codes(start, range(model.latent_dim), 2, tiles.shown_limit(model))
    ends = tiles.generate_tiles(model, paths[:, 0], _LARGEST_END)
    return [
        {
            "code": code,
            "tpl": float(lengths[code]),
            "strength": float(lengths[code] / lengths.max()) if lengths.any() else 0.0,
            "active": bool(live[code]),
            "has_mask": bool(model.has_mask[code]),
            "ends": [inline.still_uri(tile, lossy=many) for tile in ends[code]],
        }
        for code in shown_order(model, lengths)
    ]


def _title(model: CodeModel) -> str:
    path: Path | None = getattr(model, "path", None)
    if path is None:
        return "Your model"
    title = path.parent.name if path.name == MODEL_FILE_NAME else path.stem
    return title.encode(errors="replace").decode()  # a file's name need not be valid Unicode


def _why_no_projection(model: CodeModel) -> str | None:
    try:
        preprocessing_of(model)
    except ModelError as error:
        return str(error)
    return None
