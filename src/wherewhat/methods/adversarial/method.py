"""A method with a generator from a layer list, and a discriminator."""

from abc import abstractmethod
from collections.abc import Mapping
from typing import Any, TypeVar

import torch
from torch import nn

from wherewhat.errors import SettingsError
from wherewhat.methods.adversarial.discriminator import build_discriminator, deviation_group
from wherewhat.methods.adversarial.pose import object_moves, small_sample
from wherewhat.methods.adversarial.settings import AdversarialConfig, critic_of
from wherewhat.methods.base import History, Method, Problem, Remedy
from wherewhat.methods.pictures import TrainingPictures
from wherewhat.nets.critic import DEVIATION_GROUP
from wherewhat.nets.generator import LayerList
from wherewhat.nets.rows import parse_rows

Settings = TypeVar("Settings", bound=AdversarialConfig)

_CUDA_WIDTH = 4
_WIDER_FROM_RESOLUTION = 128
# Guessing gives the discriminator a loss of 1.39, and being 80% sure of every picture 0.45.
_SURE_LOSS = 0.45
_MANY_PASSES = 30


class AdversarialMethod(Method[Settings]):
    may_change: tuple[str, ...] = ("loss.",)
    may_project = False

    def ignored(self, config: Settings) -> tuple[str, ...]:
        listed = {row.kind for row in parse_rows(config.generator.layers)}
        used = {f"generator.{kind.lower()}": kind in listed for kind in ("Paint", "Turn", "Place")}
        used["generator.rectangles"] = bool(self.architecture(config).row("SC"))
        used["loss.r1_interval"] = config.loss.r1_gamma > 0
        return tuple(name for name in used if not used[name])

    @abstractmethod
    def architecture(self, config: Settings) -> LayerList: ...

    def check(self, config: Settings) -> None:
        if config.batch % deviation_group(config):
            raise SettingsError(
                f"training.batch is {config.batch}; above {DEVIATION_GROUP} it must be a multiple "
                f"of {DEVIATION_GROUP}, the size of the discriminator's groups."
            )
        self.architecture(config)
        if config.discriminator.kind != "projected":
            critic_of(config, "discriminator")
        elif not self.may_project:
            raise SettingsError(f"The method {self.name} takes no projected discriminator.")
        elif len(config.discriminator.widths) != 2:
            raise SettingsError("A projected discriminator needs two widths, such as [96, 64].")

    def automatic(
        self, config: Settings, pictures: TrainingPictures, device: torch.device
    ) -> dict[str, Any]:
        settled: dict[str, Any] = {}
        if config.generator.place == "auto":
            settled["generator.place"] = object_moves(small_sample(pictures))
        if config.width == "auto":
            large = config.side >= _WIDER_FROM_RESOLUTION
            settled["width"] = _CUDA_WIDTH if device.type == "cuda" else 1 + large
        return settled

    def networks(self, config: Settings) -> Mapping[str, nn.Module]:
        if config.discriminator.kind == "projected":  # Its heads are fitted to the pictures.
            return super().networks(config)
        return {**super().networks(config), "discriminator": build_discriminator(config)}

    def group(self, config: Settings) -> int:
        return deviation_group(config)

    def problems(self, config: Settings, history: History, count: int | None) -> list[Problem]:
        if not (count and "loss/discriminator" in history):
            return []
        kimg, losses = history["loss/discriminator"]
        loss, passes = losses[kimg >= 0.8 * kimg[-1]].mean(), kimg[-1] * 1000 / count
        if loss >= _SURE_LOSS or passes < _MANY_PASSES:
            return []
        memorised = Problem(
            "The discriminator has probably memorised the pictures",
            f"It has seen each of the {count:,} about {passes:,.0f} times, and is hardly ever "
            f"fooled (a loss of {loss:.2f}, where guessing gives 1.39). It then teaches the "
            "generator little.",
            Remedy("Train on more pictures."),
        )
        return [memorised]
