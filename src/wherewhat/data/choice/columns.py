"""Which columns of a table are labels."""

from collections.abc import Collection

import numpy as np

from wherewhat.data.choice.key_columns import Kind, is_key_title, key_columns
from wherewhat.data.labels import Labels, as_numbers, side_by_side
from wherewhat.data.tables import Table
from wherewhat.errors import DataError

_FEWEST_ROWS_TO_SPOT_NOTES = 20


def table_labels(
    table: Table,
    rows: np.ndarray,
    key: int | None,
    warnings: list[str],
    asked: Collection[str] = (),
    strict: bool = False,
) -> Labels | None:
    """The labels in these rows: every column but keys, row numbers and free text.

    Columns that are `asked` for by name are kept in any case. `strict` refuses text among numbers.
    """
    kinds, asked = key_columns(table), [name.casefold() for name in asked]
    labels: dict[str, Labels] = {}
    for k in range(table.width):
        title = table.title(k) or (str(k) if strict else f"factor_{len(labels)}")
        if title.casefold() not in asked:
            if k == key or kinds.get(k) in (Kind.ROW_NUMBERS, Kind.INDEX, Kind.FILES):
                continue
            if kinds.get(k) == Kind.IDS and _never_repeats(table, k):
                is_text, own = table.numbers(k) is None, table.title(k)
                if is_text or (key is None and own and not is_key_title(own)):
                    warnings.append(
                        f"Column {title!r} is taken for a name, since it hardly repeats. "
                        "If it is a label, list it in --factors."
                    )
                if is_text or key is None or not own or is_key_title(own):
                    continue
        title = f"{title}_{k}" if title in labels else title
        label = table.label(k, title)
        if as_numbers(label.values[0]) is None and (stray := table.stray_text(k)):
            if strict:
                raise DataError(f"Column {title!r} holds {stray}. Correct or empty that cell.")
            warnings.append(f"Column {title!r} is read as text, because it holds {stray}.")
        if label.values[0]:
            labels[title] = label.take(rows).in_use()
    return side_by_side(labels.values())


def _never_repeats(table: Table, column: int) -> bool:
    rows = len(table)
    return rows >= _FEWEST_ROWS_TO_SPOT_NOTES and len(table.distinct(column)[0]) > 0.9 * rows
