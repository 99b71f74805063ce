"""Measuring the models of one ranking alike."""

import copy
from typing import Any

from wherewhat.data import Dataset
from wherewhat.errors import DataError, ModelError
from wherewhat.evaluation.results import Evaluation, MetricResult, stored_evaluations
from wherewhat.evaluation.run import evaluate_model
from wherewhat.evaluation.settings import ScoreSettings
from wherewhat.features import load_distance, load_embedding
from wherewhat.metrics import catalogue
from wherewhat.metrics.base import Metric, any_needs
from wherewhat.metrics.embedded import comparison_settings
from wherewhat.metrics.tpl import job_settings
from wherewhat.model.pictures import data_for
from wherewhat.protocols import CodeModel


class Comparison:
    """The first model admitted fixes the conditions, and every other must meet them."""

    def __init__(self, scoring: ScoreSettings, data: Any, criterion: Metric | None) -> None:
        self._scoring, self._data = scoring, data
        self._own = [criterion] if criterion else []
        self._job = scoring.job()
        self._first: tuple[str, dict[str, Any]] | None = None
        self._opened: dict[Any, Dataset] = {}
        self.settings: dict[str, dict[str, Any]] = {}
        """For tpl, and fd if there is data: what a stored result must have been measured under."""

    @property
    def pictures(self) -> Dataset:
        return next(iter(self._opened.values()))

    def admit(self, name: str, model: CodeModel) -> None:
        if not model.can_generate:
            raise ModelError(f"{name} has no generator, and ranking needs one.")
        traits = {key: getattr(model, key, None) for key in ("resolution", "channels", "prior")}
        first, expected = self._first = self._first or (name, traits)
        for key, value in traits.items():
            if value != expected[key]:
                raise ModelError(
                    f"{first} has {key} {expected[key]} and {name} has {value}, so their scores "
                    "do not compare. Rank each kind on its own."
                )
        if self._data is not None and self._open(model).fingerprint != self.pictures.fingerprint:
            raise DataError(
                f"{first} and {name} cut or fit the real pictures differently, so their image "
                "quality does not compare. Rank each kind on its own, or leave out --data."
            )
        if not self.settings:
            self._settle(model)

    def results(self, model: CodeModel) -> dict[str, MetricResult]:
        """tpl, and fd if there is data, from stored results or measured now; and the criterion."""
        found: dict[str, MetricResult] = {}
        run_folder = getattr(model, "run_folder", None)
        for stored in stored_evaluations(run_folder) if run_folder else []:
            found |= self._reusable(stored, model)
        missing = [catalogue.BUILT_IN[name] for name in self.settings if name not in found]
        if metrics := missing + self._own:
            pictures = None if self._data is None else self._open(model)
            found |= evaluate_model(model, pictures, metrics, self._scoring).metrics
        return {name: found[name] for name in (*self.settings, *(m.name for m in self._own))}

    def _open(self, model: CodeModel) -> Dataset:
        preprocessing = getattr(model, "preprocessing", None)
        if preprocessing not in self._opened:
            pictures = self._opened[preprocessing] = copy.copy(data_for(model, self._data))
            if not any_needs(self._own, "labels"):
                pictures.factors = None
        return self._opened[preprocessing]

    def _settle(self, model: CodeModel) -> None:
        job = self._job
        job.model, job.distance = model, load_distance(self._scoring.distance)
        self.settings["tpl"] = job_settings(job)
        if self._data is not None:
            job.pictures = self.pictures
            quality = comparison_settings(job, load_embedding(self._scoring.embedding))
            self.settings["fd"] = quality | {"data": self.pictures.fingerprint}

    def _reusable(self, stored: Evaluation, model: Any) -> dict[str, MetricResult]:
        weights = (stored.model or {}).get("fingerprint")
        if (weights, stored.seed) != (model.fingerprint, self._scoring.seed):
            return {}
        wanted = dict(self.settings)
        # Without a typical distance of the model's own, the data decides which codes are active.
        if self._scoring.distance not in model.typical_distance:
            ours = None if self._data is None else self.pictures.fingerprint
            if (stored.data or {}).get("fingerprint") != ours:
                del wanted["tpl"]
        return {n: found for n, found in stored.metrics.items() if found.settings == wanted.get(n)}
