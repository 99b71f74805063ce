"""Every metric by name: those that ship, and those that a user registers."""

from collections.abc import Iterable

from wherewhat.errors import SettingsError, unknown_name
from wherewhat.metrics.base import Metric
from wherewhat.metrics.beta_vae import BETA_VAE
from wherewhat.metrics.dci import DCI, DCI_FAST
from wherewhat.metrics.factor_vae import FACTOR_VAE
from wherewhat.metrics.feature_gap import FEATURE_GAP
from wherewhat.metrics.frechet import FD, FID
from wherewhat.metrics.inception_score import IS
from wherewhat.metrics.infomec import INFOC, INFOE, INFOM
from wherewhat.metrics.kernel import KD, KID
from wherewhat.metrics.locality import LOCALITY
from wherewhat.metrics.mig import MIG
from wherewhat.metrics.modularity import MODULARITY
from wherewhat.metrics.obedience import OBEDIENCE
from wherewhat.metrics.own import OwnMetric
from wherewhat.metrics.ppl import PPL
from wherewhat.metrics.sap import SAP
from wherewhat.metrics.tad import TAD
from wherewhat.metrics.tpl import TPL
from wherewhat.plugins import environment_for, listed_in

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

_registered: dict[str, OwnMetric] = {}


def register_metric(spec: Metric | str) -> str:
    """Make a metric of your own known to this process, and return its name.

    `spec` is a `wherewhat.metrics.Metric`, or "package.module:spec". From then on `evaluate`,
    `score` and `report` run it wherever it applies.
    """
    own = OwnMetric(spec, taken=[*BUILT_IN, "auto", "merit", "udr", "active_codes"])
    _registered[own.metric.name] = own
    return own.metric.name


def own_metrics() -> dict[str, Metric]:
    for address in listed_in(VARIABLE):
        if all(own.given != address for own in _registered.values()):
            register_metric(address)
    return {name: own.metric for name, own in _registered.items()}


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
    own = [_registered[name].address() for name in names if name in _registered]
    return environment_for(VARIABLE, own)
