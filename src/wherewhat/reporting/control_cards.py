"""One card for each control: real pictures along it, their maps, and an edit."""

import torch

from wherewhat.metrics.best_codes import BestCode
from wherewhat.progress import tracked
from wherewhat.reporting.control_findings import STEPS, ControlFindings
from wherewhat.reporting.scores import LabelScores
from wherewhat.visualization import inline, tiles

_REAL_ROWS = 2
_LEAST_STRENGTH = {"AUROC": 0.8, "Spearman": 0.5, "eta": 0.5}


class ControlCard:
    """Pictures are data URIs, and rows of them run from the control's low end to its high end."""

    def __init__(self, findings: ControlFindings, code: int) -> None:
        model, suggested = findings.model, findings.names.get(code)
        self.code, self.description = code, model.descriptions[code]
        self.title = suggested.name if suggested else tiles.code_title(model, code)
        self.ends = suggested.ends if suggested else tiles.model_labelled_ends(model, code)
        self.follows = _followed(findings.labels, code)
        self.real = []
        self.maps = []
        self.edit = []
        self.obedience = None
        if examples := findings.examples:
            rows = examples.along(code, STEPS, _REAL_ROWS)
            self.real = [inline.still_uris(examples.tiles(row), lossy=True) for row in rows]
            found = findings.reader.attribution(examples.images(rows[-1]))[:, code]
            self.maps = inline.attribution_uris(examples.tiles(rows[-1]), found)
        if edits := findings.edits:
            self.edit = inline.still_uris(edits.strips[code], lossy=True)
            self.obedience = edits.obedience.per_control[code]
            self.is_visible = edits.is_visible[code]
            self.is_editable = edits.is_editable[code]


@torch.no_grad()
def control_cards(findings: ControlFindings) -> list[ControlCard]:
    """In the model's own order, which is the strongest first."""
    codes = range(findings.model.control_count)
    return [ControlCard(findings, code) for code in tracked("maps", codes)]


def _followed(labels: LabelScores | None, code: int) -> BestCode | None:
    """The label that it follows most closely, of those whose best control it is."""
    own = [best for best in labels.best if best.code == code] if labels else []
    close = [best for best in own if best.strength >= _LEAST_STRENGTH[best.measure]]
    return max(close, key=lambda best: best.strength, default=None)
