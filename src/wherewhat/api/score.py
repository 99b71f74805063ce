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
    """Score N×D codes against N×K factors, using every row.

    Each distinct value of a factor is a class, unless it is a continuous measurement; NaN, and −1
    among class indices, mark a missing label. Two pandas frames are paired by their index.
    `dci` and `sap` train on two thirds of the rows: random ones, or with split="ordered" the
    first. Without `metrics`, all that apply are run but tad, infom, infoc and infoe.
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
    """`score_codes` for npy or npz files, and for tables in any format that `labels` takes.

    Rows are paired by key where both files have one, and otherwise in order. `columns` picks the
    labels. The options after it are those of `open_dataset`, with the codes' keys as the paths.
    """
    options = Options.of(locals() | {"factors": columns})
    wanted, paired = code_metrics(metrics, split, seed), read_paired(codes, factors, options)
    result = score_labelled(
        paired.codes, paired.labels, wanted, metrics is not None, split, seed, paired.code_names
    )
    data = (result.data or {}) | {"tables": [join.model_dump() for join in paired.joins]}
    return replace(result, data=data, notes=paired.notes + result.notes)
