"""Writing codes and their labels, as npy or CSV files."""

import csv
import logging
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np

from wherewhat.data.dataset import Dataset
from wherewhat.data.labels import as_numbers
from wherewhat.errors import SettingsError
from wherewhat.files import atomic_path, check_outputs, write_array
from wherewhat.protocols import CodeModel

logger = logging.getLogger(__name__)

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")
_KEY = "file"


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


def write_codes(path: Path, codes: np.ndarray, model: CodeModel, pictures: Dataset) -> None:
    if path.suffix.lower() == ".npy":
        write_array(path, codes)
        return
    header = [title or f"code_{code}" for code, title in enumerate(code_titles(model))]
    _write_rows(path, header, (map(str, row) for row in codes), pictures.names)


def write_factors(path: Path, pictures: Dataset) -> None:
    labels = pictures.labels
    assert labels is not None
    if path.suffix.lower() == ".npy":
        write_array(path, labels.classes)
        logger.info("%s holds class numbers. A .csv file holds the labels' own values.", path)
        return
    words = [
        [*(map(as_text_cell, values) if as_numbers(values) is None else values), ""]
        for values in labels.values
    ]
    rows = ([own[c] for own, c in zip(words, row.tolist(), strict=True)] for row in labels.classes)
    _write_rows(path, labels.names, rows, pictures.names)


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
