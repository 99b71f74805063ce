"""The examples that a control is taught from: two sets of pictures, a label, or two phrases."""

import logging
import os
from functools import cached_property
from pathlib import Path
from typing import Any, Unpack

import numpy as np
import torch

from wherewhat.controls.teaching import (
    FEWEST_EXAMPLES,
    CodeChoice,
    Examples,
    class_means,
    control_among,
    control_between,
)
from wherewhat.data.dataset import Dataset
from wherewhat.data.for_model import data_for
from wherewhat.data.labels import as_numbers, find_label, is_nominal
from wherewhat.data.options import DataOptions
from wherewhat.data.sniff import PICTURE_NAME
from wherewhat.editing.fit import warn_of_poor_fits
from wherewhat.editing.frames import WHOLE
from wherewhat.editing.inputs import InputImage, read_inputs, unstacked
from wherewhat.editing.photo import PhotoEditor
from wherewhat.errors import DataError, SettingsError, unknown_name
from wherewhat.features.siglip import Siglip
from wherewhat.metrics.batches import decoded, encoded, random_codes
from wherewhat.metrics.labelled import Encodings
from wherewhat.model.controls import Control
from wherewhat.progress import tracked
from wherewhat.protocols import CodeModel

logger = logging.getLogger(__name__)

MOST_VALUES = 200

# More would not move a mean.
_MOST_IN_A_CLASS = 1000
_MOST_ENCODED = 20_000
# Looking for a subject takes a second, so a large set is first tried on a sample.
_MOST_SEARCHED, _MOST_SEARCHED_IN_A_CLASS, _TRIED, _MISFRAMED_SHARE = 200, 100, 12, 0.25
_MOST_CLASSES = 12
_ABSENT = ("no", "n", "false", "none", "without", "off", "absent")

Lesson = tuple[Control, dict[str, int]]
"""A control, and the number of examples in each of its classes."""

PICTURES = 400

# What is asked for is often rare, so fewer pictures count as having it than as lacking it.
_SHARE_WITH, _SHARE_WITHOUT = 0.125, 0.5


class Reader:
    """A data set's examples. In photographs that are files, `edit` finds the subject."""

    def __init__(self, model: CodeModel, data: Dataset, group: str | None) -> None:
        self._model = model
        self._data = data
        self._encode = Encodings(model, data)
        self._located: dict[int, np.ndarray] = {}
        self._groups, self._is_usable = None, np.ones(len(data), bool)
        if group is not None:
            column = find_label(labels := data.labels, group)
            assert labels is not None
            self._groups = np.array([*labels.values[column], ""])[labels.classes[:, column]]
            self._is_usable = labels.classes[:, column] >= 0

    def __call__(self, wanted: np.ndarray, most: int = _MOST_IN_A_CLASS) -> Examples:
        """At most `most` of the rows that a mask selects."""
        rows = np.flatnonzero(wanted & self._is_usable)
        if self._files and len(self._data) > _MOST_SEARCHED:
            most = min(most, _MOST_SEARCHED_IN_A_CLASS)
        rows = np.sort(rows[self._ranks[rows].argsort()[:most]])
        codes = self._located_rows(self._files, rows) if self._files else self._encode(rows)
        return Examples(codes, None if self._groups is None else self._groups[rows])

    @cached_property
    def _ranks(self) -> np.ndarray:
        """A random order. Small groups stay together, so that a sample has both their sides."""
        random, count = np.random.default_rng(0), len(self._data)
        if self._groups is None:
            return random.random(count)
        _, numbers, sizes = np.unique(self._groups, return_inverse=True, return_counts=True)
        is_small = sizes[numbers] < _MOST_SEARCHED_IN_A_CLASS / 4
        return np.where(is_small, random.random(len(sizes))[numbers], random.random(count))

    @cached_property
    def _files(self) -> list[Path] | None:
        """Each row's file, if subjects are to be looked for."""
        model, data = self._model, self._data
        if not (model.photographic and data.source and data.names):
            return None
        files = [Path(data.source, name) for name in data.names]
        is_trained_on = data.fingerprint == model.provenance.data_fingerprint
        if is_trained_on or len(set(files)) < len(files) or not all(map(Path.is_file, files)):
            return None
        if len(files) <= _MOST_SEARCHED:
            return files
        editor = PhotoEditor(model)
        tried = files[:: len(files) // _TRIED][:_TRIED]
        moved = [
            editor.frame(given, None).box != editor.frame(given, WHOLE).box
            for given in read_inputs(model, tried)
        ]
        return files if np.mean(moved) >= _MISFRAMED_SHARE else None

    def _located_rows(self, files: list[Path], rows: np.ndarray) -> np.ndarray:
        if new := [row for row in rows.tolist() if row not in self._located]:
            codes = _located_codes(self._model, read_inputs(self._model, [files[r] for r in new]))
            self._located.update(zip(new, codes, strict=True))
        return np.reshape([self._located[row] for row in rows], (-1, self._model.latent_dim))


def from_sets(
    model: CodeModel,
    with_: Any,
    without: Any,
    choice: CodeChoice,
    group: str | None,
    **options: Unpack[DataOptions],
) -> Lesson:
    """From the pictures that have the thing, and those that lack it."""
    having, lacking = (_examples(model, source, group, **options) for source in (with_, without))
    return control_between(having, lacking, choice), _counts({"with": having, "without": lacking})


def from_label(
    model: CodeModel, data: Dataset, label: str, choice: CodeChoice, group: str | None
) -> Lesson:
    """`label` is a column, or COLUMN=VALUE for that value against all others."""
    title, _, value = (
        (label, "", "") if label in (data.factor_names or ()) else label.partition("=")
    )
    column = find_label(labels := data.labels, title)
    assert labels is not None
    title = labels.names[column]
    classes = labels.classes[:, column]
    values = labels.values[column]
    read = Reader(model, data, group)

    def between(low: np.ndarray, high: np.ndarray, ends: tuple[str, str], **more: Any) -> Lesson:
        lacking, having = read(low), read(high)
        control = control_between(having, lacking, choice, ends=ends, **more)
        return control, _counts({ends[1]: having, ends[0]: lacking})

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
        by_value = _by_value(read, classes, values, title)
        if len(by_value) > 2:
            return control_among(by_value, choice), _counts(by_value)
        low, high = sorted(by_value, key=lambda text: text.casefold() not in _ABSENT)
        control = control_between(by_value[high], by_value[low], choice, ends=(low, high))
        means = dict(zip(by_value, class_means([*by_value.values()], control.codes), strict=True))
        return control.model_copy(update={"values": means}), _counts(by_value)
    own = np.r_[numbers, np.nan][classes]
    lower, upper = _outer_thirds(own)
    levels = (float(own[lower].mean()), float(own[upper].mean()))
    control, counts = between(lower, upper, (f"{levels[0]:.4g}", f"{levels[1]:.4g}"), levels=levels)
    if not 2 < len(present) <= _MOST_CLASSES or np.bincount(classes + 1)[present + 1].min() < 3:
        return control, counts
    # A few numbers may be classes, whose order means nothing.
    by_value = _by_value(read, classes, values, title)
    among = control_among(by_value, choice)
    ends = class_means([read(lower), read(upper)], among.codes)
    fields = {"groups": ends, "levels": levels, "ends": control.ends}
    return Control.model_validate(dict(among) | fields), _counts(by_value)


def _counts(classes: dict[str, Examples]) -> dict[str, int]:
    return {text: len(examples.codes) for text, examples in classes.items()}


def _outer_thirds(numbers: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Masks of the low and the high numbers. Where most are the same, the others are one side."""
    low, high = np.nanquantile(numbers, [1 / 3, 2 / 3], method="nearest")
    if low < high:
        return numbers <= low, numbers >= high
    if (numbers > low).sum() >= (numbers < low).sum():
        return numbers <= low, numbers > low
    return numbers < low, numbers >= low


def _by_value(
    read: Reader, classes: np.ndarray, values: list[str], title: str
) -> dict[str, Examples]:
    counts = np.bincount(classes[classes >= 0])
    common = np.flatnonzero(counts >= FEWEST_EXAMPLES)
    if not 2 <= len(common) <= MOST_VALUES:
        raise DataError(
            f"A control takes 2 to {MOST_VALUES} values with {FEWEST_EXAMPLES} pictures each, and "
            f"{title!r} has {len(common):,}. Choose another label, or some values with --where."
        )
    if rare := [values[k] for k in np.flatnonzero((counts > 0) & (counts < FEWEST_EXAMPLES))]:
        logger.warning("Too few pictures to teach %d values, such as %r.", len(rare), rare[0])
    most = min(_MOST_ENCODED // len(common), _MOST_IN_A_CLASS)
    return {values[k]: read(classes == k, most) for k in common}


def _examples(
    model: CodeModel, source: Any, group: str | None, **options: Unpack[DataOptions]
) -> Examples:
    """Of DATA, of picture files, or of a list of either."""
    is_list = isinstance(source, list | tuple) and source and all(map(_is_path, source))
    sources = list(source) if is_list else [source]
    parts = []
    for item in sources:
        if not _is_picture_file(item):
            data = data_for(model, item, **options)
            parts.append(Reader(model, data, group)(np.ones(len(data), bool)))
    if files := list(filter(_is_picture_file, sources)):
        if group is not None:
            raise SettingsError("--group needs labelled folders or data sets, not single files.")
        parts.append(Examples(_located_codes(model, unstacked(model, read_inputs(model, files)))))
    groups = [part.groups for part in parts if part.groups is not None]
    codes = np.concatenate([part.codes for part in parts])
    return Examples(codes, np.concatenate(groups) if groups else None)


def _located_codes(model: CodeModel, inputs: list[InputImage]) -> np.ndarray:
    editor, codes, fits = PhotoEditor(model), [], {}
    for given in tracked("reading", inputs):
        frame = editor.frame(given, None if model.photographic else WHOLE)
        if frame.codes is None:
            codes.append(encoded(model, frame.seen[None])[0])
        else:
            codes.append(frame.codes)
            fits[given.label] = frame.fit
    warn_of_poor_fits(fits, cure="Crop it to its subject, or leave it out.")
    return torch.stack(codes).double().numpy()


def _is_path(source: Any) -> bool:
    return isinstance(source, str | os.PathLike)


def _is_picture_file(source: Any) -> bool:
    is_named = _is_path(source) and PICTURE_NAME.match(os.fspath(source))
    return bool(is_named) and not Path(source).expanduser().is_dir()


def from_words(
    model: CodeModel, data: Dataset | None, words: str, against: str, choice: CodeChoice
) -> Lesson:
    """From the pictures that suit `words` most, against those that suit it least."""
    if not (isinstance(words, str) and isinstance(against, str)) or not (
        "" != words.strip().casefold() != against.strip().casefold() != ""
    ):
        raise SettingsError("--words and --against must be two different phrases.")
    siglip = Siglip(model.device)
    if data is None:
        logger.info("Using the model's own samples. Real pictures, as --data, do better.")
        values = random_codes(model, PICTURES, 0)
        images = decoded(model, values)
    else:
        images = data.images(np.random.default_rng(0).permutation(len(data))[:PICTURES])
        values = encoded(model, images)
    without, wanted = siglip.phrases([against, words])
    order = (siglip.pictures(images) @ (wanted - without)).argsort()
    ordered = values.double().numpy(force=True)[order]
    lacking = ordered[: round(len(ordered) * _SHARE_WITHOUT)]
    having = ordered[::-1][: round(len(ordered) * _SHARE_WITH)]
    sides = Examples(having), Examples(lacking)
    control = control_between(*sides, choice, ends=(against, words), model_labelled=True)
    return control, {words: len(having), against: len(lacking)}
