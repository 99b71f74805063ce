"""`browse`: one HTML page, of bounded size, of the user's own pictures as a model sees them."""

import base64
import hashlib
import json
import os
from collections.abc import Callable
from contextlib import suppress
from importlib import resources
from pathlib import Path
from typing import Any, Unpack

import numpy as np
import torch

from wherewhat.collection.lists import (
    AT_EACH_END,
    Collection,
    Entry,
    read_query,
    sample_rows,
    survey,
    title,
)
from wherewhat.data.dataset import Dataset
from wherewhat.data.for_model import given_or_training_data
from wherewhat.data.limits import format_bytes
from wherewhat.data.options import DataOptions, takes_data_options
from wherewhat.data.sources import source_files
from wherewhat.errors import DataError, require_seed
from wherewhat.files import PathLike, write_atomic
from wherewhat.metrics.change_map import change_maps
from wherewhat.metrics.many_codes import has_many_codes
from wherewhat.model.loading import as_encoder
from wherewhat.model.outputs import page_path
from wherewhat.privacy import without_folders
from wherewhat.progress import tracked
from wherewhat.protocols import CodeModel
from wherewhat.sizes import height_width
from wherewhat.visualization import inline, tiles
from wherewhat.visualization.changes import stored_places
from wherewhat.visualization.templating import load_template

MOST_BYTES = 18_000_000
MOST_CODES = 256
MOST_LABELS = 100
_MOST_GROUPS, _MOST_IN_A_GROUP = 300, 8
_MOST_UNUSABLE = 300
_MOST_NAMED = 1_000  # in a list of names without pictures
_FOR_A_RARE_VALUE, _FOR_RARE_VALUES = 3, 1_000
_LONGEST_VALUE = 60
_THUMBNAIL_SIDES = (128, 96, 64, 48, 32, 16)
_TRIAL_THUMBNAILS = 50
_BATCH = 50
_MAP_DRAWS, _MAP_SIDE = 4, 48
_LEVELS = 2**16 - 1
# Joined in this order, into one module.
_SCRIPTS = ("content", "marks", "figures", "galleries", "colours", "scatter", "main")


@takes_data_options
def browse(
    model: CodeModel | PathLike,
    data: Any = None,
    *,
    out: PathLike | None = None,
    like: PathLike | None = None,
    page: bool = True,
    seed: int = 0,
    device: str = "auto",
    force: bool = False,
    **options: Unpack[DataOptions],
) -> Collection:
    """Sort real pictures by each control, find those to weed out, and write a page of them.

    model: a model with an encoder, or its run folder or file.
    data: the pictures; by default the training data. It takes the options of `open_dataset`.
    out: the page; by default browse.html in the run folder, or like-NAME.html with `like`.
    like: a picture file, or a path inside the data, to find the most similar pictures to.
    page: if false, nothing is written.
    seed: chooses the sample that the page holds of a large collection. All pictures are measured.

    The result has the lists (`similar`, `worst_fits`, `duplicates`, `blank`, `placeholders`,
    `blurred`, `skipped`, `along_codes`), and every picture's `codes` and `misfits`.

    >>> found = browse("runs/shoes", "shoes", like="boot.jpg", page=False)
    >>> [picture["name"] for picture in found.similar[:3]]
    """
    require_seed(seed)
    model = as_encoder(model, device, "Browsing")
    inputs = source_files(data, options.get("labels"), like)
    name = "browse.html" if like is None else f"like-{Path(like).stem[:50]}.html"
    path = page_path(model, out, page, name, force, inputs)
    if (pictures := given_or_training_data(model, data, **options)) is None:
        raise DataError("There are no pictures to browse. Name them: wherewhat browse MODEL DATA.")
    query = None if like is None else read_query(like, pictures)
    found = survey(model, pictures, path, seed, query)
    if path:
        # A file name that is not valid Unicode must not stop the page.
        write_atomic(path, render_collection(model, found, seed).encode(errors="replace"))
    return found


def render_collection(model: CodeModel, found: Collection, seed: int) -> str:
    """The HTML. `seed` chooses the sample that it holds beside the listed pictures."""
    pictures = found.pictures
    shown = min(len(found.along_codes), MOST_CODES)
    strips = [_rows(code["pictures"]) for code in found.along_codes[:shown]]
    worst, similar = _rows(found.worst_fits), _rows(found.similar)
    groups = [
        sorted(group, key=lambda copy: not copy["keep"])
        for group in found.duplicates[:_MOST_GROUPS]
    ]
    unusable = {"blank": found.blank, "placeholders": found.placeholders, "blurred": found.blurred}
    sample = sample_rows(len(pictures), seed)
    listed = [
        *(_rows(group[:_MOST_IN_A_GROUP]) for group in groups),
        *(_rows(entries[:_MOST_UNUSABLE]) for entries in unusable.values()),
        _with_rare_values(pictures, sample),
    ]
    rows = np.unique(np.concatenate([sample, *strips, worst, similar, *listed])).astype(int)
    public = _without_local_folders([*(pictures.names or ()), *pictures.manifest.skipped])

    def places(some: Any) -> list[int]:
        return np.searchsorted(rows, some).tolist()

    def listing(entries: list[Entry], notes: list[str], pictured: int) -> dict[str, Any]:
        """The first entries by their place, the next by their name, and the count of the rest."""
        named = slice(pictured, pictured + _MOST_NAMED)
        return {
            "pictured": list(zip(places(_rows(entries[:pictured])), notes, strict=False)),
            "named": [
                (public(title(entry)), note)
                for entry, note in zip(entries[named], notes[named], strict=True)
            ],
            "unlisted": len(entries[named.stop :]),
        }

    values = found.codes[rows, :shown]
    low, span = values.min(0), np.ptp(values, axis=0)
    levels = ((values - low) / np.where(span > 0, span, 1) * _LEVELS).round().astype("<u2")
    order, maps = _order_and_maps(model, pictures, sample, shown, seed)
    names = pictures.names
    # An error from a library may quote the file's whole path.
    reasons = [without_folders(file["reason"]) for file in found.skipped]
    content: dict[str, Any] = {
        "id": pictures.fingerprint,
        "names": [public(names[row]) if names else f"picture {row}" for row in rows],
        "sample": places(sample),
        "codes": [
            {
                "code": code,
                "title": tiles.code_title(model, code),
                "is_model_labelled": tiles.model_labelled_ends(model, code) is not None,
                "description": tiles.description_of(model, code) or "",
                "low": float(low[code]),
                "step": float(span[code]) / _LEVELS,
                "strip": places(strips[code]),
                "map": maps.get(code),
            }
            for code in order
        ],
        "levels": base64.b64encode(levels.T.tobytes()).decode(),
        "labels": _labels(pictures, rows),
        "misfits": None,
        "worst": [],
        "groups": [
            listing(group, _copy_notes(group, public), _MOST_IN_A_GROUP) for group in groups
        ],
        "identical": [
            public(title(copy))
            for group in groups
            for copy in group[: _MOST_IN_A_GROUP + _MOST_NAMED]
            if copy["identical_to"] is not None
        ],
        "unusable": {
            kind: listing(entries, [""] * len(entries), _MOST_UNUSABLE)
            for kind, entries in unusable.items()
        },
        "skipped": listing(found.skipped, reasons, 0),
        "like": None,
    }
    if found.misfits is not None:
        content["misfits"] = found.misfits[rows].astype(float).round(2).tolist()
        codes = torch.from_numpy(found.codes[worst])
        decoded = tiles.generate_tiles(model, codes, _THUMBNAIL_SIDES[0])
        reconstructions = inline.still_uris(decoded, lossy=True)
        content["worst"] = list(zip(places(worst), reconstructions, strict=True))
    if found.like:
        tile = tiles.as_tiles(found.like.image, _THUMBNAIL_SIDES[0])[0]
        content["like"] = {
            "name": found.like.name,
            "thumbnail": inline.still_uri(tile, lossy=True),
            "places": places(similar),
        }
    content["thumbnails"] = _thumbnails(pictures, rows, MOST_BYTES - len(_as_script(content)))
    static = resources.files("wherewhat.collection") / "static"
    script = "\n".join((static / f"{name}.js").read_text("utf-8") for name in _SCRIPTS)
    height, width = height_width(pictures.resolution)
    return load_template(__package__, "browse.html").render(
        title=Path(pictures.source).name if pictures.source else "Your pictures",
        found=found,
        content=_as_script(content),
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        held=len(rows),
        sampled=len(sample),
        shown_codes=shown,
        detail_count=model.latent_dim - model.control_count,
        shown_groups=len(groups),
        at_each_end=AT_EACH_END,
        has_maps=bool(maps),
        aspect=f"{width} / {height}",
    )


def _rows(entries: list[Entry]) -> list[int]:
    return [entry["index"] for entry in entries]


def _without_local_folders(names: list[str]) -> Callable[[str], str]:
    """Pictures given as a list of files are named by their whole paths, which are private."""
    folders = {Path(name).parent for name in names if Path(name).is_absolute()}
    shared = Path.home()
    with suppress(ValueError):  # there are none, or they lie on several drives
        shared = Path(os.path.commonpath(list(folders)))

    def public(name: str) -> str:
        if not Path(name).is_absolute():
            return name
        if Path.home().is_relative_to(shared):  # what is left could still name the user
            return "/".join(Path(name).parts[-2:]).removeprefix(f"{Path.home().name}/")
        return Path(name).relative_to(shared).as_posix()

    return public


def _with_rare_values(pictures: Dataset, sample: np.ndarray) -> list[int]:
    """A few rows for each label value that the sample lacks, so that it can be chosen."""
    if pictures.factors is None:
        return []
    rows: list[int] = []
    columns = pictures.factors.T[:MOST_LABELS]
    for classes in sorted(columns, key=np.max):  # labels with few values have the first claim
        lacking = np.setdiff1d(classes, [-1, *classes[sample]])
        each = min(_FOR_A_RARE_VALUE, (_FOR_RARE_VALUES - len(rows)) // max(len(lacking), 1))
        for value in lacking if each else ():
            rows += np.flatnonzero(classes == value)[:each].tolist()
    return rows


def _copy_notes(group: list[Entry], public: Callable[[str], str]) -> list[str]:
    titles = {copy["index"]: public(title(copy)) for copy in group}
    notes = []
    for copy in group:
        facts = []
        if copy["width"]:
            facts.append(f"{copy['width']}×{copy['height']}")
        if copy["bytes"]:
            facts.append(format_bytes(copy["bytes"]))
        if copy["identical_to"] is not None:
            facts.append(f"identical to {titles[copy['identical_to']]}")
        notes.append("\n".join(facts))
    return notes


def _as_script(content: dict[str, Any]) -> str:
    """JSON that no name can end or comment out."""
    return json.dumps(content, separators=(",", ":")).replace("<", "\\u003c")


def _order_and_maps(
    model: CodeModel, pictures: Dataset, sample: np.ndarray, shown: int, seed: int
) -> tuple[list[int], dict[int, str]]:
    """The codes that change most come first, unless the model has put them in order."""
    if not model.can_generate or model.control_count > MOST_CODES:
        return list(range(shown)), {}
    if (maps := stored_places(model)) is None:
        maps = change_maps(model, draws=_MAP_DRAWS if has_many_codes(model) else 16, seed=seed)
    maps = maps[:shown]
    is_ordered = has_many_codes(model) or model.photographic
    order = np.arange(shown) if is_ordered else np.argsort(-maps.mean((1, 2)))
    backdrop = tiles.as_tiles(pictures.images(sample[:_BATCH]), _MAP_SIDE).mean(0) / 255
    uris = [inline.heat_uri(one, backdrop, True, _MAP_SIDE) for one in maps]
    return order.tolist(), dict(enumerate(uris))


def _labels(pictures: Dataset, rows: np.ndarray) -> list[dict[str, Any]]:
    """Each label's words, and for each row the number of its word, or −1."""
    if pictures.factors is None:
        return []
    labels = []
    for column, name in enumerate((pictures.factor_names or [])[:MOST_LABELS]):
        classes = pictures.factors[rows, column]
        used = np.unique(classes[classes >= 0])
        words = pictures.factor_values[column] if pictures.factor_values else None
        labels.append(
            {
                "name": name,
                "values": [str(words[one] if words else one)[:_LONGEST_VALUE] for one in used],
                "of": np.where(classes < 0, -1, np.searchsorted(used, classes)).tolist(),
            }
        )
    return labels


def _thumbnails(pictures: Dataset, rows: np.ndarray, room: int) -> list[str]:
    """At the largest size at which they all fit into `room` bytes."""

    def uris(some: np.ndarray, side: int) -> list[str]:
        return inline.still_uris(tiles.as_tiles(pictures.images(some), side), lossy=True)

    trial = rows[:: -(-len(rows) // _TRIAL_THUMBNAILS)]
    for side in _THUMBNAIL_SIDES:
        is_last = side == _THUMBNAIL_SIDES[-1]
        if not is_last and np.mean([*map(len, uris(trial, side))]) * len(rows) > 0.9 * room:
            continue
        thumbnails: list[str] = []
        for start in tracked("thumbnails", range(0, len(rows), _BATCH)):
            thumbnails += uris(rows[start : start + _BATCH], side)
        if sum(map(len, thumbnails)) <= room:
            break
    return thumbnails
