"""The real pictures that go with a model."""

import logging
import os
from pathlib import Path
from typing import Any, Unpack

import numpy as np
import torch

from wherewhat.data.dataset import Dataset
from wherewhat.data.limits import MAX_RESOLUTION
from wherewhat.data.opening import open_as, open_dataset
from wherewhat.data.options import ATTACHING, NARROWING, DataOptions, Options
from wherewhat.data.settings import Preprocessing, parse_value_range
from wherewhat.errors import DataError, ModelError, WherewhatError
from wherewhat.protocols import CodeModel
from wherewhat.sizes import parse_resolution

logger = logging.getLogger(__name__)


def preprocessing_of(model: CodeModel) -> Preprocessing:
    """How the model's pictures are read: as in training, or fitted to a wrapped model's size."""
    if own := model.preprocessing:
        given = model.provenance.read_options.get("value_range")
        return own.model_copy(update={"value_range": parse_value_range(given)}) if given else own
    with torch.no_grad():
        channels, height, width = model.generate(torch.zeros(1, model.latent_dim)).shape[1:]
    if max(height, width) > MAX_RESOLUTION:
        raise ModelError(
            f"Pictures are read at up to {MAX_RESOLUTION} px a side, and this model generates "
            f"{width}×{height}. Scale them down in generate."
        )
    size = parse_resolution((width, height))
    return Preprocessing(resolution=size, channels=channels, fit=model.fit)


def given_or_training_data(
    model: CodeModel, data: Any, **options: Unpack[DataOptions]
) -> Dataset | None:
    if data is not None:
        return data_with_run_labels(model, data, **options)
    own = training_data(model, **options)
    return None if own is None else narrowed(own, **options)


def data_for(model: CodeModel, data: Any, **options: Unpack[DataOptions]) -> Dataset:
    """The data as the model's training pictures were prepared, or at a wrapped model's size."""
    if model.preprocessing:
        return open_as(data, preprocessing_of(model), **options)
    return open_dataset(data, model.resolution, model.fit, channels=model.channels, **options)


def data_with_run_labels(model: CodeModel, data: Any, **options: Unpack[DataOptions]) -> Dataset:
    """`data_for`, but a run's own data gets the labels that training had, unless others are given.

    Commands that compare models do without this, since each run may have had other labels.
    """
    source = model.source
    asked = Options.of(options)
    if source is None or asked.given(ATTACHING) or not isinstance(data, str | os.PathLike):
        return data_for(model, data, **options)
    labels = Options.of(source.read_options).given(ATTACHING)
    if labels and Path(data).expanduser().resolve() == Path(source.data).resolve():
        try:
            return data_for(model, data, **labels, **asked.given())
        except DataError as error:
            logger.warning("The run's labels are left out. %s", error)
    return data_for(model, data, **options)


def training_data(model: CodeModel, **options: Unpack[DataOptions]) -> Dataset | None:
    """The data that the model was trained from, held-out pictures included, if it is unchanged.

    Of the options, those that attach labels are applied. `narrowed` applies the others.
    """
    asked = Options.of(options)
    data = _training_source(model)
    if data is None:
        if asked.given():
            flag = next(iter(asked.given())).replace("_", "-")
            raise DataError(f"There are no pictures for --{flag} to apply to. Name them as DATA.")
        return None
    return training_part(model, open_dataset(data, **asked.given(ATTACHING)))


def narrowed(data: Dataset, **options: Unpack[DataOptions]) -> Dataset:
    return open_dataset(data, **Options.of(options).given(NARROWING))


def _training_source(model: CodeModel) -> Dataset | None:
    if model.source is None or model.preprocessing is None:
        if part := model.provenance.data_part:
            logger.warning(
                "Training saw %d pictures of a larger set. Name that with --data.", part.count
            )
        elif name := model.provenance.data:
            logger.warning(
                "Outside its run folder, a model does not know where its training data %s is. "
                "Name it with --data.",
                name,
            )
        return None
    source, how = model.source.data, model.source.read_options
    gone = [file for file in how.get("labels", ()) if not Path(file).is_file()]
    if gone and "where" not in how:  # the labels chose nothing, so the pictures can do without
        logger.warning("The labels %s are no longer there. Name them with --labels.", gone[0])
        how = {name: value for name, value in how.items() if name not in (*ATTACHING, "factors")}
    try:
        data = open_as(source, model.preprocessing, fingerprint=source_fingerprint(model), **how)
    except (WherewhatError, OSError) as error:
        logger.warning(
            "The training data %s cannot be opened. Name it with --data. (%s)", source, error
        )
        return None
    if training_part(model, data).fingerprint != model.provenance.data_fingerprint:
        logger.warning("%s has changed since training. To use it, name it with --data.", source)
        return None
    return data


def source_fingerprint(model: CodeModel) -> str | None:
    """Of the whole data set, also if training was given a part of it."""
    part = model.provenance.data_part
    return part.of if part else model.provenance.data_fingerprint


def part_rows(model: CodeModel, data: Dataset) -> np.ndarray | None:
    """The rows that training was given, if that was a subset of this data."""
    part = model.provenance.data_part
    if not part or part.of != data.fingerprint:
        return None
    return part.row_numbers()


def training_part(model: CodeModel, data: Dataset) -> Dataset:
    rows = part_rows(model, data)
    return data if rows is None else data.subset(rows)
