"""Running metrics, and recording what they ran on."""

import logging
import time
from collections.abc import Iterable, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from importlib import metadata
from typing import Any

from wherewhat.errors import DataError
from wherewhat.evaluation.cautions import label_notes, small_sample
from wherewhat.evaluation.choice import affordable, choose, with_fewer_draws
from wherewhat.evaluation.code_files import code_titles
from wherewhat.evaluation.results import Evaluation, MetricResult, store_evaluation
from wherewhat.evaluation.settings import ScoreSettings
from wherewhat.metrics.base import Job, Metric, any_needs
from wherewhat.metrics.batches import generated_resolution
from wherewhat.metrics.best_codes import best_codes
from wherewhat.protocols import CodeModel, Pictures
from wherewhat.version import __version__

logger = logging.getLogger(__name__)

_LIBRARIES = ("torch", "numpy", "scipy", "scikit-learn")
_NETWORK_LIBRARIES = {"lpips-vgg": "lpips", "inception": "torch-fidelity"}


def evaluate_model(
    model: CodeModel,
    pictures: Pictures | None,
    metrics: Sequence[Metric],
    settings: ScoreSettings,
    *,
    insist: bool = True,
    batch_size: int | None = None,
    alone: bool = False,
) -> Evaluation:
    """Run the metrics that apply, and store the result in the model's run folder, if it has one.

    A result that is read `alone`, and not beside other models', is explained label by label. Its
    quick protocol also suits the work to the number of codes.
    """
    job = settings.job(batch_size)
    job.model, job.pictures = model, pictures
    chosen, skipped = choose(job, metrics, insist=insist)
    if alone and settings.protocol == "quick":
        if settings.draws is None:
            job.sizes = with_fewer_draws(job.sizes, model.control_count)
        if not insist:
            chosen, slow = affordable(job, chosen, model.control_count)
            skipped |= slow
    if not chosen:
        raise DataError(f"No metric applies: the model has no generator, and mig {skipped['mig']}")
    settings.load_networks(job, chosen, model.device)
    result = run_metrics(
        job,
        chosen,
        skipped=skipped,
        protocol=settings.protocol,
        model=_describe_model(model),
        data=_describe_data(pictures),
    )
    if alone and any_needs(chosen, "labels"):
        result = explained(result, job, code_titles(model))
    run_folder = model.run_folder
    return store_evaluation(result, run_folder) if run_folder else result


def run_metrics(
    job: Job,
    metrics: Iterable[Metric],
    *,
    skipped: dict[str, str],
    protocol: str | None = None,
    model: dict[str, Any] | None = None,
    data: dict[str, Any],
) -> Evaluation:
    """Measure and time each metric. Work that metrics share counts for the first to need it."""
    results = {}
    for metric in metrics:
        started = time.perf_counter()
        found = metric.run(job)
        settings = found.settings
        if any_needs([metric], "pictures", "labels") and model is not None:
            settings = settings | {"data": data["fingerprint"]}
        seconds = round(time.perf_counter() - started, 3)
        results[metric.name] = MetricResult(found.scores, settings, found.details, seconds)
    return Evaluation(
        metrics=results,
        skipped=skipped,
        seed=job.seed,
        protocol=protocol,
        model=model,
        data=data or None,
        versions=_versions(results.values()),
        created=datetime.now(UTC).isoformat(timespec="microseconds"),
    )


def explained(result: Evaluation, job: Job, code_names: Sequence[str | None]) -> Evaluation:
    """With each label's best code, and with what qualifies the scores."""
    notes = label_notes(job.labelled, result.metrics)
    for note in notes:
        logger.info("%s", note)
    if warning := small_sample(job.labelled, result.metrics):
        logger.warning("%s", warning)
        notes.append(warning)
    # Beside tad, which takes every row, an AUROC should be the one that tad found.
    rows = None if "tad" in result.metrics else job.sizes.information_rows
    return replace(result, labels=best_codes(job.labelled, rows, code_names), notes=notes)


def _versions(results: Iterable[MetricResult]) -> dict[str, str]:
    networks = {r.settings.get(kind) for r in results for kind in ("distance", "embedding")}
    extras = [library for name, library in _NETWORK_LIBRARIES.items() if name in networks]
    return {"wherewhat": __version__} | {n: metadata.version(n) for n in (*_LIBRARIES, *extras)}


def _describe_model(model: CodeModel) -> dict[str, Any]:
    path = model.path
    return {
        "path": path and str(path),
        "fingerprint": model.fingerprint,
        "latent_dim": model.latent_dim,
        "control_count": model.control_count,
        "resolution": generated_resolution(model) if model.can_generate else None,
        "device": str(model.device),
    }


def _describe_data(pictures: Pictures | None) -> dict[str, Any]:
    if pictures is None:
        return {}
    return {
        "fingerprint": pictures.fingerprint,
        "count": len(pictures),
        "resolution": pictures.resolution,
        "channels": pictures.channels,
    }
