"""What a model file says of its networks, and what a model needs from them."""

from abc import abstractmethod
from collections.abc import Sequence
from typing import (
    TYPE_CHECKING,
    Annotated,
    ClassVar,
    Literal,
    NamedTuple,
    Protocol,
    runtime_checkable,
)

from pydantic import BaseModel, ConfigDict, Field
from torch import Tensor, nn

from wherewhat.nets.rows import MAX_WIDTH
from wherewhat.priors import Prior
from wherewhat.sizes import Resolution

MAX_RESOLUTION = 1024

Widths = Annotated[list[Annotated[int, Field(ge=1, le=MAX_WIDTH)]], Field(min_length=1)]


class Architecture(BaseModel):
    """All that is needed to build a model's networks.

    A subclass gives `kind` a default of its own, and has a `latent_dim`: a field or a property.
    """

    model_config = ConfigDict(extra="forbid", frozen=True)

    photographic: ClassVar[bool] = False
    """Whether it is made for photographs, so that an edit keeps the original's detail."""

    kind: str
    resolution: Resolution
    channels: Literal[1, 3]
    prior: Prior = "normal"

    if TYPE_CHECKING:

        @property
        def latent_dim(self) -> int: ...

    @property
    def control_count(self) -> int:
        """The first so many codes are controls. Any others only carry detail."""
        return self.latent_dim

    @abstractmethod
    def build(self) -> nn.ModuleDict:
        """A "generator" and, if there is one, a "recognizer": images in [−1, 1] to N×d codes."""

    def editing_aids(self, networks: nn.ModuleDict) -> "EditingAids | None":
        """What its built networks can lend to the edit of a photograph, if anything."""
        return None


class EditingAids(Protocol):
    """What a model knows that helps to edit a photograph.

    Images are N×C×H×W in [0, 1], lengths are the model's pixels, and results lie on the CPU.
    """

    pose_controls: list[int]
    """Those that shift, scale or turn the whole subject, and change nothing else."""
    local_controls: list[int]
    """Those that reshape one part of a subject in a scene, which `sharp` can draw anew."""
    backdrop: Tensor | None
    """C×1×1: the colour behind the subject of the training pictures, if they have one."""

    def sharp(self, codes: Tensor) -> Tensor:
        """The pictures of N×d codes, with invented detail in place of a reconstruction's blur."""

    def typicality(self, images: Tensor) -> Tensor:
        """N cosines between the layout of the features and its mean in the training pictures."""

    def features(self, images: Tensor, rows: int, columns: int) -> Tensor:
        """N×F×rows×columns: the backbone's view of images of any size."""

    def centrality(self, features: Tensor | None = None) -> Tensor:
        """h×w: high where F×h×w features are like those in the middle of the training pictures.

        Without features, it is the map of the mean training picture.
        """

    def flow(self, before: Tensor, after: Tensor, points: Tensor) -> Tensor:
        """N×2×h×w: from each point of the pictures `after` to where its content was `before`.

        The codes are N×d. The points are 2×h×w, across and down, and may lie beyond the picture.
        """


class GeneratorNetwork(Protocol):
    has_mask: Sequence[bool]
    """For each code, whether `masks` says where it acts."""
    noise_shapes: Sequence[tuple[int, int, int]]
    """C, H and W of each normal noise input. Each comes as N×C×H×W, or 1×C×H×W for all."""

    def __call__(self, codes: Tensor, noise: Sequence[Tensor]) -> Tensor:
        """N×C×H×W images around [−1, 1]."""

    def masks(self, codes: Tensor, noise: Sequence[Tensor]) -> Tensor:
        """N×d×H×W at the images' size. Only the codes that have a mask are read."""


@runtime_checkable
class ControlEncoder(Protocol):
    """A recognizer that reads its controls from a frozen backbone."""

    def attribution(self, images: Tensor) -> Tensor:
        """N×controls×H×W, with each control's value as the mean of its map."""

    def descriptions(self) -> list[str]:
        """For each control, where it acts and what it changes, in words."""

    def accelerated(self, examples: Tensor) -> nn.Module:
        """A faster and slightly less exact recognizer, for images like the examples."""


@runtime_checkable
class GaussianEncoder(Protocol):
    """A recognizer that also knows how sure it is, which gives `Model.posterior_kl`."""

    def posterior(self, images: Tensor) -> tuple[Tensor, Tensor]:
        """The N×d means and log-variances of the codes."""


def gaussian_kl(mean: Tensor, log_variance: Tensor) -> Tensor:
    """KL(N(mean, variance) ‖ N(0, 1)), entry by entry."""
    return (mean.square() + log_variance.exp() - log_variance - 1) / 2


class LayerSummary(NamedTuple):
    """What `wherewhat presets NAME` prints about a layer."""

    layer: str
    shape: tuple[int, ...]
    parameters: int


def summarize(name: str, shape: tuple[int, ...], *modules: nn.Module) -> LayerSummary:
    count = sum(parameter.numel() for module in modules for parameter in module.parameters())
    return LayerSummary(name, shape, count)
