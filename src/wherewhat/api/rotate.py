"""`rotate`: the rotation experiment for one pair of codes or for all active pairs."""

from collections.abc import Sequence

from wherewhat.api.outputs import output_path
from wherewhat.errors import SettingsError
from wherewhat.files import PathLike
from wherewhat.metrics import rotation
from wherewhat.metrics.batches import require_seed
from wherewhat.model.loading import as_generator
from wherewhat.protocols import CodeModel
from wherewhat.visualization.rotation import Rotation, checked_angles, checked_pair, write_rotation


def rotate(
    model: CodeModel | PathLike,
    pair: str | Sequence[int | str] | None = None,
    *,
    out: PathLike | None = None,
    angle: float | Sequence[float] | None = None,
    distance: str = "resnet18",
    points: int = 14,
    step: int = 3,
    draws: int = 4,
    seed: int = 0,
    device: str = "auto",
    force: bool = False,
) -> Rotation:
    """Plot how the perceptual length of a grid over two codes changes as the grid is rotated.

    model: a model with a generator, or its run folder or file.
    pair: two codes, by number or name. By default every pair of active codes is measured, or the
        three strongest pairs of a `photos` model or of more than 32 active codes.
    out: a .png, .svg or .pdf; by default rotation.png, or rotation-I-J.png, in the run folder.
    angle: with a pair, the degrees at which its grid of pictures is shown; by default 0 and 45.
    points, step, draws: the grid's side, the degrees between rotations, and the random starts.

    The result has the `curves`, strongest pair first, and the figure's `path`.

    >>> rotate("runs/demo", (0, 1), step=15).curves[0].lowest_angle
    """
    rotation.check_sizes(points, step, draws)
    require_seed(seed)
    if pair is None and angle is not None:
        raise SettingsError("An angle draws the grid of one pair. Give that too: --pair I,J.")
    angles = checked_angles((0, 45) if angle is None else angle)
    model = as_generator(model, device)
    chosen = None if pair is None else checked_pair(model, pair)
    name = "rotation-{}-{}.png".format(*chosen) if chosen else "rotation.png"
    path = output_path(model, out, name, (".png", ".svg", ".pdf"), force)
    return write_rotation(
        model, path, chosen, angles, distance, seed, points=points, step=step, draws=draws
    )
