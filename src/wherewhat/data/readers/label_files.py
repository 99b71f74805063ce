"""Labels for picture files: labels.csv, or StyleGAN2-ADA's dataset.json."""

import json
from collections.abc import Sequence

import numpy as np

from wherewhat.data.labels import Labels, plain_titles, rank_columns
from wherewhat.data.limits import check_table_size
from wherewhat.data.readers.base import Findings, some
from wherewhat.data.readers.listing import Entry
from wherewhat.data.readers.matching import PictureIndex
from wherewhat.data.table import Table, parse_table
from wherewhat.data.table_header import NAME_TITLE
from wherewhat.errors import DataError

_TABLES = ("labels.csv", "labels.tsv", "labels.csv.txt", "labels.csv.csv")
_WORKBOOKS = ("labels.xlsx", "labels.xls", "labels.ods", "labels.numbers")
LABEL_FILES = (*_TABLES, *_WORKBOOKS, "dataset.json")

_SAMPLED_ROWS = 200
_FEWEST_ROWS_TO_SPOT_NOTES = 20

Cells = dict[str, float | str]  # one picture's label for each factor


def read_labels(
    source: str, names: Sequence[str], files: Sequence[Entry], findings: Findings
) -> Labels | None:
    """A row of labels for each name. A labels file covers the folder that it lies in."""
    chosen = [entry for entry in files if entry.base_name in _TABLES]
    chosen = chosen or [entry for entry in files if entry.base_name == "dataset.json"]
    labelled: dict[int, Cells] = {}
    for entry in chosen:
        where = f"{source}/{entry.name}"
        check_table_size(where, entry.size)
        with entry.open() as file:
            content = file.read()
        table = (_json_table if entry.suffix == ".json" else parse_table)(content, where)
        if table:
            folder = entry.name[: entry.name.rfind("/") + 1]
            labelled |= _label_pictures(table, folder, names, findings)
    if not labelled:
        if workbooks := [entry.name for entry in files if entry.base_name in _WORKBOOKS]:
            findings.warnings.append(f"{workbooks[0]} is not read. Save it as labels.csv.")
        return None
    findings.pictures_without_row = [n for row, n in enumerate(names) if row not in labelled]
    factors = dict.fromkeys(factor for cells in labelled.values() for factor in cells)
    rows = [labelled.get(row, {}) for row in range(len(names))]
    return rank_columns({f: _as_column([cells.get(f) for cells in rows]) for f in factors})


def _as_column(values: list[float | str | None]) -> np.ndarray:
    if any(isinstance(value, str) for value in values):
        return np.array(["" if value is None else str(value) for value in values])
    return np.array(values, dtype=float)


def _label_pictures(
    table: Table, folder: str, names: Sequence[str], findings: Findings
) -> dict[int, Cells]:
    covered = [row for row, name in enumerate(names) if name.startswith(folder)]
    covered = covered or list(range(len(names)))  # the file lies in a folder of its own
    index = PictureIndex([names[row].removeprefix(folder) for row in covered])
    name_column = _name_column(table, index)
    factors = _factor_columns(table, name_column, findings)
    best: dict[int, tuple[int, str, Cells]] = {}
    disputed = set()
    for line, cell in enumerate(table.column(name_column)):
        if (match := index.find(cell)) is None:
            findings.rows_without_picture.append(cell or "(no name)")
            continue
        row, closeness = covered[match[0]], match[1]
        cells = {factor: column[line] for factor, column in factors.items()}
        if row not in best:
            best[row] = (closeness, cell, cells)
        elif closeness != best[row][0]:
            loser, best[row] = sorted([best[row], (closeness, cell, cells)], key=lambda b: b[0])
            findings.rows_without_picture.append(loser[1])
        elif str(cells) != str(best[row][2]):  # as text, where NaN equals NaN
            disputed.add(row)
    if disputed:
        pictures = some([names[row] for row in sorted(disputed)])
        findings.warnings.append(
            f"Rows of {table.name} disagree about {pictures}; these stay without labels."
        )
    return {row: {} if row in disputed else cells for row, (_, _, cells) in best.items()}


def _name_column(table: Table, index: PictureIndex) -> int:
    sample = table.rows[:: max(len(table.rows) // _SAMPLED_ROWS, 1)]

    def fitness(column: int) -> tuple[int, bool]:
        matches = dict(filter(None, (index.find(row[column]) for row in sample)))
        titled = bool(table.header and NAME_TITLE.search(table.header[column]))
        return sum(matches.values()), titled

    column = max(range(table.width), key=fitness)
    if not fitness(column)[0]:
        raise DataError(
            f"No column of {table.name} names the pictures (its first row is "
            f"{', '.join(table.rows[0][:4])}). Add a column of their paths, or remove the file."
        )
    return column


def _factor_columns(
    table: Table, name_column: int, findings: Findings
) -> dict[str, list[float | str]]:
    factors: dict[str, list[float | str]] = {}
    for k in range(table.width):
        if k == name_column:
            continue
        numbers = table.numbers(k)
        values = (table.texts(k) if numbers is None else numbers).tolist()
        given = [value for value in values if value == value and value != ""]
        title = " ".join(table.header[k].split()) if table.header else None
        unique = len(set(given)) == len(values)
        if not given or (unique and title in ("", "Unnamed: 0")):
            continue  # empty, or the row numbers that pandas adds
        title = title or f"factor_{len(factors)}"
        if unique and numbers is None and len(values) >= _FEWEST_ROWS_TO_SPOT_NOTES:
            findings.warnings.append(f"Column {title!r} is no factor: its text never repeats.")
            continue
        if numbers is None and (stray := table.stray_text(k)):
            findings.warnings.append(
                f"Column {title!r} is read as text, not numbers, because it holds {stray!r}."
            )
        factors[f"{title}_{k}" if title in factors else title] = values
    if not factors:
        findings.warnings.append(f"{table.name} has no column of labels beside the file names.")
    return factors


def _json_table(content: bytes, name: str) -> Table | None:
    """{"labels": [[file, label], …]}, where a label is a number or a list of numbers."""
    try:
        pairs = json.loads(content).get("labels")
        rows = [[str(file), *map(str, np.ravel(label).tolist())] for file, label in pairs or []]
    except (ValueError, TypeError, AttributeError, RecursionError):
        return None  # some other program's dataset.json
    if len({len(row) for row in rows}) != 1:
        return None
    return Table(name, ["file", *plain_titles(len(rows[0]) - 1)], rows)
