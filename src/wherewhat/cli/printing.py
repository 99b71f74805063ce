"""Printing results, as JSON or as tables."""

import json
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from rich.console import Console
from rich.table import Table


def print_json(result: Mapping[str, Any]) -> None:
    print(json.dumps(result, indent=2, allow_nan=False, default=str))


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print rows to stdout. Cells stay text: brackets in a user's names are not markup."""
    table = Table(box=None, pad_edge=False)
    for title in header:
        table.add_column(title, overflow="fold")
    for row in rows:
        table.add_row(*(f"{cell:.4g}" if isinstance(cell, float) else _text(cell) for cell in row))
    Console(markup=False, emoji=False, highlight=False).print(table)


def _text(cell: object) -> str:
    """A label can hold a terminal's control codes."""
    return re.sub(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]", lambda found: ascii(found[0])[1:-1], str(cell))
