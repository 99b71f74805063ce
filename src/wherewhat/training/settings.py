"""Which settings a run gets: from a preset, the run being resumed, or the model being tuned."""

import logging
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch

from wherewhat.config.toml import (
    change_config,
    default_preset,
    flatten,
    load_config,
    preset_names,
    read_toml,
)
from wherewhat.config.validate import differing_settings, unused_settings
from wherewhat.data.dataset import Dataset
from wherewhat.data.options import ATTACHING, NARROWING
from wherewhat.errors import SettingsError, require_known
from wherewhat.features import DISTANCES, EMBEDDINGS
from wherewhat.methods.pictures import TrainingPictures
from wherewhat.methods.settings import Config, Preset
from wherewhat.migration import upgrade_settings
from wherewhat.model.loading import load
from wherewhat.privacy import without_paths
from wherewhat.registry import method_of, resolve_method
from wherewhat.training.folder import RunFolder, tensorboard_writer

logger = logging.getLogger(__name__)

# These name no shape and no position in the data, so a resumed run may change them.
_MAY_CHANGE = (
    "description",
    "data.layout",
    "data.value_range",
    "data.strict",
    "training.kimg",
    "training.minutes",
    "training.learning_rate",
    "runtime.",
    "output.",
    "evaluation.",
)


def typed_changes(settings: Mapping[str, Any] | None, named: Mapping[str, Any]) -> dict[str, Any]:
    """What a user typed, by dotted name. A method or a metric given by address is registered."""
    changes = flatten(settings or {}) | {k: v for k, v in named.items() if v is not None}
    if "method" in changes:
        changes["method"] = resolve_method(changes["method"])
    if isinstance(metrics := changes.get("evaluation.metrics"), list | tuple):
        from wherewhat.metrics import catalogue  # slow to import, and seldom needed

        changes["evaluation.metrics"] = catalogue.resolve_metrics(metrics)
    return changes


def settle_config(
    folder: RunFolder, preset: Preset | None, changes: Mapping[str, Any], resume: bool
) -> Config:
    """The checked settings, as far as they are known before the pictures are open."""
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
        config = _with_settled(config, saved, changes)
        _refuse_other_run(saved, config, folder.path)
    if derived := method_of(config).derived(config):
        config = change_config(config, derived)
    _check_extras(config)
    return config


def with_data_settings(config: Config, pictures: Dataset) -> Config:
    """Record how the pictures were prepared, also if they came ready as a Dataset."""
    # A value range that was found is found again, and would not suit another set.
    prepared = pictures.preprocessing.model_dump(mode="json", exclude={"value_range"})
    return change_config(config, {"data": prepared | pictures.manifest.options})


def with_automatic(config: Config, pictures: Dataset, device: torch.device) -> Config:
    """Let the method settle each setting that is "auto"."""
    automatic = method_of(config).automatic(config, TrainingPictures(pictures), device)
    return change_config(config, automatic)


def warn_of_unused(config: Config, preset: Preset | None, changes: Mapping[str, Any]) -> None:
    """Name what the user set, directly or in a file of their own, that the method does not use."""
    names = list(changes)
    if preset is not None and str(preset) not in preset_names():
        # A run's config.toml lists every setting. Only those that someone chose count.
        written = preset if isinstance(preset, Mapping) else read_toml(Path(preset))
        default = load_config(method_of(config).preset, {"method": config.method})
        usual = flatten(default.model_dump())
        names += [
            name
            for name, value in upgrade_settings(flatten(written)).items()
            if name not in ("base", *changes)
            and value is not None
            and usual.get(name) not in (value, "auto")
        ]
    if unused := unused_settings(config, names):
        logger.warning("The method %s does not use %s.", config.method, ", ".join(unused))


def _config_for_tuning(model: str) -> Config:
    """The model's own settings, less those that belonged to its pictures."""
    start = load(model)
    paths = {}
    if start.run_folder:  # A method's own settings may name files, which only the run spells out.
        written = flatten(read_toml(RunFolder(start.run_folder).config))
        paths = {name: value for name, value in written.items() if without_paths(value) != value}
    own = load_config(start.provenance.config, paths)
    pictures = ("layout", "value_range", "strict", "recipe", "holdout", *ATTACHING, *NARROWING)
    return change_config(own, {f"data.{name}": None for name in pictures})


def _with_settled(config: Config, saved: Config, changes: Mapping[str, Any]) -> Config:
    """Keep what the run's first start settled, which a repeated command does not say again."""
    asked, found = flatten(config.model_dump()), flatten(saved.model_dump())
    settled = {
        name: found[name]
        for name in asked.keys() & found.keys()
        if (asked[name] == "auto" or (asked[name] is None and name not in changes))
        and not _may_change(name, config)
    }
    if "evaluation.embedding" not in changes:
        settled["evaluation.embedding"] = saved.evaluation.embedding
    return change_config(config, settled)


def _may_change(name: str, config: Config) -> bool:
    if name == "evaluation.embedding" and config.evaluation.every_kimg:
        return False  # The best model is chosen by comparing each fd with the earlier ones.
    return name.startswith(_MAY_CHANGE + method_of(config).may_change)


def _refuse_other_run(saved: Config, asked: Config, folder: Path) -> None:
    for name, (before, now) in differing_settings(saved, asked).items():
        if not _may_change(name, asked):
            raise SettingsError(
                f"{folder} was trained with {name} = {before!r}, which cannot become "
                f"{now!r}. Give --resume alone to keep its settings, or choose another --out."
            )


def _check_extras(config: Config) -> None:
    evaluation = config.evaluation
    require_known("evaluation.distance", evaluation.distance, DISTANCES)
    require_known("evaluation.embedding", evaluation.embedding, EMBEDDINGS)
    if evaluation.every_kimg:
        from wherewhat.metrics import catalogue  # slow to import, and seldom needed

        catalogue.named(evaluation.metrics)
    if config.output.tensorboard:
        tensorboard_writer()
