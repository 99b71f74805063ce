"""The section [photos]."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from wherewhat.errors import SettingsError
from wherewhat.methods.settings import Config, NotNegative, Positive, Section, Switch
from wherewhat.nets.photos.architecture import (
    FEWEST_CODES,
    FEWEST_CONTROLS,
    MOST_CODES,
    MOST_CONTROLS,
    MOST_WIDTH,
    BackboneName,
)
from wherewhat.nets.photos.controls import Framing

Auto = Literal["auto"]

_CONTROLS, _PICTURES_PER_CONTROL = 29, 16
# A sharp outline takes more codes, and more of the loss, than a subject that fades into its scene.
_CODES, _CODES_ON_A_BACKDROP, _PICTURES_PER_CODE = 160, 224, 4
_PERCEPTUAL_WEIGHT, _PERCEPTUAL_WEIGHT_ON_A_BACKDROP = 0.2, 0.1
_ADVERSARIAL_WEIGHT = 0.011
_DECAY_KIMG, _DECAY_KIMG_ON_A_BACKDROP = 50.0, 25.0
FEW_PICTURES, _ENOUGH_PICTURES = 1000, 10_000


class PhotoSettings(Section):
    controls: Auto | Annotated[int, Field(ge=FEWEST_CONTROLS, le=MOST_CONTROLS)] = "auto"
    codes: Auto | Annotated[int, Field(ge=FEWEST_CODES, le=MOST_CODES)] = "auto"
    backbone: BackboneName = "dinov2"
    pictures: int = Field(default=_ENOUGH_PICTURES, ge=1)
    backdrop: Switch = "auto"
    pose: Literal["auto", "fixed", "moving", "turning"] = "auto"
    width: int = Field(default=1, ge=1, le=MOST_WIDTH)
    kl_weight: NotNegative = 3e-4
    perceptual_weight: Auto | NotNegative = "auto"
    perceptual_from_kimg: NotNegative = 6.0
    adversarial_weight: Auto | NotNegative = "auto"
    decay_kimg: Auto | Positive = "auto"

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.controls != "auto" and self.codes != "auto" and self.controls + 2 > self.codes:
            raise SettingsError(
                f"photos.codes counts the {self.controls} controls and the detail codes, "
                f"so it must be at least {self.controls + 2}, not {self.codes}."
            )
        if self.backdrop is False and self.pose in ("moving", "turning"):
            raise SettingsError(
                f"photos.pose = {self.pose} needs a plain backdrop to measure the subject on."
            )
        return self

    @property
    def framing(self) -> Framing:
        if self.pose in ("moving", "turning"):
            return self.pose
        return "backdrop" if self.backdrop is True else "scene"

    def counts(self, pictures: int = _ENOUGH_PICTURES) -> tuple[int, int]:
        """The controls and all codes, as given or as suits so many pictures."""
        codes, controls = self.codes, self.controls
        if codes == "auto":
            usual = _CODES if self.framing == "scene" else _CODES_ON_A_BACKDROP
            codes = max(min(usual, pictures // _PICTURES_PER_CODE), FEWEST_CODES)
            codes = codes if controls == "auto" else max(codes, 2 * controls)
        if controls == "auto":
            controls = min(_CONTROLS, pictures // _PICTURES_PER_CONTROL, codes // 2)
        return max(controls, FEWEST_CONTROLS), codes

    @property
    def perceptual(self) -> float:
        if self.perceptual_weight != "auto":
            return self.perceptual_weight
        return _PERCEPTUAL_WEIGHT if self.framing == "scene" else _PERCEPTUAL_WEIGHT_ON_A_BACKDROP

    @property
    def decay(self) -> float:
        if self.decay_kimg != "auto":
            return self.decay_kimg
        return _DECAY_KIMG if self.framing == "scene" else _DECAY_KIMG_ON_A_BACKDROP

    def adversarial(self, pictures: int) -> float:
        """A discriminator would learn a few pictures by heart."""
        if self.adversarial_weight != "auto":
            return self.adversarial_weight
        return _ADVERSARIAL_WEIGHT if self.framing == "scene" and pictures >= FEW_PICTURES else 0.0


class PhotoConfig(Config):
    photos: PhotoSettings = PhotoSettings()
