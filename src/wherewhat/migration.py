"""What earlier releases stored, brought up to date as it is read.

No other module knows an old name or an old layout. Everything here works on plain data, before it
is validated.
"""

import re
from collections.abc import Mapping
from typing import Any

from wherewhat.privacy import public_config, public_data

Tensors = dict[str, Any]
Fields = dict[str, Any]

SETTINGS_FORMAT = 2
RENAMED_SETTINGS = {
    "dials.price": "dials.kl_weight",
    "dials.start_price": "dials.start_kl_weight",
}
# These belonged to the first objective of `photos`.
REMOVED_SETTINGS = ("photos.feature_weight", "photos.descriptor_weight", "photos.samples_from_kimg")

# In format 1 these methods shared one schema, so a run's settings listed all of its sections.
_OF_GANS = (
    *("generator.squash_codes", "generator.spread_masks", "autoencoder.", "loss.code_weight"),
    *("loss.p_var", "loss.choose_k", "loss.q_", "loss.change_", "loss.reconstruction_"),
    *("training.generator_rate_factor", "training.optimizer", "training.decay_kimg"),
)
_OF_DIALS = ("generator.paint", "generator.turn", "dials.")
_OF_BOTH = (
    *("width", "generator.", "discriminator.", "recognizer.", "loss."),
    *("training.beta", "runtime.reuse_fakes"),
)
_VAES = ("beta-vae", "factor-vae", "beta-tcvae", "dip-vae-i", "dip-vae-ii", "annealed-vae")
_FOREIGN_SETTINGS: dict[str, tuple[str, ...]] = {
    **dict.fromkeys(("ps-sc", "infogan", "gan"), (*_OF_DIALS, "vae.")),
    **dict.fromkeys(_VAES, _OF_GANS + _OF_DIALS + _OF_BOTH),
    "dials": (*_OF_GANS, "vae."),
    "photos": (*REMOVED_SETTINGS, "photos.adversarial_weight"),  # It weighed another loss.
}


def upgrade_settings(settings: Mapping[str, Any]) -> dict[str, Any]:
    """Stored settings, by dotted name. A file written by hand need not state its format."""
    upgraded = {RENAMED_SETTINGS.get(name, name): value for name, value in settings.items()}
    if upgraded.get("format_version") == 1:
        foreign = _FOREIGN_SETTINGS.get(str(upgraded.get("method")), ())
        upgraded = {name: value for name, value in upgraded.items() if not name.startswith(foreign)}
        upgraded["format_version"] = SETTINGS_FORMAT
    return upgraded


def upgrade_checkpoint(tensors: Tensors, header: Fields, version: int) -> tuple[Tensors, Fields]:
    """The content of a checkpoint of an older format."""
    if version == 1:
        tensors = {re.sub(r"^coach\.", "schedule.", name): it for name, it in tensors.items()}
        if "model.recognizer.descriptors.backdrop" in tensors:  # The first networks of `photos`.
            averaged = (name for name in tensors if name.startswith("average."))
            tensors = {name.removeprefix("average."): tensors[name] for name in averaged}
            header = header | {"is_outdated": True}
    return tensors, header


def upgrade_model(tensors: Tensors, header: Fields, version: int) -> tuple[Tensors, Fields]:
    """The content of a model file of an older format.

    Format 1 held the paths of the data and the labels. They move to the key "source", which is
    never saved, so the model still finds its data and is clean when it is next written.
    """
    if version == 1:
        architecture = dict(header["architecture"])
        if architecture.get("kind") == "gan" and architecture.pop("dials", False):
            architecture["kind"] = "dials"
        if architecture.get("kind") == "dials":
            architecture.pop("squash_codes", None)
        elif architecture.get("kind") == "photos":
            architecture["kind"] = "photos-1"
        provenance = dict(header.get("provenance", {}))
        data, read_options = provenance.get("data"), provenance.get("read_options", {})
        provenance["data"], provenance["read_options"] = public_data(data, read_options)
        provenance["config"] = public_config(provenance.get("config", {}))
        if provenance["config"].get("discriminator", {}).get("kind") == "projected":
            provenance["photographic"] = True  # Only the preset photos-gan had that kind.
        header = header | {"architecture": architecture, "provenance": provenance}
        if data:
            header["source"] = {"data": data, "read_options": read_options}
    return tensors, header
