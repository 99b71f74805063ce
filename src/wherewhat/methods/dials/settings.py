"""The section [dials]."""

from typing import Annotated, Literal

from pydantic import ConfigDict, Field

from wherewhat.config.schema import NotNegative, Positive, Section


class DialSettings(Section):
    # An alias is the released key, which files keep. Either name sets the value.
    model_config = ConfigDict(serialize_by_alias=True, loc_by_alias=False)

    kl_weight: NotNegative = Field(default=0.01, alias="price")
    error_floor: Positive = 0.03
    opening_kimg: NotNegative = 4.0
    starts: Literal["auto"] | Annotated[int, Field(ge=1, le=100)] = "auto"
    start_kimg: Positive = 48.0
    start_kl_weight: NotNegative = Field(default=0.022, alias="start_price")
    learning_rate: Positive = 0.01
    settling_kimg: Positive = 60.0
    sharpening: NotNegative = 0.1
    sharpening_wait_kimg: NotNegative = 100.0
