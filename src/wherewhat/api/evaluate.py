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

    The options from `labels` on are those of `open_dataset`.

    Returns an `Evaluation`, which is also stored in the model's run folder. Its `scores` map names
    to numbers, and its `metrics` hold each one's settings and details.

    >>> evaluate("runs/demo", metrics="mig,tpl").scores["mig"]
    """
    settings = ScoreSettings.checked(
        distance=distance,
        embedding=embedding,
        protocol=protocol,
        points=points,
        draws=draws,
        threshold=threshold,
        samples=samples,
        seed=seed,
    )
    wanted = catalogue.requested(metrics)
    model, pictures = as_model(model, device), None
    if metrics is None:
        wanted += catalogue.defaults_for(model)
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
