"""A training run from top to bottom: settle the settings, open the data, train, and write."""

import logging
from collections.abc import Mapping
from contextlib import ExitStack
from typing import Any

from wherewhat.data.dataset import Dataset
from wherewhat.data.holdout import split_holdout
from wherewhat.devices import choose_device
from wherewhat.errors import SettingsError
from wherewhat.files import PathLike
from wherewhat.methods.settings import Config, Preset
from wherewhat.model.provenance import recorded_source
from wherewhat.model.trained import Model, read_model
from wherewhat.sizes import size_text
from wherewhat.training.choosing import choose_preset
from wherewhat.training.data import open_run_pictures, resumed_subset
from wherewhat.training.distributed import World, join_world, launched_size
from wherewhat.training.folder import RunFolder
from wherewhat.training.launch import train_in_processes
from wherewhat.training.loop import Loop
from wherewhat.training.machine import tuned_for_training
from wherewhat.training.overwriting import check_run_outputs, clear_folder
from wherewhat.training.recorder import Recorder
from wherewhat.training.restoring import checkpoint_for, has_ended, restore
from wherewhat.training.settings import (
    settle_config,
    warn_of_unused,
    with_automatic,
    with_data_settings,
)
from wherewhat.training.trainer import Trainer, batch_slices

logger = logging.getLogger(__name__)


def train_run(
    data: Any,
    out: PathLike,
    preset: Preset | Config | None,
    changes: Mapping[str, Any],
    *,
    device: str,
    devices: int = 1,
    resume: bool,
    force: bool = False,
) -> Model:
    """Train into the folder `out`. `changes` are the settings that the user gave, by dotted name.

    Under torchrun every process runs this, and process 0 alone decides and writes.
    """
    if devices < 1 or (devices > 1 and launched_size() > 1):
        raise SettingsError("--devices takes a count from 1, and is not for use under torchrun.")
    folder, first_device = RunFolder(out), choose_device(device)
    given = preset.model_dump() if isinstance(preset, Config) else preset
    with join_world(first_device) as world:

        def settled() -> Config:
            chosen = choose_preset(data, folder, given, changes, resume=resume)
            config = settle_config(folder, *chosen, resume)
            batch_slices(config, 0, world.size * devices)
            check_run_outputs(folder, data, given, config, resume, force)
            warn_of_unused(config, given, changes)
            return config

        config = world.on_main(settled)
        pictures = open_run_pictures(data, config, folder, world, resume)
        if devices > 1:
            train_in_processes(config, pictures, folder, first_device, devices, resume, force)
            return read_model(folder.model, first_device)
        if resume:
            pictures = resumed_subset(folder, pictures)
        config = with_data_settings(config, pictures)
        config = world.on_main(lambda: with_automatic(config, pictures, world.device))
        return _train(config, pictures, folder, world, resume, force)


def _train(
    config: Config, pictures: Dataset, folder: RunFolder, world: World, resume: bool, force: bool
) -> Model:
    training_rows, held_out = split_holdout(len(pictures), config.data.holdout, config.seed)
    with tuned_for_training(config, world.device), ExitStack() as stack:
        world.on_main(lambda: stack.enter_context(folder.locked()))
        checkpoint = world.on_main(lambda: checkpoint_for(folder, pictures)) if resume else None
        if checkpoint and checkpoint.is_outdated and has_ended(config, checkpoint):
            logger.info("%s has reached its length already.", folder.path)
            return read_model(folder.model, world.device)

        trainer = Trainer(config, pictures.subset(training_rows), world)
        seconds = restore(trainer, checkpoint)
        recorder = Recorder(folder, trainer, pictures)

        def begin() -> None:
            clear_folder(folder, config, checkpoint, resume, force)
            stack.enter_context(recorder.recording(held_out, seconds))
            _announce(trainer, len(training_rows))

        world.on_main(begin)
        Loop(trainer, seconds, recorder).run()
        header, weights = world.on_main(recorder.conclude)
    path = folder.model.resolve() if world.is_main else None
    source = recorded_source(folder.path, header.provenance)
    return Model(header, weights, world.device, path, source)


def _announce(trainer: Trainer, count: int) -> None:
    config, world = trainer.config, trainer.world
    where = world.device.type if world.size == 1 else f"{world.size} × {world.device.type}"
    what = f"{config.method} on {count:,} pictures of {size_text(config.data.resolution)} ({where})"
    if trainer.setup.remark:
        what += f", {trainer.setup.remark}"
    if trainer.steps:
        logger.info("Resuming %s at %g kimg.", what, trainer.kimg)
    else:
        logger.info("Training %s.", what)
