"""`report`: measure a model, and write the page."""

import logging
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from wherewhat.api.pictures import as_generator, output_path
from wherewhat.config.schema import Config
from wherewhat.config.validate import validate
from wherewhat.errors import DataError, SettingsError
from wherewhat.features import Distance, preferred_distance
from wherewhat.files import PathLike, write_atomic
from wherewhat.metrics import catalogue
from wherewhat.metrics.base import Job
from wherewhat.metrics.batches import generated_resolution, require_seed
from wherewhat.metrics.change_map import VISIBLE_CHANGE, change_maps, live_codes
from wherewhat.metrics.factor_vae import FACTOR_VAE
from wherewhat.metrics.labelled import Encodings, LabelledCodes
from wherewhat.metrics.locality import locality
from wherewhat.metrics.many_codes import has_many_codes
from wherewhat.metrics.mig import MIG, job_information
from wherewhat.metrics.rotation import rotation_curves, strongest_pairs
from wherewhat.metrics.sizes import protocol_sizes
from wherewhat.metrics.symptoms import measure_symptoms
from wherewhat.metrics.tad import TAD, job_tad
from wherewhat.metrics.tpl import job_length
from wherewhat.model.loading import data_for, training_data
from wherewhat.protocols import CodeModel, Pictures
from wherewhat.reporting.diagnosis import diagnose
from wherewhat.reporting.effort import GLANCE, effort_for
from wherewhat.reporting.findings import Findings, LabelScores
from wherewhat.reporting.history import read_history
from wherewhat.reporting.page import render_page
from wherewhat.sizes import size_text
from wherewhat.training.start import split_holdout
from wherewhat.version import __version__

logger = logging.getLogger(__name__)


def report(
    model: CodeModel | PathLike,
    data: Any = None,
    *,
    out: PathLike | None = None,
    distance: str | None = None,
    seed: int = 0,
    device: str = "auto",
    force: bool = False,
) -> Path:
    """Write one self-contained HTML page that shows where each code acts and what it changes.

    `data` adds real pictures and, if it has labels, scores; it defaults to the training data.
    `out` defaults to report.html in the run folder, the one file that is replaced without
    `force`. `distance` defaults to resnet18, or to pixel where its weights cannot be had.
    """
    require_seed(seed)
    model = as_generator(model, device)
    run_folder = getattr(model, "run_folder", None)
    own_report = run_folder is not None and (
        out is None or Path(out).resolve() == Path(run_folder, "report.html").resolve()
    )
    path = output_path(model, out, "report.html", (".html", ".htm"), force or own_report)
    notes: list[str] = []
    measure = preferred_distance(distance, model.device)
    if distance is None and measure.name == "pixel":
        notes.append(
            "The resnet18 weights were not available, so this report measures change with the "
            "pixel distance. Its TPL cannot be compared with a resnet18 TPL."
        )
    pictures = training_data(model) if data is None else data_for(model, data)
    findings = _findings(model, pictures, measure, seed, notes)
    # A file name that is not valid Unicode must not stop the page.
    write_atomic(path, render_page(model, pictures, findings).encode(errors="replace"))
    for problem in findings.problems:
        logger.warning("%s", problem)
    if not findings.problems:
        logger.info("The diagnosis found no problem.")
    return path


def _findings(
    model: CodeModel, pictures: Pictures | None, distance: Distance, seed: int, notes: list[str]
) -> Findings:
    effort = effort_for(model)
    if effort == GLANCE:
        notes.append(
            "This model is too large to measure well on a CPU, so the numbers and maps are rough "
            "and rotation is left out. On a GPU the report is complete."
        )
        logger.warning(notes[-1])
    sizes = replace(
        protocol_sizes("quick"),
        tpl_points=effort.tpl_points,
        tpl_draws=effort.tpl_draws,
        labelled_rows=effort.labelled_rows,
    )
    job = Job(sizes, seed, pictures=pictures)
    job.model, job.distance = model, distance
    length = job_length(job)
    labels = _label_scores(job, notes)
    curves = rotation_curves(
        model,
        distance,
        strongest_pairs(length.per_code, length.active)[: effort.rotation_pairs],
        points=effort.rotation_points,
        step=effort.rotation_step,
        draws=effort.rotation_draws,
        seed=seed,
    )
    run_folder = getattr(model, "run_folder", None)
    history = read_history(Path(run_folder, "log.jsonl")) if run_folder else {}
    home = run_folder or getattr(model, "path", None)
    maps = change_maps(model, draws=effort.map_draws, seed=seed)
    live = live_codes(length.active, maps)
    symptoms = measure_symptoms(
        model, pictures, effort.symptom_draws, seed, code_draws=min(effort.map_draws, 32)
    )
    if has_many_codes(model):
        live &= symptoms.peak_change >= VISIBLE_CHANGE  # as the diagnosis counts them
    config, trained_on, held_out = _training_of(model, pictures)
    return Findings(
        title=Path(home).resolve().name if home else "Your model",
        version=__version__,
        facts=_facts(model, pictures),
        notes=notes,
        distance=distance.name,
        seed=seed,
        effort=effort,
        tpl=length,
        live=live,
        change_maps=maps,
        locality=locality(
            model,
            live if has_many_codes(model) else length.active,
            draws=effort.map_draws,
            seed=seed,
        ),
        curves=curves,
        labels=labels,
        history=history,
        problems=diagnose(
            symptoms,
            live,
            history,
            config,
            trained_on,
            getattr(model, "provenance", {}).get("kimg"),
        ),
        held_out=held_out,
    )


def _training_of(
    model: CodeModel, pictures: Pictures | None
) -> tuple[Config | None, int | None, np.ndarray | None]:
    """Where known: the model's settings, how many pictures it learned from, and those held out."""
    provenance = getattr(model, "provenance", {})
    try:
        config = validate(provenance["config"])
    except (KeyError, SettingsError):
        return None, None, None
    if pictures is None or pictures.fingerprint != provenance.get("data_fingerprint"):
        return config, None, None
    trained_on, held_out = split_holdout(len(pictures), config)
    return config, len(trained_on), held_out.numpy() if len(held_out) else None


def _label_scores(job: Job, notes: list[str]) -> LabelScores | None:
    pictures = job.pictures
    if pictures is None or pictures.factors is None:
        return None
    if not job.model.can_encode:
        notes.append("The data has labels, but scoring needs an encoder and this model has none.")
        return None
    try:
        job.labelled = LabelledCodes(
            Encodings(job.model, pictures),
            pictures.factors,
            pictures.factor_names,
            seed=job.seed,
            limit=job.sizes.labelled_rows,
        )
    except DataError as error:
        notes.append(f"The labels were not used. {error}")
        return None
    names = job.labelled.names
    missing = catalogue.missing_factors(job.labelled) | catalogue.missing_codes(
        job.model.latent_dim
    )
    usable, _ = catalogue.applicable([MIG, FACTOR_VAE, TAD], missing, insist=False)
    tad = job_tad(job) if TAD in usable else None
    scores = tad.scores if tad else {}
    # The other two expect a code for every label, and say little about photographs' attributes.
    if not (tad and not tad.left_out and has_many_codes(job.model)):
        scores |= MIG.measure(job).scores
        scores |= FACTOR_VAE.measure(job).scores if FACTOR_VAE in usable else {}
    found = job_information(job)
    shares = found.mutual / np.maximum(found.entropy, 1e-12)
    return LabelScores(names, shares, scores, len(job.labelled), tad.attributes if tad else ())


def _facts(model: CodeModel, pictures: Pictures | None) -> dict[str, str]:
    provenance = getattr(model, "provenance", {})
    kimg = provenance.get("kimg")
    facts = {
        "Method": provenance.get("method"),
        "Preset": provenance.get("preset"),
        # Only the last part of the path: a report is made to be passed on.
        "Trained on": Path(str(provenance.get("data") or "")).name or None,
        "Pictures seen": f"{kimg * 1000:,.0f}" if isinstance(kimg, int | float) else None,
        "Training seed": provenance.get("seed"),
        "Codes": f"{model.latent_dim}, from a {model.prior} prior",
        "Picture size": size_text(generated_resolution(model)),
        "Real pictures": pictures and f"{len(pictures):,}, hash {pictures.fingerprint[:16]}",
    }
    return {label: str(value) for label, value in facts.items() if value is not None}
