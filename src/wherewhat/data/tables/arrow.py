"""Tables with typed columns: Parquet files, and the data sets of Hugging Face."""

import json
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import pyarrow as pa

from wherewhat.data.tables.table import BLOCK_ROWS, Table, packed
from wherewhat.errors import DataError

_LONGEST_LIST = 256


def holds_bytes(field: pa.Field) -> bool:
    """Whether it could hold files: as Hugging Face's {bytes, path}, or as bytes alone."""
    if pa.types.is_struct(field.type):
        return field.type.get_field_index("bytes") >= 0
    return _is_binary(field.type)


def features(schema: pa.Schema) -> dict[str, Any]:
    """What Hugging Face's library noted about each column."""
    noted = json.loads((schema.metadata or {}).get(b"huggingface", "{}"))
    return noted.get("info", {}).get("features") or {}


def plain_parts(parquet: Any) -> Iterator[pa.RecordBatch]:
    """A ParquetFile's rows, with only the path of each picture."""
    wanted = [f"{f.name}.path" if holds_bytes(f) else f.name for f in parquet.schema_arrow]
    return parquet.iter_batches(BLOCK_ROWS, columns=wanted)


def read_arrow(parts: Iterable[pa.RecordBatch | pa.Table], schema: pa.Schema, name: str) -> Table:
    """Parts of up to BLOCK_ROWS rows as text. Class numbers become names, and lists columns."""
    described, count = features(schema), 0
    columns: dict[str, list[pa.Array]] = {}
    for part in parts:
        batches = part.to_batches() if isinstance(part, pa.Table) else [part]
        for batch in batches:
            count += len(batch)
            for title, column in zip(batch.schema.names, batch.columns, strict=True):
                for inner, cells in _plain_columns(title, column, described.get(title)):
                    columns.setdefault(inner, []).append(packed(cells.fill_null("")))
    if not count:
        raise DataError(f"{name} has no rows of data. Give it one row for each picture.")
    whole = {t: pa.chunked_array(c) for t, c in columns.items() if sum(map(len, c)) == count}
    header = ["" if title == "__index_level_0__" else title for title in whole]  # pandas' index
    return Table(name, header, list(whole.values()), np.arange(1, count + 1), "row")


def _plain_columns(title: str, column: pa.Array, feature: Any) -> Iterator[tuple[str, pa.Array]]:
    import pyarrow.compute as pc

    if pa.types.is_dictionary(column.type):
        column = column.dictionary_decode()
    kind, feature = column.type, feature if isinstance(feature, dict) else {}
    if _is_binary(kind) or isinstance(kind, pa.BaseExtensionType):  # ids, hashes and tensors
        return
    if pa.types.is_struct(kind):
        for field, inner in zip(kind, column.flatten(), strict=True):
            yield from _plain_columns(f"{title}.{field.name}", inner, feature.get(field.name))
    elif pa.types.is_list(kind) or pa.types.is_large_list(kind) or hasattr(kind, "list_size"):
        if pa.types.is_nested(kind.value_type):  # a mask, or boxes
            return
        lengths = pc.list_value_length(column).unique().to_pylist()
        if len(lengths) == 1 and (lengths[0] or 0) <= _LONGEST_LIST:
            for k in range(lengths[0] or 0):
                yield from _plain_columns(f"{title}_{k}", pc.list_element(column, k), None)
    elif feature.get("_type") == "ClassLabel" and (names := feature.get("names")):
        known = pc.and_(pc.greater_equal(column, 0), pc.less(column, len(names)))
        yield title, pa.array(map(str, names)).take(pc.if_else(known, column, None))
    elif not pa.types.is_nested(kind):
        yield title, pc.utf8_trim_whitespace(column.cast(pa.string()))


def _is_binary(kind: pa.DataType) -> bool:
    variable = (pa.binary(), pa.large_binary(), pa.binary_view())
    return kind in variable or pa.types.is_fixed_size_binary(kind)
