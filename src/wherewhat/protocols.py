"""What metrics, reports and training need from a model and from data.

Images are float32, N×C×H×W, in [0, 1]. Codes are float32, N×d.
"""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Protocol

import numpy as np
import torch
from torch import Tensor

from wherewhat.priors import Prior

if TYPE_CHECKING:
    from wherewhat.model.provenance import DataSource, Provenance

Indices = Sequence[int] | np.ndarray | Tensor


class CodeModel(Protocol):
    """A trained or wrapped model. Results come back on the device of the argument."""

    @property
    def latent_dim(self) -> int: ...

    @property
    def control_count(self) -> int:
        """The first so many codes are controls. Any others only carry detail."""

    @property
    def descriptions(self) -> Sequence[str]:
        """For each control, where it acts and what it changes; or empty if that is not known."""

    @property
    def prior(self) -> Prior: ...

    @property
    def device(self) -> torch.device:
        """Where the model computes; arguments may lie anywhere."""

    @property
    def can_generate(self) -> bool: ...

    @property
    def can_encode(self) -> bool: ...

    @property
    def photographic(self) -> bool:
        """Whether it is made for photographs, with its codes in order of importance."""

    @property
    def has_mask(self) -> Tensor:
        """d booleans: whether each code acts through a learned mask."""

    @property
    def typical_distance(self) -> Mapping[str, float]:
        """Mean distance between two real pictures, by the distance's name, where known."""

    @property
    def provenance(self) -> "Provenance":
        """How it was trained, as far as that is known."""

    @property
    def source(self) -> "DataSource | None":
        """Where its training data lies on this machine, if that is known."""

    @property
    def code_names(self) -> Mapping[str, Sequence[int]]:
        """The codes behind each name that the user gave."""

    def generate(self, codes: Tensor, noise_seeds: Indices | None = None) -> Tensor:
        """Images for the codes, with one fixed noise or one noise per seed."""

    def encode(self, images: Tensor) -> Tensor: ...

    def attribution(self, images: Tensor) -> Tensor:
        """N×control_count×H×W: where each picture shows each control."""

    def accelerated(self, examples: Tensor) -> "CodeModel":
        """The model to encode many pictures like these with: perhaps faster, and less exact."""

    def masks(self, codes: Tensor) -> Tensor:
        """N×d×H×W at the image's size; ones where `has_mask` is false."""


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
    def fingerprint(self) -> str:
        """A hash of the pixels, in order. Labels do not enter it."""

    def __len__(self) -> int: ...

    def images(self, indices: Indices) -> Tensor: ...

    def pixels(self, indices: Indices) -> np.ndarray:
        """The same pictures as stored: uint8, N×H×W×C."""
