"""`score` and `score_codes`: the supervised scores of saved codes."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from wherewhat.evaluation.code_files import matching_rows, read_columns
from wherewhat.evaluation.codes import as_matrix, code_metrics, score_columns
from wherewhat.evaluation.results import Evaluation
from wherewhat.files import PathLike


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
    wanted = code_metrics(metrics, split, seed)
    columns = list(as_matrix(factors, "factors", "N×K").T)
    names = [str(name) for name in getattr(factors, "columns", range(len(columns)))]
    return score_columns(codes, columns, names, wanted, metrics is not None, split, seed)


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
    wanted = code_metrics(metrics, split, seed)
    code_file, factor_file = read_columns(codes, "codes"), read_columns(factors, "factors")
    matrix, columns = np.stack(code_file.values, axis=1), factor_file.values
    if rows := matching_rows(code_file, factor_file):
        matrix, columns = matrix[rows[0]], [column[rows[1]] for column in columns]
    return score_columns(
        matrix, columns, factor_file.names, wanted, metrics is not None, split, seed
    )
