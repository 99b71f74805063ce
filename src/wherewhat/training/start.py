"""What a run starts from: its pictures, its folder, and a checkpoint or another model's weights."""

import logging
import zlib
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
from torch import Tensor

from wherewhat.data import Dataset
from wherewhat.data.for_model import source_fingerprint, training_part
from wherewhat.data.opening import open_request
from wherewhat.data.settings import Request
from wherewhat.errors import DataError, ModelError, SettingsError, TrainingError
from wherewhat.methods.settings import Config
from wherewhat.model.loading import load
from wherewhat.registry import method_of
from wherewhat.training.folder import Checkpoint, RunFolder

logger = logging.getLogger(__name__)

_COMPARED = 200
_MOST_REPEATS = 20


def open_pictures(source: Any, config: Config, began_with: str | None = None) -> Dataset:
    """`began_with` is the fingerprint of the pictures, for a run that goes on."""
    how = config.data.model_dump()
    pictures = open_request(source, Request.among(how | {"options": how}), began_with)
    _warn_if_alike(pictures)
    return pictures


def data_settings(pictures: Dataset) -> dict[str, Any]:
    """What opens these pictures again, also if they came ready as a Dataset."""
    # A value range that was found is found again, and would not suit another set.
    prepared = pictures.preprocessing.model_dump(mode="json", exclude={"value_range"})
    return prepared | pictures.manifest.options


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


def first_fingerprint(folder: RunFolder) -> str | None:
    """Of the pictures that the folder's run began with, if it has saved anything."""
    with suppress(ModelError):
        return source_fingerprint(load(folder.path, "cpu"))
    return None


def resumed_part(folder: RunFolder, pictures: Dataset) -> Dataset:
    """A run that began on a subset goes on with it, also when it is given the whole set."""
    with suppress(ModelError):
        return training_part(load(folder.path), pictures)
    return pictures


def check_folder(folder: RunFolder, config: Config, resume: bool, force: bool) -> None:
    """Refuse a start that would write over something, unless that is what was asked."""
    if resume and folder.checkpoint_files():
        if not folder.config.is_file():
            raise TrainingError(f"{folder.config} is missing, and resuming needs it. Restore it.")
        return
    present = folder.run_files()
    start = config.training.init_from
    if start and (own := load(start).path) and own.parent == folder.path.resolve():
        raise SettingsError("--init-from names a model in --out itself. Choose another --out.")
    folder.refuse_foreign_files()
    if force or not present:
        return
    if not resume:
        raise SettingsError(
            f"{folder.path} already holds {present[0].name}. "
            "Go on with --resume, replace the run with --force, or choose another --out."
        )
    if folder.model in present or folder.config not in present:
        raise TrainingError(
            f"{folder.path} holds {present[0].name} but no checkpoint to resume from. "
            "Use --init-from with another --out, or start over with --force."
        )


def has_ended(config: Config, checkpoint: Checkpoint) -> bool:
    if config.training.kimg is None:
        return checkpoint.seconds >= 60 * (config.training.minutes or 0)
    return checkpoint.steps * config.batch >= round(config.training.kimg * 1000)


def checkpoint_for(folder: RunFolder, pictures: Dataset) -> Checkpoint | None:
    checkpoint = folder.read_checkpoint()
    if checkpoint and checkpoint.data_fingerprint != pictures.fingerprint:
        raise DataError(
            f"These are not the pictures that {folder.path} was trained on. "
            f"To go on with them, use --init-from {folder.path} and another --out."
        )
    return checkpoint


def weights_for_tuning(
    start: str, config: Config
) -> tuple[Mapping[str, Tensor], Mapping[str, Tensor]]:
    """The weights of the model to start from, and the tensors of its last checkpoint."""
    model = load(start)
    if model.rotation is not None:
        raise ModelError(
            f"{start} is aligned, and training would undo that. "
            "Fine-tune the model that it was made from, and align the result."
        )
    has, wanted = (
        shape.model_dump()
        for shape in (model.header.architecture, method_of(config).architecture(config))
    )
    differing = [name for name in has if has[name] != wanted.get(name)]
    if differing and not isinstance(
        model.header.architecture, method_of(config).earlier_architectures
    ):
        raise ModelError(
            f"{start} differs from these settings in its {differing[0]}. "
            "Leave out --preset, --method and --resolution to take the model's own."
        )
    return model.networks.state_dict(), _checkpoint_beside(model.run_folder)


def _checkpoint_beside(run: Path | None) -> Mapping[str, Tensor]:
    """A model file holds no helpers, such as a discriminator, but its run folder may."""
    with suppress(TrainingError):
        if run and (checkpoint := RunFolder(run).read_checkpoint()):
            return checkpoint.tensors
    return {}
