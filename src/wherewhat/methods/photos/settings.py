"""The section [photos]."""

from typing import Annotated, Literal

from pydantic import Field

from wherewhat.config.schema import Config, NotNegative, Positive, Section, Switch
from wherewhat.nets.photos.architecture import FEWEST_CODES, MOST_CODES, MOST_WIDTH


class PhotoSettings(Section):
    codes: Literal["auto"] | Annotated[int, Field(ge=FEWEST_CODES, le=MOST_CODES)] = "auto"
    width: int = Field(default=1, ge=1, le=MOST_WIDTH)
    backdrop: Switch = "auto"
    perceptual_weight: NotNegative = 0.2
    feature_weight: NotNegative = 0.15
    adversarial_weight: NotNegative = 0.01
    descriptor_weight: NotNegative = 0.02
    perceptual_from_kimg: NotNegative = 10.0
    samples_from_kimg: NotNegative = 20.0
    decay_kimg: Positive = 25.0


class PhotoConfig(Config):
    photos: PhotoSettings = PhotoSettings()
