"""Spreading a change of colour over the whole of a thing, by kernel regression.

Anchors on a grid in the frame hold the change that the decoder made. Each pixel of the canvas
takes the mean of the anchors that resemble it in colour, place and the backbone's features (edit
propagation; An and Pellacini 2008). So the change ends at the photograph's own edges, and not at
the reconstruction's or the frame's.
"""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from wherewhat.editing.canvas import Canvas
from wherewhat.editing.filters import (
    blurred,
    luma,
    pair,
    pixel_centres,
    resampled,
    size_of,
    smoothstep,
    within,
)
from wherewhat.editing.fit import middle_weights
from wherewhat.editing.motion import sampled
from wherewhat.nets.architecture import EditingAids

_SIDE, _ANCHORS_ACROSS, _TOKENS_ACROSS = 128, 16, 16
# The kernel's widths: in colour, in shares of the frame's side, and in cosine distance.
_COLOUR_SIGMA, _PLACE_SIGMA, _FEATURE_SCALE = 0.14, 0.6, 0.1
# A pixel is like an anchor if its squared distance, in those units, is below the first.
_ALIKE, _UNLIKE = 5.5, 8.5
# The share of a change's energy that all similar anchors agree on.
_SCATTERED, _COHERENT = 0.25, 0.6
# Shares of the strongest change of any thing. One that goes the other way must be stronger.
_FAINT, _CLEAR, _OPPOSED = 0.25, 0.55, 0.55
# If the subject's strongest change has less than this share of the energy of the strongest of all,
# something else is meant: the background, or hair that the cut took for it.
_ON_SUBJECT = 0.3
# A colour that is this rare on the subject nearby belongs to the background.
_RARE, _COMMON = 0.15, 0.4
_VOTERS_ACROSS, _VOTE_COLOUR_SIGMA, _VOTE_PLACE_SIGMA, _OUTER_WEIGHT = 24, 0.06, 0.3, 0.15
_FEW_ANCHORS, _LARGEST_GAIN = 0.05, 1.2
_AFFINITY_SCALE = 0.2
# What is usually in the middle of a picture is the subject, whatever the cut says.
_OFF_CENTRE, _CENTRAL = 0.3, 0.45
_DARK, _CONTRAST_POWER, _CONTRASTS = 0.1, 0.85, (0.5, 2.5)
_SAME_HUE, _OTHER_HUE, _MOST_PALING = 0.03, 0.14, 0.8


class Recolouring(NamedTuple):
    change: Tensor
    """C×H×W on the canvas: what to add to the photograph."""
    extra_contrast: Tensor
    """1×H×W on the canvas: the factor for the detail within the thing, less 1."""
    explained: Tensor
    """C×h×w in the frame: the part of the decoder's change that whole things share."""
    share: Tensor
    """1×h×w in the frame: how much of that was strong enough to be carried out."""


class Propagation:
    def __init__(self, canvas: Canvas, reconstruction: Tensor, aids: EditingAids | None) -> None:
        self._canvas = canvas
        rows, columns = grid_for(reconstruction, _ANCHORS_ACROSS)
        cell = size_of(reconstruction) / pair(columns, rows)
        self._anchors = pixel_centres(rows, columns) * cell
        self._colours = self._at_anchors(reconstruction)
        self._unlike = torch.zeros(rows * columns, 1, 1)
        subject = torch.ones(1, 1, 1)
        if aids:
            grid = grid_for(canvas.image, _TOKENS_ACROSS)
            tokens = aids.features(canvas.image[None], *grid)[0]
            middle = canvas.padded(middle_weights(*reconstruction.shape[1:]) ** 4)
            core = smoothstep(aids.centrality(tokens), _OFF_CENTRE, _CENTRAL)
            middle = resampled(middle, *core.shape) * (core + 0.01)
            subject = torch.maximum(foreground(tokens, middle), core)[None]
            tokens = functional.normalize(tokens - tokens.mean((1, 2), keepdim=True), dim=0)
            own = functional.normalize(self._at(tokens, self._anchors).flatten(1), dim=0)
            self._unlike = (1 - torch.tensordot(own.T, tokens, 1)) / _FEATURE_SCALE
        self._on_subject = self._at(subject, self._anchors).flatten()

        shown = within(canvas.image, _SIDE)
        likeness, gaps = self._distances(shown, canvas.points)
        self._weights = _normalised(likeness + gaps)
        size = canvas.image.shape[1:]
        self._familiar = resampled(smoothstep(likeness.amin(0), _UNLIKE, _ALIKE), *size)
        self._familiar = self._familiar.clamp(0, 1) * canvas.reach
        # The anchors bring the photograph's own edges to the coarse map of the subject.
        voted = resampled(torch.tensordot(self._on_subject, self._weights, 1), *size)
        self._subject = smoothstep(voted + self._at(subject, canvas.points), 0.9, 1.7)
        voted = colour_vote(shown, subject, canvas.side * shown.shape[2] / size[1])
        self._subject *= smoothstep(resampled(voted, *size), _RARE, _COMMON)
        small = within(reconstruction, _SIDE // 2)
        likeness, gaps = self._distances(small, canvas.cropped(canvas.points))
        self._own_weights = _normalised(likeness + gaps)

    def __call__(self, change: Tensor, highest_peak: float | None) -> Recolouring:
        """`change` is what the decoder adds to the reconstruction, with no motion."""
        canvas, values = self._canvas, self._at_anchors(change)
        energy = values.square().mean(0)
        count = max(len(energy) // 16, 1)
        own, anywhere = (energy * self._on_subject).topk(count), energy.topk(count)
        is_on_subject = own.values.sum() >= _ON_SUBJECT * anywhere.values.sum()
        strongest = (own if is_on_subject else anywhere).indices
        peak = energy[strongest].mean().sqrt().clamp(1e-6, highest_peak)
        leading = values[:, strongest[: len(strongest) // 2 + 1]].mean(1)

        explained, _ = self._regressed(values, self._own_weights, change)
        shift, colour = self._regressed(values, self._weights, canvas.image)
        strength = shift.square().mean(0, True).sqrt() / peak
        is_one_control = highest_peak is None
        if is_one_control:
            along = functional.cosine_similarity(shift, leading[:, None, None], dim=0)
            strength = strength * (1 - (1 - _OPPOSED) * smoothstep(along, 0.3, -0.3))
        share = smoothstep(strength, _FAINT, _CLEAR)
        if is_one_control:
            shift = shift - self._counterweight(values, leading, share)
        # Averaging over anchors has weakened the change.
        left = self._at_anchors(explained)[:, strongest].square().mean() / energy[strongest].mean()
        shift = shift * left.nan_to_num(1).rsqrt().clamp(1, _LARGEST_GAIN)
        weights = share * self._familiar * (self._subject if is_on_subject else 1)
        ratio = (luma(colour + shift).clamp_min(0) + _DARK) / (luma(colour).clamp_min(0) + _DARK)
        contrast = ratio.pow(_CONTRAST_POWER).clamp(*_CONTRASTS)
        detail = canvas.image - colour
        added = shift + paled(detail, paling_for(shift)) - detail + (contrast - 1) * luma(detail)
        if is_on_subject:
            share = torch.lerp(torch.ones(()), share, self._subject)
        return Recolouring(
            added * weights, (contrast - 1) * weights, explained, canvas.cropped(share)
        )

    def _counterweight(self, values: Tensor, leading: Tensor, share: Tensor) -> Tensor:
        """C×1×1: the mean change of the parts of the subject that go the other way, and are spared.

        The subject's mean colour is a control too, so the decoder darkens a face as it lightens the
        hair. The face is spared here, and the hair must go that much further.
        """
        along = functional.cosine_similarity(values, leading[:, None], dim=0)
        weights = smoothstep(along, 0, -0.5) * self._on_subject
        spared = weights * (1 - self._at(share, self._anchors).flatten())
        total = weights.sum() + _FEW_ANCHORS * self._on_subject.sum() + 1e-6
        return (values @ spared / total)[:, None, None]

    def _regressed(self, values: Tensor, weights: Tensor, like: Tensor) -> tuple[Tensor, Tensor]:
        """For each pixel, the change that the anchors like it agree on, and their mean colour."""
        rows = torch.cat([values.square().mean(0, True), values, self._colours])
        means = resampled(torch.tensordot(rows, weights, 1), *like.shape[1:])
        shift, colour = means[1:].chunk(2)
        agreement = shift.square().mean(0) / means[0].clamp_min(1e-8)
        return shift * smoothstep(agreement, _SCATTERED, _COHERENT), colour

    def _distances(self, image: Tensor, points: Tensor) -> tuple[Tensor, Tensor]:
        """Anchors×h×w, in the kernel's units: in colour and features, and in place."""
        points = resampled(points, *image.shape[1:])
        colours, places = (
            torch.cdist(own.T, theirs.flatten(1).T).square_().unflatten(1, image.shape[1:])
            for own, theirs in ((self._colours, image), (self._anchors.flatten(1), points))
        )
        likeness = self._at(self._unlike, points) + colours / (2 * len(image) * _COLOUR_SIGMA**2)
        return likeness, places / (2 * (self._canvas.side * _PLACE_SIGMA) ** 2)

    def _at(self, maps: Tensor, points: Tensor) -> Tensor:
        """Coarse maps of the whole canvas, at points of the frame."""
        scale = size_of(maps) / size_of(self._canvas.image)
        return sampled(maps, (points + pair(*self._canvas.margins[:2])) * scale, fast=True)

    def _at_anchors(self, image: Tensor) -> Tensor:
        """C×anchors."""
        return sampled(blurred(image, self._canvas.side / 64), self._anchors).flatten(1)


def foreground(tokens: Tensor, middle: Tensor) -> Tensor:
    """h×w in [0, 1]: the side of the normalised cut of F×h×w tokens that holds the `middle`.

    This is TokenCut (Wang et al. 2022), with soft affinities.
    """
    unit = functional.normalize(tokens.flatten(1), dim=0)
    affinities = ((unit.T @ unit - 1) / _AFFINITY_SCALE).exp()
    scale = affinities.sum(1).rsqrt()
    cut = torch.linalg.eigh(scale[:, None] * affinities * scale).eigenvectors[:, -2] * scale
    cut = cut * (cut @ middle.flatten()).sign()
    inside, outside = cut[cut >= 0].median(), cut[cut <= 0].median()
    shares = ((cut - outside) / (inside - outside)).nan_to_num(1)
    return smoothstep(shares, 0.3, 0.7).view_as(middle)


def colour_vote(image: Tensor, subject: Tensor, side: float) -> Tensor:
    """H×W: the share of the subject among nearby pixels of a like colour.

    `subject` is a coarse 1×h×w map. Its outermost cells also hold background, so they hardly count.
    """
    inner = -functional.max_pool2d(-subject, 3, 1, 1)
    counts = torch.cat([torch.lerp(inner, subject, _OUTER_WEIGHT), 1 - subject])
    rows, columns = grid_for(image, _VOTERS_ACROSS)
    counts = resampled(counts, rows, columns).clamp_min(0).flatten(1)
    voters = pixel_centres(rows, columns) * size_of(image) / pair(columns, rows)
    places = pixel_centres(*image.shape[1:]) / (side * _VOTE_PLACE_SIGMA)
    pixels = torch.cat([image / (len(image) ** 0.5 * _VOTE_COLOUR_SIGMA), places])
    distances = torch.cdist(sampled(pixels, voters, fast=True).flatten(1).T, pixels.flatten(1).T)
    on, off = counts @ _normalised(distances.square_() / 2)
    return (on / (on + off + 1e-9)).view(image.shape[1:])


def paling_for(change: Tensor, sigma: float = 0) -> Tensor:
    """1×H×W. What the model missed of the old hue would tint a new one, so it is made grey."""
    if len(change) != 3:
        return torch.zeros_like(change[:1])
    squared = (change - luma(change)).square().mean(0, True)
    squared = blurred(squared, sigma) if sigma else squared
    return _MOST_PALING * smoothstep(squared.sqrt(), _SAME_HUE, _OTHER_HUE)


def paled(colours: Tensor, paling: Tensor) -> Tensor:
    """Mixed with their own grey, by the share `paling`."""
    return torch.lerp(colours, luma(colours), paling) if len(colours) == 3 else colours


def grid_for(image: Tensor, across: float) -> tuple[int, int]:
    """Rows and columns, with as many cells as a square of that side."""
    height, width = image.shape[1:]
    scale = across / (height * width) ** 0.5
    return max(round(height * scale), 2), max(round(width * scale), 2)


def _normalised(distances: Tensor) -> Tensor:
    # Cut off, since products of denormal numbers are very slow.
    return (distances.amin(0) - distances).clamp_min(-30).softmax(0)
