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
    """Measure and plot the rotation curve of `pair`, or else of every pair of active codes.

    Of more than 32 active codes, only the three strongest pairs are measured.
    With a pair, the figure also shows its grid of pictures at each `angle` (0° and 45° unless
    given). `out` is a PNG, SVG or PDF; by default rotation.png, or rotation-I-J.png for a pair,
    in the run folder.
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
