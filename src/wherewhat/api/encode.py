"""Turning pictures into codes."""

import csv
import io
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from wherewhat.errors import DataError, ModelError, SettingsError
from wherewhat.evaluation.code_files import as_text_cell
from wherewhat.files import PathLike, atomic_path, refuse_overwrite, write_atomic
from wherewhat.metrics.batches import require_count
from wherewhat.metrics.labelled import Encodings
from wherewhat.model.loading import as_model, data_for


def encode(
    model: Any,
    data: Any,
    out: PathLike | None = None,
    *,
    factors_out: PathLike | None = None,
    batch_size: int | None = None,
    device: str = "auto",
    force: bool = False,
) -> np.ndarray:
    """The N×d float32 codes of the data's pictures, in its order.

    `out` saves them, and `factors_out` the data's labels, as .npy or .csv files that `score` reads.
    A CSV file has a header, and a `file` column if the pictures have names.
    """
    targets = [Path(target) for target in (out, factors_out) if target is not None]
    for target in targets:
        if target.suffix.lower() not in (".npy", ".csv"):
            raise SettingsError(f"Cannot write {target}. Give a name that ends in .npy or .csv.")
        refuse_overwrite(target, force)
    if len({target.resolve() for target in targets}) < len(targets):
        raise SettingsError("--out and --factors-out name the same file. Give two names.")
    if batch_size is not None:
        require_count("batch_size", batch_size, 1, 1_000_000)
    model = as_model(model, device)
    if not model.can_encode:
        raise ModelError("This model has no encoder, so it cannot turn pictures into codes.")
    pictures = data_for(model, data)
    if factors_out is not None and pictures.factors is None:
        raise DataError("This data has no labels to write. Drop --factors-out.")

    codes = Encodings(model, pictures, batch_size)(np.arange(len(pictures))).astype(np.float32)
    files = getattr(pictures, "names", None)
    if out is not None:
        header = [f"code_{code}" for code in range(codes.shape[1])]
        _write(Path(out), codes, header, (map(str, row) for row in codes), files)
    if factors_out is not None and pictures.factors is not None:
        rows = (("" if label < 0 else str(label) for label in row) for row in pictures.factors)
        _write(Path(factors_out), pictures.factors, pictures.factor_names or [], rows, files)
    return codes


def _write(
    path: Path,
    values: np.ndarray,
    header: Sequence[str],
    rows: Iterable[Iterable[str]],
    files: Sequence[str] | None,
) -> None:
    if path.suffix.lower() == ".npy":
        with atomic_path(path) as partial, partial.open("wb") as file:
            np.save(file, values)
        return
    if files is not None:
        header = ["file", *header]
        rows = ([as_text_cell(name), *row] for name, row in zip(files, rows, strict=True))
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(map(as_text_cell, header))
    writer.writerows(rows)
    write_atomic(path, text.getvalue().encode(errors="backslashreplace"))
