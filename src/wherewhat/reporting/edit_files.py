"""Where edited pictures go, and their files."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from PIL import Image

from wherewhat.data import Preprocessing
from wherewhat.data.decoding import read_original
from wherewhat.editing.detail import apply_change
from wherewhat.editing.edit import EditedImages, EditPlan
from wherewhat.editing.inputs import InputImage
from wherewhat.editing.names import entries
from wherewhat.editing.projection import Projection
from wherewhat.errors import SettingsError
from wherewhat.files import atomic_path, refuse_overwrite, write_array
from wherewhat.reporting import sheets, tiles

_FORMATS = {".png": "png", ".jpg": "jpeg", ".jpeg": "jpeg"}
_LONGEST_STEM_BYTES = 180
_CORNER_GREY = 100


def edit_paths(out: Path, targets: Sequence[InputImage], grid: bool, force: bool) -> list[Path]:
    """The file for the grid, or one for each target, checked before any work."""
    out = out.expanduser()
    if out.suffix.lower() in _FORMATS and not out.is_dir():
        if len(targets) > 1 and not grid:
            raise SettingsError(
                f"{len(targets)} pictures do not fit in {out}. Give a folder, or add --grid."
            )
        paths = [out]
    elif out.is_file() or (out.suffix[1:].isalpha() and not out.is_dir()):
        raise SettingsError(f"Cannot write {out}. Give a folder, or a .png or .jpg file.")
    else:
        paths = [out / name for name in (["grid.png"] if grid else _file_names(targets))]
    for path in paths:
        refuse_overwrite(path, force)
    return paths


def write_projection(path: Path, inputs: Sequence[InputImage], result: Projection) -> None:
    """The codes as a .npy file, or each picture beside the model's drawing of it."""
    if path.suffix.lower() == ".npy":
        write_array(path, result.codes.numpy(force=True))
        return
    originals = tiles.as_tiles(torch.stack([given.image.cpu() for given in inputs]))
    rows = np.stack([originals, tiles.as_tiles(result.images)], axis=1)
    _save_sheet(path, list(rows), [given.stem for given in inputs], ["original", "projected"])


def write_edits(
    paths: Sequence[Path], plan: EditPlan, drawn: EditedImages, to: Preprocessing
) -> None:
    if plan.grid:
        _write_grid(paths[0], plan, drawn)
        return
    for row, (path, target) in enumerate(zip(paths, plan.targets, strict=True)):
        if plan.keep_detail and target.file:
            original = read_original(target.file, to.background)
            _save(path, apply_change(original, drawn.changes[row, 0].numpy(force=True), to))
        else:
            _save(path, sheets.as_image(tiles.as_tiles(drawn.images[row])[0]))


def _write_grid(path: Path, plan: EditPlan, edited: EditedImages) -> None:
    """A row for each target: its original, its projection, then the N×M results.

    The sources head their columns, under the names of what is taken from them.
    """
    targets, sources = plan.targets, plan.sources
    titles = [", ".join(entries(selection)) for selection in plan.takes]
    rows = [
        tiles.as_tiles(torch.stack([target.image.cpu(), drawn.cpu(), *row.cpu()]))
        for target, drawn, row in zip(targets, edited.projected, edited.images, strict=True)
    ]
    labels = [target.stem for target in targets]
    if sources:
        heads = tiles.as_tiles(torch.stack([source.image.cpu() for source in sources]))
        rows.insert(0, np.concatenate([np.full_like(rows[0][:2], _CORNER_GREY), heads]))
        labels.insert(0, "source")
    _save_sheet(path, rows, labels, ["original", "projected", *(titles or ["edited"])])


def _save_sheet(path: Path, rows: list[np.ndarray], labels: list[str], columns: list[str]) -> None:
    scale = sheets.readable_scale(rows[0])
    _save(path, sheets.sheet(rows, scale, row_labels=labels, column_labels=columns))


def _file_names(targets: Sequence[InputImage]) -> list[str]:
    """STEM-edited.png, numbered where two would meet, also on a disk that ignores case."""
    names: dict[str, str] = {}
    for target in targets:
        stem = target.stem.encode()[:_LONGEST_STEM_BYTES].decode(errors="ignore")
        name, number = f"{stem}-edited.png", 1
        while name.casefold() in names:
            number += 1
            name = f"{stem}-edited-{number}.png"
        names[name.casefold()] = name
    return list(names.values())


def _save(path: Path, picture: Image.Image) -> None:
    # The pixels are sRGB by now, and opaque, whatever the original said of itself.
    picture.info.clear()
    with atomic_path(path) as partial:
        picture.save(partial, _FORMATS[path.suffix.lower()], quality=95)
