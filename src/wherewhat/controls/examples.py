"""The examples that a control is taught from: two sets of pictures, or a label's values."""

import logging
import os
from pathlib import Path
from typing import Any, Unpack

import numpy as np
import torch

from wherewhat.controls.teaching import FEWEST_EXAMPLES, control_among, control_between, means_of
from wherewhat.data import DataOptions, Dataset
from wherewhat.data.for_model import data_for
from wherewhat.data.labels import as_numbers, find_label, is_nominal
from wherewhat.data.sniff import PICTURE_NAME
from wherewhat.editing.frames import WHOLE
from wherewhat.editing.inputs import InputImage, read_inputs, unstacked
from wherewhat.editing.passes import encoded
from wherewhat.editing.photo import PhotoEditor
from wherewhat.errors import DataError, unknown_name
from wherewhat.metrics.labelled import Encodings
from wherewhat.model.controls import Control
from wherewhat.progress import progress_bar
from wherewhat.protocols import CodeModel

logger = logging.getLogger(__name__)

MOST_VALUES = 200

# More would not move a mean.
_MOST_IN_A_GROUP = 1000
_MOST_ENCODED = 20_000
_MOST_SEARCHED = 200
_MOST_CLASSES = 12
_ABSENT = ("no", "n", "false", "none", "without", "off", "absent")

Lesson = tuple[Control, dict[str, int]]
"""A control, and the number of examples in each of its groups."""


def from_sets(
    model: CodeModel, with_: Any, without: Any, codes: int | None, **options: Unpack[DataOptions]
) -> Lesson:
    having, lacking = (_codes_of(model, source, **options) for source in (with_, without))
    return control_between(having, lacking, codes), {"with": len(having), "without": len(lacking)}


def from_label(model: CodeModel, data: Dataset, label: str, codes: int | None) -> Lesson:
    """`label` is a column, or COLUMN=VALUE for that value against all others."""
    title, _, value = (
        (label, "", "") if label in (data.factor_names or ()) else label.partition("=")
    )
    column = find_label(labels := data.labels, title)
    assert labels is not None
    title, classes, values = labels.names[column], labels.classes[:, column], labels.values[column]
    encode = Encodings(model, data)

    def between(low: np.ndarray, high: np.ndarray, ends: tuple[str, str], **more: Any) -> Lesson:
        lacking, having = (encode(_some(np.flatnonzero(rows))) for rows in (low, high))
        control = control_between(having, lacking, codes, ends=ends, **more)
        return control, {ends[1]: len(having), ends[0]: len(lacking)}

    if value:
        alike = [k for k, known in enumerate(values) if known.casefold() == value.casefold()]
        if not alike:
            raise unknown_name(f"value of {title}", value, values)
        chosen = np.isin(classes, alike)
        return between((classes >= 0) & ~chosen, chosen, ("other", values[alike[0]]))
    present = np.unique(classes[classes >= 0])
    numbers = None if is_nominal(title) else as_numbers(values)
    if len(present) < 2:
        raise DataError(f"The label {title!r} has fewer than two values here. Choose another.")
    if numbers is None:
        groups = _value_groups(encode, classes, values, title)
        counts = {text: len(group) for text, group in groups.items()}
        if len(groups) > 2:
            return control_among(groups, codes), counts
        low, high = sorted(groups, key=lambda text: text.casefold() not in _ABSENT)
        control = control_between(groups[high], groups[low], codes, ends=(low, high))
        return control.model_copy(update={"values": means_of(groups, control.codes)}), counts
    own = np.r_[numbers, np.nan][classes]
    lower, upper = _outer_thirds(own)
    levels = (float(own[lower].mean()), float(own[upper].mean()))
    control, counts = between(lower, upper, (f"{levels[0]:.4g}", f"{levels[1]:.4g}"), levels=levels)
    if not 2 < len(present) <= _MOST_CLASSES or np.bincount(classes + 1)[present + 1].min() < 3:
        return control, counts
    # A few numbers may be classes, whose order means nothing.
    groups = _value_groups(encode, classes, values, title)
    among = control_among(groups, codes)
    ends = [encode(_some(np.flatnonzero(rows)))[:, among.codes].mean(0) for rows in (lower, upper)]
    fields = {"groups": [end.tolist() for end in ends], "levels": levels, "ends": control.ends}
    return Control.model_validate(dict(among) | fields), {v: len(g) for v, g in groups.items()}


def _outer_thirds(numbers: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Masks of the low and the high numbers. Where most are the same, the others are one side."""
    low, high = np.nanquantile(numbers, [1 / 3, 2 / 3], method="nearest")
    if low < high:
        return numbers <= low, numbers >= high
    if (numbers > low).sum() >= (numbers < low).sum():
        return numbers <= low, numbers > low
    return numbers < low, numbers >= low


def _value_groups(
    encode: Encodings, classes: np.ndarray, values: list[str], title: str
) -> dict[str, np.ndarray]:
    counts = np.bincount(classes[classes >= 0])
    common = np.flatnonzero(counts >= FEWEST_EXAMPLES)
    if not 2 <= len(common) <= MOST_VALUES:
        raise DataError(
            f"A control takes 2 to {MOST_VALUES} values with {FEWEST_EXAMPLES} pictures each, and "
            f"{title!r} has {len(common):,}. Choose another label, or some values with --where."
        )
    if rare := [values[k] for k in np.flatnonzero((counts > 0) & (counts < FEWEST_EXAMPLES))]:
        logger.warning("Too few pictures to teach %d values, such as %r.", len(rare), rare[0])
    most = min(_MOST_ENCODED // len(common), _MOST_IN_A_GROUP)
    return {values[k]: encode(_some(np.flatnonzero(classes == k), most)) for k in common}


def _codes_of(model: CodeModel, source: Any, **options: Unpack[DataOptions]) -> np.ndarray:
    """DATA, or picture files. In a few of a user's own photographs, the subject is looked for."""
    if isinstance(source, list | tuple) and source and all(map(_is_path, source)):
        files = [item for item in source if _is_picture_file(item)]
        parts = [_codes_of(model, item, **options) for item in source if item not in files]
        return np.concatenate([*parts, _located_codes(model, read_inputs(model, files))])
    if _is_picture_file(source):
        return _located_codes(model, read_inputs(model, source))
    data = data_for(model, source, **options)
    folder = Path(source).expanduser() if _is_path(source) else None
    if model.photographic and folder and data.names and len(data) <= _MOST_SEARCHED:
        files = [folder / name for name in dict.fromkeys(data.names)]
        if all(file.is_file() for file in files):
            return _located_codes(model, read_inputs(model, files))
    return Encodings(model, data)(_some(np.arange(len(data))))


def _located_codes(model: CodeModel, inputs: list[InputImage]) -> np.ndarray:
    inputs = unstacked(model, inputs)
    editor, codes = PhotoEditor(model), [torch.empty(0, model.latent_dim)]
    with progress_bar("reading", len(inputs)) as bar:
        for given in inputs:
            frame = editor.frame(given, None if model.photographic else WHOLE)
            codes.append(encoded(model, frame.seen[None]))
            bar.advance()
    return torch.cat(codes).numpy()


def _is_path(source: Any) -> bool:
    return isinstance(source, str | os.PathLike)


def _is_picture_file(source: Any) -> bool:
    is_named = _is_path(source) and PICTURE_NAME.match(os.fspath(source))
    return bool(is_named) and not Path(source).expanduser().is_dir()


def _some(rows: np.ndarray, most: int = _MOST_IN_A_GROUP) -> np.ndarray:
    return np.sort(np.random.default_rng(0).permutation(rows)[:most])
