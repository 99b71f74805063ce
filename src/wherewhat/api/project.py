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
    """Find the codes whose decoded picture is nearest to each given one.

    model: a model, or the path of a run or a model file.
    images: N×C×H×W in [0, 1] at the model's size, or files, folders, Pillow images or a Dataset.
    out: a .npy file for the codes, or a .png of each picture beside its reconstruction.
    steps: of gradient descent; 0 gives the encoder's codes as they are. The controls of a `photos`
        model always stay as the encoder reads them.
    pull: the weight of the penalty on the codes' mean square.
    distance: the perceptual distance; by default resnet18, or pixel without its weights.
    force: replace `out`.

    Returns the N×d `.codes`, the reconstructions as `.images`, and each one's `.error` and `.fit`.

    >>> codes = wherewhat.project("runs/demo", "pictures/").codes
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
