"""Choosing pictures by their labels: --where."""

import operator
import re
from collections.abc import Iterator, Sequence

import numpy as np

from wherewhat.data.labels import Labels, as_numbers, find_label
from wherewhat.data.readers.base import some
from wherewhat.errors import DataError, SettingsError

_CONDITION = re.compile(r"(.+?)(==|!=|<=|>=|=|<|>)(.+)", re.DOTALL)
_ORDERS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}


def tests(conditions: Sequence[str], labels: Labels | None) -> Iterator[tuple[str, np.ndarray]]:
    """Each condition, and the rows that meet it. Several = on one label are alternatives."""
    grouped: dict[tuple[int, str], tuple[list[str], np.ndarray]] = {}
    for condition in conditions:
        if not (parts := _CONDITION.fullmatch(condition)):
            raise SettingsError(
                f"--where takes COLUMN=VALUE, as in kind=Boot or age>=30, not {condition!r}."
            )
        name, sign, value = (part.strip() for part in parts.groups())
        column = find_label(labels, name)
        assert labels is not None
        fitting = _fitting_classes(labels.values[column], sign, value, condition)
        group = (column, "=" if sign in ("=", "==") else condition)
        texts, before = grouped.get(group, ([], np.zeros_like(fitting)))
        grouped[group] = ([*texts, condition], before | fitting)
    for (column, _), (texts, fitting) in grouped.items():
        assert labels is not None
        yield " or ".join(texts), np.append(fitting, False)[labels.classes[:, column]]


def _fitting_classes(values: list[str], sign: str, value: str, condition: str) -> np.ndarray:
    numbers = as_numbers(values)
    if sign in _ORDERS:
        if numbers is None or (bound := as_numbers([value])) is None:
            raise SettingsError(f"--where {condition} compares text by size. Use = or !=.")
        return _ORDERS[sign](numbers, bound)

    def equal(text: str) -> np.ndarray:
        if numbers is not None and (number := as_numbers([text])) is not None:
            return numbers == number
        text = text.strip().strip("'\"").casefold()
        return np.array([known.casefold() == text for known in values], bool)

    wanted = [value] if equal(value).any() else value.split(",")
    for text in wanted:
        if not equal(text).any():
            raise DataError(
                f"--where {condition}: no picture has the value {text!r}. "
                f"That label's values are {some(values, 12) or 'all missing'}."
            )
    return np.any([equal(text) for text in wanted], axis=0) ^ (sign == "!=")
