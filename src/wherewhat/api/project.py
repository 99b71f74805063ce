"""`project`: the codes of real pictures."""

import logging
import math
from collections.abc import Sequence
from numbers import Real
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from wherewhat.api.pictures import as_generator, output_path
from wherewhat.editing.inputs import InputImage, preprocessing_of, read_inputs
from wherewhat.editing.projection import Projection, Projector, pixel_error
from wherewhat.errors import SettingsError
from wherewhat.features import preferred_distance
from wherewhat.files import PathLike, atomic_path, write_atomic
from wherewhat.metrics.batches import batch_for, require_count
from wherewhat.protocols import CodeModel
from wherewhat.reporting import sheets, tiles

logger = logging.getLogger(__name__)

STEPS = 100
PULL = 0.01


def project(
    model: CodeModel | PathLike,
    images: Any,
    *,
    out: PathLike | None = None,
    steps: int = STEPS,
    pull: float = PULL,
    distance: str | None = None,
    device: str = "auto",
    force: bool = False,
) -> Projection:
    """Find the codes of each picture: `.codes`, the model's `.images` for them, and `.error`.

    images: N×C×H×W in [0, 1] at the model's size, or files, folders, Pillow images or a Dataset.
    out: a .npy file for the codes, or a .png of each picture beside the model's drawing of it.
    steps: of gradient descent; 0 gives the encoder's codes as they are.
    pull: how strongly the codes are drawn towards the middle of the prior.
    distance: the perceptual distance; by default resnet18, or pixel without its weights.
    """
    model = as_generator(model, device)
    path = None if out is None else output_path(model, out, "codes.npy", (".npy", ".png"), force)
    inputs = read_inputs(model, images)
    result = project_inputs(model, inputs, steps, pull, distance)
    if path:
        _write(path, inputs, result)
    return result


def project_inputs(
    model: CodeModel, inputs: Sequence[InputImage], steps: int, pull: float, distance: str | None
) -> Projection:
    """Results lie where the first picture does. A seed's codes are known, and need no search."""
    require_count("steps", steps, 0, 100_000)
    if not (isinstance(pull, Real) and 0 <= pull < math.inf):
        raise SettingsError(f"pull must be a number, 0 or more, not {pull!r}.")
    if not inputs:
        raise SettingsError("No picture was given. Give at least one.")
    images = _stacked([given.image for given in inputs])
    batch_size = batch_for(max(images.shape[-2:]), model.device)
    codes = images.new_empty(len(images), model.latent_dim)
    unknown = []
    for row, given in enumerate(inputs):
        if given.codes is None:
            unknown.append(row)
        else:
            codes[row] = given.codes
    if unknown:
        measure = preferred_distance(distance or (None if steps else "pixel"), model.device)
        projector = Projector(model, measure, float(pull), batch_size)
        codes[unknown] = projector(images[unknown], int(steps))
    drawn = drawings(model, codes)
    return Projection(codes, drawn, pixel_error(drawn, images), [s.label for s in inputs])


@torch.no_grad()
def drawings(model: CodeModel, codes: Tensor) -> Tensor:
    """...×C×H×W for ...×d codes."""
    batches = codes.flatten(0, -2).split(
        batch_for(preprocessing_of(model).resolution, model.device)
    )
    return torch.cat([model.generate(batch) for batch in batches]).unflatten(0, codes.shape[:-1])


def _stacked(images: Sequence[Tensor]) -> Tensor:
    return torch.stack([image.to(images[0].device) for image in images])


def _write(path: Path, inputs: Sequence[InputImage], result: Projection) -> None:
    if path.suffix.lower() == ".npy":
        with atomic_path(path) as partial, partial.open("wb") as file:
            np.save(file, result.codes.numpy(force=True))
        return
    originals = tiles.as_tiles(_stacked([given.image for given in inputs]))
    rows = np.stack([originals, tiles.as_tiles(result.images)], axis=1)
    page = sheets.sheet(
        rows,
        sheets.readable_scale(rows),
        row_labels=[given.stem for given in inputs],
        column_labels=["original", "projected"],
    )
    write_atomic(path, sheets.still_bytes(page))
