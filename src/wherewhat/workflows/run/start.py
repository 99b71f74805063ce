"""What a run starts from: its pictures, its folder, and a checkpoint or another model's weights."""

import logging
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from wherewhat.config.schema import Config
from wherewhat.config.shapes import architecture_of
from wherewhat.data import Dataset, open_dataset
from wherewhat.errors import DataError, ModelError, SettingsError, TrainingError
from wherewhat.methods.draws import derive_seed
from wherewhat.training.folder import Checkpoint, RunFolder
from wherewhat.workflows.load import load

logger = logging.getLogger(__name__)


def open_pictures(source: Any, config: Config) -> Dataset:
    return open_dataset(source, **config.data.model_dump(exclude={"mirror", "holdout"}))


def split_holdout(count: int, config: Config) -> tuple[Tensor, Tensor]:
    """The indices to train on, and those held out, each ascending."""
    share = config.data.holdout
    held = max(round(count * share), 1) if share else 0
    if held >= count:
        raise DataError(f"Holding out {share:g} of {count} picture(s) leaves none to train on.")
    generator = torch.Generator().manual_seed(derive_seed(config.seed, "holdout"))
    order = torch.randperm(count, generator=generator)
    return order[held:].sort().values, order[:held].sort().values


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


def checkpoint_for(folder: RunFolder, pictures: Dataset) -> Checkpoint | None:
    checkpoint = folder.read_checkpoint()
    if checkpoint and checkpoint.data_fingerprint != pictures.fingerprint:
        raise DataError(
            f"These are not the pictures that {folder.path} was trained on. "
            f"To go on with them, use --init-from {folder.path} and another --out."
        )
    return checkpoint


def weights_for_tuning(config: Config) -> dict[str, Tensor]:
    """The starting weights from `training.init_from`, named as in a checkpoint."""
    if not config.training.init_from:
        return {}
    model = load(config.training.init_from)
    if model.rotation is not None:
        raise ModelError(
            f"{config.training.init_from} is aligned, and training would undo that. "
            "Fine-tune the model that it was made from, and align the result."
        )
    has, wanted = (
        shape.model_dump() for shape in (model.header.architecture, architecture_of(config))
    )
    if differing := [name for name in has if has[name] != wanted[name]]:
        raise ModelError(
            f"{config.training.init_from} differs from these settings in its {differing[0]}. "
            "Leave out --preset, --method and --resolution to take the model's own."
        )
    weights = {
        f"{copy}.{name}": tensor
        for copy in ("model", "average")
        for name, tensor in model.networks.state_dict().items()
    }
    return weights | _helper_weights(model.run_folder, model.provenance["config"], config)


def _helper_weights(run: Path | None, trained: dict[str, Any], config: Config) -> dict[str, Tensor]:
    """A model file holds no discriminator, but its run folder may."""
    fits = run and trained["discriminator"] == config.discriminator.model_dump()
    if not (run and fits and (checkpoint := RunFolder(run).read_checkpoint())):
        if not config.is_vae:
            logger.info("No checkpoint lies beside the model, so the discriminator starts afresh.")
        return {}
    return {name: t for name, t in checkpoint.tensors.items() if name.startswith("helpers.")}
