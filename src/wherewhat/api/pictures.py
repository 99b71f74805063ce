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
    """Write pictures generated from random codes.

    model: a model with a generator, or its run folder or file.
    out: a .png sheet, or a .gif in which the pictures drift in a loop; by default samples.png in
        the run folder.
    count: how many pictures.
    scale: how often each pixel is repeated. By default small pictures are brought to 64 px.
    seed: chooses the codes.

    Returns the file's path. A notebook shows it as the picture.

    >>> sample("runs/demo", count=64, out="samples.png")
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
    """Write a traversal: each code moves from −limit to +limit in turn, and the others stay.

    model: a model with a generator, or its run folder or file.
    out: a .png with a row for each code and start, or a .gif with a column for each code and a
        row for each start; by default traversal.png in the run folder.
    codes: numbers or names. The default is all, or the first 12 of a `photos` model.
    count: how many random pictures to start from.
    steps: the pictures from one end to the other; by default 9 in a PNG and 25 in a GIF.
    scale: how often each pixel is repeated. By default small pictures are brought to 64 px.
    seed: chooses the starts.

    Returns the file's path. A notebook shows it as the picture.

    >>> traverse("runs/demo", codes=[0, 1], out="moves.gif")
    """
    model = as_generator(model, device)
    path = output_path(model, out, "traversal.png", (".png", ".gif"), force)
    write_traversal(model, path, codes, count, steps, limit, scale, seed)
    return shown_path(path)
