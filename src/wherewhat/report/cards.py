"""One card for each code: what it changes, and where."""

from dataclasses import dataclass

import numpy as np
import torch

from wherewhat.metrics.batches import batch_for, generated_side
from wherewhat.metrics.locality import CodeLocality
from wherewhat.protocols import CodeModel
from wherewhat.report import inline, tiles
from wherewhat.report.findings import Findings, LabelScores

_STARTS = 2
_FRAMES = 17  # every other frame makes the strip
_WEAKEST_MATCH = 0.1


@dataclass(frozen=True)
class Card:
    code: int
    names: list[str]
    active: bool
    tpl: float
    strength: float
    """The code's TPL as a share of the largest."""
    factor: str | None
    locality: CodeLocality | None
    animation: str
    strips: list[list[str]]
    mask: str | None
    change: str


def code_cards(model: CodeModel, findings: Findings, backdrop: np.ndarray) -> list[Card]:
    """The cards, largest TPL first."""
    starts = tiles.typical_codes(model, _STARTS, findings.seed)
    masks = _mean_masks(model, findings.effort.map_draws, findings.seed)
    localities = {entry.code: entry for entry in findings.locality.per_code}
    lengths = findings.tpl.per_code
    cards = []
    for code in np.argsort(-lengths, kind="stable").tolist():
        paths = tiles.traversal_codes(starts, [code], _FRAMES)[0]
        frames = tiles.generate_tiles(model, paths, inline.LARGEST_TILE)
        card = Card(
            code=code,
            names=tiles.names_of(model, code),
            active=bool(findings.tpl.active[code]),
            tpl=float(lengths[code]),
            strength=float(lengths[code] / lengths.max()) if lengths.any() else 0.0,
            factor=_best_factor(findings.labels, code),
            locality=localities.get(code),
            animation=inline.animation_uri(frames[0]),
            strips=[[inline.still_uri(tile) for tile in row[::2]] for row in frames],
            mask=inline.heat_uri(masks[code], backdrop) if code in masks else None,
            change=inline.heat_uri(findings.change_maps[code], backdrop),
        )
        cards.append(card)
    return cards


@torch.no_grad()
def _mean_masks(model: CodeModel, draws: int, seed: int) -> dict[int, np.ndarray]:
    masked = model.has_mask.nonzero().flatten().tolist()
    if not masked:
        return {}
    batches = tiles.random_codes(model, draws, seed).split(
        batch_for(generated_side(model), model.device)
    )
    total = np.asarray(sum(model.masks(codes).sum(dim=0).numpy() for codes in batches))
    return {code: total[code] / draws for code in masked}


def _best_factor(labels: LabelScores | None, code: int) -> str | None:
    if labels is None or labels.information[code].max() < _WEAKEST_MATCH:
        return None
    return labels.factor_names[labels.information[code].argmax()]
