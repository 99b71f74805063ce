"""Small sources for the data tests."""

import numpy as np
from PIL import Image


def noise(*shape, seed=0):
    return np.random.default_rng(seed).integers(0, 256, shape, dtype=np.uint8)


def save(path, picture, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    (Image.fromarray(picture) if isinstance(picture, np.ndarray) else picture).save(path, **options)
    return path


def plain(colour, mode="RGB", size=(8, 8)):
    return Image.new(mode, size, colour)


def everything(data):
    return data.pixels(np.arange(len(data)))


def by_name(data):
    return dict(zip(data.names, everything(data).astype(int), strict=True))
