"""A training method: all that the rest of the package asks of one."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Generic, Literal, TypeVar

import numpy as np
import torch
from torch import Tensor, nn

from wherewhat.errors import SettingsError
from wherewhat.methods.phase import Setup
from wherewhat.methods.pictures import TrainingPictures
from wherewhat.methods.settings import Config, Preset
from wherewhat.nets.architecture import Architecture

Settings = TypeVar("Settings", bound=Config)
Symptom = Literal["photographs", "rough", "collapsed", "hidden", "dead"]
# The kimg and the values of each `loss/…` and `score/…` in a run's log.
History = Mapping[str, tuple[np.ndarray, np.ndarray]]

_LEAST_MINUTES, _LEAST_KIMG = 5, 100
_BFLOAT16_INSTRUCTIONS = ("avx512_bf16", "amx_bf16")


@dataclass(frozen=True)
class Remedy:
    """A step to take. The report makes a whole `train` command of its flags."""

    text: str
    flags: tuple[str, ...] = ()
    """With --resume they go on with the run. Otherwise they start a new one from its settings."""

    def __str__(self) -> str:
        return f"{self.text} ({' '.join(self.flags)})" if self.flags else self.text


@dataclass(frozen=True)
class Problem:
    """An entry in the report's diagnosis."""

    title: str
    explanation: str
    remedy: Remedy | None = None

    def __str__(self) -> str:
        return f"{self.title}. {self.explanation} {self.remedy or ''}".strip()


class Method(ABC, Generic[Settings]):
    """A training method. A subclass needs `name`, `architecture_type`, `architecture` and `build`.

    docs/extend.md explains the parts, and examples/linear_autoencoder.py is a whole method.

    One instance serves every run, so it keeps no state. Settings are named with dots, and a tuple
    of them matches by prefix: "loss." is a whole section.
    """

    name: str
    architecture_type: type[Architecture]
    earlier_architectures: tuple[type[Architecture], ...] = ()
    """Architectures that it no longer trains, but stored models have. See `start_from`."""
    settings: type[Config] = Config
    """The schema, with the defaults: `Config`, and the method's own sections."""
    preset: Preset = {"data.resolution": 32, "training.minutes": 5}  # noqa: RUF012
    """Where a run starts if no preset is named."""
    may_change: tuple[str, ...] = ()
    """Its own settings that a resumed run may change."""
    rate_setting = "training.learning_rate"
    keeps_codes = True
    """False if `finish` turns or reorders the codes, so that names do not outlive a resume."""
    description = ""
    """For the report: what is trained, and how to read the losses."""

    # Settings

    def ignored(self, config: Settings) -> tuple[str, ...]:
        """The settings in its schema that this run does not use."""
        return ()

    def check_size(self, height: int, width: int) -> None:
        """Raise a SettingsError for pictures of a size that it cannot take."""
        if height != width:
            raise SettingsError(
                f"The method {self.name} needs square pictures, not {width}x{height}. "
                "Give --resolution one number, or train with --preset photos."
            )

    def check(self, config: Settings) -> None:
        """Raise a SettingsError for settings that do not go together."""
        self.architecture(config)

    def derived(self, config: Settings) -> dict[str, Any]:
        """Settings that follow from others, and are written down so that a resume keeps them."""
        return {}

    def automatic(
        self, config: Settings, pictures: TrainingPictures, device: torch.device
    ) -> dict[str, Any]:
        """Values for the settings that are "auto". A resumed run keeps those of its start."""
        return {}

    # Training

    @abstractmethod
    def architecture(self, config: Settings) -> Architecture:
        """The model that these settings train. `data.channels` is None until the data is open."""

    def networks(self, config: Settings) -> Mapping[str, nn.Module]:
        """For `wherewhat presets NAME`: the model's networks, and any that only serve training."""
        return dict(self.architecture(config).build().items())

    @abstractmethod
    def build(self, config: Settings, pictures: TrainingPictures, device: torch.device) -> Setup:
        """The networks on the device, and the phases of a step. torch's CPU generator is seeded.

        Every process calls it, also on a resume, where the checkpoint then replaces the weights.
        """

    def bfloat16_on_cpu(self, config: Settings) -> bool:
        """Whether precision "auto" means bfloat16 on a CPU that has it."""
        return False

    def uses_bfloat16(self, config: Settings, device: torch.device) -> bool:
        """Whether a run with these settings computes its losses in bfloat16 on this device."""
        precision = config.runtime.precision
        native = device.type == "cuda" and torch.cuda.is_bf16_supported(including_emulation=False)
        if device.type == "cpu" and self.bfloat16_on_cpu(config):
            native = any(map(torch.cpu.get_capabilities().get, _BFLOAT16_INSTRUCTIONS))
        if precision == "bfloat16" and device.type == "cuda" and not native:
            raise SettingsError(
                "This GPU has no bfloat16. Set runtime.precision to auto or float32."
            )
        return precision == "bfloat16" or (precision == "auto" and native)

    def group(self, config: Settings) -> int:
        """How many samples the loss looks at together. A group is never split up."""
        return 1

    def start_from(self, setup: Setup, weights: Mapping[str, Tensor]) -> None:
        """For --init-from: take a trained model's weights."""
        setup.model.load_state_dict(weights)

    def trial_kimg(self, config: Settings) -> float:
        """How long the model is not yet expected to improve. Early stopping waits for that."""
        return 0.0

    def finish(self, networks: nn.ModuleDict, pictures: TrainingPictures, config: Settings) -> None:
        """Change a copy of the EMA networks into the final model, once training has ended."""

    # The report

    def problems(self, config: Settings, history: History, count: int | None) -> list[Problem]:
        """What the log shows to have gone wrong. `count` is of the training pictures, if known."""
        return []

    def advice(self, symptom: Symptom, config: Settings) -> Remedy | None:
        """What helps against a symptom that the report has measured."""
        return longer_training(config) if symptom in ("rough", "collapsed") else None


def longer_training(config: Config) -> Remedy:
    """Twice the run's length. A trial of a few seconds goes on to a length that shows something."""
    if (kimg := config.training.kimg) is None:
        length = ("--minutes", f"{max(2 * (config.training.minutes or 0), _LEAST_MINUTES):g}")
    else:
        length = ("--kimg", f"{max(2 * kimg, _LEAST_KIMG):g}")
    return Remedy("Train for longer.", ("--resume", *length))
