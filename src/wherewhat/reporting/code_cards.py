"""One card for each code: what it changes, and where."""

from dataclasses import dataclass

import numpy as np
import torch

from wherewhat.metrics.batches import batch_for, generated_side
from wherewhat.metrics.locality import CodeLocality
from wherewhat.metrics.many_codes import has_many_codes, shown_order
from wherewhat.progress import progress_bar
from wherewhat.protocols import CodeModel
from wherewhat.reporting.code_findings import CodeFindings
from wherewhat.reporting.scores import LabelScores
from wherewhat.visualization import inline, tiles
from wherewhat.visualization.places import featured_codes, stored_places

_WEAKEST_MATCH = 0.1
_REAL_AT_EACH_END, _REAL_IN_A_COMPACT_CARD = 4, 2


@dataclass(frozen=True)
class CodeCard:
    """Pictures are data URIs. A compact card has no animation, and one strip of the two ends."""

    code: int
    title: str
    """Its names, or ""."""
    ends: tuple[str, str] | None
    """What a low and a high value show, if the name is model-labelled."""
    description: str
    levels: float
    """How far it moves the pixels that it changes most, of 255 levels."""
    active: bool
    is_clear: bool
    tpl: float
    strength: float
    """The code's TPL as a share of the largest."""
    factor: str | None
    locality: CodeLocality | None
    area: float
    """The smallest share of the picture that holds half of the code's change."""
    animation: str | None
    strips: list[list[str]]
    real_ends: list[list[str]]
    """Real pictures that are lowest in the code, then highest; or empty."""
    mask: str | None
    change: str


def code_cards(model: CodeModel, findings: CodeFindings) -> list[CodeCard]:
    """In the order shown. Of many codes, all but the featured ones are compact."""
    effort, lengths, many = findings.effort, findings.tpl.per_code, has_many_codes(model)
    photographic = model.photographic
    order = list(range(model.control_count)) if photographic else shown_order(model, lengths)
    full = featured_codes(model, findings.live, lengths) if many else order
    masks = _mean_masks(model, effort.mask_draws, findings.seed)
    places = stored_places(model)
    changes = findings.change_maps if places is None else places**2
    localities = {entry.code: entry for entry in findings.locality.per_code}
    examples, starts = findings.examples, findings.starts
    assert findings.quality is not None
    backdrop = findings.quality.samples.mean(axis=0) / 255
    limit, lossy = tiles.shown_limit(model), many or photographic

    def card(code: int) -> CodeCard:
        is_full = code in full
        bases, steps = (starts, effort.frames) if is_full else (starts[:1], 2)
        paths = tiles.traversal_codes(bases, [code], steps, limit)[0]
        frames = tiles.generate_tiles(model, paths, inline.LARGEST_TILE)
        count = _REAL_AT_EACH_END if is_full else _REAL_IN_A_COMPACT_CARD
        real = []
        if examples and findings.live[code]:
            real = [examples.tiles(end) for end in examples.ends(code, count) or ()]
        return CodeCard(
            code=code,
            title=tiles.code_title(model, code),
            ends=tiles.model_labelled_ends(model, code),
            description=findings.changes[code].description,
            levels=findings.changes[code].levels,
            active=bool(findings.live[code]),
            is_clear=bool(findings.clear[code]),
            tpl=float(lengths[code]),
            strength=float(lengths[code] / lengths.max()) if lengths.any() else 0.0,
            factor=_best_factor(findings.labels, code),
            locality=localities.get(code),
            area=_half_area(changes[code]),
            animation=inline.animation_uri(frames[0], lossy) if is_full else None,
            strips=[inline.still_uris(row[:: max(steps // 8, 1)], lossy) for row in frames],
            real_ends=[inline.still_uris(end, lossy) for end in real],
            mask=inline.heat_uri(masks[code], backdrop, lossy) if code in masks else None,
            change=inline.heat_uri(changes[code], backdrop, lossy),
        )

    cards = []
    with progress_bar("traversals", model.control_count) as bar:
        for code in order:
            cards.append(card(code))
            bar.advance()
    return cards


@torch.no_grad()
def _mean_masks(model: CodeModel, draws: int, seed: int) -> dict[int, np.ndarray]:
    masked = model.has_mask.nonzero().flatten().tolist()
    if not masked or model.photographic:
        return {}
    batches = tiles.random_codes(model, draws, seed).split(
        batch_for(generated_side(model), model.device)
    )
    total = np.asarray(sum(model.masks(codes).sum(dim=0).numpy() for codes in batches))
    return {code: total[code] / draws for code in masked}


def _half_area(change: np.ndarray) -> float:
    gathered = np.sort(change, axis=None)[::-1].cumsum(dtype=float)
    return (int(np.searchsorted(gathered, gathered[-1] / 2)) + 1) / change.size


def _best_factor(labels: LabelScores | None, code: int) -> str | None:
    if labels is None or labels.information is None:
        return None
    shares = labels.information
    if len(shares) > 2:
        # Every code seems to tell something of a label with many values.
        shares = shares - shares.min(axis=0)
    own = np.where(shares[code] >= shares.max(axis=0) / 2, shares[code], 0)
    return labels.factor_names[int(own.argmax())] if own.max() >= _WEAKEST_MATCH else None
