"""Opening the pictures that a run trains on."""

import logging
import zlib
from contextlib import suppress
from functools import cache
from typing import Any

import numpy as np

from wherewhat.data.dataset import Dataset
from wherewhat.data.for_model import source_fingerprint, training_part
from wherewhat.data.opening import open_request
from wherewhat.data.settings import Request
from wherewhat.errors import ModelError, SettingsError
from wherewhat.methods.settings import Config
from wherewhat.model.loading import load
from wherewhat.training.distributed import World
from wherewhat.training.folder import RunFolder

logger = logging.getLogger(__name__)

_COMPARED = 200
_MOST_REPEATS = 20


def open_run_pictures(
    source: Any, config: Config, folder: RunFolder, world: World, resume: bool
) -> Dataset:
    """Process 0 opens them first, so that the others find the cache filled."""

    @cache
    def opened() -> Dataset:
        return open_pictures(source, config, first_fingerprint(folder) if resume else None)

    if world.on_main(lambda: opened().fingerprint) != opened().fingerprint:
        raise SettingsError(f"Process {world.rank} sees other pictures than process 0 does.")
    return opened()


def open_pictures(source: Any, config: Config, began_with: str | None = None) -> Dataset:
    """`began_with` is the fingerprint of the pictures, for a run that goes on."""
    how = config.data.model_dump()
    pictures = open_request(source, Request.from_settings(how), began_with)
    _warn_if_alike(pictures)
    return pictures


def first_fingerprint(folder: RunFolder) -> str | None:
    """The fingerprint of the pictures that the run began with, if it has saved a model."""
    with suppress(ModelError):
        return source_fingerprint(load(folder.path, "cpu"))
    return None


def resumed_subset(folder: RunFolder, pictures: Dataset) -> Dataset:
    """A run that began on a subset goes on with it, also when it is given the whole set."""
    with suppress(ModelError):
        return training_part(load(folder.path), pictures)
    return pictures


def _warn_if_alike(pictures: Dataset) -> None:
    rows = np.random.default_rng(0).choice(len(pictures), min(len(pictures), _COMPARED), False)
    different = len({zlib.crc32(pictures.pixels([row]).data) for row in rows})
    if different == 1 or different * _MOST_REPEATS < len(rows):
        logger.warning(
            "Of %d pictures that were compared, %s, so there is little or nothing to learn. "
            "Look at them with: wherewhat data info DATA --sheet sheet.png",
            len(rows),
            "all are the same" if different == 1 else f"only {different} differ",
        )
