"""Which metrics apply to a model, to data or to saved codes, and which are quick enough to run."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from wherewhat.data.dataset import Dataset
from wherewhat.errors import DataError, ModelError, WherewhatError
from wherewhat.metrics.base import Job, Metric, Need, any_needs
from wherewhat.metrics.labelled import Encodings, LabelledCodes
from wherewhat.metrics.many_codes import MOST_SHOWN_ALIKE
from wherewhat.metrics.sizes import Sizes
from wherewhat.metrics.tad import two_valued
from wherewhat.protocols import CodeModel

# What is lacking. Each error completes the sentence "NAME needs …".
Lacks = dict[Need, WherewhatError]

_MET_BY_CODES = {"encoder", "labels", "two factors", "attributes", "two codes"}
# Codes × classifiers × rows that take about half a minute on one core.
_MOST_WORK = {"dci": 2e6, "dci_fast": 8e6, "sap": 20e6}
_TRAVERSALS = 100
_LOCALITY_DRAWS = 32


def applicable(
    metrics: Iterable[Metric], lacks: Lacks, *, insist: bool
) -> tuple[list[Metric], dict[str, str]]:
    """Those whose needs are met, and why each other is skipped (or, to `insist`, an error)."""
    usable, skipped = [], {}
    for metric in metrics:
        lack = next((lacks[need] for need in metric.needs if need in lacks), None)
        if lack is None:
            usable.append(metric)
        elif insist:
            raise type(lack)(f"{metric.name} needs {lack}")
        else:
            skipped[metric.name] = f"needs {lack}"
    return usable, skipped


def choose(
    job: Job, metrics: Sequence[Metric], *, insist: bool, trained: bool = True
) -> tuple[list[Metric], dict[str, str]]:
    """`applicable` for the job's model and pictures. Sets `job.labelled` if a metric needs it.

    Before a model is `trained`, only the pictures are looked at.
    """
    lacks = (model_lacks(job.model) if trained else {}) | _pictures_lack(job.pictures)
    if any_needs(applicable(metrics, lacks, insist=insist)[0], "labels"):
        pictures = job.pictures
        assert pictures is not None and pictures.factors is not None
        try:
            job.labelled = LabelledCodes(
                Encodings(job.model, pictures, job.batch_size).controls
                if trained
                else np.zeros_like,
                pictures.factors,
                pictures.factor_names,
                pictures.factor_values,
                seed=job.seed,
                limit=job.sizes.labelled_rows,
            )
            lacks |= labels_lack(job.labelled)
        except DataError as error:
            lacks["labels"] = DataError(f"usable labels. {error}")
    return applicable(metrics, lacks, insist=insist)


def scores_codes(metric: Metric) -> bool:
    """Whether codes and their labels are enough for it, with no model."""
    return "labels" in metric.needs and set(metric.needs) <= _MET_BY_CODES


def model_lacks(model: CodeModel) -> Lacks:
    lacks = codes_lack(model.control_count)
    if not model.can_generate:
        lacks["generator"] = ModelError("a generator, and this model has none.")
    if not model.can_encode:
        lacks["encoder"] = ModelError("an encoder, and this model has none.")
    if not model.has_mask.any():
        lacks["masks"] = ModelError("codes with masks, and this model has none.")
    return lacks


def codes_lack(count: int) -> Lacks:
    if count > 1:
        return {}
    return {"two codes": DataError("at least two codes, to compare the best with the second best.")}


def labels_lack(labelled: LabelledCodes) -> Lacks:
    lacks: Lacks = {}
    if len(labelled.names) < 2:
        only = labelled.names[0]
        lacks["two factors"] = DataError(f"two factors that vary, and has only {only!r}.")
    if not two_valued(labelled.factors[labelled.rows()]).any():
        lacks["attributes"] = DataError(
            "a yes-or-no attribute, and no factor has exactly two values. Try mig or dci_fast."
        )
    return lacks


def _pictures_lack(pictures: Dataset | None) -> Lacks:
    if pictures is None:
        return {
            "pictures": DataError("real pictures. Give them with --data."),
            "labels": DataError("data with factor labels. Give it with --data."),
        }
    lacks: Lacks = {}
    if len(pictures) < 2:
        lacks["pictures"] = DataError("at least 2 real pictures.")
    if pictures.factors is None:
        lacks["labels"] = DataError(
            "labels, and this data has none. Attach them with --labels or --labels-from-path."
        )
    return lacks


def affordable(
    job: Job, metrics: Sequence[Metric], codes: int
) -> tuple[list[Metric], dict[str, str]]:
    """The metrics that nobody named, less those that would take minutes; and why not those."""
    slow = {
        metric.name: f"takes minutes with {codes} codes and these labels. Name it in --metrics."
        for metric in metrics
        if codes > MOST_SHOWN_ALIKE
        and metric.name in _MOST_WORK
        and codes * _fitted_rows(job, metric.name) > _MOST_WORK[metric.name]
    }
    return [metric for metric in metrics if metric.name not in slow], slow


def with_fewer_draws(sizes: Sizes, codes: int) -> Sizes:
    """TPL and locality add up over the codes, so their errors depend on the draws in all."""
    if codes <= MOST_SHOWN_ALIKE:
        return sizes
    draws = min(sizes.tpl_draws, max(math.ceil(_TRAVERSALS / codes), 2))
    return replace(sizes, tpl_draws=draws, locality_draws=_LOCALITY_DRAWS)


def _fitted_rows(job: Job, metric: str) -> int:
    labelled = job.labelled
    rows = labelled.rows(job.sizes.dci_rows if metric == "dci" else job.sizes.classifier_rows)
    if metric == "dci_fast":
        return len(rows) * len(labelled.kinds)
    # The other two fit one classifier for each class, or a single one for two.
    classes = [len(np.unique(column[column >= 0])) for column in labelled.factors[rows].T]
    fits = (
        1 if f.continuous or n == 2 else n for f, n in zip(labelled.kinds, classes, strict=True)
    )
    return len(rows) * sum(fits)
