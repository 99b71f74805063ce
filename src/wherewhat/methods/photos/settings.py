"""The section [photos]."""

from typing import Annotated, Any, Literal

from pydantic import Field

from wherewhat.config.schema import Config, NotNegative, Positive, Section, Switch
from wherewhat.nets.photos.architecture import FEWEST_CODES, MOST_CODES, MOST_WIDTH

_FILLING_THE_FRAME = {"codes": 128, "perceptual_weight": 0.2, "feature_weight": 0.15}
# A sharp outline takes more codes, and more of the loss, than a subject that fades into its scene.
_ON_A_BACKDROP = {"codes": 192, "perceptual_weight": 0.1, "feature_weight": 0.05}


class PhotoSettings(Section):
    codes: Literal["auto"] | Annotated[int, Field(ge=FEWEST_CODES, le=MOST_CODES)] = "auto"
    width: int = Field(default=1, ge=1, le=MOST_WIDTH)
    backdrop: Switch = "auto"
    perceptual_weight: Literal["auto"] | NotNegative = "auto"
    feature_weight: Literal["auto"] | NotNegative = "auto"
    adversarial_weight: NotNegative = 0.005
    descriptor_weight: NotNegative = 0.02
    perceptual_from_kimg: NotNegative = 10.0
    samples_from_kimg: NotNegative = 20.0
    decay_kimg: Positive = 25.0

    def value(self, name: str) -> Any:
        """The setting, or what "auto" stands for."""
        given, usual = (
            getattr(self, name),
            _ON_A_BACKDROP if self.backdrop is True else _FILLING_THE_FRAME,
        )
        return usual[name] if given == "auto" else given


class PhotoConfig(Config):
    photos: PhotoSettings = PhotoSettings()
