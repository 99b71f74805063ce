"""A metric of the user's own: checks of what it declares, and of what it returns."""

import json
import re
from collections.abc import Sequence
from dataclasses import replace
from typing import get_args

from wherewhat.errors import SettingsError, require_known
from wherewhat.metrics.base import Job, Measurement, Metric, Need
from wherewhat.plugins import address_of, imported


class OwnMetric:
    """`metric` is the one that was `given`, with its results checked."""

    def __init__(self, given: Metric | str, taken: Sequence[str]) -> None:
        spec = imported(given, "metric") if isinstance(given, str) else given
        if not (isinstance(spec, Metric) and callable(spec.measure)):
            raise SettingsError(
                f"{given!r} is not a metric. "
                "Make one with wherewhat.metrics.Metric(name, needs, function)."
            )
        if spec.name in taken or not re.fullmatch(r"[a-z][a-z0-9_-]*", str(spec.name)):
            raise SettingsError(
                f"A metric cannot be called {spec.name!r}. "
                "Choose one lower-case word that no built-in has."
            )
        needs = (spec.needs,) if isinstance(spec.needs, str) else tuple(spec.needs)
        for need in needs:
            require_known(f"need of the metric {spec.name}", need, get_args(Need))
        self.given, self._spec = given, spec
        self.metric = replace(spec, needs=needs, measure=self._measure)

    def address(self) -> str:
        if isinstance(self.given, str):
            return self.given
        return address_of(
            self.given, self.given.measure.__module__, f"the metric {self.given.name}"
        )

    def _measure(self, job: Job) -> Measurement:
        name = self._spec.name
        try:
            found = self._spec.run(job)
        except AttributeError as error:
            if error.obj is not job:
                raise
            raise SettingsError(
                f"The metric {name} reads job.{error.name}, which its needs do not provide: "
                f"{', '.join(self.metric.needs) or 'none'}. See help(wherewhat.metrics.Metric)."
            ) from error
        if name not in found.scores or not all(key.startswith(name) for key in found.scores):
            raise SettingsError(
                f"The metric {name} must give a score called {name!r}, and any others under "
                f"names that start so, not {list(found.scores)}."
            )
        try:
            scores = {key: float(value) for key, value in found.scores.items()}
            stored = [scores, found.settings, found.details]
            return Measurement(*json.loads(json.dumps(stored, allow_nan=False)))
        except (TypeError, ValueError) as error:
            raise SettingsError(
                f"The metric {name} gave {str(found.scores)[:80]}. Scores must be finite numbers, "
                f"and settings and details plain JSON values ({error})."
            ) from error
