"""The pictures that training leaves out, and that scores are then measured on."""

import logging

import numpy as np
import torch

from wherewhat.data.dataset import Dataset
from wherewhat.data.for_model import part_rows
from wherewhat.errors import DataError
from wherewhat.protocols import CodeModel
from wherewhat.seeds import derive_seed

logger = logging.getLogger(__name__)

# Fewer cannot carry the supervised scores.
_FEWEST_TO_SCORE = 20


def split_holdout(count: int, share: float, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """The rows to train on, and those held out, each ascending."""
    held = max(round(count * share), 1) if share else 0
    if held >= count:
        raise DataError(f"Holding out {share:g} of {count} picture(s) leaves none to train on.")
    generator = torch.Generator().manual_seed(derive_seed(seed, "holdout"))
    order = torch.randperm(count, generator=generator).numpy()
    return np.sort(order[held:]), np.sort(order[:held])


def holdout_part(pictures: Dataset, share: float, seed: int) -> Dataset:
    """The pictures held out at this share, or at 0 all. A larger share holds these out too."""
    return pictures.subset(split_holdout(len(pictures), share, seed)[1]) if share else pictures


def training_split(model: CodeModel, pictures: Dataset) -> tuple[np.ndarray, np.ndarray] | None:
    """The rows that the model learned from and the others, if it was trained on this data."""
    provenance = model.provenance
    everything = np.arange(len(pictures))
    is_own = pictures.fingerprint == provenance.data_fingerprint
    if (given := everything if is_own else part_rows(model, pictures)) is None:
        return None
    kept, _ = split_holdout(len(given), provenance.holdout, provenance.seed or 0)
    return given[kept], np.setdiff1d(everything, given[kept])


def held_out_rows(model: CodeModel, pictures: Dataset) -> np.ndarray | None:
    """The rows that the model's training left out, if they are enough to score it on."""
    split = training_split(model, pictures)
    if split is None or not is_enough_to_score(len(split[1])):
        return None
    return split[1]


def is_enough_to_score(held_out: int) -> bool:
    if 0 < held_out < _FEWEST_TO_SCORE:
        logger.warning("Scoring on all pictures: the %d held out are too few.", held_out)
    return held_out >= _FEWEST_TO_SCORE


def scored_part(model: CodeModel, pictures: Dataset) -> Dataset:
    """The pictures that the model's training held out, or else all."""
    if (rows := held_out_rows(model, pictures)) is None:
        return pictures
    logger.info("Scoring on the %d pictures that were held out from training.", len(rows))
    return pictures.subset(rows)
