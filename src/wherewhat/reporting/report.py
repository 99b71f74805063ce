"""Measuring a model for its report, and writing the page."""

import logging
from dataclasses import replace
from pathlib import Path

import numpy as np

from wherewhat.data.dataset import Dataset
from wherewhat.data.holdout import scored_part, training_split
from wherewhat.evaluation.cautions import label_notes, small_sample
from wherewhat.evaluation.choice import choose
from wherewhat.evaluation.settings import ScoreSettings
from wherewhat.features import preferred_distance
from wherewhat.features.base import Distance
from wherewhat.files import write_atomic
from wherewhat.metrics import catalogue
from wherewhat.metrics.base import Job
from wherewhat.metrics.best_codes import best_codes
from wherewhat.metrics.change_map import VISIBLE_CHANGE, change_maps, live_codes
from wherewhat.metrics.locality import Locality, locality
from wherewhat.metrics.many_codes import has_many_codes
from wherewhat.metrics.mig import MIG, job_information
from wherewhat.metrics.rotation import rotation_curves, strongest_pairs
from wherewhat.metrics.sizes import protocol_sizes
from wherewhat.metrics.symptoms import measure_symptoms
from wherewhat.metrics.tad import TAD, job_tad
from wherewhat.metrics.tpl import job_length
from wherewhat.metrics.votes import FACTOR_VAE
from wherewhat.protocols import CodeModel
from wherewhat.registry import method_of
from wherewhat.reporting.commands import home_of
from wherewhat.reporting.diagnosis import diagnose
from wherewhat.reporting.examples import Examples
from wherewhat.reporting.findings import Findings, LabelScores
from wherewhat.reporting.origin import facts_of, run_of
from wherewhat.reporting.page import render_page
from wherewhat.reporting.verdict import Verdict, verdict_on
from wherewhat.version import __version__
from wherewhat.visualization.effort import GLANCE, effort_for

logger = logging.getLogger(__name__)


def write_report(
    model: CodeModel,
    pictures: Dataset | None,
    path: Path,
    distance: str | None = None,
    seed: int = 0,
    metrics: catalogue.Names = None,
) -> Verdict:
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
    logger.log(
        logging.INFO if findings.verdict.is_ready else logging.WARNING, "%s", findings.verdict
    )
    return findings.verdict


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
    maps = change_maps(model, draws=effort.map_draws, seed=seed)
    live = live_codes(length.active, maps)
    symptoms = measure_symptoms(
        model, pictures, effort.symptom_draws, seed, min(effort.map_draws, effort.peak_draws)
    )
    live &= symptoms.peak_change >= VISIBLE_CHANGE  # as the diagnosis counts them
    # The masks of a model for photographs are measured from its changes, and confine nothing.
    local = Locality((), 0)
    if not model.photographic:
        chosen = live if has_many_codes(model) else length.active
        local = locality(model, chosen, draws=effort.map_draws, seed=seed)

    split = training_split(model, pictures) if pictures else None
    examples = held_out = seen = unseen = None
    if pictures and model.can_encode:
        examples = Examples.of(model, pictures, np.arange(len(pictures)), effort.real_rows, seed)
        seen = examples.fidelity(model, effort.redrawn_rows, is_held_out=False)
        if split and len(split[1]):
            held_out = Examples.of(model, pictures, split[1], effort.redrawn_rows, seed)
            unseen = held_out.fidelity(model, effort.redrawn_rows, is_held_out=True)

    run, home = run_of(model, len(split[0]) if split else None), home_of(model)
    has_photographs = bool(pictures and run.advice("photographs") and pictures.photographic)
    diagnosis = diagnose(symptoms, live, run, seen.explained if seen else None, has_photographs)
    return Findings(
        title=home.name if home else "Your model",
        version=__version__,
        facts=facts_of(model, pictures),
        notes=notes,
        distance=distance.name,
        seed=seed,
        effort=effort,
        tpl=length,
        live=live,
        change_maps=maps,
        locality=local,
        curves=curves,
        labels=labels,
        history=run.history,
        diagnosis=diagnosis,
        verdict=verdict_on(model, run.config, diagnosis, live, unseen or seen, bool(pictures)),
        examples=examples,
        held_out=held_out,
        fidelity=unseen or seen,
        scored_held_out=job.pictures is not pictures,
        further_scores=further,
        training=method_of(run.config).description if run.config else "",
    )


def _label_scores(job: Job, notes: list[str]) -> LabelScores | None:
    if job.pictures is None or job.pictures.factors is None:
        return None
    usable, skipped = choose(job, [MIG, FACTOR_VAE, TAD], insist=False)
    if MIG not in usable:
        notes.append(f"The labels were not used: scoring {skipped['mig']}")
        return None
    tad = job_tad(job) if TAD in usable else None
    scores = tad.scores if tad else {}
    # The other two expect a code for every label, and say little about photographs' attributes.
    if not (tad and len(tad.left_out) < len(tad.attributes) and has_many_codes(job.model)):
        scores |= MIG.run(job).scores
        scores |= FACTOR_VAE.run(job).scores if FACTOR_VAE in usable else {}
    found, labelled = job_information(job), job.labelled
    shares = found.mutual / np.maximum(found.entropy, 1e-12)
    cautions = label_notes(labelled, scores)
    cautions += [warning] if (warning := small_sample(labelled, scores)) else []
    best = best_codes(labelled, job.sizes.information_rows, [None] * job.model.latent_dim)
    attributes = tad.attributes if tad else ()
    return LabelScores(labelled.names, shares, scores, len(labelled), best, attributes, cautions)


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
