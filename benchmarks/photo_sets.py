"""Three public sets of photographs: their splits, and what is measured on each.

DATA is a folder that holds them under the names below. docs/photos.md says where they come from.
"""

import csv
import io
import re
import zipfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from scipy.stats import spearmanr

import wherewhat
from wherewhat.metrics.tad import total_auroc_difference

SPLITS = ("test", "tune", "train")
NOT_WHITE = 0.8


def in_batches(function, rows):
    return torch.cat([function(some) for some in rows.split(128)])


def best_code(codes, values, besides=None):
    """The code that follows the values most closely, and its |Spearman|."""
    rho = np.abs([spearmanr(code, values).statistic for code in codes.T.numpy()])
    if besides is not None:
        rho[besides] = 0
    return int(rho.argmax()), float(rho.max())


def face_labels(data, files):
    """The attributes' names, and a row of 0 and 1 for each file."""
    with zipfile.ZipFile(data / "list_attr_celeba01.csv.zip") as archive:
        header, *rows = csv.reader(io.TextIOWrapper(archive.open("list_attr_celeba01.csv")))
    by_id = {row[0]: row[1:] for row in rows}
    return header[1:], np.array([by_id[file.name.partition("_")[2]] for file in files], dtype=int)


def write_face_labels(data, split, path):
    """For the folder that `PhotoSet.linked` makes."""
    names, labels = face_labels(data, SETS["faces"].files(data, split))
    with path.open("w", newline="") as file:
        rows = ([f"{number:06d}.jpg", *row] for number, row in enumerate(labels))
        csv.writer(file).writerows([["file", *names], *rows])


def face_tad(data, files, codes):
    names, labels = face_labels(data, files)
    return total_auroc_difference(codes.numpy(), labels, names)


def face_scores(data, model, files, images, codes):
    tad = face_tad(data, files, codes)
    smile = next(entry for entry in tad.attributes if entry.name == "Smiling")
    real = images[torch.randperm(len(images), generator=torch.Generator().manual_seed(0))[:2500]]
    fd = wherewhat.evaluate(model, real, metrics=["fd"], samples=2500).scores["fd"]
    return tad.scores | {"smile_auroc": smile.auroc, "smile_code": smile.code, "fd": fd}


def silhouette(images):
    return images.amin(1) < NOT_WHITE


def outline_height(images):
    def extent(filled):
        places = torch.arange(filled.shape[1])
        return (places * filled).amax(1) - torch.where(filled, places, len(places)).amin(1) + 1

    shoe = silhouette(images)
    return extent(shoe.any(2)).clamp_min(1) / extent(shoe.any(1)).clamp_min(1)


def colour_change(before, after):
    """The largest change of a channel's mean over the shoe."""
    means = [
        (images * silhouette(images)[:, None]).sum((2, 3))
        / silhouette(images).sum((1, 2)).clamp_min(1)[:, None]
        for images in (before, after)
    ]
    return float((means[0] - means[1]).abs().amax(1).median())


def shoe_scores(data, model, files, images, codes):
    def ends(code):
        index = torch.tensor([code])
        return [in_batches(model.generate, codes[:300].index_fill(1, index, v)) for v in (-2, 2)]

    heights, kinds = outline_height(images), np.array([file.parent.name for file in files])
    gap = heights[kinds == "Boot"].median() - heights[kinds == "Shoe"].median()
    codes_by_file, codes = codes, codes[:: max(len(codes) // 300, 1)]
    height_code, rho = best_code(codes_by_file, heights)
    low, high = ends(height_code)
    scores = {
        "height_code": height_code,
        "height_spearman": rho,
        "height_change_in_gaps": float(
            (outline_height(high) - outline_height(low)).median().abs() / gap
        ),
        "height_colour_change": colour_change(low, high),
    }
    # Of the first twelve, the code that follows red against blue.
    shoe = silhouette(images)
    hue = ((images[:, 0] - images[:, 2]) * shoe).sum((1, 2)) / shoe.sum((1, 2)).clamp_min(1)
    colour_code, _ = best_code(codes_by_file[:, :12], hue, besides=height_code % 12)
    low, high = ends(colour_code)
    both, either = silhouette(low) & silhouette(high), silhouette(low) | silhouette(high)
    return scores | {
        "colour_code": colour_code,
        "colour_change": colour_change(low, high),
        "colour_iou": float((both.sum((1, 2)) / either.sum((1, 2)).clamp_min(1)).median()),
    }


def light_scores(data, model, files, images, codes):
    angles = np.array([re.search(r"A([+-]\d+)E([+-]\d+)", f.name).groups() for f in files], int)
    azimuth_code, azimuth = best_code(codes, angles[:, 0])
    elevation_code, elevation = best_code(codes, angles[:, 1], besides=azimuth_code)
    return {
        "azimuth_code": azimuth_code,
        "azimuth_spearman": azimuth,
        "elevation_code": elevation_code,
        "elevation_spearman": elevation,
    }


@dataclass(frozen=True)
class PhotoSet:
    folder: str
    pattern: str
    resolution: int | str
    remainders: Callable[[list[Path]], list[int]]
    """For each file: 0 holds it out for the test, and 1 for tuning."""
    scores: Callable[..., dict]
    recipe: str = "none"

    def files(self, data: Path, split: str) -> list[Path]:
        files = sorted((data / self.folder).glob(self.pattern))
        pairs = zip(files, self.remainders(files), strict=True)
        return [file for file, remainder in pairs if SPLITS[min(remainder, 2)] == split]

    def linked(self, data: Path, split: str, work: Path) -> Path:
        """A folder of links to the split's pictures, which sort as the pictures do."""
        folder = work / f"{self.folder}-{split}"
        if not folder.exists():
            folder.mkdir(parents=True)
            for number, file in enumerate(self.files(data, split)):
                (folder / f"{number:06d}{file.suffix}").symlink_to(file.resolve())
        return folder

    def opened(self, data: Path, split: str, work: Path, resolution: int | str | None = None):
        folder = self.linked(data, split, work)
        return wherewhat.open_dataset(folder, resolution or self.resolution, recipe=self.recipe)


def _by_person(files):
    persons = sorted({file.parent for file in files})
    return [persons.index(file.parent) % 5 for file in files]


SETS = {
    "faces": PhotoSet(
        "celeba_identity_samples",
        "*.jpg",
        64,
        lambda files: [int(file.name.partition("_")[0]) % 10 for file in files],
        face_scores,
        recipe="celeba",
    ),
    "shoes": PhotoSet(
        "dataset", "*/*.jpg", "64x48", lambda files: np.arange(len(files)) % 10, shoe_scores
    ),
    "lighting": PhotoSet(
        "CroppedYale", "*/*E[+-][0-9][0-9].pgm", "56x64", _by_person, light_scores
    ),
}
