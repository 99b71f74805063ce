"""One card for each control: real pictures along it, their maps, and an edit."""

from dataclasses import dataclass

import torch

from wherewhat.metrics.best_codes import BestCode
from wherewhat.progress import progress_bar
from wherewhat.protocols import CodeModel
from wherewhat.reporting.control_findings import STEPS, ControlFindings
from wherewhat.reporting.scores import LabelScores
from wherewhat.visualization import inline, tiles

_REAL_ROWS = 2
_LEAST_STRENGTH = {"AUROC": 0.8, "Spearman": 0.5, "eta": 0.5}


@dataclass(frozen=True)
class ControlCard:
    """Pictures are data URIs, and rows of them run from the control's low end to its high end."""

    code: int
    title: str
    """Its names, or ""."""
    ends: tuple[str, str] | None
    """What a low and a high value show, if the name is model-labelled."""
    description: str
    follows: BestCode | None
    """The label that it follows most closely, of those whose best control it is."""
    real: list[list[str]]
    maps: list[str]
    """Of the last row of real pictures."""
    edit: list[str]
    obedience: float | None
    is_visible: bool
    is_editable: bool


@torch.no_grad()
def control_cards(model: CodeModel, findings: ControlFindings) -> list[ControlCard]:
    cards = []
    with progress_bar("maps", model.control_count) as bar:
        for code in range(model.control_count):
            cards.append(_card(model, findings, code))
            bar.advance()
    return cards


def _card(model: CodeModel, findings: ControlFindings, code: int) -> ControlCard:
    examples, edits, suggested = findings.examples, findings.edits, findings.names.get(code)
    real, maps = [], []
    if examples:
        rows = examples.along(code, STEPS, _REAL_ROWS)
        real = [inline.still_uris(examples.tiles(row), lossy=True) for row in rows]
        found = findings.reader.attribution(examples.images(rows[-1]))[:, code]
        maps = inline.attribution_uris(examples.tiles(rows[-1]), found)
    return ControlCard(
        code=code,
        title=suggested.name if suggested else tiles.code_title(model, code),
        ends=suggested.ends if suggested else tiles.model_labelled_ends(model, code),
        description=model.descriptions[code],
        follows=_followed(findings.labels, code),
        real=real,
        maps=maps,
        edit=inline.still_uris(edits.strips[code], lossy=True) if edits else [],
        obedience=float(edits.obedience.per_control[code]) if edits else None,
        is_visible=bool(edits and edits.is_visible[code]),
        is_editable=bool(edits and edits.is_editable[code]),
    )


def _followed(labels: LabelScores | None, code: int) -> BestCode | None:
    own = [best for best in labels.best if best.code == code] if labels else []
    close = [best for best in own if best.strength >= _LEAST_STRENGTH[best.measure]]
    return max(close, key=lambda best: best.strength, default=None)
