"""Opening what every run will need, so that a problem is found once and before any work."""

import hashlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from wherewhat.data import Dataset, builtin
from wherewhat.errors import DataError, SettingsError, WherewhatError
from wherewhat.features import load_distance, load_embedding
from wherewhat.features.inception import load_inception
from wherewhat.metrics import catalogue
from wherewhat.metrics.base import Metric, Need
from wherewhat.metrics.labelled import LabelledCodes
from wherewhat.registry import whereabouts
from wherewhat.sweeps.file import SweepFile
from wherewhat.sweeps.plan import Run, beside
from wherewhat.sweeps.record import OtherRunError, Task
from wherewhat.training.start import open_pictures

DEFAULT_METRICS = ("tpl", "fd", "mig", "factor_vae", "beta_vae", "dci_fast")


def prepare_tasks(
    sweep: SweepFile, path: Path, runs: Sequence[Run], data: Any, out: Path, force: bool
) -> list[Task]:
    if data is None:
        if sweep.data is None:
            raise SettingsError(f'{path} names no data. Add data = "…" at its top, or give --data.')
        is_builtin = sweep.data.startswith(builtin.PREFIX)
        data = sweep.data if is_builtin else beside(path.parent, sweep.data)
    pictures = open_pictures(data, runs[0].config)
    if pictures.source is None:
        raise SettingsError(
            "A sweep's workers cannot share pictures from memory. "
            "Write them to a folder with wherewhat.data_import, and give that."
        )
    metrics = _metrics(sweep, pictures)
    needs = {need for metric in metrics for need in metric.needs}
    load_distance(sweep.evaluate.distance)
    if "embedding" in needs:
        load_embedding(sweep.evaluate.embedding)
    if "inception" in needs:
        load_inception(load_distance("pixel").device)
    labels = None
    if "labels" in needs:
        labels = hashlib.sha256(np.ascontiguousarray(pictures.factors).data).hexdigest()[:16]
    measuring = sweep.evaluate.model_copy(update={"metrics": [metric.name for metric in metrics]})
    return [
        Task(
            folder=out / "runs" / run.name,
            config=run.config,
            data=pictures.source,
            data_fingerprint=pictures.fingerprint,
            labels=labels,
            measuring=measuring,
            force=force,
            own_method=whereabouts(run.config.method),
        )
        for run in runs
    ]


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


def _metrics(sweep: SweepFile, pictures: Dataset) -> list[Metric]:
    """TPL, and those named; or else those of the default set that the data allows."""
    named = sweep.evaluate.metrics
    chosen = {metric.name for metric in catalogue.named(["tpl", *(named or DEFAULT_METRICS)])}
    wanted = [metric for metric in catalogue.ALL if metric.name in chosen]
    missing: dict[Need, WherewhatError] = {}
    if len(pictures) < 2:
        missing["pictures"] = DataError("at least 2 real pictures.")
    if pictures.factors is None:
        missing["labels"] = DataError("factor labels, and this data has none.")
    elif any("labels" in metric.needs for metric in wanted):
        try:
            # Only the labels are looked at, so there need be no codes.
            labelled = LabelledCodes(np.zeros_like, pictures.factors, pictures.factor_names)
            missing |= catalogue.missing_factors(labelled)
        except DataError as error:
            missing["labels"] = DataError(f"usable labels. {error}")
    return catalogue.applicable(wanted, missing, insist=named is not None)[0]
