"""Seven public sets of photographs: their splits, and their labels.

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
from scipy.io import loadmat

import wherewhat
from wherewhat.metrics.tad import total_auroc_difference

SPLITS = ("test", "tune", "train")
NOT_WHITE = 0.8
BODY_TYPES = ("SUV", "Convertible", "Cab", "Van", "Sedan", "Coupe")


def in_batches(function, rows):
    return torch.cat([function(some) for some in rows.split(128)])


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


def body_types(data, files):
    """A row for each car: which of BODY_TYPES is a word in its model's name."""
    cars = loadmat(data / "devkit/cars_train_annos.mat", squeeze_me=True)["annotations"]
    models = loadmat(data / "devkit/cars_meta.mat", squeeze_me=True)["class_names"]
    words = {car["fname"]: models[car["class"] - 1].split() for car in cars}
    return np.array([[body in words[file.name] for body in BODY_TYPES] for file in files])


def slide_of(file):
    return re.match(r"C\d+", file.name)[0]


@dataclass(frozen=True)
class PhotoSet:
    folder: str
    pattern: str
    resolution: int | str
    """With `recipe`, for the benchmarks that do not leave the framing to `train`."""
    remainders: Callable[[list[Path]], list[int]]
    """For each file: 0 holds it out for the test, and 1 for tuning."""
    recipe: str = "none"

    def files(self, data: Path, split: str) -> list[Path]:
        files = sorted((data / self.folder).glob(self.pattern))
        pairs = zip(files, self.remainders(files), strict=True)
        return [file for file, remainder in pairs if SPLITS[min(remainder, 2)] == split]

    def spread(self, data: Path, split: str, count: int | None) -> list[Path]:
        """At most `count` of the split's files, evenly spread."""
        files = self.files(data, split)
        count = min(count or len(files), len(files))
        return [files[index * len(files) // count] for index in range(count)]

    def linked(self, data: Path, split: str, work: Path, count: int | None = None) -> Path:
        """A folder of links to the split's pictures, which sort as the pictures do."""
        folder = work / f"{Path(self.folder).name}-{split}{f'-{count}' if count else ''}"
        if not folder.exists():
            folder.mkdir(parents=True)
            for number, file in enumerate(self.spread(data, split, count)):
                (folder / f"{number:06d}{file.suffix}").symlink_to(file.resolve())
        return folder

    def opened(self, data: Path, split: str, work: Path, resolution: int | str | None = None):
        folder = self.linked(data, split, work)
        return wherewhat.open_dataset(folder, resolution or self.resolution, recipe=self.recipe)


def _fifths_by(group):
    def remainders(files):
        numbers = {name: number for number, name in enumerate(sorted(set(map(group, files))))}
        return [numbers[group(file)] % 5 for file in files]

    return remainders


def _tenths(files):
    return np.arange(len(files)) % 10


SETS = {
    "faces": PhotoSet(
        "celeba_identity_samples",
        "*.jpg",
        64,
        lambda files: [int(file.name.partition("_")[0]) % 10 for file in files],
        recipe="celeba",
    ),
    "cells": PhotoSet("malaria-dataset", "*/*.png", 64, _fifths_by(slide_of)),
    "galaxies": PhotoSet("smallGZ1/Imagenes", "*.jpeg", 64, _tenths),
    "cars": PhotoSet("cars_train", "*.jpg", "64x48", _tenths),
    "cats": PhotoSet("image_cat", "*.jpg", 64, _tenths),
    "shoes": PhotoSet("dataset", "*/*.jpg", "64x48", _tenths),
    "lighting": PhotoSet(
        "CroppedYale", "*/*E[+-][0-9][0-9].pgm", "56x64", _fifths_by(lambda file: file.parent)
    ),
}
