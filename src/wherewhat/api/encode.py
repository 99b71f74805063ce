"""Turning pictures into codes."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any, Unpack

import numpy as np
import torch

from wherewhat.data.for_model import data_with_run_labels
from wherewhat.data.options import DataOptions, takes_data_options
from wherewhat.data.sources import source_files
from wherewhat.errors import DataError
from wherewhat.evaluation.code_files import (
    as_text_cell,
    check_targets,
    label_columns,
    write_codes,
    write_factors,
)
from wherewhat.files import PathLike
from wherewhat.metrics.batches import require_batch_size
from wherewhat.metrics.labelled import Encodings
from wherewhat.model.directions import position
from wherewhat.model.loading import as_encoder
from wherewhat.protocols import CodeModel


@takes_data_options
def encode(
    model: Any,
    data: Any,
    out: PathLike | None = None,
    *,
    factors_out: PathLike | None = None,
    fast: bool = False,
    batch_size: int | None = None,
    device: str = "auto",
    force: bool = False,
    **options: Unpack[DataOptions],
) -> np.ndarray:
    """Encode every picture of a data set.

    model: a run folder, a model file, or what `load` or `wrap` returned.
    data: the pictures, as `open_dataset` takes them.
    out: a .npy file of the codes, or a .csv table with a row for each picture: its `file`, its
        codes under their names, its value on each taught control, and its labels.
    factors_out: a .npy or .csv file for the labels, which are then left out of `out`.
    fast: run a `photos` model's backbone in 8-bit integers, on an x86 CPU and for over 256
        pictures. The codes then differ slightly from those of `evaluate` and `model.encode`.

    `score` reads both files. The options from `labels` on are those of `open_dataset`. The data
    that a run was trained on gets that run's labels, unless others are given.

    Returns N×latent_dim float32 codes, in the data's order. The controls come first.

    >>> codes = encode("runs/faces", "photos/", "table.csv")
    """
    targets = [Path(target) for target in (out, factors_out) if target is not None]
    check_targets(targets, source_files(model, data, options.get("labels")), force)
    require_batch_size(batch_size)
    model = as_encoder(model, device, "Turning pictures into codes")
    pictures = data_with_run_labels(model, data, **options)
    check_targets(targets, source_files(pictures), force)  # with the run's labels, if it got them
    labels = pictures.labels
    if factors_out is not None and labels is None:
        raise DataError("This data has no labels to write. Give --labels, or drop --factors-out.")

    if fast:
        from wherewhat.visualization.examples import accelerated_for  # slow to import

        model = accelerated_for(model, pictures)
    codes = Encodings(model, pictures, batch_size)(np.arange(len(pictures))).astype(np.float32)
    if out is not None:
        others = [(name, _readings(model, name, codes)) for name in model.controls]
        if labels is not None and factors_out is None:
            others += label_columns(labels)
        write_codes(Path(out), codes, model, pictures, others)
    if labels is not None and factors_out is not None:
        write_factors(Path(factors_out), labels, pictures.names)
    return codes


def _readings(model: CodeModel, name: str, codes: np.ndarray) -> Iterable[str]:
    """Where each picture stands on a taught control, as `edit --set` would take it."""
    control = model.controls[name]
    if control.has_direction:
        low, high = control.levels
        return map(
            str, (low + (high - low) * position(model, name, torch.from_numpy(codes))).numpy()
        )
    means = torch.tensor(list(control.values.values()))
    nearest = torch.cdist(torch.from_numpy(codes[:, control.codes]), means).argmin(1)
    values = [as_text_cell(value) for value in control.values]
    return [values[number] for number in nearest.tolist()]
