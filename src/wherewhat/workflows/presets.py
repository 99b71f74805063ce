"""`presets`: the presets that ship, and the networks that one of them builds."""

from collections.abc import Mapping
from typing import Any

import torch

from wherewhat.config.schema import Config
from wherewhat.config.shapes import architecture_of
from wherewhat.config.toml import flatten, load_config, preset_names
from wherewhat.files import PathLike
from wherewhat.methods import build_method


def presets(
    name: PathLike | None = None,
    *,
    resolution: int | None = None,
    set: Mapping[str, Any] | None = None,
) -> dict[str, Any]:
    """Without a name, every preset in brief. With one, its settings and each network's layers.

    A preset that takes its channels from the data is shown for colour.
    """
    if name is None:
        return {"presets": [_brief(name, load_config(name)) for name in preset_names()]}
    changes = flatten(set or {}) | ({} if resolution is None else {"data.resolution": resolution})
    config = load_config(name, changes)
    method = build_method(config, torch.device("cpu"))
    networks: dict[str, Any] = {**method.model, **method.helpers}
    return _brief(name, config) | {
        "networks": {
            role: [layer._asdict() for layer in network.summary]
            for role, network in networks.items()
        },
        "settings": config.model_dump(mode="json"),
    }


def _brief(name: PathLike, config: Config) -> dict[str, Any]:
    architecture = architecture_of(config)
    return {
        "name": str(name),
        "description": config.description,
        "latent_dim": architecture.latent_dim,
        "resolution": architecture.resolution,
        "channels": architecture.channels,
    }
