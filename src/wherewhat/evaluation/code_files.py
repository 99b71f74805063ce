"""Writing codes and their labels, as npy or CSV files."""

import csv
import logging
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np

from wherewhat.data.dataset import Dataset
from wherewhat.data.labels import Labels, as_numbers
from wherewhat.errors import SettingsError
from wherewhat.files import atomic_path, check_outputs, write_array
from wherewhat.protocols import CodeModel

logger = logging.getLogger(__name__)

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")
_KEY = "file"
END_OF_CODES = "row_in_data"
DETAIL_PREFIX = "detail_code_"

# Each with its title and its cells.
Columns = Sequence[tuple[str, Iterable[str]]]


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
