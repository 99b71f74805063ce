"""A photograph that is ready to be edited, again and again."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import torch
from PIL import Image
from torch import Tensor
from torch.nn.functional import normalize

from wherewhat.data.fitting import Box
from wherewhat.data.for_model import preprocessing_of
from wherewhat.data.settings import ChannelChoice, parse_channel_choice
from wherewhat.editing.backdrop import cuts_subject, only_recolours, plain_backdrop, subject_share
from wherewhat.editing.change import Change
from wherewhat.editing.fit import POOR_FIT as POOR_FIT
from wherewhat.editing.fit import Fitter, fit_warning
from wherewhat.editing.frames import (
    WHOLE,
    Edges,
    Frame,
    GivenBox,
    box_inside,
    exact_frame,
    frame_of,
    frames_in,
    parse_box,
)
from wherewhat.editing.inputs import InputImage, read_inputs
from wherewhat.editing.locating import Locator
from wherewhat.editing.painting import painted
from wherewhat.editing.passes import drawings
from wherewhat.editing.projection import PULL, STEPS, CodeFinder, pixel_error
from wherewhat.editing.samples import Samples, as_raster, is_black_and_white
from wherewhat.imagefiles import Metadata, Original, Raster, file_bytes, suffix_of
from wherewhat.protocols import CodeModel

# A picture that fits this well, as it is framed, is not searched.
_GOOD_FIT = 0.62
_LEAST_GAIN = 0.06
_DRAWINGS = 7
_TRIAL_STEP = 3.0
_PAGES_AT_ONCE = 16
_TINTED = 0.02


class PhotoEditor:
    def __init__(
        self,
        model: CodeModel,
        distance: str | None = None,
        steps: int | None = None,
        pull: float = PULL,
        use_channels: ChannelChoice | None = None,
    ) -> None:
        self.model, self.to = model, preprocessing_of(model)
        if chosen := parse_channel_choice(use_channels):
            self.to = self.to.model_copy(update={"use_channels": chosen})
        if steps is None:
            # An autoencoder is trained to find the codes, and the photograph supplies the rest.
            steps = 0 if model.photographic else STEPS
        self._find = CodeFinder(model, steps, pull, distance)
        self.search = {"steps": steps, "pull": pull, "distance": distance}
        self._fitter = Fitter(model)

    def open(self, picture: Any, box: str | Sequence[float] | None = None) -> "Photo":
        """Find the subject, unless `box` says where it is, and its codes."""
        [given] = read_inputs(self.model, picture)
        return self.photos([given], [self.frame(given, parse_box(box))])[0]

    def photos(self, inputs: Sequence[InputImage], frames: Sequence[Frame]) -> list["Photo"]:
        seen = torch.stack([frame.seen for frame in frames])
        codes = self._find(inputs, seen)
        drawn = drawings(self.model, codes)
        fits, errors = (
            self._fitter.fit(seen, codes, drawn).tolist(),
            pixel_error(seen, drawn).tolist(),
        )
        rows = zip(inputs, frames, codes, drawn, fits, errors, strict=True)
        return [Photo(self, *row) for row in rows]

    def frame(self, given: InputImage, box: GivenBox) -> Frame:
        """Where the subject is: in the box, as in training, or where it fits clearly better."""
        if not given.is_file:
            whole = (0, 0, *self.to.size)
            return Frame(whole, whole, given.image(self.to).cpu(), self.to.size)
        picture = given.picture(self.to)
        if isinstance(box, tuple):
            frames = frames_in(picture, self.to, box_inside(box, picture.size, given.label))
            return max(frames, key=self._fit) if self.model.can_encode else frames[0]
        usual = frame_of(picture, self.to)
        if box == WHOLE or not self.model.can_encode or max(picture.size) <= max(self.to.size):
            return usual
        if (fit := self._fit(usual)) >= _GOOD_FIT:
            return usual
        found = exact_frame(picture, self.to, self._locator.search(picture))
        # A strap or a sole can look like a whole shoe.
        colour = plain_backdrop(usual.seen)
        if colour is not None and self._has_backdrop and cuts_subject(picture, found.box, colour):
            return usual
        return found if self._fit(found) > max(fit + _LEAST_GAIN, POOR_FIT) else usual

    @cached_property
    def _locator(self) -> Locator:
        return Locator(self._fitter, self.to)

    @cached_property
    def _has_backdrop(self) -> bool:
        typical = drawings(self.model, torch.zeros(1, self.model.latent_dim))[0]
        return plain_backdrop(typical) is not None

    def _fit(self, frame: Frame) -> float:
        return float(self._fitter.encoder_fit(frame.seen[None]))


class Photo:
    """`drawing` is the model's picture for `codes`; `fit` and `error` compare it with `seen`."""

    def __init__(
        self,
        editor: PhotoEditor,
        given: InputImage,
        frame: Frame,
        codes: Tensor,
        drawing: Tensor,
        fit: float,
        error: float,
    ) -> None:
        self._editor, self._model, self._to, self.given = editor, editor.model, editor.to, given
        self.box, self.edges, self.seen, self.size = frame.box, frame.edges, frame.seen, frame.size
        self.codes, self.drawing, self.fit, self.error = codes, drawing, fit, error
        self.warning = fit_warning(given.label, fit)
        self._previews: dict[tuple[int, Box], Raster] = {}

    def change(self, codes: Tensor) -> Change:
        if torch.equal(codes := codes.to(self.codes), self.codes):
            return Change(self.drawing[None])
        moved = set(((codes - self.codes).abs() > 1e-6).nonzero()[:, 0].tolist())
        controls = self._model.controls.values()
        several = len(moved) > 1 and not any(moved <= set(each.codes) for each in controls)
        if (backdrop := plain_backdrop(self.seen)) is not None:
            # Judged on the typical picture, since the model may draw this one's outline badly.
            half = normalize(codes - self.codes, dim=0) * _TRIAL_STEP / 2
            low, high, new = drawings(self._model, torch.stack([-half, half, codes]))
            if only_recolours(low, high) and subject_share(self.seen, backdrop).any():
                return Change(torch.stack([self.drawing, new]), backdrop, several)
        path = torch.lerp(self.codes, codes, torch.linspace(0, 1, _DRAWINGS)[1:, None])
        return Change(torch.cat([self.drawing[None], drawings(self._model, path)]), several=several)

    def as_seen(self, change: Change) -> Tensor:
        """C×H×W: the edited subject, at the model's size."""
        whole = (0, 0, *self._to.size)
        values = self._painted(as_raster(self.seen), change, whole, whole).values
        return torch.from_numpy(values).movedim(-1, 0)

    def preview(self, codes: Tensor, longest: int = 512, part: Box | None = None) -> Image.Image:
        """The edited photograph, or a part of it, in sRGB, with no side over `longest`."""
        part = part or (0, 0, *self.size)
        if (small := self._previews.get((longest, part))) is None:
            small = self._previews[longest, part] = self._reduced(longest, part)
        corner = np.tile(part[:2], 2)
        scale = np.tile(small.size / np.subtract(part[2:], part[:2]), 2)
        edges, box = (tuple((scale * (each - corner)).tolist()) for each in (self.edges, self.box))
        return self._painted(small, self.change(codes), edges, box).as_picture()

    def file(self, codes: Tensor) -> tuple[bytes, str]:
        """The edited photograph in its own format, and that format's suffix.

        It has no location or serial number. Every page of a stack is shifted as the first is.
        """
        if not self.given.is_file:
            image = as_raster(self.as_seen(self.change(codes))).at_depth(np.uint8)
            return file_bytes([image], Metadata(), "PNG"), ".png"
        original, shift = self.given.original(self._to), codes.to(self.codes) - self.codes
        pages = [
            photo.edited(page, photo.change(photo.codes + shift))
            for photo, page in zip(self.pages(original), original.pages, strict=True)
        ]
        kind = original.metadata.format
        return original.copy_with(pages, kind, self._to.background), suffix_of(kind)

    def pages(self, original: Original) -> Iterator["Photo"]:
        """This one, then the other pages of its stack, each framed like this one."""
        yield self
        others = self.given.pages(original)[1:]
        for start in range(0, len(others), _PAGES_AT_ONCE):
            some = others[start : start + _PAGES_AT_ONCE]
            frames = [self._editor.frame(given, WHOLE) for given in some]
            for at, frame in enumerate(frames):
                if frame.size == self.size and frame.box != self.box:
                    frames[at] = self._editor.frame(some[at], self.box)
            yield from self._editor.photos(some, frames)

    def edited(self, page: Raster, change: Change) -> Raster:
        """At the photograph's own size and depth. `page` itself if no pixel changes."""
        shown = page.shown(self._to.use_channels)
        result = self._painted(shown, change, self.edges, self.box)
        return page if result is shown else page.with_shown(result.values, self._to.use_channels)

    def _painted(self, shown: Raster, change: Change, edges: Edges, box: Edges) -> Raster:
        stays_grey = self._is_black_and_white and not change.dyes_subject
        samples = Samples.of(shown, self._to.background, stays_grey)
        result = painted(samples, change, edges, box)
        return shown if result is samples else replace(shown, values=result.values)

    @cached_property
    def _is_black_and_white(self) -> bool:
        # A hint of colour in the small picture spares decoding the whole one.
        if (self.seen - self.seen.mean(0)).abs().mean() > _TINTED or not self.given.is_file:
            return False
        raster = self.given.raster(self._to)
        return raster.space == "grey" or is_black_and_white(raster)

    def _reduced(self, longest: int, part: Box) -> Raster:
        is_file = self.given.is_file
        whole = self.given.picture(self._to) if is_file else as_raster(self.seen).as_picture()
        picture = whole.crop(part)
        picture.thumbnail((longest, longest))
        return Raster(np.atleast_3d(np.asarray(picture)), "grey" if picture.mode == "L" else "rgb")
