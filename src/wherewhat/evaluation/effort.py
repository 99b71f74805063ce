"""Keeping a default evaluation short for a model with many codes."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from wherewhat.metrics.base import Job, Metric
from wherewhat.metrics.many_codes import MOST_SHOWN_ALIKE
from wherewhat.metrics.sizes import Sizes

# Codes × classifiers × rows that take about half a minute on one core.
_MOST_WORK = {"dci": 2e6, "dci_fast": 8e6, "sap": 20e6}
_TRAVERSALS = 100
_LOCALITY_DRAWS = 32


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
