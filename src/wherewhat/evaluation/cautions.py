"""What a reader of the supervised scores should know about the labels behind them."""

from collections.abc import Collection

import numpy as np
from scipy.stats import entropy

from wherewhat.data.findings import first_few
from wherewhat.metrics.labelled import LabelledCodes
from wherewhat.metrics.mig import BINS

_TAKE_NUMBERS = ("sap", "dci", "dci_fast", "infoe")
_TAKE_BINS = ("mig", "modularity", "factor_vae", "beta_vae", "infom", "infoc")
_COUNT_IN_BINS = {"mig", "modularity"}
_FEWEST_ROWS = 200
_FEWEST_OF_A_VALUE = 10
_MOST_BY_CHANCE = 0.1  # of a factor's entropy


def label_notes(labelled: LabelledCodes, metrics: Collection[str]) -> list[str]:
    """Which labels are continuous and how each score took them, and which have gaps."""
    notes = []
    if bins := {f.name: len(np.unique(f.bins)) for f in labelled.kinds if f.bins is not None}:
        names = first_few([f"{name} ({count} bins)" for name, count in bins.items()], 5)
        binned, fitted = ([m for m in ms if m in metrics] for ms in (_TAKE_BINS, _TAKE_NUMBERS))
        note = f"Continuous: {names}."
        if binned:
            note += f" Binned for {', '.join(binned)}."
        if fitted:
            note += f" Fitted by regression, and scored by R², in {', '.join(fitted)}."
        notes.append(note)
    gaps = (labelled.factors[labelled.rows()] < 0).sum(axis=0)
    if lacking := [f"{name} ({n:,})" for name, n in zip(labelled.names, gaps, strict=True) if n]:
        notes.append(f"Missing values, left out for that label alone: {first_few(lacking, 5)}.")
    return notes


def small_sample(labelled: LabelledCodes, metrics: Collection[str]) -> str | None:
    """A warning, if chance moves the scores of so few rows by more than a little."""
    short, wanted = [], 0.0
    for k, name in enumerate(labelled.names):
        counts = np.unique(labelled.factors[labelled.rows(factor=k), k], return_counts=True)[1]
        rows, needed = counts.sum(), float(_FEWEST_ROWS)
        if len(counts) == 2:
            needed = max(needed, rows * _FEWEST_OF_A_VALUE / counts.min())
        if _COUNT_IN_BINS.intersection(metrics):
            # Counted in bins, an unrelated code shows (bins − 1)(classes − 1) / 2n nats.
            by_chance = (BINS - 1) * (len(counts) - 1) / 2
            needed = max(needed, by_chance / (_MOST_BY_CHANCE * entropy(counts)))
        if rows < needed:
            short.append(f"{name} ({rows:,} rows)")
            wanted = max(wanted, needed)
    if not short:
        return None
    return (
        f"The sample is too small for {first_few(short)}: chance decides much of these scores. "
        f"About {float(f'{wanted:.2g}'):,.0f} labelled rows would do."
    )
