"""`sample` and `traverse`: a model's pictures as PNG or GIF."""

from collections.abc import Sequence
from pathlib import Path

from wherewhat.api.outputs import output_path
from wherewhat.display import shown_path
from wherewhat.files import PathLike
from wherewhat.model.loading import as_generator
from wherewhat.protocols import CodeModel
from wherewhat.visualization import tiles
from wherewhat.visualization.pictures import write_samples, write_traversal


def sample(
    model: CodeModel | PathLike,
    *,
    out: PathLike | None = None,
    count: int = 16,
    scale: int | None = None,
    seed: int = 0,
    device: str = "auto",
    force: bool = False,
) -> Path:
    """Write `count` random pictures as a PNG sheet, or as a GIF in which they drift in a loop.

    `out` defaults to samples.png in the run folder. `scale` repeats each pixel; by default small
    pictures are brought to 64 px.
    """
    model = as_generator(model, device)
    path = output_path(model, out, "samples.png", (".png", ".gif"), force)
    write_samples(model, path, count, scale, seed)
    return shown_path(path)


def traverse(
    model: CodeModel | PathLike,
    *,
    out: PathLike | None = None,
    codes: str | Sequence[int | str] | None = None,
    count: int = 1,
    steps: int | None = None,
    limit: float = tiles.SHOWN_LIMIT,
    scale: int | None = None,
    seed: int = 0,
    device: str = "auto",
    force: bool = False,
) -> Path:
    """Move each code from −limit to +limit in turn, starting from `count` random pictures.

    A PNG has a row for each code and start, with 9 steps. A GIF has a column for each code and a
    row for each start, with 25 steps. `codes` holds numbers or names; the default is all,
    or the first 12 of a `photos` model. `out` defaults to traversal.png in the run folder.
    """
    model = as_generator(model, device)
    path = output_path(model, out, "traversal.png", (".png", ".gif"), force)
    write_traversal(model, path, codes, count, steps, limit, scale, seed)
    return shown_path(path)
