"""The scores in a report: each label's best code, and the metrics that the user asked for."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from wherewhat.data.dataset import Dataset
from wherewhat.errors import DataError
from wherewhat.evaluation.cautions import label_notes, small_sample
from wherewhat.evaluation.choice import choose
from wherewhat.evaluation.settings import ScoreSettings
from wherewhat.metrics import catalogue
from wherewhat.metrics.base import Job
from wherewhat.metrics.best_codes import BestCode, best_codes
from wherewhat.metrics.labelled import LabelledCodes
from wherewhat.metrics.many_codes import has_many_codes
from wherewhat.metrics.mig import MIG, job_information
from wherewhat.metrics.tad import TAD, Attribute, job_tad
from wherewhat.metrics.votes import FACTOR_VAE
from wherewhat.visualization.examples import Examples


@dataclass(frozen=True)
class LabelScores:
    factor_names: Sequence[str]
    rows: int
    best: Sequence[BestCode]
    notes: Sequence[str]
    information: np.ndarray | None = None
    """d×K: the mutual information of code and factor, as a share of the factor's entropy."""
    scores: Mapping[str, float] = field(default_factory=dict)
    attributes: Sequence[Attribute] = ()
    """The yes-or-no labels, as TAD sees them."""


def label_scores(job: Job, notes: list[str]) -> LabelScores | None:
    """As `evaluate` gives them. Adds to `notes` why there are none."""
    if job.pictures is None or job.pictures.factors is None:
        return None
    usable, skipped = choose(job, [MIG, FACTOR_VAE, TAD], insist=False)
    if MIG not in usable:
        notes.append(f"The labels were not used: scoring {skipped['mig']}")
        return None
    tad = job_tad(job) if TAD in usable else None
    scores = tad.scores if tad else {}
    # The other two expect a code for every label, and say little about photographs' attributes.
    if not (tad and len(tad.left_out) < len(tad.attributes) and has_many_codes(job.model)):
        scores |= MIG.run(job).scores
        scores |= FACTOR_VAE.run(job).scores if FACTOR_VAE in usable else {}
    found, labelled = job_information(job), job.labelled
    return LabelScores(
        labelled.names,
        len(labelled),
        best_codes(labelled, job.sizes.information_rows, [None] * job.model.control_count),
        _cautions(labelled, scores),
        information=found.mutual / np.maximum(found.entropy, 1e-12),
        scores=scores,
        attributes=tad.attributes if tad else (),
    )


def best_controls(pictures: Dataset, examples: Examples, notes: list[str]) -> LabelScores | None:
    """Each label's best control, among pictures that are encoded already."""
    if pictures.factors is None:
        return None
    controls = examples.controls.astype(float)
    factors = pictures.factors[examples.rows]
    try:
        labelled = LabelledCodes(
            controls.__getitem__, factors, pictures.factor_names, pictures.factor_values
        )
    except DataError as error:
        notes.append(f"The labels were not used. {error}")
        return None
    best = best_codes(labelled, None, [None] * examples.control_count)
    return LabelScores(labelled.names, len(labelled), best, _cautions(labelled, {}))


def further_scores(
    job: Job, names: catalogue.Names, distance: str | None, notes: list[str]
) -> dict[str, tuple[float, str]]:
    """The scores of the metrics named, or else of the user's own, each with its description."""
    own = list(catalogue.own_metrics().values())
    wanted = own if names is None else catalogue.requested(names)
    chosen, skipped = choose(job, wanted, insist=names is not None)
    notes += [f"The metric {name} was left out: it {why}" for name, why in skipped.items()]
    ScoreSettings(distance=distance or "resnet18").load_networks(job, chosen, job.model.device)
    return {
        name: (value, metric.description)
        for metric in chosen
        for name, value in metric.run(job).scores.items()
    }


def _cautions(labelled: LabelledCodes, scores: Mapping[str, float]) -> list[str]:
    warning = small_sample(labelled, scores)
    return label_notes(labelled, scores) + ([warning] if warning else [])
