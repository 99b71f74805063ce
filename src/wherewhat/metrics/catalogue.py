"""Every metric by name, and the choice among them."""

import logging
from collections.abc import Iterable, Mapping
from dataclasses import asdict

from wherewhat.errors import DataError, SettingsError, WherewhatError, unknown_name
from wherewhat.metrics.base import Job, Measurement, Metric, Need
from wherewhat.metrics.beta_vae import BETA_VAE
from wherewhat.metrics.dci import DCI, DCI_FAST
from wherewhat.metrics.factor_vae import FACTOR_VAE
from wherewhat.metrics.frechet import FD, FID
from wherewhat.metrics.inception_score import IS
from wherewhat.metrics.kernel import KD, KID
from wherewhat.metrics.labelled import LabelledCodes
from wherewhat.metrics.locality import locality
from wherewhat.metrics.mig import MIG
from wherewhat.metrics.modularity import MODULARITY
from wherewhat.metrics.ppl import PPL
from wherewhat.metrics.sap import SAP
from wherewhat.metrics.tad import TAD, two_valued
from wherewhat.metrics.tpl import TPL, job_length, job_settings

logger = logging.getLogger(__name__)


def _measure_locality(job: Job) -> Measurement:
    found = locality(job.model, job_length(job).active, seed=job.seed)
    if not found.per_code:
        logger.warning("No masked code is active, so there is no locality to measure.")
    settings = job_settings(job) | {"locality_draws": found.draws}
    return Measurement(found.scores, settings, {"per_code": list(map(asdict, found.per_code))})


LOCALITY = Metric("locality", ("generator", "masks", "distance"), _measure_locality)

SUPERVISED = (MIG, FACTOR_VAE, BETA_VAE, DCI, DCI_FAST, SAP, MODULARITY, TAD)
ALL = (TPL, LOCALITY, PPL, FD, KD, FID, KID, IS, *SUPERVISED)
ON_REQUEST = (FID, KID, IS, TAD)


def named(names: str | Iterable[str] | None) -> list[Metric]:
    """The metrics in a list or an "a,b" string. None is all but those `ON_REQUEST`."""
    known = {metric.name: metric for metric in ALL}
    if names is None:
        return [metric for metric in known.values() if metric not in ON_REQUEST]
    listed = names.split(",") if isinstance(names, str) else names
    wanted = dict.fromkeys(filter(None, (str(name).strip().lower() for name in listed)))
    if not wanted:
        raise SettingsError(f"No metric is named. Known: {', '.join(known)}.")
    for name in wanted:
        if name not in known:
            raise unknown_name("metric", name, known)
    return [known[name] for name in wanted]


def applicable(
    metrics: Iterable[Metric], missing: Mapping[Need, WherewhatError], *, insist: bool
) -> tuple[list[Metric], dict[str, str]]:
    """The metrics whose needs are met, and why each other is skipped (or, to `insist`, an error).

    Each error in `missing` completes the sentence "NAME needs …".
    """
    usable, skipped = [], {}
    for metric in metrics:
        lack = next((missing[need] for need in metric.needs if need in missing), None)
        if lack is None:
            usable.append(metric)
        elif insist:
            raise type(lack)(f"{metric.name} needs {lack}")
        else:
            skipped[metric.name] = f"needs {lack}"
    return usable, skipped


def missing_factors(labelled: LabelledCodes) -> dict[Need, WherewhatError]:
    missing: dict[Need, WherewhatError] = {}
    if len(labelled.names) < 2:
        only = labelled.names[0]
        missing["two factors"] = DataError(f"two factors that vary, and has only {only!r}.")
    if not two_valued(labelled.factors[labelled.rows()]).any():
        missing["attributes"] = DataError(
            "a yes-or-no attribute, and no factor has exactly two values. Try mig or dci_fast."
        )
    return missing


def missing_codes(latent_dim: int) -> dict[Need, WherewhatError]:
    if latent_dim > 1:
        return {}
    return {"two codes": DataError("at least two codes, to compare the best with the second best.")}
