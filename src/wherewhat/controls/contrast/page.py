"""The page of `contrast`: one HTML file that holds its pictures and runs no script."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch

from wherewhat.controls.contrast.analysis import Analysis
from wherewhat.controls.contrast.effects import ALPHA, Effect
from wherewhat.controls.contrast.result import Contrast, ordered_sides
from wherewhat.controls.contrast.shortcuts import LEAST_AUROC
from wherewhat.data.dataset import Dataset
from wherewhat.metrics.obedience import EDITABLE, obedience
from wherewhat.protocols import CodeModel
from wherewhat.visualization import inline, tiles
from wherewhat.visualization.examples import accelerated_for, random_rows
from wherewhat.visualization.templating import Filters, load_template

_CARDS, _OF_A_SIDE, _SUSPECTS, _RANKED = 6, 6, 100, 10
_SUSPECT_SIDE = 96
_FOR_PERCENTILES, _FOR_OBEDIENCE = 2_000, 8
# An edit goes this far into the real pictures' values of the control.
_EDIT_QUANTILES = (0.03, 0.97)
# Errors of a number, in deviations, from which a picture is shown as a suspect.
_LEAST_ERROR = 2


@dataclass(frozen=True)
class Side:
    """One side of the label, as a control sees it."""

    title: str
    examples: list[tuple[str, str, str]]
    """Real pictures: each one's name, itself, and its map."""
    edits: list[str]
    """A real picture, then its reconstruction with the control low, unchanged and high."""


def render_contrast(
    model: CodeModel,
    data: Dataset,
    rows: np.ndarray,
    codes: np.ndarray,
    analysis: Analysis,
    result: Contrast,
) -> str:
    """`rows` of the data, whose `codes` are N×d, are the pictures that the analysis took."""
    pictures = data.subset(rows)
    found = [effect for effect in analysis.effects if effect.found][:_CARDS]
    cards = {effect.code: _sides(model, pictures, codes, analysis, effect) for effect in found}
    filters: Filters = {
        "two": "{:.2f}".format,
        "value": lambda value: value if isinstance(value, str) else f"{value:.4g}",
        # Where an AUROC lies on an axis from 0.4 to 1.
        "place": lambda auroc: f"{max(auroc - 0.4, 0) / 0.6:.1%}",
    }
    return load_template(__package__, "contrast.html", filters).render(
        result=result,
        analysis=analysis,
        source=data.source and Path(data.source).name,
        cards=cards,
        weak_edits=_weak_edits(model, pictures, codes, list(cards)),
        ranked=_RANKED,
        suspects=_suspects(data, result),
        alpha=ALPHA,
        least_auroc=LEAST_AUROC,
    )


@torch.no_grad()
def _sides(
    model: CodeModel, pictures: Dataset, codes: np.ndarray, analysis: Analysis, effect: Effect
) -> list[Side]:
    """The side with the lower values of the control, then the other."""
    values = codes[:, effect.code]
    members = analysis.label.side_rows(effect.target)
    members = members if effect.rises else members[::-1]
    shown = [_spread(rows, values) for rows in members]
    images = pictures.images(np.concatenate(shown))
    maps = model.attribution(images)[:, effect.code]
    small = tiles.as_tiles(images, inline.LARGEST_TILE)
    names = [pictures.names[row] if pictures.names else "" for row in np.concatenate(shown)]
    uris = inline.still_uris(small), inline.attribution_uris(small, maps)
    examples = list(zip(names, *uris, strict=True))
    sides = []
    for title, rows in zip(ordered_sides(analysis.label, effect), shown, strict=True):
        own, examples = examples[: len(rows)], examples[len(rows) :]
        edits = []
        if tiles.has_trained_generator(model):
            middle = len(rows) // 2
            edits = [own[middle][1], *_edits(model, codes[rows[middle]], effect.code, values)]
        sides.append(Side(title, own, edits))
    return sides


def _spread(rows: np.ndarray, values: np.ndarray) -> np.ndarray:
    """A few rows at even quantiles of `values`. The extremes would flatter a weak control."""
    count = min(_OF_A_SIDE, len(rows))
    places = ((np.arange(count) + 0.5) * len(rows) / count).astype(int)
    return rows[np.argsort(values[rows], kind="stable")[places]]


def _edits(model: CodeModel, start: np.ndarray, code: int, values: np.ndarray) -> list[str]:
    edited = torch.tensor(start, dtype=torch.float32).repeat(3, 1)
    edited[0, code], edited[2, code] = np.quantile(values, _EDIT_QUANTILES).tolist()
    decoded = tiles.generate_tiles(model, edited, inline.LARGEST_TILE)
    return inline.still_uris(decoded)


def _weak_edits(
    model: CodeModel, pictures: Dataset, codes: np.ndarray, shown: list[int]
) -> dict[int, float]:
    """The obedience of each control shown whose edits do not follow it."""
    if not (shown and model.descriptions and tiles.has_trained_generator(model)):
        return {}
    some = torch.from_numpy(codes[random_rows(len(codes), _FOR_PERCENTILES, 0)]).float()
    found = obedience(accelerated_for(model, pictures), some, _FOR_OBEDIENCE, max(shown) + 1)
    shares = found.per_control.clip(min=0).round(2)
    return {code: float(shares[code]) for code in shown if shares[code] < EDITABLE}


def _suspects(data: Dataset, result: Contrast) -> list[dict[str, object]]:
    """Those whose label does disagree, each with its picture."""
    shown = []
    for suspect in result.suspects[:_SUSPECTS]:
        if result.values is None:
            disagrees = suspect["doubt"] >= _LEAST_ERROR
        else:
            disagrees = suspect["expected"] != suspect["label"]
        if disagrees:
            tile = tiles.as_tiles(data.images([suspect["index"]]), _SUSPECT_SIDE)[0]
            name = suspect["name"] or f"picture {suspect['index']}"
            shown.append(suspect | {"name": name, "uri": inline.still_uri(tile)})
    return shown
