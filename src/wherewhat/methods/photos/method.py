"""The method `photos`."""

import logging
from typing import Any

import torch
from torch import nn

from wherewhat.errors import SettingsError
from wherewhat.methods.base import History, Method, Problem, longer_training
from wherewhat.methods.critics import FeatureProbe, ProjectedDiscriminator
from wherewhat.methods.muon import Muon, is_matrix
from wherewhat.methods.perception import Perception
from wherewhat.methods.phase import Phase, Setup
from wherewhat.methods.photos.axes import choose_axes
from wherewhat.methods.photos.objective import GROUP, SAMPLE_INTERVAL, Objective
from wherewhat.methods.photos.schedule import PhotoSchedule
from wherewhat.methods.photos.settings import PhotoConfig
from wherewhat.methods.pictures import TrainingPictures, sampled
from wherewhat.methods.precision import uses_bfloat16
from wherewhat.nets.build import place
from wherewhat.nets.photos.architecture import FEWEST_CODES, PhotoArchitecture
from wherewhat.nets.photos.autoencoder import parts
from wherewhat.nets.photos.descriptors import border_pixels, subject_share

logger = logging.getLogger(__name__)

_SIDES = range(16, 257)
_PICTURES_PER_CODE = 6
_DESCRIPTOR_PICTURES = 2048
_PLAIN_BORDER = 0.75
_FEW_PICTURES = 1000


class Photos(Method[PhotoConfig]):
    name = "photos"
    settings = PhotoConfig
    architecture_type = PhotoArchitecture
    preset = "photos"
    may_change = (
        "photos.perceptual_",
        "photos.feature_weight",
        "photos.adversarial_weight",
        "photos.descriptor_weight",
        "photos.samples_from_kimg",
        "photos.decay_kimg",
    )
    keeps_codes = False
    description = (
        "An autoencoder learns to redraw the pictures, and its codes are then turned so that each "
        "acts in one place. The reconstruction, features and perceptual losses should fall; those "
        "of the generator and the discriminator, which sharpen the samples, stay about level."
    )

    def check_size(self, height: int, width: int) -> None:
        if height not in _SIDES or width not in _SIDES:
            raise SettingsError(
                f"The method photos takes sides from {_SIDES[0]} to {_SIDES[-1]} px, "
                f"not {width}x{height}. Change --resolution."
            )

    def bfloat16_on_cpu(self, config: PhotoConfig) -> bool:
        return True

    def group(self, config: PhotoConfig) -> int:
        return GROUP

    def automatic(
        self, config: PhotoConfig, pictures: TrainingPictures, device: torch.device
    ) -> dict[str, Any]:
        if len(pictures) < _FEW_PICTURES:
            logger.warning("%s", _too_few(len(pictures)))
        photos = config.photos
        if photos.backdrop == "auto":
            photos = photos.model_copy(update={"backdrop": _has_backdrop(pictures)})
        settled = {
            f"photos.{name}": photos.value(name)
            for name in ("codes", "backdrop", "perceptual_weight", "feature_weight")
            if getattr(config.photos, name) == "auto"
        }
        if "photos.codes" in settled:
            affordable = max(len(pictures) // _PICTURES_PER_CODE, FEWEST_CODES)
            settled["photos.codes"] = min(settled["photos.codes"], affordable)
        return settled

    def architecture(self, config: PhotoConfig) -> PhotoArchitecture:
        photos = config.photos
        return PhotoArchitecture(
            resolution=config.data.resolution,
            channels=config.data.channels or 3,
            latent_dim=photos.value("codes"),
            width=photos.width,
            backdrop=photos.backdrop is True,
        )

    def build(self, config: PhotoConfig, pictures: TrainingPictures, device: torch.device) -> Setup:
        architecture = self.architecture(config)
        model, perception = architecture.build(), Perception(architecture.layout, device)
        encoder, decoder = parts(model)
        encoder.descriptors.fit(torch.cat(list(sampled(pictures, _DESCRIPTOR_PICTURES, 0))))
        features = perception.examples(pictures)
        probe = FeatureProbe(architecture.latent_dim, features.deep)
        discriminator = ProjectedDiscriminator(features.judged)
        helpers = place(nn.ModuleDict({"probe": probe, "discriminator": discriminator}), device)
        place(model, device)
        objective = Objective(
            config.photos, config.batch, encoder, decoder, probe, discriminator, perception
        )
        rate, own, judging = (
            config.training.learning_rate,
            [*model.parameters()],
            [*discriminator.parameters()],
        )
        # The probe is too wide for Muon's matrix products to pay.
        learner = Muon(
            [*own, probe.weight], list(filter(is_matrix, own)), rate, uses_bfloat16(config, device)
        )
        judge = discriminator.optimizer(rate)
        phases = [
            Phase("autoencoder", [*own, probe.weight], learner, objective.autoencoder_loss),
            Phase(
                "discriminator",
                judging,
                judge,
                objective.discriminator_loss,
                interval=SAMPLE_INTERVAL,
                first_step=objective.first_sample_step,
            ),
        ]
        return Setup(
            model, phases, helpers, PhotoSchedule(config, pictures, model, [learner, judge])
        )

    def finish(
        self, networks: nn.ModuleDict, pictures: TrainingPictures, config: PhotoConfig
    ) -> None:
        logger.info("Choosing the codes, which takes about a minute.")
        choose_axes(networks, pictures, config.seed)

    def problems(self, config: PhotoConfig, history: History, count: int | None) -> list[Problem]:
        found = [_too_few(count)] if count and count < _FEW_PICTURES else []
        logged = (kimg[-1] for kimg, _ in history.values())
        reached, needed = (
            config.training.kimg or max(logged, default=0),
            config.photos.samples_from_kimg,
        )
        if 0 < reached <= needed:
            why = (
                f"It reached {reached:.3g} kimg. Samples are first trained at {needed:g}, "
                "so the pictures are blurred, and the first codes are not yet kept apart."
            )
            found.append(Problem("Training ended early", why, longer_training(config)))
        return found


def _has_backdrop(pictures: TrainingPictures) -> bool:
    border = torch.cat([border_pixels(images) for images in sampled(pictures, 512, 0)])
    colour = border.transpose(0, 1).flatten(1).median(1).values
    return bool((subject_share(border, colour) < 0.1).float().mean() > _PLAIN_BORDER)


def _too_few(count: int) -> Problem:
    return Problem(
        f"{count} pictures are too few",
        f"With under {_FEW_PICTURES:,} the model learns these very pictures by heart. Its first "
        "codes may still work, but it redraws other pictures badly. Add more of the same kind.",
    )
