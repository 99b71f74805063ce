"""What the VAE baselines share as methods: their settings, their networks, and their advice."""

from wherewhat.methods.base import Method, Remedy, Symptom
from wherewhat.methods.halving import check_adapts, halvings, stretched
from wherewhat.methods.vae.settings import VaeConfig
from wherewhat.nets.vae.networks import VaeArchitecture
from wherewhat.sizes import height_width

_IGNORED = ("training.batch", "training.learning_rate")
_OPTIONAL = ("vae.anneal_kimg", "vae.capacity_weight", "vae.discriminator_")


class Vae(Method[VaeConfig]):
    architecture_type = VaeArchitecture
    settings = VaeConfig
    preset = "quick"
    may_change = ("vae.learning_rate",)
    batch_setting = "vae.batch"
    rate_setting = "vae.learning_rate"
    description = (
        "A variational autoencoder trades the reconstruction error against the KL term, the "
        "information that the codes carry. The first should fall while the second rises and "
        "levels off; a KL near zero means that no code is used."
    )
    default_strength: float
    """β, γ, λ or C where `vae.strength` gives none: the third of the study's six values."""
    also_uses: tuple[str, ...] = ()

    def strength(self, config: VaeConfig) -> float:
        return self.default_strength if config.vae.strength is None else config.vae.strength

    def ignored(self, config: VaeConfig) -> tuple[str, ...]:
        return _IGNORED + tuple(name for name in _OPTIONAL if name not in self.also_uses)

    def architecture(self, config: VaeConfig) -> VaeArchitecture:
        vae, side = config.vae, height_width(config.data.resolution)[0]
        check_adapts(side, least_doublings=1)
        return VaeArchitecture(
            resolution=side,
            channels=config.data.channels or 3,
            latent_dim=vae.latent_dim,
            widths=stretched(vae.widths, halvings(side) - len(vae.widths)),
            hidden=vae.hidden,
        )

    def group(self, config: VaeConfig) -> int:
        return config.batch

    def advice(self, symptom: Symptom, config: VaeConfig) -> Remedy | None:
        if symptom == "dead":
            weight = f"vae.pixel_weight={4 * config.vae.pixel_weight:g}"
            text = "A heavier reconstruction term redraws them better, though it may mix the codes."
            return Remedy(text, ("--set", weight))
        return super().advice(symptom, config)
