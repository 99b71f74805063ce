"""`presets`: the presets that ship, and the networks that one of them builds."""

from collections.abc import Mapping
from typing import Any

from torch import nn

from wherewhat.config.toml import load_config, preset_names
from wherewhat.files import PathLike
from wherewhat.methods.settings import Config
from wherewhat.nets.architecture import summarize
from wherewhat.nets.build import seeded_weights
from wherewhat.registry import method_of
from wherewhat.sizes import ResolutionLike
from wherewhat.training.settings import typed_changes


def presets(
    name: PathLike | None = None,
    *,
    resolution: ResolutionLike | None = None,
    set: Mapping[str, Any] | None = None,
) -> dict[str, Any]:
    """List the presets, or show one's settings and the layers of its networks.

    name: a preset or a TOML file. One that takes its channels from the data is shown for colour.
    resolution, set: changes to it, as in `train`.

    Returns its `name`, `description`, `latent_dim`, `resolution`, `channels`, `networks` and
    `settings`. Without a name, returns the first five of each preset, as a list under `presets`.

    >>> presets("quick", resolution=64)["latent_dim"]
    """
    if name is None:
        return {"presets": [_brief(name, load_config(name)) for name in preset_names()]}
    config = load_config(name, typed_changes(set, {"data.resolution": resolution}))
    with seeded_weights(config.seed):
        networks = method_of(config).networks(config)
    return _brief(name, config) | {
        "networks": {role: _layers(network) for role, network in networks.items()},
        "settings": config.model_dump(mode="json"),
    }


def _layers(network: nn.Module) -> list[dict[str, Any]]:
    """A network that keeps no `summary` of its layers is shown as one."""
    whole = [summarize(type(network).__name__, (), network)]
    return [layer._asdict() for layer in getattr(network, "summary", whole)]


def _brief(name: PathLike, config: Config) -> dict[str, Any]:
    architecture = method_of(config).architecture(config)
    return {
        "name": str(name),
        "description": config.description,
        "latent_dim": architecture.latent_dim,
        "resolution": architecture.resolution,
        "channels": architecture.channels,
    }
