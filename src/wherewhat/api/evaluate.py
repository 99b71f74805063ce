"""Measuring a model: every metric that applies, or TPL alone."""

import logging
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

from wherewhat.errors import DataError, ModelError, SettingsError, WherewhatError, unknown_name
from wherewhat.evaluation.results import Evaluation, run_metrics, store_evaluation
from wherewhat.features import DISTANCES, EMBEDDINGS, load_distance, load_embedding
from wherewhat.features.inception import load_inception
from wherewhat.metrics import catalogue
from wherewhat.metrics.base import Job, Metric, Need
from wherewhat.metrics.batches import generated_resolution, require_count, require_seed
from wherewhat.metrics.labelled import Encodings, LabelledCodes
from wherewhat.metrics.sizes import Sizes, protocol_sizes
from wherewhat.metrics.tpl import TraversalLength, check_settings, traversal_length
from wherewhat.model.loading import as_model, data_for, training_data
from wherewhat.protocols import CodeModel, Pictures

logger = logging.getLogger(__name__)


def evaluate(
    model: Any,
    data: Any = None,
    metrics: str | Iterable[str] | None = None,
    distance: str = "resnet18",
    embedding: str = "resnet18",
    seed: int = 0,
    *,
    protocol: str = "quick",
    points: int | None = None,
    draws: int | None = None,
    threshold: float | None = None,
    samples: int | None = None,
    batch_size: int | None = None,
    device: str = "auto",
) -> Evaluation:
    """Measure a model or the path of one. The result is stored in its run folder, if it has one.

    Without `metrics`, all that apply are run but fid, kid, is and tad; a metric named here that
    cannot run is an error.
    Without `data`, a trained model's own data is used if it is still there. `protocol` names the
    sample counts; `points`, `draws` and `threshold` replace its TPL settings, and `samples` its
    counts of generated pictures (ppl, fd, kd, fid, kid, is).
    """
    wanted = catalogue.named(metrics)
    if distance not in DISTANCES:
        raise unknown_name("distance", str(distance), DISTANCES)
    if embedding not in EMBEDDINGS:
        raise unknown_name("embedding", str(embedding), EMBEDDINGS)
    sizes = chosen_sizes(protocol, distance, points, draws, threshold, samples)
    _check_run_settings(seed, batch_size)

    job = Job(sizes, int(seed), batch_size)
    job.model = as_model(model, device)
    if data is not None:
        job.pictures = data_for(job.model, data)
    elif _any_needs(wanted, "pictures", "labels"):
        job.pictures = training_data(job.model)
    missing = _missing(job.model, job.pictures)
    chosen, _ = catalogue.applicable(wanted, missing, insist=metrics is not None)
    if _any_needs(chosen, "labels"):
        missing |= _attach_labels(job)
    chosen, skipped = catalogue.applicable(wanted, missing, insist=metrics is not None)
    if not chosen:
        raise DataError(f"No metric applies: the model has no generator, and mig {skipped['mig']}")

    # Every network is loaded before any work, so that a missing one costs no time.
    if _any_needs(chosen, "distance"):
        job.distance = load_distance(distance, job.model.device)
    if _any_needs(chosen, "embedding"):
        job.embedding = load_embedding(embedding, job.model.device)
    if _any_needs(chosen, "inception"):
        job.inception = load_inception(job.model.device)

    result = run_metrics(
        job,
        chosen,
        skipped=skipped,
        protocol=protocol,
        model=_describe_model(job.model),
        data=_describe_data(job.pictures),
    )
    run_folder = getattr(job.model, "run_folder", None)
    return store_evaluation(result, run_folder) if run_folder else result


def tpl(
    model: Any,
    distance: str = "resnet18",
    points: int = 50,
    draws: int = 10,
    *,
    protocol: str | None = None,
    threshold: float | None = None,
    seed: int = 0,
    batch_size: int | None = None,
    device: str = "auto",
) -> TraversalLength:
    """Traversal Perceptual Length: `.total`, and each code's `.per_code`, `.spread` and `.active`.

    Lower is better among models with as many active codes and like image quality. `threshold`
    replaces the relative rule for active codes. `protocol` names points, draws and threshold.
    """
    if protocol is None:
        sizes = chosen_sizes("quick", distance, points, draws, threshold)
    elif (points, draws) == (50, 10):
        sizes = chosen_sizes(protocol, distance, threshold=threshold)
    else:
        raise SettingsError("A protocol sets points and draws. Give either it, or them.")
    _check_run_settings(seed, batch_size)
    model = as_model(model, device)
    catalogue.applicable([catalogue.TPL], _missing(model, None), insist=True)
    return traversal_length(
        model,
        load_distance(distance, model.device),
        points=sizes.tpl_points,
        draws=sizes.tpl_draws,
        seed=int(seed),
        threshold=sizes.tpl_threshold,
        batch_size=batch_size,
    )


def chosen_sizes(
    protocol: str,
    distance: str,
    points: int | None = None,
    draws: int | None = None,
    threshold: float | None = None,
    samples: int | None = None,
) -> Sizes:
    sizes = protocol_sizes(protocol)
    if sizes.tpl_threshold is not None and threshold is None and distance != "lpips-vgg":
        logger.warning(
            "The threshold of %s was chosen for lpips-vgg, and may not suit %s.", protocol, distance
        )
    points = sizes.tpl_points if points is None else points
    draws = sizes.tpl_draws if draws is None else draws
    threshold = sizes.tpl_threshold if threshold is None else threshold
    check_settings(points, draws, threshold)
    if samples is not None:
        require_count("samples", samples, 10, 1_000_000)
        sizes = replace(sizes, ppl_samples=int(samples), quality_images=int(samples))
    threshold = None if threshold is None else float(threshold)
    return replace(sizes, tpl_points=int(points), tpl_draws=int(draws), tpl_threshold=threshold)


def _check_run_settings(seed: int, batch_size: int | None) -> None:
    require_seed(seed)
    if batch_size is not None:
        require_count("batch_size", batch_size, 1, 1_000_000)


def _any_needs(metrics: Sequence[Metric], *needs: Need) -> bool:
    return any(need in metric.needs for metric in metrics for need in needs)


def _missing(model: CodeModel, pictures: Pictures | None) -> dict[Need, WherewhatError]:
    missing = catalogue.missing_codes(model.latent_dim)
    if not model.can_generate:
        missing["generator"] = ModelError("a generator, and this model has none.")
    if not model.can_encode:
        missing["encoder"] = ModelError("an encoder, and this model has none.")
    if not model.has_mask.any():
        missing["masks"] = ModelError("codes with masks, and this model has none.")
    if pictures is None:
        missing["pictures"] = DataError("real pictures. Give them with --data.")
        missing["labels"] = DataError("data with factor labels. Give it with --data.")
        return missing
    if len(pictures) < 2:
        missing["pictures"] = DataError("at least 2 real pictures.")
    if pictures.factors is None:
        missing["labels"] = DataError("factor labels, and this data has none.")
    return missing


def _attach_labels(job: Job) -> dict[Need, WherewhatError]:
    """Set `job.labelled`, and return what the labels turn out to lack."""
    assert job.pictures is not None and job.pictures.factors is not None
    try:
        job.labelled = LabelledCodes(
            Encodings(job.model, job.pictures, job.batch_size),
            job.pictures.factors,
            job.pictures.factor_names,
            seed=job.seed,
            limit=job.sizes.labelled_rows,
        )
    except DataError as error:
        return {"labels": DataError(f"usable labels. {error}")}
    return catalogue.missing_factors(job.labelled)


def _describe_model(model: CodeModel) -> dict[str, Any]:
    path = getattr(model, "path", None)
    return {
        "path": path and str(path),
        "fingerprint": getattr(model, "fingerprint", None),
        "latent_dim": model.latent_dim,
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
