"""One card for each code: what it changes, and where."""

from dataclasses import dataclass

import numpy as np
import torch

from wherewhat.metrics.batches import batch_for, generated_side
from wherewhat.metrics.locality import CodeLocality
from wherewhat.progress import progress_bar
from wherewhat.protocols import CodeModel
from wherewhat.report import inline, tiles
from wherewhat.report.findings import Findings, LabelScores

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
    masks = _mean_masks(model, findings.effort.map_draws, findings.seed)
    cards = []
    with progress_bar("drawing", model.latent_dim) as bar:
        for code in np.argsort(-findings.tpl.per_code, kind="stable").tolist():
            cards.append(_card(model, findings, code, masks.get(code), backdrop))
            bar.advance()
    return cards


def _card(
    model: CodeModel, findings: Findings, code: int, mask: np.ndarray | None, backdrop: np.ndarray
) -> Card:
    effort, lengths = findings.effort, findings.tpl.per_code
    starts = tiles.typical_codes(model, effort.starts, findings.seed)
    paths = tiles.traversal_codes(starts, [code], effort.frames)[0]
    frames = tiles.generate_tiles(model, paths, inline.LARGEST_TILE)
    return Card(
        code=code,
        names=tiles.names_of(model, code),
        active=bool(findings.live[code]),
        tpl=float(lengths[code]),
        strength=float(lengths[code] / lengths.max()) if lengths.any() else 0.0,
        factor=_best_factor(findings.labels, code),
        locality=next((entry for entry in findings.locality.per_code if entry.code == code), None),
        animation=inline.animation_uri(frames[0]),
        strips=[[inline.still_uri(tile) for tile in row[:: effort.frames // 8]] for row in frames],
        mask=None if mask is None else inline.heat_uri(mask, backdrop),
        change=inline.heat_uri(findings.change_maps[code], backdrop),
    )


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
