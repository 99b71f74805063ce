"""Choosing the crop, the fit and the size for a set of photographs, from a sample of them."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from wherewhat.data.cropping import AROUND_SUBJECT, UNCROPPED, cropped_size, in_shares
from wherewhat.data.subject import PLAIN_WITHIN, SIDE, backdrop_colour, find_subject
from wherewhat.sizes import ResolutionLike, parse_resolution, width_height

SAMPLE_COUNT = 256
_FEWEST_PICTURES = 16

_SIDE, _SIDE_STEP, _SHORTEST_SIDE, _LONGEST_SIDE = 64, 8, 16, 256
_ENOUGH_PIXELS = 32  # across a crop, and across an elongated picture
_SAME_SHAPE = 0.03  # as the logarithm of a ratio of proportions
_NEARLY_SQUARE = 1.25
_NEARLY_ALL = 0.9

# A subject on a plain backdrop.
_OUTLIERS = 0.05  # at each edge
_MARGIN = 1.1
_MOST_AREA = 0.6
_LEAST_SUBJECT_SHARE = 0.6
_WANDERING_AREA = 0.4  # of the fixed box

# Aligned subjects in a scene.
_LEAST_COHERENCE = 0.3
_MEAN_DEVIATIONS, _OWN_DEVIATIONS = 2.7, 2.2
_ALIGNED_AREAS = (0.1, 2 / 3)
_MOST_ELONGATION = 2.5
_LEAST_VARIATION = 0.5


@dataclass
class Framing:
    settings: dict[str, int | str] = field(default_factory=dict)
    """Data settings, by name."""
    findings: list[str] = field(default_factory=list)
    """The reasons for a crop or a fit, as clauses."""


def choose_framing(
    pixels: np.ndarray, sizes: Mapping[str, int], resolution: ResolutionLike | None = None
) -> Framing:
    """From N×SIDE×SIDE×C stretched pictures and their original sizes. In doubt, they stay whole."""
    framing, crop = Framing(), UNCROPPED
    if len(pixels) < _FEWEST_PICTURES:
        return Framing({"resolution": parse_resolution(resolution or usual_size(sizes))})
    every_size = np.repeat([width_height(size) for size in sizes], list(sizes.values()), 0)
    size = np.median(every_size, axis=0)
    colours = [colour for colour in map(backdrop_colour, pixels) if colour is not None]
    is_plain = len(colours) >= _NEARLY_ALL * len(pixels)

    box = None
    if is_plain:
        box, share = _around_subjects(pixels, size)
        finding = "the subjects fill a small part of a plain backdrop"
        if share:
            crop = f"{AROUND_SUBJECT}{share:g}"
            framing.findings.append("a small subject lies at varying places on a plain backdrop")
    elif _share_in_shape(every_size, size) >= _NEARLY_ALL:
        box = _around_aligned(pixels, size)
        finding = "the subjects are aligned, in one part of the picture"
    if box is not None:
        wanted = resolution or usual_size({_size_text(box[2:] - box[:2]): 1})
        crop = in_shares(_grown(box, np.array(width_height(wanted)), size), size.tolist())
        if crop != UNCROPPED:
            framing.findings.append(finding)
    if crop != UNCROPPED:
        framing.settings["crop"] = crop
    framing.settings["resolution"] = parse_resolution(resolution or usual_size(sizes, crop))

    shape = np.array(width_height(framing.settings["resolution"]))
    kept = np.array([cropped_size(each, crop) for each in every_size.tolist()])
    if is_plain and _share_in_shape(kept, shape) < _NEARLY_ALL:
        colour = np.median(colours, axis=0)
        if np.mean(np.abs(colours - colour).max(1) <= PLAIN_WITHIN) >= _NEARLY_ALL:
            red, green, blue = np.broadcast_to(colour, 3).round().astype(int)
            framing.settings |= {"fit": "pad", "background": f"#{red:02x}{green:02x}{blue:02x}"}
            framing.findings.append("pictures of other shapes have a backdrop of one colour")
    return framing


def usual_size(sizes: Mapping[str, int], crop: str = UNCROPPED) -> int | str:
    """About 64 px, in the shape that most pictures have. A square, if they have no such shape."""
    shapes: dict[tuple[int, int], Counter[tuple[int, int]]] = {}
    for size, count in sizes.items():
        width, height = cropped_size(width_height(size), crop)
        shapes.setdefault(_steps(width, height, _SIDE), Counter())[width, height] += count
    steps, members = max(shapes.items(), key=lambda shape: shape[1].total())
    if 3 * members.total() < 2 * sum(sizes.values()):
        steps = (max(steps), max(steps))
    else:
        ((usual, _),) = members.most_common(1)
        longer = _ENOUGH_PIXELS * max(usual) / min(usual)
        steps = _steps(*usual, min(max(longer, _SIDE), _LONGEST_SIDE))
    return parse_resolution([max(_SIDE_STEP * step, _SHORTEST_SIDE) for step in steps])


def _steps(width: int, height: int, longer_side: float) -> tuple[int, int]:
    scale = min(longer_side / max(height, width), 1) / _SIDE_STEP
    return round(width * scale), round(height * scale)


def _around_subjects(pixels: np.ndarray, size: np.ndarray) -> tuple[np.ndarray | None, float]:
    """A box that holds nearly all subjects, or else the share to keep around each one's own."""
    subjects = [subject for subject in map(find_subject, pixels) if subject]
    if len(subjects) < _NEARLY_ALL * len(pixels):
        return None, 0
    if np.median([subject.share for subject in subjects]) < _LEAST_SUBJECT_SHARE:
        return None, 0  # There are several things in a picture.
    edges = np.array([subject.edges for subject in subjects]) * np.tile(size, 2)
    first = np.quantile(edges[:, :2], _OUTLIERS, axis=0)
    last = np.quantile(edges[:, 2:], 1 - _OUTLIERS, axis=0)
    box = _box((first + last) / 2, (last - first) * _MARGIN, size)
    extent = np.quantile((edges[:, 2:] - edges[:, :2]).max(1), 1 - _OUTLIERS)
    side = max(extent * _MARGIN, _ENOUGH_PIXELS)
    if side**2 < _WANDERING_AREA * _area(box) and side < size.min():
        return None, round(float(side / size.min()), 2)
    return (box if _area(box) < _MOST_AREA * size.prod() else None), 0


def _around_aligned(pixels: np.ndarray, size: np.ndarray) -> np.ndarray | None:
    """A box around the places where the pictures' edges agree, as the eyes and mouths of faces."""
    half = SIDE // 2
    blocks = pixels.reshape(len(pixels), half, 2, half, 2, -1)
    grey = blocks.mean((2, 4, 5), np.float32) / 255
    coherence = _coherence(grey)
    if coherence.max() < _LEAST_COHERENCE:
        return None
    weights = (coherence - 0.1 * coherence.max()).clip(0)
    weights /= weights.sum()
    places = (np.arange(half) + 0.5) / half
    profiles = np.stack([weights.sum(0), weights.sum(1)])
    centre = profiles @ places
    deviations = np.sqrt((profiles * (places - centre[:, None]) ** 2).sum(1)) * size
    sides = 2 * np.maximum(
        _MEAN_DEVIATIONS * deviations.prod() ** 0.5, _OWN_DEVIATIONS * deviations
    )
    box = _box(centre * size, sides, size)

    # A caption, a logo and the scenery before a fixed camera agree too, but are not the subject.
    variation = grey.std(0)
    is_still = (weights * variation).sum() <= _LEAST_VARIATION * np.quantile(variation, 0.9)
    is_strip = deviations.max() > _MOST_ELONGATION * deviations.min()
    is_at_edge = np.abs(centre - 0.5).max() > 0.3
    least, most = _ALIGNED_AREAS
    if is_still or is_strip or is_at_edge or not least <= _area(box) / size.prod() <= most:
        return None
    return box


def _coherence(grey: np.ndarray) -> np.ndarray:
    """At each place, the squared mean of the locally normalised gradients, less that of chance."""
    from scipy.ndimage import gaussian_filter  # slow to import

    down, across = np.gradient(gaussian_filter(grey, (0, 0.7, 0.7)), axis=(1, 2))
    gradients = across + 1j * down
    gradients /= np.sqrt(gaussian_filter(np.abs(gradients) ** 2, (0, 2, 2)) + 1e-4)
    agreement = np.abs(gradients.mean(0)) ** 2 - gradients.var(0) / len(grey)
    return gaussian_filter(agreement.clip(0), 1)


def _box(centre: np.ndarray, sides: np.ndarray, size: np.ndarray) -> np.ndarray:
    """With enough pixels, and square if it nearly is."""
    sides = np.maximum(sides, _ENOUGH_PIXELS)
    if sides.max() < _NEARLY_SQUARE * sides.min():
        sides = np.full(2, sides.max())
    return _moved_inside(centre, sides, size)


def _grown(box: np.ndarray, shape: np.ndarray, size: np.ndarray) -> list[float]:
    """To the model's proportions, if there is room, so that fitting cuts nothing off."""
    sides = shape * ((box[2:] - box[:2]) / shape).max()
    return _moved_inside((box[:2] + box[2:]) / 2, sides, size).tolist()


def _moved_inside(centre: np.ndarray, sides: np.ndarray, size: np.ndarray) -> np.ndarray:
    sides = np.minimum(sides, size)
    first = (centre - sides / 2).clip(0, size - sides)
    return np.concatenate([first, first + sides])


def _area(box: np.ndarray) -> float:
    return float((box[2:] - box[:2]).prod())


def _size_text(sides: np.ndarray) -> str:
    return f"{round(sides[0])}x{round(sides[1])}"


def _share_in_shape(sizes: np.ndarray, shape: np.ndarray) -> float:
    ratios = sizes[:, 0] / sizes[:, 1] * shape[1] / shape[0]
    return float(np.mean(np.abs(np.log(ratios)) <= _SAME_SHAPE))
