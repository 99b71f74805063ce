"""Tables in JSON: a record a line, a list of records, or StyleGAN2-ADA's dataset.json."""

import json
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import IO, Any

from wherewhat.data.tables.table import Row, Table
from wherewhat.errors import DataError

_LONGEST_LIST = 256


class NoTableError(DataError):
    """Valid JSON that holds something else."""


def read_json(text: IO[str], name: str) -> Table:
    head = list(islice(filter(None, map(str.strip, text)), 2))
    text.seek(0)
    if not head:
        raise DataError(f"{name} is empty. Give it one record for each picture.")
    if len(head) == 2 and head[0].startswith("{") and head[0].endswith("}"):
        records = ((n, _parsed(line, name, n)) for n, line in enumerate(text, 1) if line.strip())
        return _table(name, records, "line")
    return _table(name, enumerate(_records(_parsed(text.read(), name, 1)), 1), "record")


def _parsed(text: str, name: str, first_line: int) -> Any:
    try:
        return json.loads(text.lstrip("\ufeff").rstrip())
    except (json.JSONDecodeError, RecursionError) as error:
        line = first_line + getattr(error, "lineno", 1) - 1
        raise DataError(
            f"Line {line} of {name} is not valid JSON ({getattr(error, 'msg', 'too deep')}). "
            "Look there, or just before, for a missing or a spare comma, or a comment."
        ) from None


def _records(content: Any) -> list[Any]:
    if isinstance(content, dict) and "labels" in content:
        content = content["labels"]
    if isinstance(content, dict):
        content = list(content.items())
    return list(map(_record, content)) if isinstance(content, list) and content else [None]


def _record(item: Any) -> Any:
    """A pair is a file's name and its label, or a record of its labels."""
    match item:
        case [file, dict(labels)]:
            return {"file": file} | labels
        case [file, label]:
            return {"file": file, "label": label}
    return item


def _table(name: str, records: Iterable[tuple[int, Any]], unit: str) -> Table:
    header: list[str] = []  # grows as records bring new fields

    def rows() -> Iterator[Row]:
        for number, record in records:
            if not isinstance(record, dict):
                raise NoTableError(
                    f"{unit.capitalize()} {number} of {name} is not a record of labels, such as "
                    '{"file_name": "1.jpg", "colour": "red"}.'
                )
            cells = dict(_cells("", record))
            if list(cells) != header:
                header.extend(dict.fromkeys(title for title in cells if title not in header))
            yield Row([cells.get(title, "") for title in header], number)

    return Table.of_rows(name, header, rows(), unit)


def _cells(title: str, value: Any) -> Iterator[tuple[str, str]]:
    if isinstance(value, dict):
        for key, inner in value.items():
            yield from _cells(f"{title}.{key}" if title else key, inner)
    elif isinstance(value, list):
        if len(value) <= _LONGEST_LIST and not any(isinstance(v, list | dict) for v in value):
            for k, inner in enumerate(value):
                yield from _cells(f"{title}_{k}" if len(value) > 1 else title, inner)
    elif value is None or isinstance(value, bool):
        yield title, {None: "", True: "true", False: "false"}[value]
    else:
        yield title, str(value).encode(errors="replace").decode()
