"""A photograph that is ready to be edited, again and again."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from wherewhat.data.fitting import Box
from wherewhat.data.for_model import preprocessing_of
from wherewhat.data.settings import ChannelChoice, parse_channel_choice
from wherewhat.editing.canvas import Canvas
from wherewhat.editing.change import Change
from wherewhat.editing.detail import detailed
from wherewhat.editing.fit import Fitter
from wherewhat.editing.frames import WHOLE, Frame, Placement, parse_box, view
from wherewhat.editing.inputs import InputImage, read_inputs
from wherewhat.editing.locating import Locator
from wherewhat.editing.masks import mask_for
from wherewhat.editing.projection import PULL, STEPS, Projector, pixel_error
from wherewhat.editing.rendering import rendered
from wherewhat.editing.samples import Samples, as_raster, is_black_and_white
from wherewhat.editing.subject import Subject
from wherewhat.imagefiles.original import Original
from wherewhat.imagefiles.raster import Raster
from wherewhat.imagefiles.writing import suffix_of
from wherewhat.metrics.batches import decoded
from wherewhat.protocols import CodeModel

_PAGES_AT_ONCE = 16
_TINTED = 0.02

Mask = Image.Image | None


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
        self._find = Projector(model, steps, pull, distance)
        self.search = {"steps": steps, "pull": pull, "distance": distance}
        self.fitter = Fitter(model)
        self.frame = Locator(model, self.fitter, self.to).frame

    def open(self, picture: Any, box: str | Sequence[float] | None = None) -> "Photo":
        """Find the subject of a file or a Pillow image, unless `box` gives it, and its codes."""
        [given] = read_inputs(self.model, picture)
        return self.photos([given], [self.frame(given, parse_box(box))])[0]

    def photos(self, inputs: Sequence[InputImage], frames: Sequence[Frame]) -> list["Photo"]:
        seen = torch.stack([frame.seen for frame in frames])
        is_read = not self.search["steps"] and all(frame.codes is not None for frame in frames)
        known = [each.codes for each in (frames if is_read else inputs)]
        codes = self._find(seen, known)
        reconstructions = decoded(self.model, codes)
        fits = [frame.fit for frame in frames]
        if not is_read:
            fits = self.fitter.fit(seen, codes, reconstructions).tolist()
        errors = pixel_error(seen, reconstructions).tolist()
        rows = zip(inputs, frames, codes, reconstructions, fits, errors, strict=True)
        return [Photo(self, *row) for row in rows]


class Photo:
    """`fit` and `error` compare what the model sees with its reconstruction.

    A mask may have any size, in the proportions of the photograph.
    """

    def __init__(
        self,
        editor: PhotoEditor,
        given: InputImage,
        frame: Frame,
        codes: Tensor,
        reconstruction: Tensor,
        fit: float,
        error: float,
    ) -> None:
        self._editor = editor
        self._to = editor.to
        self.given = given
        self.frame = frame
        self.box = frame.box
        self.seen = frame.seen
        self.size = frame.size
        self.placement = Placement(frame.box, frame.tilt)
        self.codes = codes
        self.reconstruction = reconstruction
        self.fit = fit
        self.error = error
        self._previews: dict[tuple[int, Box], Raster] = {}

    def release(self) -> None:
        """Free what was prepared for editing, which takes tens of megabytes."""
        vars(self).pop("subject", None)

    def as_seen(self, change: Change, mask: Mask = None) -> Tensor:
        """C×H×W: the edited subject, at the model's size."""
        canvas = change.canvas
        samples = self._samples(as_raster(canvas.image), change)
        maps, _ = change.maps(samples.converted)
        height, width = canvas.image.shape[1:]
        values = rendered(samples, maps, (0, 0, width, height), change.backdrop).values
        edited = canvas.cropped(torch.from_numpy(values).movedim(-1, 0))
        if mask is None:
            return edited
        points = self.frame.to_photograph(canvas.cropped(canvas.points))
        mask = mask_for(mask, self.size, self.given.label)
        return torch.lerp(self.seen, edited, view(mask, points, 1))

    def preview(
        self,
        codes: Tensor,
        longest: int = 512,
        part: Box | None = None,
        mask: Mask = None,
        draft: bool = False,
    ) -> Image.Image:
        """The edited photograph, or a part of it, in sRGB, with no side over `longest`.

        A `draft` goes without the detail stage, which can take longer than all the rest.
        """
        part = part or (0, 0, *self.size)
        if (small := self._previews.get((longest, part))) is None:
            small = self._previews[longest, part] = self._reduced(longest, part)
        if mask:
            scale = np.divide(mask.size, self.size)
            left, top, right, bottom = np.tile(scale, 2) * part
            box = (left, top, min(right, mask.width), min(bottom, mask.height))
            mask = mask.resize(small.size, Image.Resampling.BILINEAR, box)
        return self._rendered(small, self.subject.change(codes), part, mask, draft).as_picture()

    def file(self, codes: Tensor, mask: Mask = None) -> tuple[bytes, str]:
        """The edited photograph in its own format, and that format's suffix.

        It has no location or serial number. Every page of a stack is shifted as the first is.
        """
        original = self.given.original(self._to)
        shift = codes.to(self.codes) - self.codes
        pages = [
            photo.edited(page, photo.subject.change(photo.codes + shift), mask)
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
                if frame.size == self.size and Placement(frame.box) != self.placement:
                    frames[at] = self._editor.frame(some[at], self.placement)
            for photo in self._editor.photos(some, frames):
                yield photo
                photo.release()

    def edited(self, page: Raster, change: Change, mask: Mask = None) -> Raster:
        """At the photograph's own size and depth. `page` itself if no pixel changes."""
        shown = page.shown(self._to.use_channels)
        mask = mask and mask_for(mask, self.size, self.given.label)
        result = self._rendered(shown, change, (0, 0, *self.size), mask)
        return page if result is shown else page.with_shown(result.values, self._to.use_channels)

    @cached_property
    def subject(self) -> Subject:
        """Made when it is first needed."""
        model, frame = self._editor.model, self.frame
        canvas = Canvas(frame, frame.seen)
        if self.given.is_file and model.photographic:
            canvas = Canvas.around(frame, self.given.picture(self._to))
        return Subject(model, canvas, self.codes, self.reconstruction, self.fit)

    def _rendered(
        self, shown: Raster, change: Change, part: Box, mask: Mask, draft: bool = False
    ) -> Raster:
        """`shown` is that part of the photograph, at any scale."""
        samples = self._samples(shown, change)
        maps, edges = change.canvas.upright(torch.cat(change.maps(samples.converted)))
        scale = np.divide(shown.size, np.subtract(part[2:], part[:2]))
        maps[:2] *= torch.tensor(scale, dtype=maps.dtype)[:, None, None]
        left, top, right, bottom = ((np.reshape(edges, (2, 2)) - part[:2]) * scale).flat
        edges, zoom = (left, top, right, bottom), float(self.frame.scale.mean() * scale.mean())
        edited = rendered(samples, maps[:-1], edges, change.backdrop, mask)
        if draft or not self._editor.model.photographic:
            return edited
        return detailed(samples, edited, maps[-1], edges, zoom, mask)

    def _samples(self, shown: Raster, change: Change) -> Samples:
        stays_grey = self._is_black_and_white and not change.dyes_subject
        return Samples(shown, self._to.background, stays_grey)

    @cached_property
    def _is_black_and_white(self) -> bool:
        # A hint of colour in the small picture spares decoding the whole one.
        if (self.seen - self.seen.mean(0)).abs().mean() > _TINTED or not self.given.is_file:
            return False
        raster = self.given.raster(self._to)
        return raster.space == "grey" or is_black_and_white(raster)

    def _reduced(self, longest: int, part: Box) -> Raster:
        picture = self.given.picture(self._to).crop(part)
        picture.thumbnail((longest, longest))
        return Raster(np.atleast_3d(np.asarray(picture)), "grey" if picture.mode == "L" else "rgb")
