"""Measuring the models of one ranking alike."""

import copy
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np

from wherewhat.data.dataset import Dataset
from wherewhat.data.for_model import data_for
from wherewhat.errors import DataError, ModelError
from wherewhat.evaluation.choice import applicable, model_lacks
from wherewhat.evaluation.results import Evaluation, MetricResult, stored_evaluations
from wherewhat.evaluation.run import evaluate_model
from wherewhat.evaluation.settings import ScoreSettings
from wherewhat.features import load_distance, load_embedding
from wherewhat.metrics.base import Metric, any_needs
from wherewhat.metrics.feature_gap import gap_settings
from wherewhat.metrics.quality import comparison_settings
from wherewhat.metrics.tpl import job_settings
from wherewhat.protocols import CodeModel
from wherewhat.selection.scored_rows import comparable_rows, unseen_rows


class Conditions:
    """The first model admitted fixes them, and every other must meet them.

    The metrics `on_photographs` are measured too if the data are such, for the models they suit.
    """

    def __init__(
        self,
        scoring: ScoreSettings,
        metrics: Sequence[Metric],
        data: Any,
        options: dict[str, Any],
        on_photographs: Sequence[Metric] = (),
    ) -> None:
        self._scoring, self._data, self._options = scoring, data, options
        self._required, self._on_photographs = metrics, on_photographs
        self._metrics = {metric.name: metric for metric in metrics}
        self._first: tuple[str, CodeModel] | None = None
        self._opened: dict[Any, Dataset] = {}
        self._unseen: dict[str, np.ndarray | None] = {}
        self._job = scoring.job()
        self.settings: dict[str, dict[str, Any]] = {}
        """For tpl, fd and feature_gap: what the first model was measured under."""

    @property
    def pictures(self) -> Dataset:
        return next(iter(self._opened.values()))

    @cached_property
    def held_out(self) -> dict[str, np.ndarray]:
        """Once all are admitted: the rows that each is scored on. Empty without any holdout."""
        return comparable_rows(self._unseen)

    def admit(self, name: str, model: CodeModel) -> None:
        try:
            applicable(self._required, model_lacks(model), insist=True)
        except ModelError as error:
            raise ModelError(f"{name}: {error}") from None
        if self._first is None:
            self._first = name, model
            self._settle(model)
        if self._data is not None:
            self._unseen[name] = unseen_rows(model, self._open(model), self._data, self._options)
        first, other = self._first
        if not any_needs(self._metrics.values(), "generator"):
            return
        for trait, expected, value in (
            ("resolution", other.resolution, model.resolution),
            ("channels", other.channels, model.channels),
            ("prior", other.prior, model.prior),
        ):
            if expected != value:
                raise ModelError(
                    f"{first} has {trait} {expected} and {name} has {value}, so their scores "
                    "do not compare. Rank each kind on its own."
                )
        if self._data is not None and self._open(model).fingerprint != self.pictures.fingerprint:
            raise DataError(
                f"{first} and {name} cut or fit the real pictures differently, so their image "
                "quality does not compare. Rank each kind on its own."
            )

    def results(self, name: str, model: CodeModel) -> dict[str, MetricResult]:
        """Each metric's, from the run's stored results or measured now."""
        pictures = None if self._data is None else self._open(model)
        if pictures is not None and self.held_out:
            pictures = pictures.subset(self.held_out[name])
        settings = self._settings_on(pictures)
        self.settings = self.settings or settings
        found: dict[str, MetricResult] = {}
        run_folder = model.run_folder
        for stored in stored_evaluations(run_folder) if run_folder else []:
            found |= self._reusable(stored, model, pictures, settings)
        wanted, _ = applicable(self._metrics.values(), model_lacks(model), insist=False)
        if missing := [metric for metric in wanted if metric.name not in found]:
            found |= evaluate_model(model, pictures, missing, self._scoring).metrics
        return {metric.name: found[metric.name] for metric in wanted}

    def _open(self, model: CodeModel) -> Dataset:
        key = (model.preprocessing, model.resolution, model.channels, model.fit)
        if key not in self._opened:
            self._opened[key] = copy.copy(data_for(model, self._data, **self._options))
            if not any_needs(self._metrics.values(), "labels"):
                self._opened[key].factors = None
        return self._opened[key]

    def _settle(self, model: CodeModel) -> None:
        self._job.model = model
        if self._on_photographs and self._data is not None and self._open(model).photographic:
            self._metrics |= {metric.name: metric for metric in self._on_photographs}
        if "tpl" in self._metrics:
            self._job.distance = load_distance(self._scoring.distance)
        if "fd" in self._metrics:
            self._job.embedding = load_embedding(self._scoring.embedding)

    def _settings_on(self, pictures: Dataset | None) -> dict[str, dict[str, Any]]:
        """What a stored result must have been measured under."""
        job, settings = self._job, {}
        job.pictures = pictures
        if "tpl" in self._metrics:
            settings["tpl"] = job_settings(job)
        if "fd" in self._metrics and pictures is not None:
            data = {"data": pictures.fingerprint}
            settings["fd"] = comparison_settings(job, job.embedding) | data
            if "feature_gap" in self._metrics:
                settings["feature_gap"] = gap_settings(job) | data
        return settings

    def _reusable(
        self,
        stored: Evaluation,
        model: CodeModel,
        pictures: Dataset | None,
        settings: dict[str, Any],
    ) -> dict[str, MetricResult]:
        weights = (stored.model or {}).get("fingerprint")
        if (weights, stored.seed) != (model.fingerprint, self._scoring.seed):
            return {}
        wanted = dict(settings)
        # Without a typical distance of the model's own, the data decides which codes are active.
        if self._scoring.distance not in model.typical_distance:
            ours = None if pictures is None else pictures.fingerprint
            if (stored.data or {}).get("fingerprint") != ours:
                wanted.pop("tpl", None)
        return {n: found for n, found in stored.metrics.items() if found.settings == wanted.get(n)}
