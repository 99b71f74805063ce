"""Every setting of a run. The GAN's defaults are the paper's, with all our additions off."""

from typing import Annotated, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

from wherewhat.errors import SettingsError
from wherewhat.nets.architecture import MAX_RESOLUTION, CriticShape, Widths
from wherewhat.nets.critic import DEVIATION_GROUP
from wherewhat.nets.rows import MAX_COUNT, MAX_WIDTH
from wherewhat.priors import Prior

FORMAT_VERSION = 1

MethodName = Literal[
    "ps-sc",
    "infogan",
    "gan",
    "dials",
    "beta-vae",
    "factor-vae",
    "beta-tcvae",
    "dip-vae-i",
    "dip-vae-ii",
    "annealed-vae",
]
GAN_METHODS = ("ps-sc", "infogan", "gan")
# Each VAE's β, γ, λ or C where `vae.strength` gives none: the third of the study's six values.
VAE_STRENGTHS = {
    "beta-vae": 4.0,
    "factor-vae": 30.0,
    "beta-tcvae": 4.0,
    "dip-vae-i": 5.0,
    "dip-vae-ii": 5.0,
    "annealed-vae": 25.0,
}
_ANNEAL_KIMG_OF_TIMED_RUNS = 100.0
MOST_AUTOMATIC_STARTS = 6
_NOT_FOR_VAES = ("dials.", "loss.", "training.batch", "training.learning_rate")
_LOSSES_OF_DIALS = ("loss.r1_", "loss.augment_below")

Positive = Annotated[float, Field(gt=0)]
NotNegative = Annotated[float, Field(ge=0)]
Share = Annotated[float, Field(ge=0, lt=1)]
Switch = Literal["auto", True, False]


class Section(BaseModel):
    # Strict, so that `true` or "1,5" in place of a number is an error and not a guess.
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, strict=True)


class DataSettings(Section):
    resolution: int = Field(ge=8, le=MAX_RESOLUTION)
    channels: Literal[1, 3] | None = None
    fit: Literal["crop", "pad", "stretch"] = "crop"
    background: str = "white"
    recipe: Literal["none", "celeba", "halves"] = "none"
    layout: str | None = None
    value_range: str | list[float] | None = None
    strict: bool = False
    mirror: bool = False
    holdout: Share = 0.0


class GeneratorSettings(Section):
    layers: list[str] = Field(min_length=1)
    repeat_line: Annotated[int, Field(ge=1)] | None = None
    code_layer: Literal["listed", "sc", "adain", "softmax"] = "listed"
    rectangles: Annotated[int, Field(ge=1, le=MAX_COUNT)] | None = None
    prior: Prior = "normal"
    squash_codes: bool = False
    paint: Switch = True
    turn: Switch = True
    place: Switch = True


class LossSettings(Section):
    code_weight: NotNegative = 0.01
    p_var: Positive = 1.0
    choose_k: Literal["random", "cycle"] = "random"
    r1_gamma: NotNegative = 100.0
    r1_interval: int = Field(default=16, ge=1)
    q_noise: NotNegative = 0.0
    q_clip: Positive | None = None
    change_weight: NotNegative = 0.0
    change_half_life_kimg: Positive | None = None
    reconstruction_weight: NotNegative = 0.0
    reconstruction_start_kimg: NotNegative = 0.0
    augment_below: int = Field(default=0, ge=0)

    def augments(self, picture_count: int) -> bool:
        return picture_count < self.augment_below

    def weights(self, images_seen: int) -> dict[str, float]:
        """Of the terms that G and Q minimise beside the adversarial one."""
        half_life = self.change_half_life_kimg
        fade = 0.5 ** (images_seen / (half_life * 1000)) if half_life else 1.0
        started = images_seen >= self.reconstruction_start_kimg * 1000
        return {
            "codes": self.code_weight,
            "change": self.change_weight * fade,
            "reconstruction": self.reconstruction_weight * started,
        }


class TrainingSettings(Section):
    kimg: Positive | None = None
    minutes: Positive | None = None
    batch: int = Field(default=32, ge=1, le=65536)
    learning_rate: Positive = 0.002
    beta1: Share = 0.0
    beta2: Share = 0.99
    generator_rate_factor: Positive = 0.8
    average_kimg: NotNegative = 10.0
    average_rampup: NotNegative = 0.0
    init_from: str | None = None

    @model_validator(mode="after")
    def _check(self) -> Self:
        if (self.kimg is None) == (self.minutes is None):
            raise SettingsError("Give the length of training as either kimg or minutes.")
        if self.batch > DEVIATION_GROUP and self.batch % DEVIATION_GROUP:
            raise SettingsError(
                f"training.batch is {self.batch}; above {DEVIATION_GROUP} it must be a multiple "
                f"of {DEVIATION_GROUP}, the size of the discriminator's groups."
            )
        return self


class DialSettings(Section):
    price: NotNegative = 0.01
    error_floor: Positive = 0.03
    opening_kimg: NotNegative = 4.0
    starts: Literal["auto"] | Annotated[int, Field(ge=1, le=100)] = "auto"
    start_kimg: Positive = 48.0
    start_price: NotNegative = 0.022
    learning_rate: Positive = 0.01
    settling_kimg: Positive = 60.0
    sharpening: NotNegative = 0.1
    sharpening_wait_kimg: NotNegative = 100.0


class VaeSettings(Section):
    latent_dim: int = Field(default=10, ge=1, le=1024)
    widths: Widths = [32, 32, 64, 64]
    hidden: int = Field(default=256, ge=1, le=MAX_WIDTH)
    batch: int = Field(default=64, ge=2, le=65536)
    learning_rate: Positive = 0.001
    strength: NotNegative | None = None
    anneal_kimg: Positive | None = None
    capacity_weight: Positive = 1000.0
    pixel_weight: Positive = 1.0
    discriminator_width: int = Field(default=1000, ge=1, le=MAX_WIDTH)
    discriminator_rate: Positive = 0.0001


class RuntimeSettings(Section):
    precision: Literal["auto", "float32", "bfloat16"] = "auto"
    compile: Switch = "auto"
    micro_batch: Annotated[int, Field(ge=1)] | None = None
    reuse_fakes: bool = True


class OutputSettings(Section):
    log_seconds: NotNegative = 2.0
    checkpoint_seconds: NotNegative | None = None
    picture_seconds: NotNegative | None = None
    tensorboard: bool = False
    report: bool = True


class EvaluationSettings(Section):
    every_kimg: Positive | None = None
    metrics: list[str] = Field(default=["tpl", "fd"], min_length=1)
    distance: str = "resnet18"
    embedding: str = "resnet18"
    patience: Annotated[int, Field(ge=1)] | None = None

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.patience and not (self.every_kimg and "fd" in self.metrics):
            raise SettingsError(
                "evaluation.patience watches fd: set evaluation.every_kimg, "
                "and keep fd among evaluation.metrics."
            )
        return self


class Config(Section):
    format_version: Literal[1] = 1
    description: str = ""
    method: MethodName = "ps-sc"
    seed: int = Field(default=0, ge=0, lt=2**63)
    width: Literal["auto"] | Annotated[int, Field(ge=1, le=16)] = 1
    data: DataSettings
    generator: GeneratorSettings
    discriminator: CriticShape
    recognizer: CriticShape
    loss: LossSettings = LossSettings()
    dials: DialSettings = DialSettings()
    vae: VaeSettings = VaeSettings()
    training: TrainingSettings
    runtime: RuntimeSettings = RuntimeSettings()
    output: OutputSettings = OutputSettings()
    evaluation: EvaluationSettings = EvaluationSettings()

    @property
    def is_vae(self) -> bool:
        return self.method in VAE_STRENGTHS

    @property
    def has_dials(self) -> bool:
        return self.method == "dials"

    @property
    def start_count(self) -> int:
        """A model that is being fine-tuned has found its dials already."""
        if self.training.init_from:
            return 0
        return MOST_AUTOMATIC_STARTS if self.dials.starts == "auto" else self.dials.starts

    @property
    def starts_end_kimg(self) -> float:
        return self.start_count * self.dials.start_kimg if self.has_dials else 0

    @property
    def learning_rate(self) -> tuple[str, float]:
        """The name and value of the setting that gives this method its rate."""
        section = "vae" if self.is_vae else "dials" if self.has_dials else "training"
        return f"{section}.learning_rate", getattr(self, section).learning_rate

    def ignores(self, name: str) -> bool:
        """Whether the setting of this dotted name belongs to another kind of method."""
        if self.is_vae:
            return name.startswith(_NOT_FOR_VAES)
        if self.has_dials:
            return name.startswith(("vae.", "loss.")) and not name.startswith(_LOSSES_OF_DIALS)
        return name.startswith(("vae.", "dials."))

    @property
    def batch(self) -> int:
        return self.vae.batch if self.is_vae else self.training.batch

    @property
    def group(self) -> int:
        """How many samples the loss looks at together. A group is never split up."""
        if self.is_vae:
            return 1 if self.method == "beta-vae" else self.batch
        return min(self.batch, DEVIATION_GROUP)

    @property
    def vae_strength(self) -> float:
        return VAE_STRENGTHS[self.method] if self.vae.strength is None else self.vae.strength

    @property
    def anneal_kimg(self) -> float:
        kimg = self.training.kimg
        return self.vae.anneal_kimg or (kimg / 3 if kimg else _ANNEAL_KIMG_OF_TIMED_RUNS)
