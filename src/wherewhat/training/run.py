"""A training run from top to bottom: settle the settings, open the data, train, and write."""

import logging
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from itertools import count
from pathlib import Path
from typing import Any, Unpack

from wherewhat.data.cropping import CropLike
from wherewhat.data.dataset import Dataset
from wherewhat.data.holdout import split_holdout
from wherewhat.data.options import DataOptions, Options, takes_data_options
from wherewhat.devices import choose_device
from wherewhat.errors import SettingsError
from wherewhat.files import PathLike
from wherewhat.methods.settings import Config, Preset
from wherewhat.model.loading import is_hub_address
from wherewhat.model.provenance import recorded_source
from wherewhat.model.trained import Model, read_model
from wherewhat.sizes import ResolutionLike, size_text
from wherewhat.training.choosing import choose_preset
from wherewhat.training.data import open_run_pictures, resumed_subset
from wherewhat.training.distributed import World, join_world, launched_size, train_in_processes
from wherewhat.training.folder import RunFolder
from wherewhat.training.loop import Loop
from wherewhat.training.machine import tuned_for_training
from wherewhat.training.recorder import Recorder
from wherewhat.training.settings import (
    settle_config,
    typed_changes,
    warn_of_unused,
    with_automatic,
    with_data_settings,
)
from wherewhat.training.starting import (
    check_run_outputs,
    checkpoint_for,
    clear_folder,
    has_ended,
    restore,
)
from wherewhat.training.trainer import Trainer, batch_slices

logger = logging.getLogger(__name__)


@takes_data_options
def train(
    data: Any,
    out: PathLike,
    preset: Preset | Config | None = None,
    *,
    method: str | None = None,
    resolution: ResolutionLike | None = None,
    fit: str | None = None,
    crop: CropLike | None = None,
    kimg: float | None = None,
    minutes: float | None = None,
    seed: int | None = None,
    device: str = "auto",
    devices: int = 1,
    set: Mapping[str, Any] | None = None,
    resume: bool = False,
    init_from: PathLike | None = None,
    holdout: float | None = None,
    use_channels: str | int | Sequence[int] | None = None,
    layout: str | None = None,
    value_range: str | Sequence[float] | None = None,
    strict: bool = False,
    force: bool = False,
    **options: Unpack[DataOptions],
) -> Model:
    """Train a model on pictures, without their labels, and write a run folder with a report.

    data: a Dataset, or anything that `open_dataset` opens.
    out: the run folder.
    preset: a preset's name, a TOML file, or a mapping such as `presets(name)["settings"]`. By
        default the settings are those of the run being resumed, of the model in `init_from`, of
        the method's own preset, or of the preset that suits the pictures, in that order.
    method: a method's name, or "package.module:name" for one of your own.
    resolution: the pictures' side, or a size such as "128x96".
    fit, crop: as in `open_dataset`. With neither, the preset photos chooses both itself.
    kimg, minutes: the length, in thousands of pictures or in minutes. It is the total, also under
        `resume`.
    devices: the number of GPUs, or of CPU processes, on this machine.
    set: changes to any settings, by dotted name. The other arguments win over it.
    resume: go on with the run in `out`.
    init_from: a model to fine-tune.
    holdout: the share of the pictures to keep out of training, for scoring.
    force: replace the run in `out`. Files that no run wrote stay.

    The other arguments are those of `open_dataset`. Returns the trained model.

    >>> model = train("builtin:sprites", "runs/a", minutes=5, set={"dials.kl_weight": 0.02})
    >>> model = train("builtin:sprites", "runs/a", minutes=15, resume=True)
    """
    if kimg is not None and minutes is not None:
        raise SettingsError("Give --kimg or --minutes, not both.")
    if resume and init_from is not None:
        raise SettingsError("Give --resume or --init-from, not both: a run knows where it began.")
    if devices < 1 or (devices > 1 and launched_size() > 1):
        raise SettingsError("--devices takes a count from 1, and is not for use under torchrun.")
    named = {
        "method": method,
        "seed": seed,
        "data.resolution": resolution,
        "data.fit": fit,
        "data.crop": crop,
        "data.holdout": holdout,
        "data.use_channels": use_channels,
        "data.layout": layout,
        "data.value_range": value_range,
        "data.strict": strict or None,
        "training.kimg": kimg,
        "training.minutes": minutes,
        "training.init_from": None if init_from is None else _lasting_address(init_from),
    }
    named |= {f"data.{name}": value for name, value in Options.of(options).given().items()}
    changes = typed_changes(set, named)
    folder, first_device = RunFolder(out), choose_device(device)
    given = preset.model_dump() if isinstance(preset, Config) else preset
    # Under torchrun every process runs this, and process 0 alone decides and writes.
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


def demo(
    out: PathLike | None = None,
    *,
    minutes: float = 2.5,
    device: str = "auto",
    force: bool = False,
) -> Model:
    """Train the preset `quick` on builtin:sprites, which needs no download.

    out: the run folder. By default it is runs/demo, or the next free name such as runs/demo-2.
    minutes: the length of training.
    force: replace the run in `out`.

    Returns the trained model. Its report is report.html in `model.run_folder`.

    >>> demo(minutes=1).run_folder
    """
    if out is None:
        names = (f"runs/demo-{number}" if number > 1 else "runs/demo" for number in count(1))
        out = next(name for name in names if force or not Path(name).exists())
    return train("builtin:sprites", out, "quick", minutes=minutes, device=device, force=force)


def _lasting_address(model: PathLike) -> str:
    """The config names the model so that it is found from any folder."""
    return str(model) if is_hub_address(str(model)) else str(Path(model).expanduser().resolve())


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
