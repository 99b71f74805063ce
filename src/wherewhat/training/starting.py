"""How a run starts: what it may replace in its folder, and which weights it goes on from."""

import logging
import os
from collections.abc import Mapping
from contextlib import suppress
from itertools import chain
from pathlib import Path
from typing import Any

from torch import Tensor

from wherewhat.data.dataset import Dataset
from wherewhat.data.sources import source_files
from wherewhat.errors import DataError, ModelError, SettingsError, TrainingError
from wherewhat.files import check_outputs
from wherewhat.methods.settings import Config, Preset
from wherewhat.model.loading import load
from wherewhat.registry import method_of
from wherewhat.training.folder import Checkpoint, RunFolder, is_own_report
from wherewhat.training.trainer import Trainer

logger = logging.getLogger(__name__)


def check_run_outputs(
    folder: RunFolder, data: Any, preset: Preset | None, config: Config, resume: bool, force: bool
) -> None:
    """Refuse to replace a run or an edited report without --force, and an input in any case."""
    _check_folder(folder, config, resume, force)
    # A run that is resumed brings its own settings and model up to date.
    origins = [] if resume else [preset, config.training.init_from]
    files = [origin for origin in origins if isinstance(origin, str | os.PathLike)]
    replaced = [path for path in folder.run_files() if not resume or path != folder.report]
    check_outputs(replaced, chain(source_files(data, config.data.labels), files), force=True)
    if config.output.report:
        check_outputs([folder.report], force=force, is_own=is_own_report, cure="Move it away")
    if resume and not folder.checkpoint_files():
        logger.warning(
            "Nothing was saved yet in %s, so there is no run to resume, and a new one starts. "
            "If you meant another run, check --out.",
            folder.path,
        )


def clear_folder(
    folder: RunFolder, config: Config, checkpoint: Checkpoint | None, resume: bool, force: bool
) -> None:
    """Remove an earlier run's files, unless training goes on from its checkpoint."""
    if not checkpoint:
        # Again, now under the lock: another run may have finished here in the meantime.
        _check_folder(folder, config, resume, force)
        folder.clear()
    elif checkpoint.is_outdated:
        logger.warning(
            "The method %s has changed since this run began, so it starts again from its "
            "weights, and its codes get new meanings. The run so far is kept in %s.",
            config.method,
            folder.keep_copy(),
        )
        folder.clear()


def _check_folder(folder: RunFolder, config: Config, resume: bool, force: bool) -> None:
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


def restore(trainer: Trainer, checkpoint: Checkpoint | None) -> float:
    """Bring the trainer to where the run starts. Returns the seconds of training so far."""
    if checkpoint and not checkpoint.is_outdated:
        trainer.load_state(checkpoint.tensors, checkpoint.steps)
        return checkpoint.seconds
    config = trainer.config
    if checkpoint:
        trainer.start_from(checkpoint.tensors, {})
    elif model := config.training.init_from:
        trainer.start_from(*trainer.world.on_main(lambda: _weights_for_tuning(model, config)))
    trainer.prepare()
    return 0.0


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


def _weights_for_tuning(
    start: str, config: Config
) -> tuple[Mapping[str, Tensor], Mapping[str, Tensor]]:
    """The weights of the model to start from, and the tensors of its last checkpoint."""
    model = load(start)
    if model.rotation is not None:
        raise ModelError(
            f"{start} is aligned, and training would undo that. "
            "Fine-tune the model that it was made from, and align the result."
        )
    method, architecture = method_of(config), model.header.architecture
    has, wanted = architecture.model_dump(), method.architecture(config).model_dump()
    differing = [name for name in has if has[name] != wanted.get(name)]
    if differing and not isinstance(architecture, method.earlier_architectures):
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
