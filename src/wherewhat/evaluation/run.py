"""`evaluate` and `tpl`: running metrics on a model, and recording what they ran on."""

import logging
import time
from collections.abc import Iterable, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from importlib import metadata
from typing import Any, Unpack

from wherewhat.data.dataset import Dataset
from wherewhat.data.for_model import data_with_run_labels, narrowed, training_data
from wherewhat.data.holdout import scored_part
from wherewhat.data.options import Options
from wherewhat.errors import DataError
from wherewhat.evaluation.cautions import label_notes, small_sample
from wherewhat.evaluation.choice import affordable, choose, with_fewer_draws
from wherewhat.evaluation.code_files import code_titles
from wherewhat.evaluation.results import Evaluation, MetricResult, store_evaluation
from wherewhat.evaluation.settings import ScoreOptions, ScoreSettings, takes_score_options
from wherewhat.metrics import catalogue
from wherewhat.metrics.base import Job, Metric, any_needs
from wherewhat.metrics.best_codes import best_codes
from wherewhat.metrics.tpl import TPL, TraversalLength, job_length
from wherewhat.model.loading import as_model
from wherewhat.protocols import CodeModel
from wherewhat.version import __version__

logger = logging.getLogger(__name__)

_LIBRARIES = ("torch", "numpy", "scipy", "scikit-learn")
_NETWORK_LIBRARIES = {"lpips-vgg": "lpips", "inception": "torch-fidelity"}


@takes_score_options
def evaluate(
    model: Any,
    data: Any = None,
    metrics: str | Iterable[str] | None = None,
    distance: str = "resnet18",
    embedding: str = "dinov2-fast",
    seed: int = 0,
    *,
    batch_size: int | None = None,
    device: str = "auto",
    **keywords: Unpack[ScoreOptions],
) -> Evaluation:
    """Measure a model's disentanglement and image quality.

    model: a run folder, a model file, or what `load` or `wrap` returned.
    data: real pictures, perhaps labelled. By default the pictures that training held out, or else
        all the training pictures, if they are still there.
    metrics: names, as a list or as "a,b"; your own as "package.module:spec". A named metric that
        cannot run is an error. By default all that apply are run, except fid, kid, is,
        feature_gap, tad, infom, infoc, infoe and any that would take minutes. Obedience is a
        default only for a model with detail codes.
    distance: the perceptual distance for tpl and ppl.
    embedding: the network for fd, kd and feature_gap.
    protocol: a named set of sample counts: "quick", "training" or "paper".
    points, draws, threshold: replace the protocol's TPL settings; see `tpl`.
    samples: replaces the protocol's numbers of generated pictures.

    The options from `labels` to `exclude` are those of `open_dataset`.

    Returns an `Evaluation`, which is also stored in the model's run folder. Its `scores` map names
    to numbers, and its `metrics` hold each one's settings and details.

    >>> evaluate("runs/demo", metrics="mig,tpl").scores["mig"]
    """
    settings = ScoreSettings.checked(distance=distance, embedding=embedding, seed=seed, **keywords)
    options = Options.of(keywords).given()
    wanted = catalogue.requested(metrics)
    model, pictures = as_model(model, device), None
    if metrics is None:
        wanted += catalogue.defaults_for(model)
    if data is not None:
        pictures = data_with_run_labels(model, data, **options)
    elif any_needs(wanted, "pictures", "labels") or options:
        own = training_data(model, **options)
        pictures = own and narrowed(scored_part(model, own), **options)
    insist = metrics is not None
    return evaluate_model(
        model, pictures, wanted, settings, insist=insist, batch_size=batch_size, alone=True
    )


def tpl(
    model: Any,
    distance: str = "resnet18",
    points: int | None = None,
    draws: int | None = None,
    *,
    protocol: str = "quick",
    threshold: float | None = None,
    seed: int = 0,
    batch_size: int | None = None,
    device: str = "auto",
) -> TraversalLength:
    """Traversal Perceptual Length: how far the picture travels as each control is swept.

    TPL = Σ_i E_c Σ_n d(G(c with c_i = t_n), G(c with c_i = t_n+1)), over the active codes i. Lower
    is better only among models with as many active codes and similar image quality.

    model: a run folder, a model file, or what `load` or `wrap` returned.
    distance: d, which is "resnet18", "lpips-vgg" or "pixel".
    points: the number of evenly spaced values t_n. The protocol "quick" has 50.
    draws: the number of traversals of each code. The protocol "quick" has 10.
    protocol: gives whichever of `points`, `draws` and `threshold` you leave out.
    threshold: the length above which a code is active. By default it is 2% of the longest.

    Returns `total` and `standard_error`, and for each control `per_code`, `spread` and `active`.

    >>> tpl("runs/demo").total
    """
    settings = ScoreSettings.checked(
        distance=distance,
        protocol=protocol,
        points=points,
        draws=draws,
        threshold=threshold,
        seed=seed,
    )
    job = settings.job(batch_size)
    job.model = as_model(model, device)
    settings.load_networks(job, choose(job, [TPL], insist=True)[0], job.model.device)
    return job_length(job)


def evaluate_model(
    model: CodeModel,
    pictures: Dataset | None,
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
        "resolution": model.resolution if model.can_generate else None,
        "device": str(model.device),
    }


def _describe_data(pictures: Dataset | None) -> dict[str, Any]:
    if pictures is None:
        return {}
    return {
        "fingerprint": pictures.fingerprint,
        "count": len(pictures),
        "resolution": pictures.resolution,
        "channels": pictures.channels,
    }
