"""Tables in JSON: a record a line, a list of records, or StyleGAN2-ADA's dataset.json."""

import json
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import Any

from wherewhat.data.tables.header import Row
from wherewhat.data.tables.table import Table
from wherewhat.errors import DataError

_LONGEST_LIST = 256


class NoTableError(DataError):
    """Valid JSON that holds something else."""


def read_json(text: Iterable[str], name: str) -> Table:
    lines: Iterator[tuple[int, str]]
    lines = ((number, line) for number, line in enumerate(text, 1) if line.strip())
    first, second = next(lines, None), next(lines, None)
    if first is None:
        raise DataError(f"{name} is empty. Give it one record for each picture.")
    lines = chain([first], filter(None, [second]), lines)
    if second and first[1].strip().endswith("}") and first[1].lstrip().startswith("{"):
        return _table(name, ((n, _parsed(line, name, [n])) for n, line in lines), "line")
    numbers, content = zip(*lines, strict=True)
    records = _records(_parsed("".join(content), name, numbers))
    return _table(name, enumerate(records, 1), "record")


def _parsed(text: str, name: str, lines: Any) -> Any:
    try:
        return json.loads(text.lstrip("\ufeff"))
    except (json.JSONDecodeError, RecursionError) as error:
        line = lines[min(getattr(error, "lineno", 1), len(lines)) - 1]
        raise DataError(
            f"Line {line} of {name} is not valid JSON ({getattr(error, 'msg', 'too deep')}). "
            "Look there, or just before, for a missing or a spare comma, or a comment."
        ) from None


def _records(content: Any) -> list[Any]:
    if isinstance(content, dict) and "labels" in content:
        content = content["labels"]
    if isinstance(content, dict):
        content = list(content.items())
    return [
        {"file": item[0], **(item[1] if isinstance(item[1], dict) else {"label": item[1]})}
        if isinstance(item, list | tuple) and len(item) == 2
        else item
        for item in (content if isinstance(content, list) else [])
    ] or [None]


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
    else:
        text = (
            "" if value is None else str(value).lower() if isinstance(value, bool) else str(value)
        )
        yield title, text.encode(errors="replace").decode()
