"""The supervised scores of codes that are already computed."""

import hashlib
import logging
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from wherewhat.data.labels import MISSING, rank_columns
from wherewhat.errors import DataError, SettingsError, unknown_name
from wherewhat.evaluation.choice import applicable, codes_lack, labels_lack, scores_codes
from wherewhat.evaluation.results import Evaluation
from wherewhat.evaluation.run import run_metrics
from wherewhat.metrics import catalogue
from wherewhat.metrics.base import Job, Metric
from wherewhat.metrics.batches import require_seed
from wherewhat.metrics.labelled import LARGEST_CODE, LabelledCodes, unusable_code
from wherewhat.metrics.sizes import EVERY_ROW

logger = logging.getLogger(__name__)

SPLITS = ("shuffled", "ordered")


def code_metrics(metrics: str | Iterable[str] | None, split: str, seed: int) -> list[Metric]:
    require_seed(seed)
    if split not in SPLITS:
        raise unknown_name("split", str(split), SPLITS)
    wanted = catalogue.requested(metrics)
    if metrics is None:
        return list(filter(scores_codes, wanted))
    for metric in wanted:
        if not scores_codes(metric):
            raise SettingsError(f"{metric.name} needs a model, not only its codes. Use evaluate.")
    return wanted


def score_columns(
    codes: Any,
    factors: Sequence[np.ndarray],
    names: Sequence[str],
    wanted: Sequence[Metric],
    insist: bool,
    split: str,
    seed: int,
) -> Evaluation:
    matrix = _checked_codes(codes, rows=len(factors[0]))
    classes = np.stack(list(map(_classes, factors, names)), axis=1)
    job = Job(EVERY_ROW, int(seed))
    job.labelled = LabelledCodes(
        lambda rows: matrix.take(rows, axis=0),
        classes,
        names,
        seed=seed,
        shuffle=split == "shuffled",
    )
    lacks = labels_lack(job.labelled) | codes_lack(matrix.shape[1])
    chosen, skipped = applicable(wanted, lacks, insist=insist)
    data = {
        "fingerprint": hashlib.sha256(matrix.tobytes() + classes.tobytes()).hexdigest()[:32],
        "count": len(matrix),
        "latent_dim": matrix.shape[1],
    }
    return run_metrics(job, chosen, skipped=skipped, data=data)


def as_matrix(values: Any, kind: str, shape: str) -> np.ndarray:
    if hasattr(values, "detach"):
        values = values.detach().cpu()
        values = values.double() if values.is_floating_point() else values
    try:
        matrix = np.asarray(values)
    except ValueError as error:
        raise DataError(f"The {kind} must be an {shape} array, with rows of one length.") from error
    if matrix.ndim not in (1, 2) or not matrix.size:
        raise DataError(f"The {kind} must be an {shape} array, not one of shape {matrix.shape}.")
    return matrix.reshape(len(matrix), -1)


def _checked_codes(codes: Any, rows: int) -> np.ndarray:
    matrix = as_matrix(codes, "codes", "N×D")
    if matrix.dtype.kind not in "biuf":
        raise DataError(f"The codes must be real numbers, not of type {matrix.dtype}.")
    if len(matrix) != rows:
        cure = (
            "transpose the codes" if matrix.shape[1] == rows else "give a row per picture in both"
        )
        raise DataError(f"The codes have {len(matrix)} rows and the factors {rows}: {cure}.")
    matrix = np.ascontiguousarray(matrix, dtype=np.float64)
    if bad := unusable_code(matrix):
        value = "empty or NaN" if np.isnan(matrix[bad]) else matrix[bad]
        raise DataError(
            f"Code {bad[1]} is {value} in row {bad[0]} (counting from 0). "
            f"Codes must be finite, and below {LARGEST_CODE:g}."
        )
    return matrix


def _classes(column: np.ndarray, name: str) -> np.ndarray:
    """One factor's values as class indices, with −1 for no label."""
    if column.dtype.kind in "biuf":
        values = set(np.unique(column[~np.isnan(column)]).tolist())
        indices = all(value >= MISSING and value % 1 == 0 for value in values)
        # A factor of −1 and 1 alone is a yes-or-no attribute, as in CelebA.
        if indices and MISSING in values and values != {-1, 1}:
            logger.info("Factor %r: −1 is read as a missing label.", name)
            column = np.where(column == MISSING, np.nan, column)
    else:
        column = np.array(["" if v is None or v != v else str(v) for v in column.tolist()])
        counts = Counter(filter(None, column.tolist()))
        if 0 < len(lone := [text for text, n in counts.items() if n == 1]) < len(counts) / 2:
            logger.warning("Factor %r has %r in one row only. Is it a misspelling?", name, lone[0])
    labels = rank_columns({name: column})
    assert labels is not None
    return labels.classes[:, 0]
