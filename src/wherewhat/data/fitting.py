"""Cutting and scaling pictures to one size."""

import statistics
from collections.abc import Sequence

import numpy as np
from PIL import Image

from wherewhat.data.cropping import AROUND_SUBJECT, UNCROPPED, crop_box, cropped_size
from wherewhat.data.cropping import Box as Box
from wherewhat.data.cropping import Size as Size
from wherewhat.data.settings import Preprocessing
from wherewhat.data.subject import subject_centre
from wherewhat.imagefiles.raster import backdrop

_CELEBA_SIZE = (178, 218)
_CELEBA_BOX = (25, 57, 153, 185)
_LARGEST_OWN_SQUARE = 1024
_LARGEST_CHOSEN_SIDE = 256


def recipe_boxes(size: Size, recipe: str) -> list[Box]:
    """The parts of a picture that a recipe keeps. A picture of another shape stays whole."""
    width, height = size
    if recipe == "halves" and width == 2 * height:
        return [(0, 0, height, height), (height, 0, width, height)]
    scale = width / _CELEBA_SIZE[0]
    if recipe == "celeba" and abs(height - scale * _CELEBA_SIZE[1]) < 1:
        left, top, right, bottom = (round(edge * scale) for edge in _CELEBA_BOX)
        return [(left, top, right, bottom)]
    return [(0, 0, width, height)]


def kept_boxes(picture: Image.Image, to: Preprocessing) -> list[Box]:
    """The parts of a picture that the recipe and then the crop keep."""
    boxes = []
    for x, y, right, bottom in recipe_boxes(picture.size, to.recipe):
        centre = (0.5, 0.5)
        if to.crop.startswith(AROUND_SUBJECT):
            centre = subject_centre(picture.crop((x, y, right, bottom)))
        left, top, right, bottom = crop_box((right - x, bottom - y), to.crop, centre)
        boxes.append((x + left, y + top, x + right, y + bottom))
    return boxes


def own_resolution(sizes: Sequence[Size], fit: str, recipe: str, crop: str = UNCROPPED) -> int:
    """The side of squares of one size, up to 1024; else the median side `fit` keeps, to 256."""
    boxes = [recipe_boxes(size, recipe)[0] for size in sizes]
    parts = [cropped_size((right - left, bottom - top), crop) for left, top, right, bottom in boxes]
    if len({side for part in parts for side in part}) == 1:
        return min(parts[0][0], _LARGEST_OWN_SQUARE)
    side = statistics.median_low(map(max if fit == "pad" else min, parts))
    return min(side, _LARGEST_CHOSEN_SIDE)


def fit_picture(picture: Image.Image, to: Preprocessing) -> np.ndarray:
    """An L or RGB picture as n×H×W×C, where n is 2 for a pair that is split and otherwise 1."""
    parts = [_fitted(picture, box, to) for box in kept_boxes(picture, to)]
    return np.stack([np.atleast_3d(np.asarray(part)) for part in parts])


def fit_block(block: np.ndarray, to: Preprocessing) -> np.ndarray:
    """`fit_picture` on each of N×H×W×C uint8 pictures, with the same result."""
    count, height, width, channels = block.shape
    columns, rows = to.size
    whole = height == width or recipe_boxes((width, height), to.recipe) == [(0, 0, width, height)]
    whole = whole and to.crop == UNCROPPED
    if whole and (width, height) == to.size:
        return block
    if whole and same_shape((width, height), to.size) and height % rows == 0:
        # No box straddles two pictures, so they can be reduced as one tall picture.
        tall = as_picture(block.reshape(count * height, width, channels))
        return np.asarray(tall.reduce(height // rows)).reshape(count, rows, columns, channels)
    return np.concatenate([fit_picture(as_picture(pixels), to) for pixels in block])


def with_channels(block: np.ndarray, channels: int) -> np.ndarray:
    """N×H×W×C uint8 as grey (ITU-R 601 luma) or RGB."""
    if block.shape[-1] == channels:
        return block
    if channels == 3:
        return block.repeat(3, axis=-1)
    grey = as_picture(block.reshape(-1, *block.shape[2:])).convert("L")
    return np.asarray(grey).reshape(*block.shape[:3], 1)


def as_picture(pixels: np.ndarray) -> Image.Image:
    return Image.fromarray(pixels[..., 0] if pixels.shape[-1] == 1 else pixels)


def same_shape(first: Size, second: Size) -> bool:
    return first[0] * second[1] == first[1] * second[0]


def central_box(box: Box, shape: Size) -> Box:
    """The largest part of `box` that has the proportions of `shape`, in its middle."""
    left, top, right, bottom = box
    width, height = right - left, bottom - top
    columns = min(width, max(round(height * shape[0] / shape[1]), 1))
    rows = min(height, max(round(width * shape[1] / shape[0]), 1))
    left, top = left + (width - columns) // 2, top + (height - rows) // 2
    return left, top, left + columns, top + rows


def padded_box(size: Size, frame: Size) -> Box:
    """Where a picture of `size` lies once it is scaled to fit inside `frame`."""
    scale = min(frame[0] / size[0], frame[1] / size[1])
    columns, rows = (max(round(side * scale), 1) for side in size)
    left, top = (frame[0] - columns) // 2, (frame[1] - rows) // 2
    return left, top, left + columns, top + rows


def _fitted(picture: Image.Image, box: Box, to: Preprocessing) -> Image.Image:
    size = to.size
    if to.fit == "crop":
        box = central_box(box, size)
    if box != (0, 0, *picture.size):
        picture = picture.crop(box)
    if to.fit != "pad" or same_shape(picture.size, size):
        return _resize(picture, size)
    left, top, right, bottom = padded_box(picture.size, size)
    padded = backdrop(picture.mode, size, to.background)
    padded.paste(_resize(picture, (right - left, bottom - top)), (left, top))
    return padded


def _resize(picture: Image.Image, size: Size) -> Image.Image:
    """The mean of each box of pixels where they divide evenly, else anti-aliased bicubic."""
    if picture.width % size[0] == 0 and picture.height % size[1] == 0:
        return picture.reduce((picture.width // size[0], picture.height // size[1]))
    return picture.resize(size, Image.Resampling.BICUBIC, reducing_gap=4)
