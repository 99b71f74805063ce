"""The supervised scores of codes that are already computed."""

import hashlib
import logging
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from wherewhat.data.labels import MISSING, rank_columns
from wherewhat.errors import DataError, SettingsError, unknown_name
from wherewhat.evaluation.code_files import matching_rows, read_columns
from wherewhat.evaluation.results import Evaluation, run_metrics
from wherewhat.files import PathLike
from wherewhat.metrics import catalogue
from wherewhat.metrics.base import Job, Metric
from wherewhat.metrics.batches import require_seed
from wherewhat.metrics.labelled import LARGEST_CODE, LabelledCodes, unusable_code
from wherewhat.metrics.sizes import EVERY_ROW

logger = logging.getLogger(__name__)

SPLITS = ("shuffled", "ordered")


def score_codes(
    codes: Any,
    factors: Any,
    metrics: str | Iterable[str] | None = None,
    split: str = "shuffled",
    seed: int = 0,
) -> Evaluation:
    """Score N×D codes against N×K factors, using every row.

    Each distinct value of a factor is a class; NaN, and −1 among class indices, mark a missing
    label. `dci` and `sap` train on two thirds of the rows: random ones, or with split="ordered"
    the first. Without `metrics`, all that apply are run but `tad`.
    """
    wanted = _checked_metrics(metrics, split, seed)
    columns = list(_matrix(factors, "factors", "N×K").T)
    names = [str(name) for name in getattr(factors, "columns", range(len(columns)))]
    return _score(codes, columns, names, wanted, metrics is not None, split, seed)


def score(
    codes: PathLike,
    factors: PathLike,
    metrics: str | Iterable[str] | None = None,
    split: str = "shuffled",
    seed: int = 0,
) -> Evaluation:
    """`score_codes` for npy, npz or CSV files.

    Rows are paired by file name where both files have a column of them, and otherwise in order.
    """
    wanted = _checked_metrics(metrics, split, seed)
    code_file, factor_file = read_columns(codes, "codes"), read_columns(factors, "factors")
    matrix, columns = np.stack(code_file.values, axis=1), factor_file.values
    if rows := matching_rows(code_file, factor_file):
        matrix, columns = matrix[rows[0]], [column[rows[1]] for column in columns]
    return _score(matrix, columns, factor_file.names, wanted, metrics is not None, split, seed)


def _checked_metrics(metrics: str | Iterable[str] | None, split: str, seed: int) -> list[Metric]:
    require_seed(seed)
    if split not in SPLITS:
        raise unknown_name("split", str(split), SPLITS)
    if metrics is None:
        return [metric for metric in catalogue.named(None) if metric in catalogue.SUPERVISED]
    wanted = catalogue.named(metrics)
    for metric in wanted:
        if metric not in catalogue.SUPERVISED:
            raise SettingsError(f"{metric.name} needs a model, not only its codes. Use evaluate.")
    return wanted


def _score(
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
    missing = catalogue.missing_factors(job.labelled) | catalogue.missing_codes(matrix.shape[1])
    chosen, skipped = catalogue.applicable(wanted, missing, insist=insist)
    data = {
        "fingerprint": hashlib.sha256(matrix.tobytes() + classes.tobytes()).hexdigest()[:32],
        "count": len(matrix),
        "latent_dim": matrix.shape[1],
    }
    return run_metrics(job, chosen, skipped=skipped, data=data)


def _matrix(values: Any, kind: str, shape: str) -> np.ndarray:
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
    matrix = _matrix(codes, "codes", "N×D")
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
