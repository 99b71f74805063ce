"""`sample` and `traverse`: a model's pictures as PNG or GIF files."""

import logging
import math
from pathlib import Path

import numpy as np
import torch

from wherewhat.display import shown_path
from wherewhat.errors import SettingsError, require_count, require_seed
from wherewhat.files import PathLike, write_atomic
from wherewhat.metrics.many_codes import leading_codes
from wherewhat.model.loading import as_generator
from wherewhat.model.names import Selection, resolve_codes
from wherewhat.model.outputs import output_path
from wherewhat.protocols import CodeModel
from wherewhat.visualization import sheets, tiles

logger = logging.getLogger(__name__)

_WALK_FRAMES = 48
_MOST_TILES = 50_000
_MOST_PIXELS = 300_000_000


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
    require_count("count", count, 1, 10_000)
    require_seed(seed)
    moving = path.suffix.lower() == ".gif"
    scale = _checked_scale(model, scale, count * (_WALK_FRAMES if moving else 1))
    columns = math.ceil(math.sqrt(count))
    if moving:
        walk = tiles.generate_tiles(model, tiles.walk_codes(model, count, _WALK_FRAMES, seed))
        frames = [sheets.sheet(sheets.in_rows(frame, columns), scale) for frame in walk]
        write_atomic(path, sheets.animation_bytes(frames, seconds=4))
    else:
        rows = sheets.in_rows(tiles.sample_tiles(model, count, seed), columns)
        write_atomic(path, sheets.image_bytes(sheets.sheet(rows, scale)))
    return shown_path(path)


def traverse(
    model: CodeModel | PathLike,
    *,
    out: PathLike | None = None,
    codes: Selection | None = None,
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
    moving = path.suffix.lower() == ".gif"
    if codes is not None:
        chosen = resolve_codes(model, codes)
    else:
        # Only in a model of photographs are the first codes known to matter most.
        chosen = leading_codes(model) if model.photographic else list(range(model.control_count))
    if codes is None and len(chosen) < model.latent_dim:
        logger.info(
            "Showing the first %d of %d codes; --codes chooses others.",
            len(chosen),
            model.latent_dim,
        )
    if steps is None:
        steps = 25 if moving else 9
    require_count("count", count, 1, 10_000)
    require_seed(seed)
    require_count("steps", steps, 2, 1_000)
    if not 0 < limit <= 100:
        raise SettingsError(f"limit must be above 0 and at most 100, not {limit}.")
    scale = _checked_scale(model, scale, len(chosen) * count * steps)
    starts = tiles.typical_codes(model, count, seed)
    moved = tiles.generate_tiles(model, tiles.traversal_codes(starts, chosen, steps, limit))
    labels = [tiles.code_label(model, code) for code in chosen]
    if moving:
        frames = [sheets.sheet(rows, scale, column_labels=labels) for rows in moved.swapaxes(0, 2)]
        write_atomic(path, sheets.animation_bytes(sheets.there_and_back(frames), seconds=3))
    else:
        page = sheets.sheet(
            np.concatenate(moved),
            scale,
            row_labels=[label for label in labels for _ in range(count)],
            column_labels=[f"{value:z.3g}" for value in np.linspace(-limit, limit, steps).round(9)],
        )
        write_atomic(path, sheets.image_bytes(page))
    return shown_path(path)


def write_progress_pictures(model: CodeModel, folder: PathLike, stem: str) -> None:
    """Write STEM-samples.png and STEM-traversal.png, always from the same codes."""
    samples = tiles.sample_tiles(model, 32, seed=0, largest=128)
    codes = leading_codes(model)
    start = tiles.typical_codes(model, 1, seed=0)
    paths = tiles.traversal_codes(start, codes, steps=7, limit=tiles.shown_limit(model))
    strips = tiles.generate_tiles(model, paths[:, 0], largest=128)
    labels = [tiles.code_label(model, code) for code in codes]
    pages = {
        "samples": sheets.sheet(sheets.in_rows(samples, 8)),
        "traversal": sheets.sheet(strips, row_labels=labels),
    }
    for name, page in pages.items():
        write_atomic(Path(folder) / f"{stem}-{name}.png", sheets.image_bytes(page))


def _checked_scale(model: CodeModel, scale: int | None, count: int) -> int:
    """The enlargement to use, once sure that `count` such tiles fit in memory."""
    tile = tiles.generate_tiles(model, torch.zeros(model.latent_dim))
    if scale is None:
        scale = sheets.readable_scale(tile)
    require_count("scale", scale, 1, 64)
    height, width = (side * scale for side in tile.shape[:2])
    most = min(_MOST_TILES, _MOST_PIXELS // (height * width))
    if count > most:
        raise SettingsError(
            f"That takes {count:,} pictures of {width}×{height} px, and one file holds {most:,}. "
            "Ask for fewer, or for a smaller scale."
        )
    return scale
