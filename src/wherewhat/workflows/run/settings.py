"""Which settings a run gets: from a preset, the run being resumed, or the model being tuned."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from wherewhat.config.schema import Config
from wherewhat.config.toml import change_config, default_preset, flatten, load_config
from wherewhat.config.validate import validate
from wherewhat.errors import SettingsError, unknown_name
from wherewhat.features import DISTANCES, EMBEDDINGS
from wherewhat.files import PathLike
from wherewhat.training.folder import RunFolder
from wherewhat.training.log import tensorboard_writer
from wherewhat.workflows.load import load
from wherewhat.workflows.run.automatic import AUTOMATIC

# These name no shape and no position in the data, so a resumed run may change them.
_MAY_CHANGE = (
    "description",
    "data.layout",
    "data.value_range",
    "data.strict",
    "loss.",
    "dials.price",
    "dials.learning_rate",
    "dials.sharpening",
    "training.kimg",
    "training.minutes",
    "training.learning_rate",
    "vae.learning_rate",
    "runtime.",
    "output.",
    "evaluation.",
)


def settle_config(
    folder: RunFolder, preset: PathLike | None, changes: Mapping[str, Any], resume: bool
) -> Config:
    saved = load_config(folder.config) if resume and folder.config.is_file() else None
    if preset is not None:
        config = load_config(preset, changes)
    elif saved:
        config = change_config(saved, changes)
    elif start := changes.get("training.init_from"):
        config = change_config(_config_for_tuning(start), changes)
    else:
        config = load_config(default_preset(changes.get("method")), changes)
    if saved and folder.checkpoint_files():
        # What the first start settled, and a repeated command does not say again.
        settled: dict[str, Any] = {
            "data.channels": config.data.channels or saved.data.channels,
            "training.init_from": config.training.init_from or saved.training.init_from,
            "vae.anneal_kimg": config.vae.anneal_kimg or saved.vae.anneal_kimg,
        }
        asked, found = flatten(config.model_dump()), flatten(saved.model_dump())
        settled |= {name: found[name] for name in AUTOMATIC if asked[name] == "auto"}
        config = change_config(config, settled)
        _refuse_other_run(saved, config, folder.path)
    if config.method == "annealed-vae":
        # Written down, so that a longer --resume or a repeat keeps the schedule.
        config = change_config(config, {"vae.anneal_kimg": config.anneal_kimg})
    _check_extras(config)
    return config


def _config_for_tuning(model: str) -> Config:
    """The model's own settings, less those that belonged to its pictures."""
    own = validate(load(model).provenance["config"])
    pictures = ("layout", "value_range", "strict", "recipe", "holdout")
    return change_config(own, {f"data.{name}": None for name in pictures})


def _refuse_other_run(saved: Config, asked: Config, folder: Path) -> None:
    before, now = flatten(saved.model_dump()), flatten(asked.model_dump())
    for name, value in now.items():
        if value != before[name] and not name.startswith(_MAY_CHANGE):
            raise SettingsError(
                f"{folder} was trained with {name} = {before[name]!r}, which cannot become "
                f"{value!r}. Give --resume alone to keep its settings, or choose another --out."
            )


def _check_extras(config: Config) -> None:
    evaluation = config.evaluation
    if evaluation.distance not in DISTANCES:
        raise unknown_name("evaluation.distance", evaluation.distance, DISTANCES)
    if evaluation.embedding not in EMBEDDINGS:
        raise unknown_name("evaluation.embedding", evaluation.embedding, EMBEDDINGS)
    if evaluation.every_kimg:
        from wherewhat.metrics import catalogue  # slow to import, and seldom needed

        catalogue.named(evaluation.metrics)
    if config.output.tensorboard:
        tensorboard_writer()
