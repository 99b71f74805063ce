"""Finding the place, scale and tilt at which a model fits a photograph best.

Encoding every box would take minutes. So the mean edges of the model's own samples are slid over
the photograph as a template, and a backbone, if there is one, looks at it once as a whole. The
model scores the few boxes that these propose, and the winner is refined. In a scene, the box
is finally aligned with the picture that the subject's controls alone give.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np
import torch
from PIL import Image
from scipy import fft, ndimage
from torch import Tensor
from torch.nn import functional

from wherewhat.data.settings import Preprocessing
from wherewhat.editing.backdrop import cuts_subject, plain_backdrop, subject_share
from wherewhat.editing.filters import pair, pixel_centres, resampled, size_of
from wherewhat.editing.fit import POOR_FIT, Fitter, edge_features, middle_weights
from wherewhat.editing.frames import (
    WHOLE,
    Frame,
    GivenBox,
    Placement,
    box_inside,
    exact_frame,
    frame_of,
    frames_in,
    rounded,
    turned,
    view,
)
from wherewhat.editing.inputs import InputImage
from wherewhat.editing.motion import sampled
from wherewhat.editing.propagation import grid_for
from wherewhat.editing.registration import similarity
from wherewhat.editing.samples import as_tensor
from wherewhat.metrics.batches import decoded, encoded
from wherewhat.protocols import CodeModel

# A picture that fits this well as it is framed, or whose subject covers this much of a plain
# backdrop, is not searched.
_GOOD_FIT, _FILLED = 0.62, 0.3
_LEAST_GAIN, _LEAST_GAIN_IN_PLACE = 0.06, 0.04
# How far the edge of a box may be moved to align it, as a share of its width.
_ALIGNED, _ASTRAY = 0.015, 0.25
# With a backbone, other things fit far worse than even an unusual subject does.
_LEAST_FIT_WITH_BACKBONE = 0.3
# A box below this share of the usual one's area may be a mere part of the subject.
_FRAGMENT = 0.4
_SCALE_STEP, _TILTS = 1.12, (0, -30, 30, -15, 15, -45, 45)
# The smallest box: a share of the largest that the photograph holds, and a width in pixels.
_SMALLEST_SHARE, _FEWEST_PIXELS = 1 / 8, 48
_MOST_PIXELS = 2**20
# Boxes that the model scores: with a backbone, which is slow, and without.
_FEW_CANDIDATES, _MANY_CANDIDATES = 10, 56
_TOKENS_ACROSS, _SUBJECT_CENTRALITY = 20, 0.35
# In box widths across and down, in the logarithm of the width, and in degrees.
_STEPS, _ROUNDS = torch.tensor([0.06, 0.06, 0.1, 10.0]), (1.4, 0.8)
_LEAST_TILT = 8
# There are more small boxes than large ones, and more tilted than upright, so more fit by chance.
_SIZE_WEIGHT, _TILT_WEIGHT, _TILTED_TEMPLATE = 0.12, 0.001, 0.003
_SAME_PLACE = 0.7


class Locator:
    """A candidate is a row: its centre across and down, the logarithm of its width, its tilt."""

    def __init__(self, model: CodeModel, fitter: Fitter, to: Preprocessing) -> None:
        self._model, self._fitter, self._to = model, fitter, to
        self._shape = torch.tensor([1, to.size[1] / to.size[0]])
        # A model with a pose finds its subject's exact place, size and angle by itself.
        has_pose = model.aids and model.aids.pose_controls
        self._tilts: Sequence[float] = (0,) if has_pose else _TILTS
        self._good_fit = POOR_FIT if has_pose else _GOOD_FIT

    def frame(self, given: InputImage, box: GivenBox) -> Frame:
        """Where the subject is: in the box, as in training, or where it fits clearly better."""
        to, can_encode = self._to, self._model.can_encode
        if not given.is_file:
            whole = (0, 0, *to.size)
            return Frame(whole, whole, given.image(to).cpu(), to.size)
        picture = given.picture(to)
        if isinstance(box, Placement):
            inside = box_inside(box.box, picture.size, given.label)
            frames = frames_in(picture, to, box.box if box.tilt else inside, box.tilt)
            return max(map(self._read, frames), key=lambda f: f.fit) if can_encode else frames[0]
        usual = frame_of(picture, to)
        if box == WHOLE or not can_encode or max(picture.size) <= max(to.size):
            return usual
        if (usual := self._read(usual)).fit >= self._good_fit:
            return self._aligned(picture, usual, _LEAST_GAIN_IN_PLACE)
        colour = plain_backdrop(usual.seen, self._backdrop) if self._backdrop is not None else None
        covered = 0 if colour is None else subject_share(usual.seen, colour).mean()
        if self._model.aids and covered > _FILLED:
            return usual
        found = self._read(exact_frame(picture, to, *self._search(picture)))
        found = self._aligned(picture, found)
        # A strap or a sole can look like a whole shoe.
        if colour is not None and cuts_subject(picture, found.box, colour):
            return usual
        if usual.fit >= POOR_FIT and _area(found) < _FRAGMENT * _area(usual):
            return usual
        least = _LEAST_FIT_WITH_BACKBONE if self._model.aids else POOR_FIT
        return found if found.fit > max(usual.fit + _LEAST_GAIN, least) else usual

    def _read(self, frame: Frame) -> Frame:
        codes = encoded(self._model, frame.seen[None])
        fit = self._fitter.fit(frame.seen[None], codes, decoded(self._model, codes))
        return replace(frame, codes=codes[0], fit=float(fit[0]))

    def _aligned(self, picture: Image.Image, frame: Frame, least_gain: float = 0) -> Frame:
        """A decoder draws eyes where they usually are, so its edits land beside any others."""
        model = self._model
        if not model.aids or model.aids.backdrop is not None or frame.codes is None:
            return frame
        if frame.fit < POOR_FIT:  # A wrong box might gain just enough to escape the warning.
            return frame
        # The detail codes would let the decoder follow a misplaced subject part of the way.
        controls = frame.codes * (torch.arange(model.latent_dim) < model.control_count)
        shift, zoom, tilt = similarity(frame.seen, decoded(model, controls[None])[0])
        distance = max(shift.norm(), abs(zoom - 1) / 2, abs(np.radians(tilt)) / 2)
        if not _ALIGNED < distance < _ASTRAY:
            return frame
        middle = size_of(frame.seen) / 2 + shift[:, None, None] * frame.seen.shape[2]
        width = np.log(zoom * (frame.edges[2] - frame.edges[0]))
        row = torch.tensor([*frame.to_photograph(middle).flatten(), width, frame.tilt + tilt])
        moved = self._read(exact_frame(picture, self._to, *self._placement(row, picture.size)))
        return moved if moved.fit > frame.fit + least_gain else frame

    @cached_property
    def _backdrop(self) -> Tensor | None:
        if aids := self._model.aids:
            return aids.backdrop
        return plain_backdrop(decoded(self._model, torch.zeros(1, self._model.latent_dim))[0])

    def _search(self, picture: Image.Image) -> Placement:
        factor = max(int((picture.width * picture.height / _MOST_PIXELS) ** 0.5), 1)
        width, height = (max(side // factor, 1) * factor for side in picture.size)
        whole_cells = (0, 0, min(width, picture.width), min(height, picture.height))
        small = picture.reduce(factor, whole_cells)
        candidates = torch.cat([self._matches(small), self._seen_by_backbone(small)])
        best = candidates[self._scores(small, candidates).argmax()]
        for share in _ROUNDS:
            best = self._refined(small, best, share)
        return self._placement(best, small.size, factor)

    def _placement(self, candidate: Tensor, size: tuple[int, int], factor: int = 1) -> Placement:
        box, tilt = self._boxes(self._inside(candidate[None], size))[0], float(candidate[3])
        return Placement(rounded((box * factor).tolist()), round(tilt) * (abs(tilt) >= _LEAST_TILT))

    def _matches(self, picture: Image.Image) -> Tensor:
        """The candidates whose edges are most like a template's, no two in one place."""
        rows, columns = self._templates.shape[2:]
        largest = min(picture.width / columns, picture.height / rows)
        narrowest = min(_FEWEST_PIXELS, self._to.size[0]) / columns
        smallest = np.clip(narrowest, largest * _SMALLEST_SHARE, largest)
        count = 1 + round(np.log(largest / smallest) / np.log(_SCALE_STEP))
        found = []
        grey = picture.convert("L")
        tilts = torch.tensor(self._tilts)
        for scale in np.geomspace(largest, smallest, count):
            size = round(picture.width / scale), round(picture.height / scale)
            level = grey.resize(size, Image.Resampling.BILINEAR)
            edges = edge_features(as_tensor(level, 1)[None])[0]
            scores = _correlations(edges, self._templates)
            scores, turns = (scores * (1 - _TILTED_TEMPLATE * tilts.abs())[:, None, None]).max(0)
            y, x = (scores == functional.max_pool2d(scores[None], 3, 1, 1)[0]).nonzero().T
            stretch = torch.tensor(picture.size) / torch.tensor(size)
            centres = torch.stack([x + columns / 2, y + rows / 2]) * stretch[:, None]
            widths = (columns * stretch[0]).log().expand(len(x))
            found.append(torch.stack([*centres, widths, tilts[turns[y, x]], scores[y, x]], 1))
        peaks = torch.cat(found)
        most = _FEW_CANDIDATES if self._model.aids else _MANY_CANDIDATES
        waiting = peaks[peaks[:, 4].argsort(descending=True)[: 12 * most], :4]
        chosen: list[Tensor] = []
        while len(waiting) and len(chosen) < most:
            chosen.append(waiting[0])
            boxes = self._boxes(waiting)
            waiting = waiting[overlap(boxes, boxes[0]) < _SAME_PLACE]
        return torch.stack(chosen)

    def _seen_by_backbone(self, picture: Image.Image) -> Tensor:
        """Candidates around the largest area whose features are those of the subject."""
        if not (aids := self._model.aids):
            return torch.empty(0, 4)
        image = as_tensor(picture, 3)
        tokens = aids.features(image[None], *grid_for(image, _TOKENS_ACROSS))[0]
        centre, area = _largest_area(aids.centrality(tokens))
        usual_centre, usual_area = _largest_area(aids.centrality())
        if not (area and usual_area):
            return torch.empty(0, 4)
        size = torch.tensor(picture.size)
        width = (area * size.prod() / (usual_area * self._shape.prod())).sqrt()
        centre = centre * size - (usual_centre - 0.5) * width * self._shape
        found = torch.tensor([[*centre, width.log(), tilt] for tilt in self._tilts[:3]])
        return self._inside(found, picture.size)

    @cached_property
    def _templates(self) -> Tensor:
        """Tilts×4×h×w: where the model's samples have their edges."""
        samples = self._fitter.samples
        middle = size_of(samples) / 2
        offsets = pixel_centres(*samples.shape[2:]) - middle
        templates = []
        weights = middle_weights(*samples.shape[2:])
        for tilt in self._tilts:
            points = turned(offsets, -tilt) + middle
            edges = edge_features(sampled(samples.mean(1), points)[:, None]).mean(0)
            template = (edges - edges.mean((1, 2), keepdim=True)) * weights
            templates.append(template / template.norm().clamp_min(1e-6))
        return torch.stack(templates)

    def _refined(self, picture: Image.Image, candidate: Tensor, share: float) -> Tensor:
        """Along each axis, the top of the parabola through the scores a step to either side."""
        steps = share * _STEPS * torch.cat([candidate[2].exp().expand(2), torch.ones(2)])
        moves = steps.diag()[: 3 + (len(self._tilts) > 1)]
        tried = candidate + torch.cat([torch.zeros(1, 4), -moves, moves])
        scores = self._scores(picture, self._inside(tried, picture.size))
        low, high = (scores[1:] - scores[0]).chunk(2)
        tops = ((high - low) / (-2 * (low + high)).clamp_min(1e-6)).clamp(-1, 1)
        return self._inside((candidate + tops @ moves)[None], picture.size)[0]

    def _scores(self, picture: Image.Image, candidates: Tensor) -> Tensor:
        columns, rows = self._to.size
        offsets = (pixel_centres(rows, columns) - pair(columns, rows) / 2) / columns
        views = []
        for row in candidates:
            points = turned(offsets * row[2].exp(), float(row[3]))
            views.append(view(picture, points + row[:2, None, None], self._to.channels))
        prior = _SIZE_WEIGHT * candidates[:, 2] - _TILT_WEIGHT * candidates[:, 3].abs()
        return self._fitter.search_score(torch.stack(views)) + prior

    def _inside(self, candidates: Tensor, size: tuple[int, int]) -> Tensor:
        limit = torch.tensor(size)
        widths = candidates[:, 2:3].exp().clamp_max((limit / self._shape).min())
        half = widths * self._shape / 2
        centres = candidates[:, :2].maximum(half).minimum(limit - half)
        return torch.cat([centres, widths.log(), candidates[:, 3:]], dim=1)

    def _boxes(self, candidates: Tensor) -> Tensor:
        half = candidates[:, 2:3].exp() * self._shape / 2
        return torch.cat([candidates[:, :2] - half, candidates[:, :2] + half], dim=1)


def overlap(boxes: Tensor, other: Tensor) -> Tensor:
    """Intersection over union."""

    def area(first: Tensor, last: Tensor) -> Tensor:
        return (last[..., 2:] - first[..., :2]).clamp_min(0).prod(-1)

    shared = area(boxes.maximum(other), boxes.minimum(other))
    return shared / (area(boxes, boxes) + area(other, other) - shared)


def _largest_area(centrality: Tensor) -> tuple[Tensor, float]:
    """The centre and the size of the subject's largest connected part, in shares of the map."""
    fine = resampled(centrality, *(4 * side for side in centrality.shape)).numpy()
    labels, _ = ndimage.label(fine > _SUBJECT_CENTRALITY)
    if not labels.any():
        return torch.zeros(2), 0
    inside = torch.from_numpy(labels == np.bincount(labels[labels > 0]).argmax())
    centre = pixel_centres(*fine.shape)[:, inside].mean(1) / torch.tensor(fine.shape[::-1])
    return centre, float(inside.float().mean())


def _area(frame: Frame) -> float:
    left, top, right, bottom = frame.box
    return (right - left) * (bottom - top)


def _correlations(features: Tensor, templates: Tensor) -> Tensor:
    """For each template, at each place where it lies wholly inside."""
    size = features.shape[1:]
    fast = [fft.next_fast_len(n, True) for n in features.shape[1:]]
    spectra = torch.fft.rfft2(features, fast) * torch.fft.rfft2(templates, fast).conj()
    scores = torch.fft.irfft2(spectra.sum(1), fast)
    return scores[:, : size[0] - templates.shape[2] + 1, : size[1] - templates.shape[3] + 1]
