"""What metrics, reports and training need from a model and from data.

Images are float32, N×C×H×W, in [0, 1]. Codes are float32, N×d.
"""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Protocol

import numpy as np
import torch
from torch import Tensor

from wherewhat.priors import Prior

if TYPE_CHECKING:
    from wherewhat.data.settings import Fit, Preprocessing
    from wherewhat.model.controls import Control
    from wherewhat.model.provenance import DataSource, Provenance
    from wherewhat.nets.architecture import EditingAids

Indices = Sequence[int] | np.ndarray | Tensor


class CodeModel(Protocol):
    """All that any part of the package may ask of a model.

    `Model` and `WrappedModel` implement it. What a model lacks is None, empty or false.
    Results come back on the device of the argument.
    """

    latent_dim: int
    control_count: int
    """The first so many codes are controls. Any others only carry detail."""
    prior: Prior
    device: torch.device
    """Where the model computes; arguments may lie anywhere."""
    can_generate: bool
    can_encode: bool
    can_save: bool
    """Whether its networks are known, so that `save` and `save_onnx` can write them."""
    photographic: bool
    """Whether it is made for photographs, with its codes in order of importance."""
    has_mask: Tensor
    """d booleans: whether each code acts through a learned mask."""
    rotation: Tensor | None
    """What `align` found: the generator's own codes are `codes @ rotation.T`."""
    typical_distance: Mapping[str, float]
    """Mean distance between two real pictures, by the distance's name, where known."""
    fit: "Fit"
    """How a picture of another shape is brought to the model's."""
    name: str | None
    """Its title in tables, if the user gave one."""
    path: Path | None
    """Its file on this machine."""
    provenance: "Provenance"
    """How it was trained, as far as that is known."""
    source: "DataSource | None"
    """Where its training data lies on this machine, if that is known."""
    code_names: Mapping[str, Sequence[int]]
    """The codes behind each name that the user gave."""
    code_ends: Mapping[str, tuple[str, str]]
    """What a low and a high value show, for each name that is model-labelled."""
    controls: Mapping[str, "Control"]
    """What `teach` has stored, by name."""
    aids: "EditingAids | None"
    """The motion and the features that a `photos` model can lend to an edit."""

    @property
    def resolution(self) -> int | str | None:
        """The side of a square, or "WIDTHxHEIGHT". None for an encoder that takes any size."""

    @property
    def channels(self) -> int | None: ...

    @property
    def preprocessing(self) -> "Preprocessing | None":
        """How its training pictures were read, if it was trained here."""

    @property
    def run_folder(self) -> Path | None:
        """The run that it is the result of, if its file still lies there."""

    @property
    def fingerprint(self) -> str | None:
        """A hash of the weights, if they are known."""

    @property
    def descriptions(self) -> Sequence[str]:
        """For each control, where it acts and what it changes; or empty if that is not known."""

    def generate(self, codes: Tensor, noise_seeds: Indices | None = None) -> Tensor:
        """Images for the codes, with one fixed noise or one noise per seed."""

    def encode(self, images: Tensor) -> Tensor: ...

    def posterior_kl(self, images: Tensor) -> Tensor | None:
        """N×d: each code's KL divergence from the prior, if the encoder has a posterior."""

    def attribution(self, images: Tensor) -> Tensor:
        """N×control_count×H×W: where each picture shows each control."""

    def masks(self, codes: Tensor) -> Tensor:
        """N×d×H×W at the image's size; ones where `has_mask` is false."""

    def accelerated(self, examples: Tensor) -> "CodeModel":
        """The model to encode many pictures like these with: perhaps faster, and less exact."""

    def rotated(self, rotation: Tensor, record: Mapping[str, str | int]) -> "CodeModel":
        """A new model, G(R·c) and Rᵀ·Q(x), without names. `record` says how R was found."""

    def save(self, path: str | os.PathLike[str], *, force: bool = False) -> None: ...

    def save_onnx(self, generator: Path, encoder: Path | None) -> None: ...


class Pictures(Protocol):
    """Pictures of one size, perhaps labelled."""

    @property
    def resolution(self) -> int | str:
        """The side of a square, or else "WIDTHxHEIGHT"."""

    @property
    def channels(self) -> int: ...

    @property
    def factors(self) -> np.ndarray | None:
        """N×K class indices, or None without labels. −1 marks a picture without that label."""

    @property
    def factor_names(self) -> Sequence[str] | None: ...

    @property
    def factor_values(self) -> Sequence[Sequence[str]] | None:
        """For each factor, the value that each class index stands for."""

    @property
    def fingerprint(self) -> str:
        """A hash of the pixels, in order. Labels do not enter it."""

    def __len__(self) -> int: ...

    def images(self, indices: Indices) -> Tensor: ...

    def pixels(self, indices: Indices) -> np.ndarray:
        """The same pictures as stored: uint8, N×H×W×C."""
