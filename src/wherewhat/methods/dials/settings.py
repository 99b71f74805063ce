"""The settings of the method `dials`."""

from typing import Annotated, Literal

from pydantic import Field

from wherewhat.methods.adversarial.settings import AdversarialConfig, GeneratorSettings
from wherewhat.methods.settings import NotNegative, Positive, Section, Switch


class DialSettings(Section):
    kl_weight: NotNegative = 0.01
    error_floor: Positive = 0.03
    opening_kimg: NotNegative = 4.0
    starts: Literal["auto"] | Annotated[int, Field(ge=1, le=100)] = "auto"
    start_kimg: Positive = 48.0
    start_kl_weight: NotNegative = 0.022
    learning_rate: Positive = 0.01
    settling_kimg: Positive = 60.0
    sharpening: NotNegative = 0.1
    sharpening_wait_kimg: NotNegative = 100.0


class DialGeneratorSettings(GeneratorSettings):
    paint: Switch = True
    turn: Switch = True


class DialConfig(AdversarialConfig):
    generator: DialGeneratorSettings
    dials: DialSettings = DialSettings()
