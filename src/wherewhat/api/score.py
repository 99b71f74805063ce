"""`score` and `score_codes`: the supervised scores of saved codes."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from wherewhat.data.options import Options
from wherewhat.evaluation.codes import array_labels, as_matrix, code_metrics, score_labelled
from wherewhat.evaluation.results import Evaluation
from wherewhat.evaluation.saved_codes import frame_rows, read_paired
from wherewhat.files import PathLike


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
    wanted, labels = code_metrics(metrics, split, seed), array_labels(factors)
    if (rows := frame_rows(codes, factors)) is not None:
        labels = labels.take(rows)
    matrix = as_matrix(codes, "codes", "N×D")
    return score_labelled(matrix, labels, wanted, metrics is not None, split, seed)


def score(
    codes: PathLike,
    factors: PathLike | None = None,
    metrics: str | Iterable[str] | None = None,
    split: str = "shuffled",
    seed: int = 0,
    *,
    columns: str | Sequence[str] | None = None,
    labels_from_path: str | None = None,
    key: str | None = None,
    where: str | Sequence[str] | Mapping[str, Any] | None = None,
    include: str | Sequence[str] | None = None,
    exclude: str | Sequence[str] | None = None,
) -> Evaluation:
    """`score_codes` for files. Rows are paired by key if both files have one, and else in order.

    codes, factors: npy or npz files, or tables in any format that `open_dataset` takes as labels.
    columns: the labels to keep.

    The options after `columns` are those of `open_dataset`, with the codes' keys as the paths.

    Returns an `Evaluation`, as `evaluate` does.

    >>> score("codes.csv", "labels.csv", "mig", columns="shape,size").scores
    """
    options = Options.of(
        {
            "factors": columns,
            "labels_from_path": labels_from_path,
            "key": key,
            "where": where,
            "include": include,
            "exclude": exclude,
        }
    )
    wanted, paired = code_metrics(metrics, split, seed), read_paired(codes, factors, options)
    result = score_labelled(
        paired.codes, paired.labels, wanted, metrics is not None, split, seed, paired.code_names
    )
    data = (result.data or {}) | {"tables": [join.model_dump() for join in paired.joins]}
    return replace(result, data=data, notes=paired.notes + result.notes)
