"""`rotate`: the rotation experiment, for one pair of codes or for all active pairs."""

import logging
import math
from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Real
from pathlib import Path
from typing import Any

from PIL import Image

from wherewhat import display
from wherewhat.errors import ModelError, SettingsError, require_seed
from wherewhat.features import Distance, load_distance
from wherewhat.files import PathLike, write_atomic
from wherewhat.metrics import rotation
from wherewhat.metrics.base import distance_settings
from wherewhat.metrics.many_codes import MOST_SHOWN_ALIKE, has_many_codes
from wherewhat.metrics.tpl import traversal_length
from wherewhat.model.loading import as_generator
from wherewhat.model.names import resolve_codes
from wherewhat.model.outputs import output_path
from wherewhat.protocols import CodeModel
from wherewhat.visualization import figures, sheets, tiles

logger = logging.getLogger(__name__)

_MOST_GRIDS = 12
_GRID_POINTS = 7
_PAIRS_AMONG_MANY = 3


@dataclass(frozen=True, repr=False)
class Rotation:
    curves: list[rotation.RotationCurve]
    """Strongest pair first."""
    settings: dict[str, Any]
    path: Path
    """The figure."""

    def __repr__(self) -> str:
        return f"<Rotation of {len(self.curves)} pair(s), drawn in {self.path}>"

    def _repr_html_(self) -> str:
        is_shown = self.path.suffix.lower() != ".pdf" and self.path.is_file()
        return display.block(
            display.table(("pair", "verdict", "lowest at"), self.rows(), most=10),
            display.picture_file(self.path) if is_shown else None,
            str(self.path),
        )

    def rows(self) -> list[tuple[str, str, str]]:
        """Each curve's pair, verdict and lowest angle."""
        return [("{},{}".format(*c.pair), c.verdict, f"{c.lowest_angle}°") for c in self.curves]

    def to_dict(self) -> dict[str, Any]:
        """Plain data, as --json prints it."""
        curves = [
            {
                "pair": list(curve.pair),
                "minima": list(curve.minima),
                "lowest_angle": curve.lowest_angle,
                "angles": curve.angles.tolist(),
                "lengths": curve.lengths.tolist(),
            }
            for curve in self.curves
        ]
        return {
            "format_version": 1,
            "path": str(self.path),
            "settings": self.settings,
            "curves": curves,
        }


def _checked_angles(angle: float | Sequence[float]) -> list[float]:
    angles = list(angle) if isinstance(angle, Sequence) else [angle]
    if len(angles) > _MOST_GRIDS:
        raise SettingsError(f"One figure holds {_MOST_GRIDS} grids. Give fewer angles.")
    if not all(isinstance(entry, Real) and math.isfinite(entry) for entry in angles):
        raise SettingsError(f"An angle must be a number of degrees, such as 30, not {angle!r}.")
    return angles


def _checked_pair(model: CodeModel, pair: str | Sequence[int | str]) -> rotation.Pair:
    codes = resolve_codes(model, pair)
    if len(codes) != 2 or codes[0] == codes[1]:
        given = ",".join(map(str, codes))
        raise SettingsError(f"A pair is two different codes, such as 0,1, not {given}.")
    return codes[0], codes[1]


def _active_pairs(model: CodeModel, distance: Distance, seed: int) -> list[rotation.Pair]:
    many = has_many_codes(model) and model.photographic
    points, draws = (13, 2) if many else (50, 10)
    length = traversal_length(model, distance, points=points, draws=draws, seed=seed)
    pairs = rotation.strongest_pairs(length.per_code, length.active)
    if (many or length.active.sum() > MOST_SHOWN_ALIKE) and len(pairs) > _PAIRS_AMONG_MANY:
        logger.info(
            "Rotating the %d strongest of %d pairs; --pair chooses another.",
            _PAIRS_AMONG_MANY,
            len(pairs),
        )
        return pairs[:_PAIRS_AMONG_MANY]
    if pairs:
        return pairs
    cure = " To rotate a dead code anyway, pass --pair I,J." if model.latent_dim > 1 else ""
    raise ModelError(
        f"Rotation needs two active codes; this model has {length.active.sum()}.{cure}"
    )


def _grid(model: CodeModel, pair: rotation.Pair, degrees: float, seed: int) -> Image.Image:
    """The grid with its first axis running to the right, and its second upwards."""
    start = tiles.typical_codes(model, 1, seed)[0]
    codes = rotation.rotated_grid(start, pair, degrees, _GRID_POINTS, tiles.shown_limit(model))
    grid = tiles.generate_tiles(model, codes.transpose(0, 1).flip(0), largest=128)
    return sheets.sheet(grid)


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
    angles = _checked_angles((0, 45) if angle is None else angle)
    model = as_generator(model, device)
    chosen = None if pair is None else _checked_pair(model, pair)
    name = "rotation-{}-{}.png".format(*chosen) if chosen else "rotation.png"
    path = output_path(model, out, name, (".png", ".svg", ".pdf"), force)
    sizes = {"points": points, "step": step, "draws": draws}
    measure = load_distance(distance, model.device)
    pairs = [chosen] if chosen else _active_pairs(model, measure, seed)
    curves = rotation.rotation_curves(model, measure, pairs, seed=seed, **sizes)
    titles = [" and ".join(tiles.code_label(model, code) for code in two) for two in pairs]
    grids = {f"at {a:g}°": _grid(model, chosen, a, seed) for a in angles} if chosen else {}
    write_atomic(path, figures.rotation_file(curves, titles, grids, path.suffix[1:].lower()))
    settings = distance_settings(measure) | sizes | {"seed": seed, "prior": model.prior}
    return Rotation(curves, settings, display.shown_path(path))
