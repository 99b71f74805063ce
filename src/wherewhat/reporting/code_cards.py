"""One card for each code: what it changes, and where."""

import numpy as np
import torch

from wherewhat.editing.passes import batch_size_of
from wherewhat.metrics.many_codes import has_many_codes, shown_order
from wherewhat.progress import tracked
from wherewhat.protocols import CodeModel
from wherewhat.reporting.code_findings import CodeFindings
from wherewhat.reporting.scores import LabelScores
from wherewhat.visualization import inline, tiles
from wherewhat.visualization.places import featured_codes, stored_places

_WEAKEST_MATCH = 0.1
_REAL_AT_EACH_END, _REAL_IN_A_COMPACT_CARD = 4, 2


class CodeCard:
    """Pictures are data URIs. A compact card has no animation, and one strip of the two ends."""

    def __init__(
        self,
        findings: CodeFindings,
        code: int,
        is_full: bool,
        change: np.ndarray,
        mask: np.ndarray | None,
    ) -> None:
        model = findings.model
        examples = findings.examples
        lengths = findings.tpl.per_code
        self.code, self.title = code, tiles.code_title(model, code)
        self.ends = tiles.model_labelled_ends(model, code)
        self.description = findings.changes[code].description
        self.levels = findings.changes[code].levels
        self.active = findings.live[code]
        self.is_clear = findings.clear[code]
        self.tpl = lengths[code]
        self.strength = lengths[code] / lengths.max() if lengths.any() else 0
        self.factor = _best_factor(findings.labels, code)
        self.locality = {entry.code: entry for entry in findings.locality.per_code}.get(code)
        self.area = _half_area(change)

        lossy = has_many_codes(model) or model.photographic
        starts = findings.starts if is_full else findings.starts[:1]
        steps = findings.effort.frames if is_full else 2
        paths = tiles.traversal_codes(starts, [code], steps, tiles.shown_limit(model))[0]
        frames = tiles.generate_tiles(model, paths, inline.LARGEST_TILE)
        self.animation = inline.animation_uri(frames[0], lossy) if is_full else None
        self.strips = [inline.still_uris(row[:: max(steps // 8, 1)], lossy) for row in frames]
        self.real_ends = []
        """Real pictures that are lowest in the code, then highest."""
        if examples and self.active:
            count = _REAL_AT_EACH_END if is_full else _REAL_IN_A_COMPACT_CARD
            for end in examples.ends(code, count):
                self.real_ends.append(inline.still_uris(examples.tiles(end), lossy))
        backdrop = findings.quality.samples.mean(axis=0) / 255
        self.change = inline.heat_uri(change, backdrop, lossy)
        self.mask = None if mask is None else inline.heat_uri(mask, backdrop, lossy)


def code_cards(findings: CodeFindings) -> list[CodeCard]:
    """In the order shown. Of many codes, all but the featured ones are compact."""
    model, lengths = findings.model, findings.tpl.per_code
    order = range(model.control_count) if model.photographic else shown_order(model, lengths)
    full = featured_codes(model, findings.live, lengths) if has_many_codes(model) else order
    masks = _mean_masks(model, findings.effort.mask_draws, findings.seed)
    places = stored_places(model)
    changes = findings.change_maps if places is None else places**2
    return [
        CodeCard(findings, code, code in full, changes[code], masks.get(code))
        for code in tracked("traversals", order)
    ]


@torch.no_grad()
def _mean_masks(model: CodeModel, draws: int, seed: int) -> dict[int, np.ndarray]:
    masked = model.has_mask.nonzero().flatten().tolist()
    if not masked or model.photographic:
        return {}
    batches = tiles.random_codes(model, draws, seed).split(batch_size_of(model))
    total = np.asarray(sum(model.masks(codes).sum(dim=0).numpy() for codes in batches))
    return {code: total[code] / draws for code in masked}


def _half_area(change: np.ndarray) -> float:
    """The smallest share of the picture that holds half of the change."""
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
