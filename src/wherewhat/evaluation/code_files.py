"""`encode`: the codes of pictures, and their labels, as npy or CSV files."""

import csv
import logging
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, Unpack

import numpy as np
import torch

from wherewhat.data.dataset import Dataset
from wherewhat.data.for_model import data_with_run_labels
from wherewhat.data.labels import Labels, as_numbers
from wherewhat.data.options import DataOptions, takes_data_options
from wherewhat.data.sources import source_files
from wherewhat.errors import DataError, SettingsError, require_batch_size
from wherewhat.files import PathLike, atomic_path, check_outputs, write_array
from wherewhat.metrics.labelled import Encodings
from wherewhat.model.controls import position
from wherewhat.model.loading import as_encoder
from wherewhat.protocols import CodeModel

logger = logging.getLogger(__name__)

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")
_KEY = "file"
END_OF_CODES = "row_in_data"
DETAIL_PREFIX = "detail_code_"

# Each with its title and its cells.
Columns = Sequence[tuple[str, Iterable[str]]]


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


def as_text_cell(text: str) -> str:
    """Text that a spreadsheet will not take for a formula."""
    return "'" + text if text.startswith(_FORMULA_STARTS) else text


def code_titles(model: CodeModel) -> list[str | None]:
    """Each code's name, if it has one. The codes of a group are told apart by their numbers."""
    titles: list[str | None] = [None] * model.latent_dim
    for name, codes in sorted(model.code_names.items(), key=lambda named: -len(named[1])):
        for code in codes:
            titles[code] = name if len(codes) == 1 else f"{name} ({code})"
    return titles


def check_targets(targets: Sequence[Path], inputs: Iterable[Path], force: bool) -> None:
    for target in targets:
        if target.suffix.lower() not in (".npy", ".csv"):
            raise SettingsError(f"Cannot write {target}. Give a name that ends in .npy or .csv.")
    check_outputs(targets, inputs, force=force)
    if len({target.resolve() for target in targets}) < len(targets):
        raise SettingsError("--out and --factors-out name the same file. Give two names.")


def write_codes(
    path: Path, codes: np.ndarray, model: CodeModel, pictures: Dataset, others: Columns
) -> None:
    """In a CSV file the `others` follow a column that tells `score` where the codes end."""
    if path.suffix.lower() == ".npy":
        write_array(path, codes)
        if model.control_count < model.latent_dim:
            logger.info(
                "Only the first %d columns of %s are controls. To score them alone, write a .csv.",
                *(model.control_count, path),
            )
        return
    titles = [
        title or (f"code_{code}" if code < model.control_count else f"{DETAIL_PREFIX}{code}")
        for code, title in enumerate(code_titles(model))
    ]
    header = [f"{title} (named)" if title == END_OF_CODES else title for title in titles]
    if others:
        others = [(END_OF_CODES, map(str, range(len(codes)))), *others]
    for title, _ in others:
        # A code or a control is often named after a label.
        while title in header:
            title = f"{title} (label)"
        header.append(title)
    rows = zip(codes, *(cells for _, cells in others), strict=True)
    _write_rows(path, header, ([*map(str, own), *rest] for own, *rest in rows), pictures.names)


def write_factors(path: Path, labels: Labels, files: Sequence[str] | None) -> None:
    if path.suffix.lower() == ".npy":
        write_array(path, labels.classes)
        logger.info("%s holds class numbers. A .csv file holds the labels' own values.", path)
        return
    rows = zip(*(cells for _, cells in label_columns(labels)), strict=True)
    _write_rows(path, labels.names, rows, files)


def label_columns(labels: Labels) -> Columns:
    """Each label's own values, with an empty cell where a picture has none."""
    columns = []
    for name, values, classes in zip(labels.names, labels.values, labels.classes.T, strict=True):
        words = [*(map(as_text_cell, values) if as_numbers(values) is None else values), ""]
        columns.append((name, [words[number] for number in classes.tolist()]))
    return columns


def _write_rows(
    path: Path, header: Sequence[str], rows: Iterable[Iterable[str]], files: Sequence[str] | None
) -> None:
    if files is not None:
        header = [_KEY, *(f"{title} (named)" if title == _KEY else title for title in header)]
        rows = ([as_text_cell(name), *row] for name, row in zip(files, rows, strict=True))
    with (
        atomic_path(path) as partial,
        partial.open("w", encoding="utf-8", errors="backslashreplace", newline="") as file,
    ):
        writer = csv.writer(file)
        writer.writerow(map(as_text_cell, header))
        writer.writerows(rows)
