"""What `browse` finds: pictures along each control, similar ones, and those to weed out."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from torch import Tensor
from torch.nn import functional

from wherewhat import display
from wherewhat.collection.copies import describe_copies
from wherewhat.collection.duplicates import near_duplicates
from wherewhat.collection.quality import unusable_pictures
from wherewhat.data.dataset import Dataset
from wherewhat.data.readers.pages import load_pictures
from wherewhat.errors import DataError, ModelError
from wherewhat.files import PathLike
from wherewhat.metrics.batches import batch_for, measuring, require_finite, slices
from wherewhat.metrics.labelled import unusable_code
from wherewhat.progress import progress_bar
from wherewhat.protocols import CodeModel
from wherewhat.sizes import height_width
from wherewhat.visualization import tiles
from wherewhat.visualization.examples import accelerated_for

FORMAT_VERSION = 1
WORST_FITS = 100
MOST_SIMILAR = 48
AT_EACH_END, BETWEEN_ENDS = 4, 8
# The pictures between the ends come from one sample, so that the codes share their thumbnails.
SAMPLE = 4_000
_IN_A_NOTEBOOK = 8

Entry = dict[str, Any]
"""A picture: its `index` in the data, its `name` (None in an array), and perhaps a figure."""

_CELLS = 8
# A cell that is nearly always perfect must not make a speck of dust the worst fit.
_FLOOR = 0.1


@dataclass(frozen=True)
class Query:
    """A picture to search with: 1×C×H×W, and its `row` if it was named as one of the data."""

    name: str
    image: Tensor
    row: int | None = None


@dataclass(frozen=True, repr=False, eq=False)
class Collection:
    path: Path | None
    """The page, if one was written."""
    pictures: Dataset
    codes: np.ndarray
    """N×d."""
    misfits: np.ndarray | None
    """N: the reconstruction error, where a typical picture has 1. None without a decoder."""
    along_codes: list[Entry]
    """For each control: `code`, `name`, `description`, and `pictures` by rising `value`."""
    worst_fits: list[Entry]
    """Each with its `misfit`, the worst first."""
    duplicates: list[list[Entry]]
    """Groups, in which each has `width`, `height`, `bytes`, `identical_to` and `keep`."""
    blank: list[Entry]
    placeholders: list[Entry]
    blurred: list[Entry]
    skipped: list[Entry]
    """The files that could not be read, each with its `name` and the `reason`."""
    like: Query | None
    similar: list[Entry]
    """The pictures nearest to `like`, each with its `distance`, the nearest first."""

    def __repr__(self) -> str:
        return f"<Collection of {self.summary()} Page: {self.path}>"

    def _repr_html_(self) -> str:
        def shown(entries: list[Entry]) -> display.Html:
            return display.row(
                display.picture(self.pictures.pixels([entry["index"]])[0], title(entry), 96)
                for entry in entries[:_IN_A_NOTEBOOK]
            )

        parts: list[object] = [self.summary()]
        if self.similar:
            parts += [display.heading("Most similar"), shown(self.similar)]
        if self.worst_fits:
            parts += [display.heading("Worst fits"), shown(self.worst_fits)]
        if self.duplicates:
            parts += [display.heading("Near-duplicates"), *map(shown, self.duplicates[:3])]
        return display.block(*parts, str(self.path or ""))

    def summary(self) -> str:
        """How many pictures there are, and how many are repeated, unusable or unreadable."""
        copies = sum(len(group) - 1 for group in self.duplicates)
        text = f"{len(self.codes):,} picture(s), of which {copies:,} repeat another."
        if unusable := len(self.blank) + len(self.placeholders) + len(self.blurred):
            text += f" {unusable:,} look blank, blurred or like a placeholder."
        if self.skipped:
            text += f" {len(self.skipped):,} file(s) could not be read."
        return text

    def to_dict(self) -> dict[str, Any]:
        """Plain data, as --json prints it."""
        return {
            "format_version": FORMAT_VERSION,
            "path": str(self.path) if self.path else None,
            "count": len(self.codes),
            "along_codes": self.along_codes,
            "worst_fits": self.worst_fits,
            "duplicates": self.duplicates,
            "blank": self.blank,
            "placeholders": self.placeholders,
            "blurred": self.blurred,
            "skipped": self.skipped,
            "similar": self.similar,
        }


def title(entry: Entry) -> str:
    return entry["name"] or f"picture {entry['index']}"


def sample_rows(count: int, seed: int) -> np.ndarray:
    return np.random.default_rng(seed).permutation(count)[:SAMPLE]


def read_query(like: PathLike, pictures: Dataset) -> Query:
    """A picture file, or else the picture of the data that has this name."""
    file, names = Path(like).expanduser(), pictures.names or []
    if file.is_file():
        return Query(file.name, load_pictures([file], pictures.preprocessing))
    if (name := file.as_posix()) in names:
        return Query(file.name, pictures.images([row := names.index(name)]), row)
    raise DataError(
        f"There is no picture {str(like)!r}. Give --like a picture file, or a path inside the data."
    )


def survey(
    model: CodeModel, pictures: Dataset, path: Path | None, seed: int, like: Query | None = None
) -> Collection:
    """Measure every picture. Each is encoded once."""
    reader = accelerated_for(model, pictures)
    codes, misfits = encode_and_fit(reader, pictures)
    controls = codes[:, : model.control_count]
    sample, names = sample_rows(len(pictures), seed), pictures.names

    def entry(row: int, **figures: float) -> Entry:
        rounded = {key: float(f"{value:.5g}") for key, value in figures.items()}
        return {"index": int(row), "name": names[row] if names else None, **rounded}

    along_codes = [
        {
            "code": code,
            "name": tiles.code_title(model, code) or None,
            "description": tiles.description_of(model, code),
            "pictures": [entry(row, value=values[row]) for row in _along(values, sample)],
        }
        for code, values in enumerate(controls.T)
    ]
    worst_fits = []
    if misfits is not None:
        worst = np.argsort(-misfits, kind="stable")[:WORST_FITS]
        worst_fits = [entry(row, misfit=misfits[row]) for row in worst]
    similar = []
    if like is not None:
        own = codes[like.row] if like.row is not None else _encode_one(reader, like.image)
        distances = np.linalg.norm(controls - own[: controls.shape[1]], axis=1)
        nearest = np.argsort(distances, kind="stable")[:MOST_SIMILAR]
        similar = [entry(row, distance=distances[row]) for row in nearest]
    groups = near_duplicates(pictures)
    unusable = unusable_pictures(pictures, groups)
    return Collection(
        path,
        pictures,
        codes,
        misfits,
        along_codes,
        worst_fits,
        duplicates=[
            [entry(row) | copy for row, copy in zip(group, copies, strict=True)]
            for group, copies in zip(groups, describe_copies(pictures, groups), strict=True)
        ],
        blank=list(map(entry, unusable["blank"])),
        placeholders=list(map(entry, unusable["placeholders"])),
        blurred=list(map(entry, unusable["blurred"])),
        skipped=[{"name": n, "reason": why} for n, why in pictures.manifest.skipped.items()],
        like=like,
        similar=similar,
    )


def _encode_one(model: CodeModel, image: Tensor) -> np.ndarray:
    with measuring():
        codes = model.encode(image)[0].numpy(force=True)
    if not np.isfinite(codes).all():
        raise ModelError("The encoder gives no finite codes for the picture given with --like.")
    return codes


def _along(values: np.ndarray, sample: np.ndarray) -> np.ndarray:
    """The lowest few rows, rows at even quantiles, and the highest few."""
    order = np.argsort(values, kind="stable")
    if len(order) <= 2 * AT_EACH_END + BETWEEN_ENDS:
        return order
    inner = order[AT_EACH_END:-AT_EACH_END]
    inner = inner[np.isin(inner, sample)]
    between = inner[((np.arange(BETWEEN_ENDS) + 0.5) * len(inner) / BETWEEN_ENDS).astype(int)]
    return np.concatenate([order[:AT_EACH_END], between, order[-AT_EACH_END:]])


def encode_and_fit(model: CodeModel, pictures: Dataset) -> tuple[np.ndarray, np.ndarray | None]:
    """N×d codes, and N misfits if the model has a trained generator."""
    can_reconstruct = tiles.has_trained_generator(model)
    size = height_width(pictures.resolution)
    cells = (min(size[0], _CELLS), min(size[1], _CELLS))
    codes = np.empty((len(pictures), model.latent_dim), np.float32)
    errors = np.empty((len(pictures), cells[0] * cells[1]), np.float32)
    with measuring(), progress_bar("encoding", len(pictures)) as bar:
        for part in slices(len(pictures), batch_for(max(size), model.device)):
            images = pictures.images(np.arange(part.start, part.stop))
            read = model.encode(images)
            codes[part] = read.numpy(force=True)
            if bad := unusable_code(codes[part]):
                raise ModelError(
                    f"The encoder gives {codes[part][bad]} for code {bad[1]} of picture "
                    f"{part.start + bad[0]}. Codes must be finite."
                )
            if can_reconstruct:
                squared = (require_finite(model.generate(read)) - images).square().mean(1)
                errors[part] = functional.adaptive_avg_pool2d(squared, cells).flatten(1).numpy()
            bar.advance(len(images))
    return codes, misfits(errors) if can_reconstruct else None


def misfits(errors: np.ndarray) -> np.ndarray:
    """From N×cells squared errors: each picture's mean error, where a typical picture has 1.

    Each cell counts against its own usual error. So a picture that is wrong where the others are
    easy, as in the background, ranks above one that only has a busy pattern in the usual place.
    """
    usual = errors.mean(0)
    relative = (errors / (usual + _FLOOR * usual.mean() + 1e-12)).mean(1)
    return relative / (np.median(relative) or relative.mean() or 1)
