"""Which real pictures each of several models is scored on."""

import logging
from collections.abc import Mapping
from functools import reduce
from typing import Any

import numpy as np

from wherewhat.data.dataset import Dataset
from wherewhat.data.for_model import data_for, training_data
from wherewhat.data.holdout import held_out_rows, training_split
from wherewhat.data.options import ATTACHING, NARROWING, Options
from wherewhat.errors import DataError, SettingsError
from wherewhat.model.loading import as_model
from wherewhat.protocols import CodeModel

logger = logging.getLogger(__name__)


def learned_photographs(model: CodeModel) -> bool:
    if model.photographic:
        return True
    if model.provenance.photographic is not None:
        return model.provenance.photographic
    data = training_data(model)
    return data is not None and data.photographic


def shared_training_data(models: Mapping[str, Any], needed_for: str) -> Dataset:
    """The data that all were trained on. One model's own pictures would favour it over the rest."""
    found = (training_data(as_model(given, "cpu")) for given in models.values())
    if (data := next((one for one in found if one is not None), None)) is None:
        raise SettingsError(f"{needed_for} needs real pictures. Give them with --data.")
    for name, given in models.items():
        model = as_model(given, "cpu")
        if model.provenance.data_fingerprint and not training_split(model, data_for(model, data)):
            raise SettingsError(
                f"{name} was trained on other pictures than the rest. "
                "Name those to judge them all on with --data."
            )
    logger.info("Judging the models on their training data, %s.", data.source)
    return data


def unseen_rows(
    model: CodeModel, pictures: Dataset, data: Any, options: dict[str, Any]
) -> np.ndarray | None:
    """The rows that training held out, among the `pictures` that `options` choose of `data`."""
    asked = Options.of(options)
    if training_split(model, pictures) or not (asked.given(NARROWING) and model.provenance.holdout):
        return held_out_rows(model, pictures)
    whole = data_for(model, data, **asked.given(ATTACHING))
    if (rows := held_out_rows(model, whole)) is None:
        return None
    # Arrays have no names, so the pictures are recognised by their pixels.
    held_out = {hash(whole.pixels([row]).tobytes()) for row in rows}
    chosen = [hash(pictures.pixels([row]).tobytes()) in held_out for row in range(len(pictures))]
    if not any(chosen):
        raise DataError("The options leave none of the pictures that training held out.")
    return np.flatnonzero(chosen)


def comparable_rows(unseen: Mapping[str, np.ndarray | None]) -> dict[str, np.ndarray]:
    """The rows to score each model on, from its `unseen_rows`. Empty if none has a holdout.

    Scores depend on the number of pictures, so all get as many as the smallest holdout has, and
    the same ones where every holdout contains them. A model without a holdout takes the first's.
    """
    holdouts = [rows for rows in unseen.values() if rows is not None]
    if not holdouts:
        return {}
    count, common = min(map(len, holdouts)), reduce(np.intersect1d, holdouts)
    logger.info("Scoring on %d pictures that were held out from training.", count)
    if len(common) == count:
        return dict.fromkeys(unseen, common)
    chosen = {}
    for name, rows in unseen.items():
        shuffled = np.random.default_rng(0).permutation(holdouts[0] if rows is None else rows)
        chosen[name] = np.sort(shuffled[:count])
    return chosen
