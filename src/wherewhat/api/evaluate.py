"""Measuring a model: every metric that applies, or TPL alone."""

from collections.abc import Iterable
from typing import Any, Unpack

from wherewhat.data.for_model import data_with_run_labels, narrowed, training_data
from wherewhat.data.holdout import scored_part
from wherewhat.data.options import DataOptions, Options, takes_data_options
from wherewhat.evaluation.choice import choose
from wherewhat.evaluation.results import Evaluation
from wherewhat.evaluation.run import evaluate_model
from wherewhat.evaluation.settings import ScoreSettings
from wherewhat.metrics import catalogue
from wherewhat.metrics.base import any_needs
from wherewhat.metrics.tpl import TPL, TraversalLength, job_length
from wherewhat.model.loading import as_model


@takes_data_options
def evaluate(
    model: Any,
    data: Any = None,
    metrics: str | Iterable[str] | None = None,
    distance: str = "resnet18",
    embedding: str = "dinov2-fast",
    seed: int = 0,
    *,
    protocol: str = "quick",
    points: int | None = None,
    draws: int | None = None,
    threshold: float | None = None,
    samples: int | None = None,
    batch_size: int | None = None,
    device: str = "auto",
    **options: Unpack[DataOptions],
) -> Evaluation:
    """Measure a model or the path of one. The result is stored in its run folder, if it has one.

    Without `metrics`, all that apply are run but fid, kid, is, feature_gap, tad, infom, infoc and
    infoe, and any that would take minutes for many codes; a metric named here that cannot run is an
    error. One of your own is named as "package.module:spec".
    Without `data`, a trained model's own data is used if it is still there: the pictures that
    training held out, or else all. `protocol` names the sample counts; `points`, `draws` and
    `threshold` replace its TPL settings, and `samples` its counts of generated pictures.
    The options from `labels` on are those of `open_dataset`.
    """
    settings, wanted = ScoreSettings.among(locals()), catalogue.requested(metrics)
    model, pictures = as_model(model, device), None
    if data is not None:
        pictures = data_with_run_labels(model, data, **options)
    elif any_needs(wanted, "pictures", "labels") or Options.of(options).given():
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
    protocol: str | None = None,
    threshold: float | None = None,
    seed: int = 0,
    batch_size: int | None = None,
    device: str = "auto",
) -> TraversalLength:
    """Traversal Perceptual Length: `.total`, and each code's `.per_code`, `.spread` and `.active`.

    Lower is better among models with as many active codes and like image quality. `threshold`
    replaces the relative rule for active codes. `protocol` names points, draws and threshold, and
    each of them that is given wins. The default, "quick", has 50 points and 10 draws.
    """
    settings = ScoreSettings.model_construct(
        distance=distance,
        protocol=protocol or "quick",
        points=points,
        draws=draws,
        threshold=threshold,
        seed=seed,
    )
    job = settings.job(batch_size)
    job.model = as_model(model, device)
    settings.load_networks(job, choose(job, [TPL], insist=True)[0], job.model.device)
    return job_length(job)
