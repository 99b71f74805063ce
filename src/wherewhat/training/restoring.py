"""Where training starts from: a checkpoint, another model's weights, or new networks."""

from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from torch import Tensor

from wherewhat.data import Dataset
from wherewhat.errors import DataError, ModelError, TrainingError
from wherewhat.methods.settings import Config
from wherewhat.model.loading import load
from wherewhat.registry import method_of
from wherewhat.training.folder import Checkpoint, RunFolder
from wherewhat.training.trainer import Trainer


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
