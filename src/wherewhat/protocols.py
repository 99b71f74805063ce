"""What metrics, reports and training need from a model.

Images are float32, N×C×H×W, in [0, 1]. Codes are float32, N×d.
"""

import os
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import torch
from torch import Tensor

from wherewhat.errors import ModelError
from wherewhat.priors import Prior, sample_prior

if TYPE_CHECKING:
    from wherewhat.data.settings import Fit, Preprocessing
    from wherewhat.model.controls import Control
    from wherewhat.model.provenance import DataSource, Provenance
    from wherewhat.nets.architecture import EditingAids

Indices = Sequence[int] | np.ndarray | Tensor


class CodeModel(ABC):
    """All that any part of the package may ask of a model.

    `Model` and `WrappedModel` derive from it. What a model lacks is None, empty or false.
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
    can_save = False
    """Whether its networks are known, so that `save` and `save_onnx` can write them."""
    photographic = False
    """Whether it is made for photographs, with its codes in order of importance."""
    has_mask: Tensor
    """d booleans: whether each code acts through a learned mask."""
    rotation: Tensor | None = None
    """What `align` found: the generator's own codes are `codes @ rotation.T`."""
    typical_distance: Mapping[str, float]
    """Mean distance between two real pictures, by the distance's name, where known."""
    fit: "Fit"
    """How a picture of another shape is brought to the model's."""
    name: str | None = None
    """Its title in tables, if the user gave one."""
    path: Path | None = None
    """Its file on this machine."""
    provenance: "Provenance"
    """How it was trained, as far as that is known."""
    source: "DataSource | None" = None
    """Where its training data lies on this machine, if that is known."""
    code_names: Mapping[str, Sequence[int]]
    """The codes behind each name that the user gave."""
    code_ends: Mapping[str, tuple[str, str]]
    """What a low and a high value show, for each name that is model-labelled."""
    controls: Mapping[str, "Control"]
    """What `teach` has stored, by name."""
    aids: "EditingAids | None" = None
    """The motion and the features that a `photos` model can lend to an edit."""
    resolution: int | str | None
    """The side of a square, or "WIDTHxHEIGHT". None for an encoder that takes any size."""
    channels: int | None
    preprocessing: "Preprocessing | None" = None
    """How its training pictures were read, if it was trained here."""
    run_folder: Path | None = None
    """The run that it is the result of, if its file still lies there."""
    fingerprint: str | None = None
    """A hash of the weights, if they are known."""
    descriptions: Sequence[str] = ()
    """For each control, where it acts and what it changes; or empty if that is not known."""

    def prior_codes(self, count: int, seed: int) -> Tensor:
        """count×d codes from the prior, on the CPU."""
        return sample_prior(self.prior, count, self.latent_dim, torch.Generator().manual_seed(seed))

    @abstractmethod
    def generate(self, codes: Tensor, noise_seeds: Indices | None = None) -> Tensor:
        """Images for the codes, with one fixed noise or one noise per seed."""

    @abstractmethod
    def encode(self, images: Tensor) -> Tensor:
        """N×d codes for the images."""

    def posterior_kl(self, images: Tensor) -> Tensor | None:
        """N×d: each code's KL divergence from the prior, if the encoder has a posterior."""
        return None

    @torch.no_grad()
    def attribution(self, images: Tensor) -> Tensor:
        """N×control_count×H×W: where each picture shows each control.

        A code's value is spread over the pixels that change when it is set to 0, or without a
        generator evenly.
        """
        images = torch.as_tensor(images)
        codes = self.encode(images)
        count = self.control_count
        maps = images.new_ones(len(images), count, *images.shape[2:])
        if self.can_generate:
            whole = self.generate(codes)
            for code in range(count):
                without = codes.clone()
                without[:, code] = 0
                maps[:, code] = (whole - self.generate(without)).abs().mean(1) + 1e-6
        return maps * codes[:, :count, None, None] / maps.mean((2, 3), keepdim=True)

    @abstractmethod
    def masks(self, codes: Tensor) -> Tensor:
        """N×d×H×W at the image's size; ones where `has_mask` is false."""

    def accelerated(self, examples: Tensor) -> "CodeModel":
        """The model to encode many pictures like these with: perhaps faster, and less exact."""
        return self

    @abstractmethod
    def rotated(self, rotation: Tensor, record: Mapping[str, str | int]) -> "CodeModel":
        """A new model, G(R·c) and Rᵀ·Q(x), without names. `record` says how R was found."""

    def save(self, path: str | os.PathLike[str], *, force: bool = False) -> None:
        """Write a model file, if it `can_save`."""
        raise ModelError("A wrapped model cannot be saved. Save its own networks with torch.")

    def save_onnx(self, generator: Path, encoder: Path | None) -> None:
        """Write the networks as ONNX files, if it `can_save`."""
        raise ModelError(
            "Only a model that wherewhat trained can be exported as ONNX. Give a wrapped model's "
            "own networks to torch.onnx.export, or write a page with --out page.html."
        )
