"""Pictures in a column of a table, as Hugging Face publishes them: Parquet, or a data set."""

import io
import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from wherewhat.data.findings import first_few
from wherewhat.data.labelling.columns import table_labels
from wherewhat.data.labelling.paths import glob_test
from wherewhat.data.labels import MISSING, Labels
from wherewhat.data.options import Options
from wherewhat.data.readers.base import Reader
from wherewhat.data.readers.listing import Entry, file_entry, is_picture_entry
from wherewhat.data.readers.pictures import SAMPLED, EncodedReader
from wherewhat.data.settings import Request
from wherewhat.data.tables.arrow import features, holds_bytes, plain_parts, read_arrow
from wherewhat.errors import DataError

_ROWS_AT_ONCE = 64
_USUAL_TITLES = ("image", "img")
_NOT_THE_PICTURE = re.compile("mask|seg|label|annot|depth|thumb|condition", re.IGNORECASE)
_SPLIT = re.compile(
    r"(?<![a-z])(train|test|val|dev|eval)(?:ing|val|id|idation|uation)?(?:set|data)?(?![a-z])"
)
_SHARD = re.compile(r"(.*[-_.])(\d+)([-_]of[-_])(\d+)(?:\D.*)?")

Parts = Iterator[pa.RecordBatch | pa.Table]


def read_parquet(source: Path, files: Sequence[Path], request: Request) -> Reader:
    """One file, or a folder's. Of those, the training split, unless --include chooses."""
    from pyarrow.parquet import ParquetFile, read_metadata, read_schema

    shards = {file: file.relative_to(source).as_posix() for file in files}
    if source in shards:
        taken, missing = [source], _missing_shards([source.name])
    else:
        chosen = _chosen_shards(source, list(shards.values()), request.options)
        taken, missing = [file for file in files if shards[file] in chosen], []
    schema = read_schema(taken[0])
    if odd := [file for file in taken if read_schema(file).names != schema.names]:
        raise DataError(f"{odd[0]} has other columns than {taken[0]}. Give one set's folder.")

    def pictures(title: str) -> Parts:
        for file in taken:
            with ParquetFile(file, pre_buffer=False, buffer_size=2**20) as parquet:
                yield from parquet.iter_batches(_ROWS_AT_ONCE, columns=[title])

    plain = (part for file in taken for part in plain_parts(ParquetFile(file)))
    reader = _ColumnReader(str(source), "Parquet", schema, plain, pictures, request)
    if len(taken) > 1:
        places = [(shards[f], row) for f in taken for row in range(read_metadata(f).num_rows)]
        own = reader.names or [str(row) for _, row in places]
        reader.names = [f"{shard}/{name}" for (shard, _), name in zip(places, own, strict=True)]
    if others := [shards[file] for file in files if file not in taken]:
        reader.findings.warnings.append(
            f"Read the training split, and left out {first_few(others)}. --include chooses others."
        )
    if missing:
        reader.findings.warnings.append(
            f"{source.name} is one shard of a set, without {first_few(missing)}. "
            "Give the folder to read them all."
        )
    return reader


def _chosen_shards(folder: Path, shards: list[str], options: Options) -> list[str]:
    """The files to read. It is an error if one that is wanted is not there."""

    def fits(shard: str, globs: Sequence[str]) -> bool:
        return any(glob_test(glob)(shard) for glob in globs)

    if any(fits(shard, options.include) for shard in shards):
        chosen = shards  # the globs are applied to the rows, whose names begin with their shard's
        missing = [shard for shard in _missing_shards(shards) if fits(shard, options.include)]
    else:
        splits = {shard: found[-1] for shard in shards if (found := _SPLIT.findall(shard.lower()))}
        chosen = [shard for shard in splits if splits[shard] == "train"]
        if not chosen and len(set(splits.values())) > 1:
            raise DataError(
                f"{folder} holds several splits, and none for training: {first_few(shards)}. "
                'Choose with --include, as in --include "test*".'
            )
        chosen = chosen or shards
        missing = _missing_shards(chosen)
    if missing := [shard for shard in missing if not fits(shard, options.exclude)]:
        raise DataError(
            f"{folder} lacks {len(missing):,} shard(s): {first_few(missing, 6)}. Download them, or "
            "name the files that are there with --include."
        )
    return chosen


def _missing_shards(shards: Sequence[str]) -> list[str]:
    """Those that names such as train-00000-of-00003.parquet announce, and that are not given."""
    sets = defaultdict(list)
    for match in filter(None, map(_SHARD.fullmatch, shards)):
        start, number, of, total = match.groups()
        sets[start, of, total].append(number)
    missing = []
    for (start, of, total), numbers in sets.items():
        present, digits = set(map(int, numbers)), len(numbers[0])
        first = 1 if int(total) in present else 0  # some tools count from 1
        announced = range(first, first + min(int(total), 10**5))
        absent = sorted(set(announced) - present)
        missing += [f"{start}{n:0{digits}}{of}{total}.parquet" for n in absent]
    return missing


def read_hugging_face(dataset: Any, request: Request) -> Reader | None:
    """A `datasets.Dataset`, from its stored bytes. None if only its items hold the pictures."""
    schema = dataset.features.arrow_schema
    if dataset.format["type"] == "custom" or not any(map(holds_bytes, schema)):
        return None
    tables = dataset.with_format("arrow")

    def pictures(title: str) -> Parts:
        return tables.select_columns([title]).iter(_ROWS_AT_ONCE)

    plain = tables.iter(16 * _ROWS_AT_ONCE)
    return _ColumnReader("the data set", "datasets", schema, plain, pictures, request)


class _ColumnReader(EncodedReader):
    def __init__(
        self,
        name: str,
        kind: str,
        schema: pa.Schema,
        plain: Parts,
        pictures: Callable[[str], Parts],
        request: Request,
    ) -> None:
        titles = [field.name for field in schema if holds_bytes(field)]
        if len(titles) > 1:  # the others may be ids, hashes or sounds
            titles = [title for title in titles if _shows_pictures(pictures(title))] or titles
        if not titles:
            raise DataError(
                f"{name} has no column of pictures (it has {first_few(schema.names, 6)}). "
                "If it holds labels, give the pictures as DATA, and this with --labels."
            )
        title = min(
            titles, key=lambda t: (t.lower() not in _USUAL_TITLES, bool(_NOT_THE_PICTURE.search(t)))
        )
        table = read_arrow(plain, schema, name)
        super().__init__(name, kind, len(table), request)
        self._parts = partial(pictures, title)
        warnings, header = self.findings.warnings, table.header or []
        if others := [other for other in titles if other != title]:
            warnings.append(f"Read column {title!r} of {name}, and left out {first_few(others)}.")
        if (path := f"{title}.path") in header:
            paths = table.column(header.index(path))
            self.names = paths if len(set(filter(None, paths))) == len(paths) else None
        asked = request.options.labels_named
        labels = table_labels(table, np.arange(len(table)), None, warnings, asked)
        self.labels = labels and _in_published_order(labels, features(schema))

    def entries(self, rows: np.ndarray) -> Iterator[tuple[int, Entry]]:
        cells = (cell for part in self._parts() for cell in part.column(0))
        wanted = set(rows.tolist())
        for row, cell in enumerate(islice(cells, int(rows[-1]) + 1)):
            if row in wanted:
                yield row, _entry(cell.as_py(), self.names[row] if self.names else f"row {row}")

    def sampled_rows(self) -> np.ndarray:
        return self.rows[:SAMPLED]  # others would take a pass over the whole file


def _shows_pictures(parts: Parts) -> bool:
    cells = (cell.as_py() for part in islice(parts, 1) for cell in part.column(0))
    return any(is_picture_entry(_entry(cell, "")) for cell in cells)


def _entry(cell: Any, name: str) -> Entry:
    content, path = (cell["bytes"], cell.get("path")) if isinstance(cell, dict) else (cell, None)
    if path and not content:
        return file_entry(path, name)
    return Entry(name, len(content or b""), partial(io.BytesIO, content))


def _in_published_order(labels: Labels, described: dict[str, Any]) -> Labels:
    """Named classes keep the numbers that the set gives them."""
    classes, values = labels.classes.copy(), list(labels.values)
    for k, title in enumerate(labels.names):
        feature = described.get(title)
        names = feature.get("names", []) if isinstance(feature, dict) else []
        if set(values[k]) <= set(names):
            numbers = np.array([*map(names.index, values[k]), MISSING])
            classes[:, k] = numbers[classes[:, k]]
            values[k] = list(names)
    return Labels(classes, labels.names, values)
