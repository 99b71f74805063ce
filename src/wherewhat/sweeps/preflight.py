"""Opening what every run will need, so that a problem is found once and before any work."""

import hashlib
import logging
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import torch

from wherewhat.config.toml import change_config
from wherewhat.data.dataset import Dataset
from wherewhat.data.holdout import holdout_part, is_enough_to_score, split_holdout
from wherewhat.errors import ModelError, SettingsError
from wherewhat.evaluation.choice import choose
from wherewhat.metrics import catalogue
from wherewhat.metrics.base import Metric, any_needs
from wherewhat.model.loading import load
from wherewhat.registry import method_environment, method_of
from wherewhat.sweeps.plan import Run, SweepFile
from wherewhat.sweeps.table import stored_evaluate
from wherewhat.sweeps.task import OtherRunError, Task, other_settings, read_record
from wherewhat.training.choosing import FOR_PHOTOGRAPHS, choose_preset
from wherewhat.training.data import first_fingerprint, open_pictures
from wherewhat.training.folder import RunFolder

logger = logging.getLogger(__name__)

DEFAULT_METRICS = ("tpl", "fd", "mig", "factor_vae", "beta_vae", "dci_fast")


def framing(sweep: SweepFile, runs: Sequence[Run], data: Any, out: Path) -> dict[str, Any]:
    """For a sweep of the preset photos: the crop and size that `train` would choose."""
    methods = {run.config.method for run in runs}
    if sweep.preset not in (None, FOR_PHOTOGRAPHS) or methods != {FOR_PHOTOGRAPHS}:
        return {}
    given = {name: value for name, value in runs[0].given.items() if name.startswith("data.")}
    _, chosen = choose_preset(data, RunFolder(out), FOR_PHOTOGRAPHS, given, resume=False)
    return {name: value for name, value in chosen.items() if name not in given}


def as_trained_earlier(runs: Sequence[Run], out: Path) -> list[Run] | None:
    """If an earlier version of their method trained all the runs: them, with its defaults.

    Otherwise None, and today's defaults hold for all, so that no table mixes the two versions.
    """
    kept = []
    for run in runs:
        folder = out / "runs" / run.name
        try:
            record = read_record(folder)
            if not record.weights or other_settings(record.config, run.config).keys() & run.given:
                return None
            trained_now = method_of(run.config).architecture(run.config)
            if load(folder).header.architecture.kind == trained_now.kind:
                return None
        except (OtherRunError, ModelError):
            return None
        kept.append(replace(run, config=change_config(record.config, run.given)))
    return kept


def prepare_tasks(
    sweep: SweepFile, runs: Sequence[Run], data: Any, out: Path, force: bool
) -> list[Task]:
    began_with = None if force else first_fingerprint(RunFolder(out / "runs" / runs[0].name))
    pictures = open_pictures(data, runs[0].config, began_with)
    if pictures.source is None:
        raise SettingsError(
            "A sweep's workers cannot share pictures from memory. "
            "Write them to a folder with wherewhat.data_import, and give that."
        )
    holdout = _scored_share(runs, len(pictures))
    metrics = _metrics(sweep, runs, holdout_part(pictures, holdout, runs[0].config.seed), out)
    labels = None
    if any_needs(metrics, "labels"):
        labels = hashlib.sha256(np.ascontiguousarray(pictures.factors).data).hexdigest()[:16]
    names = [metric.name for metric in metrics]
    measuring = sweep.evaluate.model_copy(update={"metrics": names})
    tasks = [
        Task(
            folder=out / "runs" / run.name,
            config=run.config,
            data=pictures.source,
            data_fingerprint=pictures.fingerprint,
            labels=labels,
            holdout=holdout,
            measuring=measuring,
            force=force,
            plug_ins=method_environment(run.config.method)
            | catalogue.metric_environment([*names, *run.config.evaluation.metrics]),
        )
        for run in runs
    ]
    return tasks if force else _as_finished(tasks, sweep, metrics, out)


def _scored_share(runs: Sequence[Run], count: int) -> float:
    """The smallest holdout, since scores such as fd depend on the number of pictures."""
    shares = sorted({run.config.data.holdout for run in runs})
    sizes = (len(split_holdout(count, share, 0)[1]) for share in shares)
    return next((s for s, size in zip(shares, sizes, strict=True) if is_enough_to_score(size)), 0.0)


def _as_finished(
    tasks: list[Task], sweep: SweepFile, metrics: Sequence[Metric], out: Path
) -> list[Task]:
    """A sweep that was finished under other defaults stays as it is while it has no work left.

    Otherwise all its runs are scored again, so that one ranking never holds two kinds of value.
    """
    measuring, embedding = tasks[0].measuring, stored_evaluate(out).get("embedding")
    if embedding and "embedding" not in sweep.evaluate.model_fields_set:
        measuring = measuring.model_copy(update={"embedding": embedding})
    differences = []
    if tasks[0].holdout:
        differences.append("on the training pictures")
    if measuring != tasks[0].measuring and any_needs(metrics, "embedding"):
        differences.append(f"with the embedding {embedding}")
    earlier = [task.model_copy(update={"measuring": measuring, "holdout": 0.0}) for task in tasks]
    if earlier == tasks or not all(map(Task.finished, earlier)):
        return tasks
    if differences:
        logger.warning(
            "This finished sweep was scored %s, which is no longer the default. "
            "--force scores its runs again.",
            " and ".join(differences),
        )
    return earlier


def unfinished(tasks: Sequence[Task], force: bool) -> list[Task]:
    """The tasks with work left. Without `force`, a run of other settings stops the sweep."""
    left, others = [], []
    for task in tasks:
        try:
            if task.progress().result:
                continue
        except OtherRunError as error:
            others.append(f"{task.folder} {error}.")
        left.append(task)
    if others and not force:
        raise SettingsError(
            f"{others[0]} Undo the change, choose another --out, or pass --force to train "
            + (f"the {len(others)} runs that differ again." if others[1:] else "that run again.")
        )
    return left


def _metrics(sweep: SweepFile, runs: Sequence[Run], pictures: Dataset, out: Path) -> list[Metric]:
    """TPL, and those named; or else those of the default set that the data allows."""
    named, job = sweep.evaluate.metrics, sweep.evaluate.job()
    asked = catalogue.requested(["tpl", *(named or _defaults(runs, pictures, out))])
    # In the catalogue's order, so that reordering the file's list measures nothing again.
    wanted = [m for m in (catalogue.BUILT_IN | catalogue.own_metrics()).values() if m in asked]
    job.pictures = pictures
    chosen, _ = choose(job, wanted, insist=named is not None, trained=False)
    sweep.evaluate.load_networks(job, chosen, torch.device("cpu"))
    return chosen


def _defaults(runs: Sequence[Run], pictures: Dataset, out: Path) -> Sequence[str]:
    """With feature_gap on photographs, and obedience for methods with detail codes.

    A sweep that has done without one is not given it, since that would unfinish all its runs.
    """
    added = ["feature_gap"] if pictures.photographic else []
    architectures = (method_of(run.config).architecture(run.config) for run in runs)
    if any(one.control_count < one.latent_dim for one in architectures):
        added.append("obedience")
    stored = stored_evaluate(out).get("metrics", added)
    return [*DEFAULT_METRICS, *(name for name in added if name in stored)]
