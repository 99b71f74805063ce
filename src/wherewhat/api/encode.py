"""Turning pictures into codes."""

from pathlib import Path
from typing import Any, Unpack

import numpy as np

from wherewhat.data.options import DataOptions, takes_data_options
from wherewhat.data.sources import source_files
from wherewhat.errors import DataError, ModelError
from wherewhat.evaluation.code_files import check_targets, write_codes, write_factors
from wherewhat.files import PathLike
from wherewhat.metrics.batches import require_batch_size
from wherewhat.metrics.labelled import Encodings
from wherewhat.model.loading import as_model
from wherewhat.model.pictures import data_for


@takes_data_options
def encode(
    model: Any,
    data: Any,
    out: PathLike | None = None,
    *,
    factors_out: PathLike | None = None,
    batch_size: int | None = None,
    device: str = "auto",
    force: bool = False,
    **options: Unpack[DataOptions],
) -> np.ndarray:
    """The N×d float32 codes of the data's pictures, in its order.

    `out` saves them, and `factors_out` the data's labels, as .npy or .csv files that `score` reads.
    A CSV file has the codes' names or the labels' own values, and a `file` column if the pictures
    have names. The options from `labels` on are those of `open_dataset`.
    """
    targets = [Path(target) for target in (out, factors_out) if target is not None]
    check_targets(targets, source_files(model, data, options.get("labels")), force)
    require_batch_size(batch_size)
    model = as_model(model, device)
    if not model.can_encode:
        raise ModelError("This model has no encoder, so it cannot turn pictures into codes.")
    pictures = data_for(model, data, **options)
    if factors_out is not None and pictures.factors is None:
        raise DataError("This data has no labels to write. Drop --factors-out.")

    codes = Encodings(model, pictures, batch_size)(np.arange(len(pictures))).astype(np.float32)
    if out is not None:
        write_codes(Path(out), codes, model, pictures)
    if factors_out is not None:
        write_factors(Path(factors_out), pictures)
    return codes
