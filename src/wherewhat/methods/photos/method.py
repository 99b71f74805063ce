"""The method `photos`."""

import logging
from collections.abc import Mapping
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

from wherewhat.errors import SettingsError
from wherewhat.features import BACKBONE_WEIGHTS
from wherewhat.methods.base import History, Method, Problem, longer_training
from wherewhat.methods.muon import Muon, is_matrix
from wherewhat.methods.perception import Perception
from wherewhat.methods.phase import Phase, Setup
from wherewhat.methods.photos.adversary import PhotoAdversary
from wherewhat.methods.photos.framing import has_backdrop, pose_of
from wherewhat.methods.photos.objective import GROUP, Objective
from wherewhat.methods.photos.preparation import prepare
from wherewhat.methods.photos.schedule import PhotoSchedule
from wherewhat.methods.photos.settings import FEW_PICTURES, PhotoConfig
from wherewhat.methods.pictures import PictureSample, TrainingPictures
from wherewhat.nets.build import place
from wherewhat.nets.photos.architecture import PhotoArchitecture
from wherewhat.nets.photos.version1 import FirstPhotoArchitecture

logger = logging.getLogger(__name__)

_SIDES = range(16, 257)
_FRAMING_PICTURES = 512
_SHORT_KIMG = 10
_FRAMINGS = {
    "scene": "",
    "backdrop": "an upright subject on a plain backdrop",
    "moving": "a subject on a plain backdrop, whose position and size are controls",
    "turning": "a subject with no upright, whose position, size and angle are controls",
}


class Photos(Method[PhotoConfig]):
    name = "photos"
    settings = PhotoConfig
    architecture_type = PhotoArchitecture
    earlier_architectures = (FirstPhotoArchitecture,)
    preset = "photos"
    may_change = ("photos.perceptual_", "photos.kl_weight", "photos.decay_kimg")
    description = (
        "The controls were found in a frozen network's features before the first step. An "
        "autoencoder then learns to draw the pictures from them, and from detail codes. The "
        "reconstruction and perceptual losses should fall, and the detail should level off. "
        "If there is a discriminator, its loss and the generator's level off too."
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
        if len(pictures) < FEW_PICTURES:
            logger.warning("%s", _too_few(len(pictures)))
        photos = config.photos
        images = PictureSample(pictures, _FRAMING_PICTURES).images(slice(None))
        backdrop, pose = photos.backdrop, photos.pose
        if backdrop == "auto":
            backdrop = pose in ("moving", "turning") or has_backdrop(images)
        if pose == "auto":
            pose = pose_of(images) if backdrop else "fixed"
        photos = photos.model_copy(update={"backdrop": backdrop, "pose": pose})
        used = min(len(pictures), photos.pictures)
        controls, codes = photos.counts(used)
        return {
            "photos.backdrop": backdrop,
            "photos.pose": pose,
            "photos.controls": controls,
            "photos.codes": codes,
            "photos.perceptual_weight": photos.perceptual,
            "photos.decay_kimg": photos.decay,
            "photos.adversarial_weight": photos.adversarial(used),
        }

    def architecture(self, config: PhotoConfig) -> PhotoArchitecture:
        photos = config.photos
        controls, codes = photos.counts()
        return PhotoArchitecture(
            resolution=config.data.resolution,
            channels=config.data.channels or 3,
            latent_dim=codes,
            controls=controls,
            width=photos.width,
            framing=photos.framing,
            backbone=photos.backbone,
            backbone_weights=BACKBONE_WEIGHTS[photos.backbone].sha256_start,
        )

    def build(self, config: PhotoConfig, pictures: TrainingPictures, device: torch.device) -> Setup:
        architecture = self.architecture(config)
        sample = PictureSample(pictures, config.photos.pictures)
        whole, decoder = architecture.parts()
        whole, decoder = place(whole, device), place(decoder, device)
        encoder = whole.details
        model = nn.ModuleDict(
            {"generator": decoder, "recognizer": nn.ModuleDict({"details": encoder})}
        )
        frozen = nn.ModuleDict({"controls": whole.controls, "notes": whole.notes})
        views = 2 if config.data.mirror else 1
        values = torch.zeros(views * len(sample), architecture.controls + 2, device=device)

        # The encoder's flow is a copy of the decoder's.
        trained = {
            name: p for name, p in model.named_parameters() if p is not encoder.geometry.flow
        }
        # What starts at zero and is steered by the controls alone should move as Adam moves it.
        matrices = [
            weight
            for name, weight in trained.items()
            if is_matrix(weight) and not any(part in name for part in ("film", "flow", "painter"))
        ]
        weights, rate = list(trained.values()), config.training.learning_rate
        optimizer = Muon(weights, matrices, rate, self.uses_bfloat16(config, device))
        perception = Perception(architecture.layout, device)
        adversary, helpers, later_phases = None, nn.ModuleDict(), []
        if weight := config.photos.adversarial(len(sample)):
            adversary = PhotoAdversary(encoder, decoder, perception, perception.examples(pictures))
            helpers["discriminator"] = adversary.heads
            later_phases.append(adversary.phase(config))
        loss = Objective(config.photos, encoder, decoder, perception, values, adversary, weight)
        phases = [Phase("autoencoder", weights, optimizer, loss), *later_phases]
        optimizers = [phase.optimizer for phase in phases]
        return Setup(
            model,
            phases,
            helpers,
            schedule=PhotoSchedule(config, sample, values, encoder, decoder, optimizers),
            remark=_remark(architecture, len(sample), len(pictures)),
            frozen=nn.ModuleDict({"recognizer": frozen}),
            prepare=partial(prepare, whole, decoder, sample, values),
            rows=sample.rows,
        )

    def start_from(self, setup: Setup, weights: Mapping[str, Tensor]) -> None:
        """Of a model with the first networks, the convolutions carry over."""
        if "generator.noise.weight" in weights:
            own = setup.model.state_dict()
            renamed = {
                k.replace("recognizer.", "recognizer.details."): v for k, v in weights.items()
            }
            weights = {
                name: weight
                for name, weight in renamed.items()
                if any(part in name for part in (".convolutions.", ".coarse.", ".fine."))
                and name in own
                and own[name].shape == weight.shape
            }
        for networks in (setup.model, setup.frozen):
            networks.load_state_dict(weights, strict=False)

    def problems(self, config: PhotoConfig, history: History, count: int | None) -> list[Problem]:
        found = [_too_few(count)] if count and count < FEW_PICTURES else []
        logged = (kimg[-1] for kimg, _ in history.values())
        if 0 < (reached := config.training.kimg or max(logged, default=0)) < _SHORT_KIMG:
            why = f"It reached {reached:.3g} kimg. Below {_SHORT_KIMG}, its pictures are blurred."
            found.append(Problem("Training ended early", why, longer_training(config)))
        return found


def _remark(architecture: PhotoArchitecture, used: int, available: int) -> str:
    parts = [f"with {architecture.controls} controls"]
    if framing := _FRAMINGS[architecture.framing]:
        parts.append(f"for {framing}")
    if used < available:
        parts.append(f"from a sample of {used:,} (photos.pictures)")
    return ", ".join(parts)


def _too_few(count: int) -> Problem:
    return Problem(
        f"{count} pictures are too few",
        f"With under {FEW_PICTURES:,} the decoder learns these very pictures by heart. The first "
        "controls may still measure well, but it redraws other pictures badly. Add more of the "
        "same kind.",
    )
