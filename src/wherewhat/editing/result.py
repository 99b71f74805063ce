"""What `edit` returns."""

import tempfile
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from wherewhat import display
from wherewhat.data.fitting import Box
from wherewhat.editing.job import Edited, Job

_MOST_VALUES_IN_MEMORY = 2**26
_SHOWN = 6


@dataclass(frozen=True, repr=False)
class Edit:
    """The N pictures that this call edited. A grid, or several variants, have M columns."""

    codes: Tensor
    """N×d after the edit, or N×M×d."""
    images: Tensor
    """N×C×H×W or N×M×C×H×W: the subjects, at the model's size."""
    error: Tensor
    """N: the mean squared error of each picture's projection, before the edit."""
    names: list[str]
    paths: list[Path]
    """The results that were written."""
    fit: Tensor
    """N: how well the model reconstructs each picture, from 0 to 1."""
    boxes: list[Box]
    """N: where each subject is."""
    tilts: list[float]
    """N: the degrees by which each box is turned clockwise."""
    columns: list[str]
    """M titles, such as "smile=2"."""
    skipped: dict[str, str]
    """The pictures that could not be edited, each with the reason."""
    sheet: Path | None
    """The worst fits, before and after."""

    def __repr__(self) -> str:
        skipped = f", {len(self.skipped):,} skipped" if self.skipped else ""
        return f"<Edit of {len(self.names):,} pictures{skipped}; {len(self.paths):,} files written>"

    def _repr_html_(self) -> str:
        images = self.images.flatten(0, -4)[:_SHOWN]
        rows = zip(self.names[:_SHOWN], self.fit.tolist(), strict=False)
        captions = [
            f"{name} {title} (fit {fit:.2f})" for name, fit in rows for title in self.columns
        ]
        return display.block(
            display.heading(repr(self).strip("<>")),
            display.row(map(display.picture, images, captions)),
            display.table((), ([path] for path in self.paths), _SHOWN) if self.paths else None,
        )


def gathered(job: Job, results: Iterable[Edited]) -> Edit:
    """The tensors lie where the first picture does."""
    plan, to = job.plan, job.editor.to
    shape = (len(plan.targets), len(plan.titles))
    codes = torch.empty(*shape, job.editor.model.latent_dim)
    images = _room((*shape, to.channels, *to.size[::-1]))
    names, errors, fits, boxes, tilts, paths = [], [], [], [], [], []
    for row, edited in enumerate(results):
        codes[row], images[row] = edited.codes, edited.images
        names.append(edited.photo.given.label)
        errors.append(edited.photo.error)
        fits.append(edited.photo.fit)
        boxes.append(edited.photo.box)
        tilts.append(edited.photo.frame.tilt)
        paths += edited.paths
    part = (slice(len(names)), slice(None) if plan.grid or shape[1] > 1 else 0)
    device = getattr(plan.targets[0].source, "device", "cpu")
    return Edit(
        codes=codes[part].to(device),
        images=images[part].to(device),
        error=torch.tensor(errors, device=device),
        names=names,
        paths=[job.places.grid] if job.places.grid else paths,
        fit=torch.tensor(fits, device=device),
        boxes=boxes,
        tilts=tilts,
        columns=plan.titles,
        skipped=job.skipped,
        sheet=job.places.sheet,
    )


def _room(shape: tuple[int, ...]) -> Tensor:
    """A large catalogue's pictures are kept on disk."""
    if np.prod(shape) <= _MOST_VALUES_IN_MEMORY:
        return torch.empty(shape)
    with tempfile.TemporaryFile() as file:
        return torch.from_numpy(np.memmap(file, np.float32, "w+", shape=shape))
