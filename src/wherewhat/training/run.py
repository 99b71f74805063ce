"""A run's life: settle its settings, open its pictures, take its folder, train, and report."""

import logging
import os
import tempfile
from collections.abc import Mapping
from contextlib import ExitStack
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any

from torch import Tensor

from wherewhat.config.toml import change_config, to_toml
from wherewhat.data.dataset import Dataset
from wherewhat.data.holdout import split_holdout
from wherewhat.data.sources import source_files
from wherewhat.devices import choose_device
from wherewhat.errors import SettingsError
from wherewhat.files import Ledger, PathLike, check_outputs, write_atomic
from wherewhat.methods.pictures import TrainingPictures
from wherewhat.methods.settings import Config, Preset
from wherewhat.model.header import Header
from wherewhat.model.provenance import recorded_source
from wherewhat.model.trained import Model, read_model
from wherewhat.registry import method_environment, method_of
from wherewhat.sizes import size_text
from wherewhat.training import start
from wherewhat.training.choosing import suited
from wherewhat.training.distributed import World, join_world, launched_size
from wherewhat.training.folder import Checkpoint, RunFolder, is_own_report
from wherewhat.training.launch import launch
from wherewhat.training.loop import Loop
from wherewhat.training.machine import tuned_for_training
from wherewhat.training.recorder import Recorder
from wherewhat.training.settings import idle_settings, settle_config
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
    if devices < 1 or (devices > 1 and launched_size() > 1):
        raise SettingsError("--devices takes a count from 1, and is not for use under torchrun.")
    preset = preset.model_dump() if isinstance(preset, Config) else preset
    folder, chosen = RunFolder(out), choose_device(device)
    with join_world(chosen) as world:
        preset, changes = world.on_main(
            partial(suited, data, folder, preset, changes, resume=resume)
        )
        config = world.on_main(lambda: settle_config(folder, preset, changes, resume))
        batch_slices(config, world.rank, world.size * devices)
        world.on_main(lambda: start.check_folder(folder, config, resume, force))
        world.on_main(lambda: _check_outputs(folder, data, preset, config, resume, force))
        if world.is_main and (idle := idle_settings(config, preset, changes)):
            logger.warning("The method %s does not use %s.", config.method, ", ".join(idle))
        if world.is_main and resume and not folder.checkpoint_files():
            logger.warning(
                "Nothing was saved yet in %s, so there is no run to resume, and a new one starts. "
                "If you meant another run, check --out.",
                folder.path,
            )
        if devices == 1:
            return _train_here(data, folder, config, world, resume, force)
    flags = ["--device", str(chosen)] + ["--resume"] * resume + ["--force"] * force
    _train_in_processes(data, folder, config, devices, flags)
    return read_model(folder.model, chosen)


def _check_outputs(
    folder: RunFolder, data: Any, preset: Preset | None, config: Config, resume: bool, force: bool
) -> None:
    """`check_folder` has let the run's files go. Inputs and a changed report must still stay."""
    # A run that is resumed brings its own settings and model up to date.
    origins = [] if resume else [preset, config.training.init_from]
    files = [origin for origin in origins if isinstance(origin, str | os.PathLike)]
    replaced = [path for path in folder.run_files() if not resume or path != folder.report]
    check_outputs(replaced, chain(source_files(data, config.data.labels), files), force=True)
    if config.output.report:
        check_outputs([folder.report], force=force, is_own=is_own_report, cure="Move it away")


def _train_here(
    source: Any, folder: RunFolder, config: Config, world: World, resume: bool, force: bool
) -> Model:
    began_with = start.first_fingerprint(folder) if resume else None
    pictures = _open_everywhere(source, config, world, began_with)
    if resume:
        pictures = start.resumed_part(folder, pictures)
    # The settings say how the pictures were prepared, also when they came ready as a Dataset.
    config = change_config(config, {"data": start.data_settings(pictures)})
    automatic = method_of(config).automatic(config, TrainingPictures(pictures), world.device)
    config = change_config(config, automatic)
    kept, held = split_holdout(len(pictures), config.data.holdout, config.seed)
    with ExitStack() as stack:
        stack.enter_context(tuned_for_training(config, world.device))

        def take_folder() -> Checkpoint | None:
            stack.enter_context(folder.locked())
            return start.checkpoint_for(folder, pictures) if resume else None

        checkpoint = world.on_main(take_folder)
        if checkpoint and checkpoint.is_outdated and start.has_ended(config, checkpoint):
            logger.info("%s has reached its length already.", folder.path)
            return read_model(folder.model, world.device)
        trainer = Trainer(config, pictures.subset(kept), world)
        seconds = _restore(trainer, checkpoint)
        recorder = Recorder(folder, trainer, pictures)

        def begin() -> None:
            if not checkpoint:
                # Again under the lock: another run may have finished here in the meantime.
                start.check_folder(folder, config, resume, force)
                folder.clear()
            elif checkpoint.is_outdated:
                logger.warning(
                    "The method %s has changed since this run began, so it starts again from its "
                    "weights, and its codes get new meanings. The run so far is kept in %s.",
                    config.method,
                    folder.keep_copy(),
                )
                folder.clear()
            write_atomic(folder.config, to_toml(config))
            if len(held):
                write_atomic(folder.holdout, "".join(f"{index}\n" for index in held.tolist()))
            stack.enter_context(recorder.recording())
            if trainer.setup.prepare and not folder.checkpoint_files():
                recorder.save(seconds)
                _report(folder, config, pictures, read_model(folder.model, world.device))
            _announce(trainer, len(kept))

        world.on_main(begin)
        Loop(trainer, seconds, recorder).run()
        header, weights = world.on_main(lambda: _finish(folder, trainer, pictures))
    path = folder.model.resolve() if world.is_main else None
    return Model(
        header, weights, world.device, path, recorded_source(folder.path, header.provenance)
    )


def _restore(trainer: Trainer, checkpoint: Checkpoint | None) -> float:
    """Bring the trainer to where the run starts. Returns the seconds of training so far."""
    if checkpoint and not checkpoint.is_outdated:
        trainer.load_state(checkpoint.tensors, checkpoint.steps)
        return checkpoint.seconds
    config = trainer.config
    if checkpoint:
        trainer.start_from(checkpoint.tensors, {})
    elif model := config.training.init_from:
        trainer.start_from(*trainer.world.on_main(lambda: start.weights_for_tuning(model, config)))
    trainer.prepare()
    return 0.0


def _open_everywhere(source: Any, config: Config, world: World, began_with: str | None) -> Dataset:
    """The main process imports; the others then find the cache filled, or fill their machine's."""
    if world.size == 1:
        return start.open_pictures(source, config, began_with)
    fingerprint = world.on_main(lambda: start.open_pictures(source, config, began_with).fingerprint)
    pictures = start.open_pictures(source, config, began_with)
    if pictures.fingerprint != fingerprint:
        raise SettingsError(f"Process {world.rank} sees other pictures than process 0 does.")
    return pictures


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


def _finish(
    folder: RunFolder, trainer: Trainer, pictures: Dataset
) -> tuple[Header, dict[str, Tensor]]:
    """Record the length that was reached, so that the config repeats the run, and report."""
    config = trainer.config
    if config.training.minutes or config.evaluation.patience:
        config = change_config(config, {"training.kimg": trainer.kimg})
        write_atomic(folder.config, to_toml(config))
    model = read_model(folder.model, trainer.world.device)
    _report(folder, config, pictures, model)
    return model.header, {name: t.cpu() for name, t in model.networks.state_dict().items()}


def _report(folder: RunFolder, config: Config, pictures: Dataset, model: Model) -> None:
    if config.output.report:
        from wherewhat.reporting.report import write_report  # matplotlib would delay the first step

        write_report(model, pictures, folder.report)
        Ledger(folder.path).record(folder.report, folder.report.read_bytes())


def _train_in_processes(
    source: Any, folder: RunFolder, config: Config, devices: int, flags: list[str]
) -> None:
    began_with = start.first_fingerprint(folder) if "--resume" in flags else None
    pictures = start.open_pictures(source, config, began_with)
    if pictures.source is None:
        raise SettingsError(
            "Several processes cannot share pictures from memory. "
            "Write them to a folder with wherewhat.data_import, and train on that."
        )
    from wherewhat.metrics.catalogue import metric_environment  # slow to import

    variables = method_environment(config.method) | metric_environment(config.evaluation.metrics)
    options = start.data_settings(pictures)
    with tempfile.TemporaryDirectory() as scratch:
        preset = Path(scratch) / "config.toml"
        preset.write_text(to_toml(change_config(config, {"data": options})), encoding="utf-8")
        arguments = ["train", f"--out={folder.path}", f"--preset={preset}", *flags, pictures.source]
        launch(arguments, devices, variables, scratch)
