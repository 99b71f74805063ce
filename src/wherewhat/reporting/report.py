"""Writing a report: one HTML file that holds all its pictures and runs no script."""

import logging
from collections.abc import Sequence
from pathlib import Path

from wherewhat.data.dataset import Dataset
from wherewhat.files import write_atomic
from wherewhat.metrics import catalogue
from wherewhat.metrics.batches import generated_resolution
from wherewhat.metrics.many_codes import has_many_codes
from wherewhat.metrics.tad import LEAST_AUROC
from wherewhat.protocols import CodeModel
from wherewhat.reporting.codes import CodeFindings, code_cards
from wherewhat.reporting.commands import home_of
from wherewhat.reporting.controls import ControlFindings, control_cards
from wherewhat.reporting.findings import Findings
from wherewhat.reporting.framing import framing_of
from wherewhat.reporting.verdict import Verdict
from wherewhat.sizes import height_width, size_text
from wherewhat.visualization import figures, inline, tiles
from wherewhat.visualization.templating import Filters, load_template

logger = logging.getLogger(__name__)


def write_report(
    model: CodeModel,
    pictures: Dataset | None,
    path: Path,
    distance: str | None = None,
    seed: int = 0,
    metrics: catalogue.Names = None,
    names: bool = True,
) -> Verdict:
    """A model with descriptions is shown by its controls, and any other by all its codes."""
    findings: Findings
    if model.descriptions:
        findings = ControlFindings(model, pictures, distance, seed, metrics, names)
        page = _render("controls.html", findings, control_cards(findings))
    else:
        findings = CodeFindings(model, pictures, distance, seed, metrics)
        page = _render("codes.html", findings, code_cards(findings))
    # A file name that is not valid Unicode must not stop the page.
    write_atomic(path, page.encode(errors="replace"))
    verdict = findings.verdict
    if findings.quality is None:
        logger.info("A first report shows the controls on real pictures: %s", path)
    else:
        logger.log(logging.INFO if verdict.is_ready else logging.WARNING, "%s", verdict)
    return verdict


def _render(template: str, findings: Findings, cards: Sequence[object]) -> str:
    model = findings.model
    resolution, home = generated_resolution(model), home_of(model)
    is_smooth = has_many_codes(model) or model.photographic
    filters: Filters = {
        "number": "{:#.3g}".format,
        "uris": lambda some: inline.still_uris(some, lossy=is_smooth),
        "rotation_svg": figures.rotation_svg,
        "history_svg": lambda series: figures.history_svg(*series),
    }
    return load_template(__package__, template, filters).render(
        title=home.name if home else "Your model",
        findings=findings,
        cards=cards,
        framing=framing_of(model),
        facts=_facts(model, findings.pictures, resolution) | findings.sizes,
        many=has_many_codes(model),
        own_order=is_smooth,
        crisp=not is_smooth and max(height_width(resolution)) <= inline.LARGEST_EXACT_TILE,
        limit=f"{tiles.shown_limit(model):g}",
        least_auroc=LEAST_AUROC,
    )


def _facts(model: CodeModel, pictures: Dataset | None, resolution: int | str) -> dict[str, str]:
    provenance = model.provenance
    kimg = provenance.kimg
    facts = {
        "Method": provenance.method,
        "Trained on": provenance.data,
        "Pictures seen": f"{kimg * 1000:,.0f}" if kimg is not None else None,
        "Training seed": provenance.seed,
        "Codes": f"{model.latent_dim}, from a {model.prior} prior",
        "Picture size": size_text(resolution),
        "Real pictures": pictures and f"{len(pictures):,}, hash {pictures.fingerprint[:16]}",
    }
    return {label: str(value) for label, value in facts.items() if value is not None}
