"""The supervised scores of codes that are already computed."""

import hashlib
import logging
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from wherewhat.data.labelling.join import join
from wherewhat.data.labels import MISSING, Labels, as_numbers, rank_columns
from wherewhat.data.tables.header import Row
from wherewhat.data.tables.table import Table
from wherewhat.errors import DataError, SettingsError, require_known, require_seed
from wherewhat.evaluation.choice import (
    affordable,
    applicable,
    codes_lack,
    labels_lack,
    scores_codes,
)
from wherewhat.evaluation.results import Evaluation
from wherewhat.evaluation.run import explained, run_metrics
from wherewhat.metrics import catalogue
from wherewhat.metrics.base import Job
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
    """The supervised scores of codes that you have computed yourself. Every row is used.

    codes: N×D, as an array, a tensor or a pandas frame.
    factors: N×K. Each distinct value is a class, unless the factor is a continuous measurement.
        NaN, and −1 among class indices, mark a missing label. Two frames are paired by their index.
    metrics: names, as a list or as "a,b". By default all that apply, except tad, infom, infoc
        and infoe.
    split: which two thirds of the rows dci and sap train on: random ones ("shuffled"), or the
        first ("ordered").

    Returns an `Evaluation`, as `evaluate` does.

    >>> score_codes(codes, factors, "mig,dci_fast").scores
    """
    labels = array_labels(factors)
    if (rows := _frame_rows(codes, factors)) is not None:
        labels = labels.take(rows)
    return score_labelled(_as_matrix(codes, "codes", "N×D"), labels, metrics, split, seed)


def score_labelled(
    codes: np.ndarray,
    labels: Labels,
    metrics: catalogue.Names,
    split: str,
    seed: int,
    code_names: Sequence[str | None] | None = None,
) -> Evaluation:
    require_seed(seed)
    require_known("split", split, SPLITS)
    wanted, insist = catalogue.requested(metrics), metrics is not None
    if insist and (others := [metric.name for metric in wanted if not scores_codes(metric)]):
        raise SettingsError(f"{others[0]} needs a model, not only its codes. Use evaluate.")
    require_same_rows(codes, len(labels.classes))
    matrix, labels = _checked_codes(codes), _with_gaps(labels)
    latent_dim = matrix.shape[1]
    job = Job(EVERY_ROW, int(seed))
    job.labelled = LabelledCodes(
        lambda rows: matrix.take(rows, axis=0),
        labels.classes,
        labels.names,
        labels.values,
        seed=seed,
        shuffle=split == "shuffled",
    )
    lacks = labels_lack(job.labelled) | codes_lack(latent_dim)
    chosen, skipped = applicable(filter(scores_codes, wanted), lacks, insist=insist)
    if not insist:
        chosen, slow = affordable(job, chosen, latent_dim)
        skipped |= slow
    content = hashlib.sha256(matrix.data)
    content.update(np.ascontiguousarray(labels.classes, np.int64).data)
    data = {"fingerprint": content.hexdigest()[:32], "count": len(matrix), "latent_dim": latent_dim}
    result = run_metrics(job, chosen, skipped=skipped, data=data)
    return explained(result, job, code_names or [None] * latent_dim)


def array_labels(factors: Any) -> Labels:
    """From an N×K array, tensor or frame of numbers or text."""
    columns = _as_matrix(factors, "factors", "N×K").T
    names = [str(name) for name in getattr(factors, "columns", range(len(columns)))]
    ranked = [rank_columns({"": _plain(column)}) for column in columns]
    parts = [part for part in ranked if part]
    classes = np.hstack([part.classes for part in parts])
    return Labels(classes, names, [part.values[0] for part in parts])


def require_same_rows(codes: np.ndarray, rows: int) -> None:
    if len(codes) != rows:
        cure = "transpose the codes" if codes.shape[1] == rows else "give a row per picture in both"
        raise DataError(f"The codes have {len(codes)} rows and the factors {rows}: {cure}.")


def _frame_rows(codes: Any, factors: Any) -> np.ndarray | None:
    """For two pandas frames with an index each: the row of `factors` for each row of `codes`."""
    indices = [getattr(frame, "index", None) for frame in (codes, factors)]
    if not all(hasattr(index, "tolist") for index in indices):
        return None
    ours, theirs = ([str(key) for key in index.tolist()] for index in indices)  # type: ignore[union-attr]
    if ours == theirs or any(keys == list(map(str, range(len(keys)))) for keys in (ours, theirs)):
        return None  # the index that pandas gives by default is no key
    cells = np.asarray(factors).reshape(len(theirs), -1).astype(str).tolist()
    rows = (Row([key, *row], at) for at, (key, row) in enumerate(zip(theirs, cells, strict=True)))
    table = Table.of_rows("the factors", ["index"], rows, "row")
    pairing = join(table, [ours], len(ours), key="index", subject="rows of codes")
    logger.info("Paired %d of %d rows by the frames' index.", (pairing.rows >= 0).sum(), len(ours))
    return pairing.rows


def _as_matrix(values: Any, kind: str, shape: str) -> np.ndarray:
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


def _checked_codes(matrix: np.ndarray) -> np.ndarray:
    if matrix.dtype.kind not in "biuf":
        raise DataError(f"The codes must be real numbers, not of type {matrix.dtype}.")
    matrix = np.ascontiguousarray(matrix, dtype=np.float64)
    if bad := unusable_code(matrix):
        value = "empty or NaN" if np.isnan(matrix[bad]) else matrix[bad]
        raise DataError(
            f"Code {bad[1]} is {value} in row {bad[0]} (counting from 0). "
            f"Codes must be finite, and below {LARGEST_CODE:g}."
        )
    return matrix


def _plain(column: np.ndarray) -> np.ndarray:
    if column.dtype.kind in "biuf":
        return column
    return np.array(["" if v is None or v != v else str(v) for v in column.tolist()])


def _with_gaps(labels: Labels) -> Labels:
    """Among class indices −1 is no label. Points out a word that one row alone has."""
    classes = labels.classes.copy()
    for name, values, column in zip(labels.names, labels.values, classes.T, strict=True):
        if (numbers := as_numbers(values)) is None:
            lone = np.flatnonzero(np.bincount(column[column >= 0]) == 1)
            if 0 < len(lone) < len(values) / 2:
                word = values[lone[0]]
                logger.warning("Factor %r has %r in one row only. Is it a misspelling?", name, word)
        # A factor of −1 and 1 alone is a yes-or-no attribute, as in CelebA.
        elif _are_indices(numbers) and MISSING in numbers and set(numbers) != {-1, 1}:
            logger.info("Factor %r: −1 is read as a missing label.", name)
            column[column == np.argmax(numbers == MISSING)] = MISSING
    return Labels(classes, labels.names, labels.values).in_use()


def _are_indices(numbers: np.ndarray) -> bool:
    return bool(((numbers >= MISSING) & (numbers == numbers.round())).all())
