"""A trained model: the EMA weights of its networks, and all that is needed to use them."""

import copy
from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import cast

import torch
from pydantic import ValidationError
from torch import Tensor, nn

from wherewhat.data.settings import Preprocessing
from wherewhat.devices import keep_freed_memory
from wherewhat.errors import ModelError
from wherewhat.files import PathLike, check_outputs
from wherewhat.model.arguments import checked_codes, checked_images, checked_seeds, shape_text
from wherewhat.model.file import MODEL_FORMAT, digest
from wherewhat.model.header import Header, UnregisteredError, weights_fit
from wherewhat.model.inheritance import back_up_names
from wherewhat.model.onnx_files import write_onnx
from wherewhat.model.provenance import DataSource, record_source, recorded_source
from wherewhat.model.view import model_view
from wherewhat.nets.architecture import (
    ControlEncoder,
    GaussianEncoder,
    GeneratorNetwork,
    gaussian_kl,
)
from wherewhat.nets.build import place, seeded_weights
from wherewhat.privacy import BUILT_IN_PREFIX
from wherewhat.protocols import CodeModel, Indices
from wherewhat.registry import HOW_TO_REGISTER
from wherewhat.sizes import height_width, pixel_count

MODEL_FILE_NAME = "model.safetensors"
CONFIG_FILE_NAME = "config.toml"

_FIXED_NOISE_SEED = 0
_PIXELS_PER_PASS = 2**18


class Model(CodeModel):
    """What `train` returns and `load` opens.

    Images are float tensors, N×C×H×W in [0, 1], and codes are N×d. A result lies on the device of
    the argument, and does not depend on what else is in the batch. The attributes are described in
    `wherewhat.protocols.CodeModel`.

    >>> model = wherewhat.load("runs/demo")
    >>> codes = model.encode(images)
    >>> codes[:, 0] += 1
    >>> edited = model.generate(codes)
    """

    can_save = True
    resolution: int | str
    channels: int
    preprocessing: Preprocessing

    def __init__(
        self,
        header: Header,
        weights: Mapping[str, Tensor],
        device: torch.device | str = "cpu",
        path: Path | None = None,
        source: DataSource | None = None,
    ) -> None:
        self._header, self.path, self.source = header, path, source
        self.code_names, self.code_ends = header.code_names, header.code_ends
        self.controls = header.controls
        self.device = torch.device(device)
        with seeded_weights(0):
            networks = header.architecture.build()
        networks.load_state_dict(weights)
        self.networks: nn.ModuleDict = place(networks, self.device).requires_grad_(False).eval()
        generator = self._generator = cast(GeneratorNetwork, networks["generator"])
        self.rotation = None if header.rotation is None else torch.tensor(header.rotation)
        # A rotated code acts through several layers, so no single mask is its own.
        masked = generator.has_mask if self.rotation is None else [False] * self.rotation.shape[1]
        self.has_mask, self.latent_dim = torch.tensor(masked), len(masked)
        self.prior = header.architecture.prior
        self.photographic = header.architecture.photographic
        self.resolution = header.architecture.resolution
        self.channels = header.architecture.channels
        self._image_shape = (self.channels, *height_width(self.resolution))
        self.preprocessing, self.fit = header.preprocessing, header.preprocessing.fit
        self.can_generate, self.can_encode = True, "recognizer" in networks
        self.typical_distance = header.typical_distance
        self.provenance = header.provenance
        self._fixed_noise = self._seeded_noise([_FIXED_NOISE_SEED])
        rotation = None if self.rotation is None else self.rotation.to(self.device)
        self.generator_pass = GeneratorPass(networks["generator"], rotation, self._fixed_noise)
        self.encoder_pass = (
            EncoderPass(networks["recognizer"], rotation) if self.can_encode else None
        )
        self.control_count = self.latent_dim
        self._control_encoder: ControlEncoder | None = None
        if rotation is None:  # Rotated codes mix the controls with each other and with the detail.
            self.control_count = header.architecture.control_count
            if self.can_encode and isinstance(encoder := networks["recognizer"], ControlEncoder):
                self._control_encoder = encoder
        elif rotation.shape[0] == rotation.shape[1]:
            count = header.architecture.control_count
            if not rotation[:count, count:].any():  # Only among themselves, as `align` turns them.
                self.control_count = count
        self.aids = header.architecture.editing_aids(networks) if rotation is None else None

    def __repr__(self) -> str:
        return (
            f"<Model of {self.latent_dim} codes, {shape_text(self._image_shape)}, on {self.device}>"
        )

    def _repr_html_(self) -> str:
        return model_view(self)

    @property
    def run_folder(self) -> Path | None:  # type: ignore[override]
        """The run that this model is the result of, if its file still lies there."""
        if self.path and self.path.name == MODEL_FILE_NAME:
            folder = self.path.parent
            return folder if (folder / CONFIG_FILE_NAME).is_file() else None
        return None

    @property
    def header(self) -> Header:
        """What its file says beside the weights, with the names that the model has now."""
        names = {
            "code_names": {name: list(codes) for name, codes in self.code_names.items()},
            "code_ends": dict(self.code_ends),
            "controls": dict(self.controls),
        }
        return self._header.model_copy(update=names)

    @cached_property
    def fingerprint(self) -> str:  # type: ignore[override]
        """A hash of the weights and the rotation. Naming codes does not change it."""
        rotation = {} if self.rotation is None else {"rotation": self.rotation}
        return digest(self.networks.state_dict() | rotation)[:32]

    def generate(self, codes: Tensor, noise_seeds: Indices | None = None) -> Tensor:
        """Decode codes into images.

        codes: N×latent_dim.
        noise_seeds: N integers, which seed each image's noise inputs. By default all images get
            one fixed noise, so that they differ only by their codes.

        Returns N×C×H×W in [0, 1].

        >>> samples = model.generate(torch.randn(8, model.latent_dim))
        """
        codes = checked_codes(codes, self.latent_dim)
        seeds = None if noise_seeds is None else checked_seeds(noise_seeds, len(codes))
        images = [codes.new_empty(0, *self._image_shape)]
        for rows in self._passes(len(codes)):
            noise = None if seeds is None else self._seeded_noise(seeds[rows])
            images.append(self.generator_pass(codes[rows].to(self.device), noise).to(codes.device))
        return torch.cat(images).contiguous()

    def encode(self, images: Tensor) -> Tensor:
        """Encode images into codes. A VAE gives the means of its posterior.

        images: N×C×H×W in [0, 1], at the model's size, as `open_dataset(...).images` gives them.

        Returns N×latent_dim. The first `control_count` columns are the controls.

        >>> controls = model.encode(images)[:, : model.control_count]
        """
        if self.encoder_pass is None:
            raise ModelError("This model has no encoder: its method trains none.")
        images = checked_images(images, self.channels, self.resolution)
        codes = [images.new_empty(0, self.latent_dim)]
        for rows in self._passes(len(images)):
            codes.append(self.encoder_pass(images[rows].to(self.device)).to(images.device))
        return torch.cat(codes)

    def attribution(self, images: Tensor) -> Tensor:
        """Where each picture shows each control.

        images: N×C×H×W in [0, 1].

        Returns N×control_count×H×W. A map is signed, and its mean is the control's value, so it is
        high where the picture raises the control and low where it lowers it.

        >>> maps = model.attribution(images)[:, 0]
        """
        images = checked_images(images, self.channels, self.resolution)
        if self._control_encoder is None:
            return super().attribution(images)
        maps = [images.new_empty(0, self.control_count, *self._image_shape[1:])]
        for rows in self._passes(len(images)):
            found = self._control_encoder.attribution(images[rows].to(self.device) * 2 - 1)
            maps.append(found.to(images.device))
        return torch.cat(maps)

    @cached_property
    def descriptions(self) -> Sequence[str]:  # type: ignore[override]
        """For each control of a `photos` model, where it acts and what it changes. Else empty."""
        return self._control_encoder.descriptions() if self._control_encoder else ()

    def accelerated(self, examples: Tensor) -> "Model":
        """The model to encode many pictures with.

        examples: a few dozen pictures like those to come, N×C×H×W in [0, 1].

        On an x86 CPU, a `photos` model returns a copy that runs its backbone in 8-bit integers,
        whose controls differ slightly. Any other model returns itself.

        >>> codes = model.accelerated(images[:32]).encode(images)
        """
        keep_freed_memory()
        if self._control_encoder is None:
            return self
        examples = checked_images(examples, self.channels, self.resolution).to(self.device)
        fast = copy.copy(self)
        encoder = self._control_encoder.accelerated(examples * 2 - 1)
        fast.encoder_pass = EncoderPass(encoder, None)
        fast._control_encoder = cast(ControlEncoder, encoder)
        return fast

    def posterior_kl(self, images: Tensor) -> Tensor | None:
        """How much information each code of a VAE carries.

        images: N×C×H×W in [0, 1].

        Returns N×latent_dim KL divergences from the prior, in nats; or None if the encoder has no
        posterior.

        >>> active = model.posterior_kl(images).mean(0) > 0.01
        """
        encoder = self.networks["recognizer"] if self.can_encode else None
        if not isinstance(encoder, GaussianEncoder):
            return None
        images = checked_images(images, self.channels, self.resolution)
        passes = (images[rows].to(self.device) * 2 - 1 for rows in self._passes(len(images)))
        parts = zip(*map(encoder.posterior, passes), strict=True)
        mean, log_variance = (torch.cat(part).to(images.device) for part in parts)
        if self.rotation is not None:
            rotation = self.rotation.to(images.device)
            mean, log_variance = mean @ rotation, (log_variance.exp() @ rotation.square()).log()
        return gaussian_kl(mean, log_variance)

    def masks(self, codes: Tensor) -> Tensor:
        """Where in the image each code may act.

        codes: N×latent_dim. A learned mask can move with the other codes.

        Returns N×latent_dim×H×W in [0, 1], with ones for each code where `has_mask` is false.

        >>> masks = model.masks(torch.zeros(1, model.latent_dim))[0]
        """
        codes = checked_codes(codes, self.latent_dim)
        masks = codes.new_ones(len(codes), self.latent_dim, *self._image_shape[1:])
        for rows in self._passes(len(codes)) if self.has_mask.any() else ():
            found = self._generator.masks(codes[rows].to(self.device), self._fixed_noise)
            masks[rows, self.has_mask] = found.to(masks)[:, self.has_mask].clamp(0, 1)
        return masks

    def rotated(self, rotation: Tensor, record: Mapping[str, str | int]) -> "Model":
        """A new model, G(R·c) and Rᵀ·Q(x), without names. Its `rotation` counts earlier ones in."""
        whole = rotation if self.rotation is None else self.rotation @ rotation
        provenance = self.provenance.model_copy(update={"alignment": dict(record)})
        changes = {"rotation": whole.tolist(), "provenance": provenance}
        changes |= {"code_names": {}, "code_ends": {}, "controls": {}}
        header = Header.model_validate(dict(self.header) | changes)
        return Model(header, self.networks.state_dict(), self.device, source=self.source)

    def save_onnx(self, generator: Path, encoder: Path | None) -> None:
        """Write `generate` with its fixed noise, and `encode`, as ONNX files."""
        write_onnx(Model(self.header, self.networks.state_dict(), "cpu"), generator, encoder)

    def save(self, path: PathLike, *, force: bool = False) -> None:
        """Write a file that stands alone and holds no local path.

        path: the file. In a run folder, the folder records where the training data is.
        force: replace a file other than the model's own. If that has names or taught controls
            that this model lacks, it is kept beside it as named-at-N-kimg.safetensors.

        >>> wherewhat.load("runs/demo").save("shared.safetensors")
        """
        file, header = Path(path), self.header.model_dump(mode="json")
        is_own = file.resolve() == self.path and self._is_stored_in(file)
        check_outputs([file], force=force or is_own)
        if not is_own and file.is_file():
            back_up_names(file, header)
        is_in_run = (file.parent / CONFIG_FILE_NAME).is_file()
        if self.source and is_in_run and not recorded_source(file.parent, self.provenance):
            record_source(file.parent, self.provenance, self.source)
        MODEL_FORMAT.write(file, self.networks.state_dict(), header)

    def _is_stored_in(self, file: Path) -> bool:
        """Training may have gone on since the model was loaded, or another file taken its place."""
        try:
            return read_model(file).fingerprint == self.fingerprint
        except (ModelError, OSError):
            return False

    def _passes(self, count: int) -> list[slice]:
        size = max(_PIXELS_PER_PASS // pixel_count(self.resolution), 1)
        return [slice(start, start + size) for start in range(0, count, size)]

    def _seeded_noise(self, seeds: Sequence[int]) -> list[Tensor]:
        """Drawn on the CPU, so that a seed means the same picture on every device."""
        shapes = self._generator.noise_shapes
        sources = [torch.Generator().manual_seed(seed) for seed in seeds] if shapes else []
        return [
            torch.stack([torch.randn(shape, generator=g) for g in sources]).to(self.device)
            for shape in shapes
        ]


def read_model(path: Path, device: torch.device | str = "cpu") -> Model:
    weights, fields = MODEL_FORMAT.read(path)
    try:
        source = DataSource.model_validate(fields.pop("source")) if "source" in fields else None
        header = Header.model_validate(fields)
    except UnregisteredError as error:
        method = fields.get("provenance", {}).get("method") or error.args[0]
        raise ModelError(
            f"{path} was trained with the method {method!r}, which is not registered. "
            f"{HOW_TO_REGISTER} If it is a built-in one, upgrade wherewhat."
        ) from None
    except ValidationError as error:
        raise MODEL_FORMAT.damaged(path, "its description is not valid") from error
    if not weights_fit(header.architecture, weights):
        raise MODEL_FORMAT.damaged(path, "its weights do not fit its architecture")
    file, provenance = path.resolve(), header.provenance
    source = recorded_source(file.parent, provenance) or source
    if source is None and provenance.data and provenance.data.startswith(BUILT_IN_PREFIX):
        source = DataSource(data=provenance.data, read_options=provenance.read_options)
    return Model(header, weights, device, file, source)


class GeneratorPass(nn.Module):
    """G(R·c) in [0, 1]. Without a noise of its own, every row gets the fixed one.

    Neither this nor `EncoderPass` checks or branches on its batch, so that both can be exported.
    """

    def __init__(
        self, generator: nn.Module, rotation: Tensor | None, fixed_noise: Sequence[Tensor]
    ) -> None:
        super().__init__()
        self.generator, self.rotation, self.fixed_noise = generator, rotation, fixed_noise

    def forward(self, codes: Tensor, noise: Sequence[Tensor] | None = None) -> Tensor:
        if self.rotation is not None:
            codes = codes @ self.rotation.T
        raw = self.generator(codes, self.fixed_noise if noise is None else noise)
        return (raw / 2 + 0.5).clamp(0, 1)


class EncoderPass(nn.Module):
    """Rᵀ·Q(x), for x in [0, 1]."""

    def __init__(self, recognizer: nn.Module, rotation: Tensor | None) -> None:
        super().__init__()
        self.recognizer, self.rotation = recognizer, rotation

    def forward(self, images: Tensor) -> Tensor:
        codes = self.recognizer(images * 2 - 1)
        return codes if self.rotation is None else codes @ self.rotation
