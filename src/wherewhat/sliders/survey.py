"""What the page needs to know about a model, as JSON would hold it."""

import base64
from typing import Any

import numpy as np
import torch
from torch.nn import functional

from wherewhat.editing.transfer import LARGEST_VALUE
from wherewhat.features import Distance
from wherewhat.files import short_hash
from wherewhat.metrics.change_map import change_maps, live_codes
from wherewhat.metrics.many_codes import has_many_codes
from wherewhat.metrics.tpl import traversal_length
from wherewhat.model.controls import direction
from wherewhat.model.trained import MODEL_FILE_NAME
from wherewhat.priors import UNIFORM_LIMIT
from wherewhat.protocols import CodeModel
from wherewhat.visualization import inline, tiles
from wherewhat.visualization.changes import change_along
from wherewhat.visualization.effort import effort_for

LARGEST_PREVIEW = 128
# One unit of a taught control is the whole difference between its two groups.
TAUGHT_SHOWN_LIMIT, _TAUGHT_SLIDER_LIMIT = 1.5, 2.0

# Enough to order the codes, and several times quicker than the report's ten.
_MOST_TPL_DRAWS = 3
_MOST_MAP_DRAWS, _MOST_MAP_DRAWS_AMONG_MANY = 32, 8
_TPL_POINTS_AMONG_MANY = 5
_NORMAL_SLIDER_LIMIT = 3.0
_CELLS_ACROSS = 32


def describe(model: CodeModel, distance: Distance, start: list[float]) -> dict[str, Any]:
    """What is measured once, for a page that opens on the codes `start`.

    The names are left to `current_names`, since they change.
    """
    height, width, _ = tiles.generate_tiles(model, torch.zeros(model.latent_dim)).shape
    method = model.provenance.method
    noun = "control" if model.descriptions else "code"
    count = f"{model.control_count} {noun}{'s' if model.control_count > 1 else ''}"
    return {
        "title": _title(model),
        "facts": [str(fact) for fact in (method, count, f"{width}×{height} px") if fact],
        "identity": model.fingerprint or "",
        "aspect": width / height,
        "crisp": max(height, width) <= inline.LARGEST_EXACT_TILE and not model.photographic,
        "photographic": model.photographic,
        "has_masks": bool(model.has_mask.any()),
        "prior": model.prior,
        "codes": _controls(model, distance, start) + _detail_codes(model),
        "cells_across": _CELLS_ACROSS,
        "first_sample": start,
        "slider_limit": slider_limit(model),
        "shown_limit": tiles.shown_limit(model),
        "taught_limits": {"slider": _TAUGHT_SLIDER_LIMIT, "shown": TAUGHT_SHOWN_LIMIT},
        "largest_code": LARGEST_VALUE,
    }


def current_names(model: CodeModel) -> dict[str, Any]:
    """The names of codes, and the taught controls that a slider can move along."""
    labelled = model.code_ends
    return {
        "names": [
            {"name": name, "codes": list(codes)}
            | ({"ends": labelled[name], "model_labelled": True} if name in labelled else {})
            for name, codes in model.code_names.items()
        ],
        "taught": [
            {
                "name": name,
                "id": short_hash(direction(model, name).numpy(force=True).tobytes())[:8],
                "direction": direction(model, name).tolist(),
                "ends": control.ends,
                "separation": control.separation,
                "model_labelled": control.model_labelled,
            }
            for name, control in model.controls.items()
            if control.has_direction
        ],
    }


def slider_limit(model: CodeModel) -> float:
    return UNIFORM_LIMIT if model.prior == "uniform" else _NORMAL_SLIDER_LIMIT


def sample_codes(model: CodeModel, seed: int) -> list[float]:
    return tiles.random_codes(model, 1, seed)[0].tolist()


def _controls(model: CodeModel, distance: Distance, start: list[float]) -> list[dict[str, Any]]:
    """An entry for each, the strongest first."""
    many, count = has_many_codes(model), model.control_count
    most_draws = _MOST_MAP_DRAWS_AMONG_MANY if many else _MOST_MAP_DRAWS
    effort = effort_for(model)
    maps = change_maps(model, draws=min(effort.map_draws, most_draws))
    order, live = list(range(count)), np.ones(count, bool)
    if not model.descriptions:  # Described controls come in order, and none of them is dead.
        points = _TPL_POINTS_AMONG_MANY if many else effort.tpl_points
        draws = 1 if many else min(effort.tpl_draws, _MOST_TPL_DRAWS)
        length = traversal_length(model, distance, points=points, draws=draws)
        order = np.argsort(-length.per_code, kind="stable").tolist()
        live = live_codes(length.active, maps)
    paths = tiles.traversal_codes(torch.tensor([start]), range(count), 3, tiles.shown_limit(model))
    strips = tiles.generate_tiles(model, paths, LARGEST_PREVIEW)
    return [
        {
            "code": code,
            "description": tiles.description_of(model, code)
            or change_along(strips[code]).description,
            "active": bool(live[code]),
            "has_mask": bool(model.has_mask[code]),
            "ends": inline.still_uris(strips[code, 0, ::2], lossy=many),
            # The page measures a few codes itself, on the picture that it shows.
            "place": _place(maps[code]) if many else None,
        }
        for code in order
    ]


def _detail_codes(model: CodeModel) -> list[dict[str, Any]]:
    """The page folds these away, and computes their previews only if they are unfolded."""
    return [
        {"code": code, "is_detail": True, "active": False, "has_mask": False}
        for code in range(model.control_count, model.latent_dim)
    ]


def _place(squared_change: np.ndarray) -> dict[str, Any]:
    """The root-mean-square change in each cell of a square grid, in 255ths of its peak."""
    cells = functional.adaptive_avg_pool2d(torch.as_tensor(squared_change)[None], _CELLS_ACROSS)
    peak = float(cells.max().sqrt())
    levels = (255 * cells.sqrt() / max(peak, 1e-12)).round().byte()
    return {"peak": peak, "levels": base64.b64encode(levels.numpy().tobytes()).decode()}


def _title(model: CodeModel) -> str:
    path = model.path
    if path is None:
        return "Your model"
    title = path.parent.name if path.name == MODEL_FILE_NAME else path.stem
    return title.encode(errors="replace").decode()  # a file's name need not be valid Unicode
