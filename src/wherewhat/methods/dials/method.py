"""`dials` in the registry: its settings, its phases, and its advice."""

import math
from typing import Any

import torch

from wherewhat.methods.adversarial.discriminator import Adversary
from wherewhat.methods.adversarial.method import AdversarialMethod
from wherewhat.methods.adversarial.pose import object_turns, small_sample
from wherewhat.methods.adversarial.settings import layer_list
from wherewhat.methods.base import History, Problem, Remedy, Symptom
from wherewhat.methods.dials.objective import MOST_AUTOMATIC_STARTS, DialAutoencoder, start_count
from wherewhat.methods.dials.settings import DialConfig
from wherewhat.methods.phase import Phase, Setup
from wherewhat.methods.pictures import TrainingPictures
from wherewhat.nets.build import place
from wherewhat.nets.dials.networks import DialArchitecture

_SHARE_FOR_STARTS = 0.45
# A CPU's rough rate at 32 px. A measured one would give the same command other starts each time.
_KIMG_PER_MINUTE = 60
_SIDE_OF_RATE = 32

_FOR_SHARPENING = (
    "loss.",
    "discriminator.",
    "dials.sharpening_",
    "training.learning_rate",
    "training.beta",
    "runtime.reuse_fakes",
)


class DialMethod(AdversarialMethod[DialConfig]):
    name = "dials"
    settings = DialConfig
    may_change = ("loss.", "dials.kl_weight", "dials.learning_rate", "dials.sharpening")
    architecture_type = DialArchitecture
    preset = "quick"
    rate_setting = "dials.learning_rate"
    description = (
        "An autoencoder rebuilds each picture from its codes, under a KL penalty on each code. "
        "The reconstruction error jumps back at each new random start, and falls once the best "
        "start is chosen. In a long run a discriminator joins late, to sharpen the pictures."
    )

    def ignored(self, config: DialConfig) -> tuple[str, ...]:
        ignored = super().ignored(config)
        if not config.dials.sharpening:
            ignored += _FOR_SHARPENING
        if not config.generator.place:
            ignored += ("generator.turn",)
        if config.training.init_from:
            ignored += ("dials.start", "dials.opening_kimg")
        return ignored

    def automatic(
        self, config: DialConfig, pictures: TrainingPictures, device: torch.device
    ) -> dict[str, Any]:
        settled, generator = super().automatic(config, pictures, device), config.generator
        if generator.paint == "auto":
            settled["generator.paint"] = config.data.channels == 3
        if generator.turn == "auto":
            placed = settled.get("generator.place", generator.place)
            settled["generator.turn"] = placed and object_turns(small_sample(pictures))
        if config.dials.starts == "auto":
            kimg = _likely_kimg(config, settled.get("width", config.width), device)
            fitting = int(kimg * _SHARE_FOR_STARTS / config.dials.start_kimg)
            settled["dials.starts"] = min(max(fitting, 1), MOST_AUTOMATIC_STARTS)
        return settled

    def architecture(self, config: DialConfig) -> DialArchitecture:
        rows = config.generator
        enabled = {"Paint": rows.paint, "Turn": rows.place and rows.turn, "Place": rows.place}
        return layer_list(DialArchitecture, config, enabled)

    def build(self, config: DialConfig, pictures: TrainingPictures, device: torch.device) -> Setup:
        architecture = self.architecture(config)
        model = place(architecture.build(), device)
        adversary = Adversary(config, len(pictures), device)
        dials = DialAutoencoder(architecture, model, adversary, config)
        phases = [Phase("autoencoder", list(model.parameters()), dials.optimizer, dials.loss)]
        if config.dials.sharpening:
            phases += adversary.phases(dials.fakes, first_step=dials.sharpening_step)
        return Setup(model, phases, adversary.helpers, dials, adversary.remark)

    def trial_kimg(self, config: DialConfig) -> float:
        return start_count(config) * config.dials.start_kimg

    def problems(self, config: DialConfig, history: History, count: int | None) -> list[Problem]:
        return self._unfinished(config, history) + super().problems(config, history, count)

    def _unfinished(self, config: DialConfig, history: History) -> list[Problem]:
        if not history:
            return []
        needed = self.trial_kimg(config)
        reached = config.training.kimg or max(kimg[-1] for kimg, _ in history.values())
        if reached >= needed:
            return []
        outcome = (
            "Some codes may not be in use yet."
            if reached < config.dials.start_kimg
            else "The model is the best start so far, with no further training."
        )
        seen = (
            f"It saw {reached * 1000:,.0f} pictures, and needs {needed * 1000:,.0f} to compare "
            f"its random starts. {outcome}"
        )
        remedy = Remedy("Train for longer.", ("--resume", "--kimg", f"{2 * needed:g}"))
        return [Problem("Training was too short", seen, remedy)]

    def advice(self, symptom: Symptom, config: DialConfig) -> Remedy | None:
        if symptom == "photographs":
            return Remedy("The preset photos is made for such pictures.", ("--preset", "photos"))
        # The weight acts only after the starts, and late in a run it revives no code.
        if symptom == "dead" and (config.training.kimg or math.inf) > self.trial_kimg(config):
            lower = f"dials.kl_weight={config.dials.kl_weight / 2:g}"
            return Remedy("A new run with a lower KL weight keeps more codes.", ("--set", lower))
        return super().advice(symptom, config)


def _likely_kimg(config: DialConfig, width: int, device: torch.device) -> float:
    if config.training.minutes is None:
        return config.training.kimg or 0
    # A GPU is trusted only to make up for the width: too many starts leave no time after them.
    rate = _KIMG_PER_MINUTE if device.type == "cuda" else _KIMG_PER_MINUTE / width**2
    return config.training.minutes * rate * _SIDE_OF_RATE / config.side
