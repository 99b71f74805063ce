"""Every metric by name: those that ship, and those that a user registers."""

import json
import re
from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from typing import get_args

from wherewhat.errors import SettingsError, require_known, unknown_name
from wherewhat.metrics.base import Job, Measurement, Metric, Need
from wherewhat.metrics.change_map import LOCALITY
from wherewhat.metrics.classifiers import DCI, DCI_FAST, SAP
from wherewhat.metrics.feature_gap import FEATURE_GAP
from wherewhat.metrics.infomec import INFOC, INFOE, INFOM
from wherewhat.metrics.mig import MIG, MODULARITY
from wherewhat.metrics.obedience import OBEDIENCE
from wherewhat.metrics.ppl import PPL
from wherewhat.metrics.quality import FD, FID, IS, KD, KID
from wherewhat.metrics.tad import TAD
from wherewhat.metrics.tpl import TPL
from wherewhat.metrics.votes import BETA_VAE, FACTOR_VAE
from wherewhat.plugins import address_of, environment_for, imported, listed_in
from wherewhat.protocols import CodeModel

BUILT_IN = {
    metric.name: metric
    for metric in (
        *(TPL, LOCALITY, PPL, FD, KD, FID, KID, IS, FEATURE_GAP, OBEDIENCE),
        *(MIG, FACTOR_VAE, BETA_VAE, DCI, DCI_FAST, SAP, MODULARITY, TAD, INFOM, INFOC, INFOE),
    )
}
ON_REQUEST = (FID, KID, IS, FEATURE_GAP, OBEDIENCE, TAD, INFOM, INFOC, INFOE)
VARIABLE = "WHEREWHAT_METRICS"

Names = str | Iterable[str] | None

_RESERVED = (*BUILT_IN, "auto", "merit", "udr", "active_codes")
# Each of the user's metrics as it was given, and with checks on its results.
_registered: dict[str, tuple[Metric | str, Metric]] = {}


def register_metric(spec: Metric | str) -> str:
    """Make a metric of your own known to this process, and return its name.

    `spec` is a `wherewhat.metrics.Metric`, or "package.module:spec". From then on `evaluate`,
    `score` and `report` run it wherever it applies.

    >>> register_metric(Metric("spread", ("encoder", "pictures"), spread))
    'spread'
    """
    metric = imported(spec, "metric") if isinstance(spec, str) else spec
    if not (isinstance(metric, Metric) and callable(metric.measure)):
        raise SettingsError(
            f"{spec!r} is not a metric. "
            "Make one with wherewhat.metrics.Metric(name, needs, function)."
        )
    if metric.name in _RESERVED or not re.fullmatch(r"[a-z][a-z0-9_-]*", str(metric.name)):
        raise SettingsError(
            f"A metric cannot be called {metric.name!r}. "
            "Choose one lower-case word that no built-in has."
        )
    needs = (metric.needs,) if isinstance(metric.needs, str) else tuple(metric.needs)
    for need in needs:
        require_known(f"need of the metric {metric.name}", need, get_args(Need))
    metric = replace(metric, needs=needs)
    _registered[metric.name] = spec, replace(metric, measure=partial(_checked_result, metric))
    return metric.name


def own_metrics() -> dict[str, Metric]:
    for address in listed_in(VARIABLE):
        if all(given != address for given, _ in _registered.values()):
            register_metric(address)
    return {name: metric for name, (_, metric) in _registered.items()}


def resolve_metrics(names: str | Iterable[str]) -> list[str]:
    """The names that a user typed, as a list or as "a,b". An address is registered first."""
    listed = names.split(",") if isinstance(names, str) else names
    typed = filter(None, (str(name).strip() for name in listed))
    return [register_metric(name) if ":" in name else name for name in typed]


def requested(names: Names) -> list[Metric]:
    """The metrics that a user typed. None is all but those `ON_REQUEST`."""
    if names is None:
        return [m for m in (BUILT_IN | own_metrics()).values() if m not in ON_REQUEST]
    return named(resolve_metrics(names))


def defaults_for(model: CodeModel) -> list[Metric]:
    """What a model adds to a command's default metrics.

    Controls that are found apart from the decoder need not be drawn by it, so that is measured.
    """
    return [OBEDIENCE] if model.control_count < model.latent_dim else []


def named(names: Iterable[str]) -> list[Metric]:
    """Takes no address, since the names may come from a model file, which must run no code."""
    known = BUILT_IN | own_metrics()
    wanted = dict.fromkeys(name.strip().lower() for name in names)
    if not wanted:
        raise SettingsError(f"No metric is named. Known: {', '.join(known)}.")
    for name in wanted:
        if name not in known:
            raise SettingsError(
                f"{unknown_name('metric', name, known)} "
                f"For one of your own, set {VARIABLE}=package.module:spec."
            )
    return [known[name] for name in wanted]


def metric_environment(names: Iterable[str]) -> dict[str, str]:
    """The variables by which another process finds those that are the user's own."""
    own = [_address(_registered[name][0]) for name in names if name in _registered]
    return environment_for(VARIABLE, own)


def _address(given: Metric | str) -> str:
    if isinstance(given, str):
        return given
    return address_of(given, given.measure.__module__, f"the metric {given.name}")


def _checked_result(metric: Metric, job: Job) -> Measurement:
    name = metric.name
    try:
        found = metric.run(job)
    except AttributeError as error:
        if error.obj is not job:
            raise
        raise SettingsError(
            f"The metric {name} reads job.{error.name}, which its needs do not provide: "
            f"{', '.join(metric.needs) or 'none'}. See help(wherewhat.metrics.Metric)."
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
