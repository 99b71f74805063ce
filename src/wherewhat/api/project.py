"""`project`: the codes of real pictures."""

from typing import Any

from wherewhat.api.outputs import output_path
from wherewhat.data.sources import source_files
from wherewhat.editing.inputs import listed, read_inputs, unstacked
from wherewhat.editing.projection import PULL, STEPS, CodeFinder, Projection, project_inputs
from wherewhat.editing.sheets import write_projection
from wherewhat.files import PathLike
from wherewhat.model.loading import as_generator
from wherewhat.protocols import CodeModel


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
    """Find the codes of each picture: `.codes`, the model's `.images` for them, `.error`, `.fit`.

    images: N×C×H×W in [0, 1] at the model's size, or files, folders, Pillow images or a Dataset.
    out: a .npy file for the codes, or a .png of each picture beside the model's drawing of it.
    steps: of gradient descent; 0 gives the encoder's codes as they are.
    pull: how strongly the codes are drawn towards the middle of the prior.
    distance: the perceptual distance; by default resnet18, or pixel without its weights.
    """
    model = as_generator(model, device)
    images, path = listed(images), None
    if out is not None:
        path = output_path(model, out, "codes.npy", (".npy", ".png"), force, source_files(images))
    inputs = unstacked(model, read_inputs(model, images))
    result = project_inputs(model, inputs, CodeFinder(model, steps, pull, distance))
    if path:
        write_projection(path, inputs, result)
    return result
