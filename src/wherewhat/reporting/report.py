"""Measuring a model for its report, and writing the page."""

import logging
from dataclasses import replace
from pathlib import Path

import numpy as np

from wherewhat.config.schema import Config
from wherewhat.config.validate import validate
from wherewhat.data.dataset import Dataset
from wherewhat.errors import SettingsError
from wherewhat.evaluation.choice import choose
from wherewhat.evaluation.holdout import scored_part, training_split
from wherewhat.evaluation.settings import ScoreSettings
from wherewhat.features import preferred_distance
from wherewhat.features.base import Distance
from wherewhat.files import write_atomic
from wherewhat.metrics import catalogue
from wherewhat.metrics.base import Job
from wherewhat.metrics.batches import generated_resolution
from wherewhat.metrics.change_map import VISIBLE_CHANGE, change_maps, live_codes
from wherewhat.metrics.factor_vae import FACTOR_VAE
from wherewhat.metrics.locality import locality
from wherewhat.metrics.many_codes import has_many_codes
from wherewhat.metrics.mig import MIG, job_information
from wherewhat.metrics.rotation import rotation_curves, strongest_pairs
from wherewhat.metrics.sizes import protocol_sizes
from wherewhat.metrics.symptoms import measure_symptoms
from wherewhat.metrics.tad import TAD, job_tad
from wherewhat.metrics.tpl import job_length
from wherewhat.protocols import CodeModel, Pictures
from wherewhat.reporting.diagnosis import diagnose
from wherewhat.reporting.effort import GLANCE, effort_for
from wherewhat.reporting.findings import Findings, LabelScores
from wherewhat.reporting.history import read_history
from wherewhat.reporting.page import render_page
from wherewhat.sizes import size_text
from wherewhat.version import __version__

logger = logging.getLogger(__name__)


def write_report(
    model: CodeModel,
    pictures: Dataset | None,
    path: Path,
    distance: str | None = None,
    seed: int = 0,
    metrics: catalogue.Names = None,
) -> None:
    notes: list[str] = []
    measure = preferred_distance(distance, model.device)
    if distance is None and measure.name == "pixel":
        notes.append(
            "The resnet18 weights were not available, so this report measures change with the "
            "pixel distance. Its TPL cannot be compared with a resnet18 TPL."
        )
    findings = _findings(model, pictures, measure, seed, metrics, notes)
    # A file name that is not valid Unicode must not stop the page.
    write_atomic(path, render_page(model, pictures, findings).encode(errors="replace"))
    for problem in findings.problems:
        logger.warning("%s", problem)
    if not findings.problems:
        logger.info("The diagnosis found no problem.")


def _findings(
    model: CodeModel,
    pictures: Dataset | None,
    distance: Distance,
    seed: int,
    metrics: catalogue.Names,
    notes: list[str],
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
    job = Job(sizes, seed, pictures=scored_part(model, pictures) if pictures else None)
    job.model, job.distance = model, distance
    further = _further_scores(job, metrics, notes)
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
    config, split = _config_of(model), training_split(model, pictures) if pictures else None
    kimg = getattr(model, "provenance", {}).get("kimg")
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
        problems=diagnose(symptoms, live, history, config, len(split[0]) if split else None, kimg),
        held_out=split[1] if split and len(split[1]) else None,
        scored_held_out=job.pictures is not pictures,
        further_scores=further,
        training=config.spec.description if config else "",
    )


def _config_of(model: CodeModel) -> Config | None:
    try:
        return validate(getattr(model, "provenance", {})["config"])
    except (KeyError, SettingsError):
        return None


def _label_scores(job: Job, notes: list[str]) -> LabelScores | None:
    if job.pictures is None or job.pictures.factors is None:
        return None
    usable, skipped = choose(job, [MIG, FACTOR_VAE, TAD], insist=False)
    if MIG not in usable:
        notes.append(f"The data has labels, but scoring {skipped['mig']}")
        return None
    tad = job_tad(job) if TAD in usable else None
    scores = tad.scores if tad else {}
    # The other two expect a code for every label, and say little about photographs' attributes.
    if not (tad and not tad.left_out and has_many_codes(job.model)):
        scores |= MIG.run(job).scores
        scores |= FACTOR_VAE.run(job).scores if FACTOR_VAE in usable else {}
    found, labelled = job_information(job), job.labelled
    shares = found.mutual / np.maximum(found.entropy, 1e-12)
    return LabelScores(labelled.names, shares, scores, len(labelled), tad.attributes if tad else ())


def _further_scores(
    job: Job, names: catalogue.Names, notes: list[str]
) -> dict[str, tuple[float, str]]:
    """The scores of the metrics named, or else of the user's own, each with its description."""
    own = list(catalogue.own_metrics().values())
    wanted = own if names is None else catalogue.requested(names)
    chosen, skipped = choose(job, wanted, insist=names is not None)
    notes += [f"The metric {name} was left out: it {why}" for name, why in skipped.items()]
    ScoreSettings(distance=job.distance.name).load_networks(job, chosen, job.model.device)
    return {
        name: (value, metric.description)
        for metric in chosen
        for name, value in metric.run(job).scores.items()
    }


def _facts(model: CodeModel, pictures: Pictures | None) -> dict[str, str]:
    provenance = getattr(model, "provenance", {})
    kimg = provenance.get("kimg")
    facts = {
        "Method": provenance.get("method"),
        # Only the last part of the path: a report is made to be passed on.
        "Trained on": Path(str(provenance.get("data") or "")).name or None,
        "Pictures seen": f"{kimg * 1000:,.0f}" if isinstance(kimg, int | float) else None,
        "Training seed": provenance.get("seed"),
        "Codes": f"{model.latent_dim}, from a {model.prior} prior",
        "Picture size": size_text(generated_resolution(model)),
        "Real pictures": pictures and f"{len(pictures):,}, hash {pictures.fingerprint[:16]}",
    }
    return {label: str(value) for label, value in facts.items() if value is not None}
