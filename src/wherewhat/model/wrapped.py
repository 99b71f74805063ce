"""A user's own functions as a model that every metric accepts."""

import inspect
import logging
from collections.abc import Callable, Mapping
from functools import cached_property
from typing import Any, get_args

import numpy as np
import torch
from torch import Tensor

from wherewhat.data.settings import Fit
from wherewhat.devices import choose_device
from wherewhat.errors import ModelError, SettingsError, WherewhatError, require_known
from wherewhat.model.arguments import checked_codes, shape_text
from wherewhat.model.provenance import Provenance
from wherewhat.model.view import model_view
from wherewhat.priors import Prior
from wherewhat.protocols import CodeModel, Indices
from wherewhat.sizes import ResolutionLike, parse_resolution

logger = logging.getLogger(__name__)

_PROBES = 8


def wrap(
    generate: Callable[..., Any] | None = None,
    encode: Callable[..., Any] | None = None,
    latent_dim: int | None = None,
    prior: Prior = "normal",
    device: str | torch.device = "cpu",
    *,
    resolution: ResolutionLike | None = None,
    channels: int | None = None,
    name: str | None = None,
    fit: Fit = "crop",
) -> "WrappedModel":
    """Make a model of your own functions, for `evaluate`, `report` and the other commands.

    generate: maps N×latent_dim codes to N×C×H×W images in [0, 1]. If it has a `noise_seeds`
        argument, that gets None for a fixed noise, or N integers for one noise each.
    encode: maps such images to codes. One of the two functions may be left out.
    latent_dim: the number of codes.
    prior: "normal" for N(0, I), or "uniform" for U[−2, 2].
    device: where the functions get their float32 tensors. They may return tensors or arrays.
    resolution, channels: without a generator, the pictures that `encode` expects, such as 64 or
        "128x96". By default it gets them at the data's own size.
    name: the title of the model's row in `rank` and `compare`.
    fit: how data is brought to the model's size: "crop", "pad" or "stretch".

    Returns a model that checks what the functions return.

    >>> model = wrap(generate=decoder, encode=encoder, latent_dim=10)
    """
    if generate is None and encode is None:
        raise SettingsError("wrap needs a generate function, an encode function, or both.")
    for role, function in (("generate", generate), ("encode", encode)):
        if function is not None and not callable(function):
            raise SettingsError(f"{role} must be a function, not {type(function).__name__}.")
    if not isinstance(latent_dim, int | np.integer) or latent_dim < 1:
        raise SettingsError(f"latent_dim must be the number of codes, not {latent_dim!r}.")
    require_known("prior", prior, get_args(Prior))
    if resolution is not None:
        resolution = parse_resolution(resolution)
    if generate is not None and (resolution, channels) != (None, None):
        raise SettingsError("resolution and channels are only for a model without a generator.")
    if channels not in (None, 1, 3):
        raise SettingsError(f"channels must be 1 or 3, not {channels!r}.")
    require_known("fit", fit, get_args(Fit))
    model = WrappedModel(generate, encode, int(latent_dim), prior, choose_device(device))
    model.name, model.fit = name, fit
    if generate is None:
        model.resolution, model.channels = resolution, channels
    return model


class WrappedModel(CodeModel):
    """It checks what the user's functions return."""

    provenance = Provenance()

    def __init__(
        self,
        generate: Callable[..., Any] | None,
        encode: Callable[..., Any] | None,
        latent_dim: int,
        prior: Prior,
        device: torch.device,
    ) -> None:
        self._generate, self._encode = generate, encode
        self._takes_seeds = generate is not None and _has_argument(generate, "noise_seeds")
        self._encoder_checked = False
        self.latent_dim, self.prior, self.device = latent_dim, prior, device
        self.control_count = latent_dim
        self.can_generate, self.can_encode = generate is not None, encode is not None
        self.has_mask = torch.zeros(latent_dim, dtype=torch.bool)
        self.typical_distance = {}
        self.code_names, self.code_ends, self.controls = {}, {}, {}

    def __repr__(self) -> str:
        able = {"generate": self.can_generate, "encode": self.can_encode}
        functions = " and ".join(name for name, present in able.items() if present)
        return f"<WrappedModel of {self.latent_dim} codes, with {functions}, on {self.device}>"

    def _repr_html_(self) -> str:
        return model_view(self)

    @cached_property
    def resolution(self) -> int | str | None:  # type: ignore[override]
        """That of the generated pictures. Without a generator, `wrap` sets it and `channels`."""
        _, height, width = self._image_shape
        return parse_resolution((width, height))

    @cached_property
    def channels(self) -> int | None:  # type: ignore[override]
        """1 for grey pictures, or 3."""
        return self._image_shape[0]

    def generate(self, codes: Tensor, noise_seeds: Indices | None = None) -> Tensor:
        """N×C×H×W images in [0, 1], from the wrapped `generate`."""
        codes = checked_codes(codes, self.latent_dim)
        expected = self._image_shape
        images = self._images(codes, noise_seeds)
        if images.shape[1:] != expected:
            raise ModelError(
                f"generate returned images of {shape_text(expected)}, and now of "
                f"{shape_text(images.shape[1:])}. They must all have one size."
            )
        return images.clamp(0, 1).to(codes.device)

    def encode(self, images: Tensor) -> Tensor:
        """N×latent_dim codes, from the wrapped `encode`."""
        images = torch.as_tensor(images)
        if images.ndim != 4:
            raise ModelError(f"Images must be N×C×H×W, not {shape_text(images.shape)}.")
        codes = self._codes(images)
        if not self._encoder_checked and len(images) > 2:
            self._encoder_checked = True
            warn_if_unsteady("encode", codes[:2], self._codes(images[:2]))
        return codes.to(images.device)

    def rotated(self, rotation: Tensor, record: Mapping[str, str | int]) -> "WrappedModel":
        matrix = rotation.to(self.device)

        def generate(codes: Tensor, noise_seeds: Indices | None = None) -> Tensor:
            return self.generate(codes @ matrix.T, noise_seeds)

        def encode(images: Tensor) -> Tensor:
            return self.encode(images) @ matrix

        model = wrap(
            generate,
            encode if self.can_encode else None,
            matrix.shape[1],
            device=self.device,
            name=self.name,
            fit=self.fit,
        )
        model.rotation = rotation if self.rotation is None else self.rotation @ rotation
        model.typical_distance = self.typical_distance
        return model

    def masks(self, codes: Tensor) -> Tensor:
        """N×latent_dim×H×W ones, since any code may act anywhere."""
        size = self._image_shape[1:]
        return torch.ones((), device=codes.device).expand(len(codes), self.latent_dim, *size)

    @cached_property
    def _image_shape(self) -> tuple[int, ...]:
        """C×H×W, from a first trial of `generate` that also checks its range."""
        codes = self.prior_codes(_PROBES, seed=0)
        with torch.no_grad():
            images = self._images(codes, None)
            check_range(images)
            warn_if_unsteady("generate", images[:2], self._images(codes[:2], None))
        return tuple(images.shape[1:])

    def _images(self, codes: Tensor, noise_seeds: Indices | None) -> Tensor:
        if self._generate is None:
            raise ModelError("This model has no generator. Pass generate= to wherewhat.wrap.")
        seeds = None if noise_seeds is None else torch.as_tensor(noise_seeds).tolist()
        extra = {"noise_seeds": seeds} if self._takes_seeds else {}
        images = self._call("generate", self._generate, codes, extra)
        check_layout(images, len(codes))
        return images

    def _codes(self, images: Tensor) -> Tensor:
        if self._encode is None:
            raise ModelError("This model has no encoder. Pass encode= to wherewhat.wrap.")
        codes = self._call("encode", self._encode, images, {})
        if codes.shape != (len(images), self.latent_dim):
            raise ModelError(
                f"encode returned shape {shape_text(codes.shape)} for {len(images)} images; "
                f"with latent_dim={self.latent_dim} it must be {len(images)}×{self.latent_dim}."
            )
        return codes

    def _call(
        self, name: str, function: Callable[..., Any], batch: Tensor, extra: dict[str, Any]
    ) -> Tensor:
        try:
            # A copy, since the function may work in place.
            result = function(batch.to(self.device, torch.float32, copy=True), **extra)
        except WherewhatError:
            raise
        except Exception as error:
            cause = str(error).partition("\n")[0]
            raise ModelError(
                f"{name} failed on a tensor of shape {shape_text(batch.shape)} on {self.device} "
                f"({type(error).__name__}: {cause}). Check what wherewhat.wrap was told."
            ) from error
        return as_finite_tensor(name, result)


def _has_argument(function: Callable[..., Any], name: str) -> bool:
    target = function.forward if isinstance(function, torch.nn.Module) else function
    try:
        return name in inspect.signature(target).parameters
    except (TypeError, ValueError):  # Compiled functions have no signature.
        return False


def as_finite_tensor(name: str, result: object) -> Tensor:
    if isinstance(result, np.ndarray) and result.dtype.kind in "biuf":
        result = torch.from_numpy(result.astype(np.float32, order="C"))
    if not isinstance(result, Tensor):
        raise ModelError(
            f"{name} returned a {type(result).__name__}; it must return one tensor or array"
            + (" (of a VAE, the means)." if name == "encode" else ".")
        )
    if not result.isfinite().all():
        raise ModelError(f"{name} returned NaN or infinite values. They must be finite.")
    return result.float()


def check_layout(images: Tensor, count: int) -> None:
    if images.ndim != 4 or len(images) != count or images.shape[1] not in (1, 3):
        hint = ""
        if images.ndim == 3:
            hint = " Add the channel axis: images[:, None]."
        elif images.ndim == 4 and images.shape[3] in (1, 3):
            hint = " Put the channels first: images.permute(0, 3, 1, 2)."
        raise ModelError(
            f"generate returned shape {shape_text(images.shape)} for {count} codes; "
            f"it must be N×C×H×W with 1 or 3 channels.{hint}"
        )


def check_range(images: Tensor) -> None:
    """Refuse another convention, but let an unbounded generator overshoot a little."""
    low, high = float(images.min()), float(images.max())
    outside = float(((images < -0.1) | (images > 1.1)).float().mean())
    if low >= -0.5 and high <= 1.5 and outside <= 0.1:
        return
    if low >= 0 and high > 16:
        cure = "Divide by 255."
    elif low >= -1.5 and high <= 1.5:
        cure = "For [-1, 1], return (images + 1) / 2."
    else:
        cure = "For logits, return images.sigmoid(); for overshoot, images.clamp(0, 1)."
    raise ModelError(
        f"generate returned values from {low:.3g} to {high:.3g}; "
        f"images must be in the range [0, 1]. {cure}"
    )


def warn_if_unsteady(name: str, in_batch: Tensor, alone: Tensor) -> None:
    if in_batch.shape == alone.shape and not torch.allclose(in_batch, alone, rtol=0.01, atol=0.005):
        logger.warning(
            "%s gave two results for one input, which distorts the scores. "
            "Fix its noise, and put its networks in eval() mode.",
            name,
        )
