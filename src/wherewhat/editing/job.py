"""Carrying an edit out on many pictures, a few at a time."""

import logging
import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import filterfalse
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from wherewhat.data.sources import source_files
from wherewhat.editing.destinations import Destinations
from wherewhat.editing.fit import warn_of_poor_fits
from wherewhat.editing.frames import WHOLE
from wherewhat.editing.inputs import InputImage, shared_mode
from wherewhat.editing.journal import Journal, Written, ledger_of
from wherewhat.editing.photo import Photo, PhotoEditor
from wherewhat.editing.plan import EditPlan
from wherewhat.editing.samples import as_raster
from wherewhat.errors import DataError
from wherewhat.files import Ledger, check_outputs, remove_abandoned, short_hash, write_atomic
from wherewhat.imagefiles.metadata import Metadata
from wherewhat.imagefiles.writing import SUFFIXES, file_bytes
from wherewhat.metrics.batches import batch_size_of, decoded
from wherewhat.progress import progress_bar

logger = logging.getLogger(__name__)

_MOST_AT_ONCE = 32
_MOST_ANNOUNCED = 5


@dataclass(frozen=True)
class Edited:
    photo: Photo
    codes: Tensor
    """M×d, with a row for each of the plan's titles."""
    images: Tensor
    """M×C×H×W, at the model's size."""
    paths: list[Path]


@dataclass
class Job:
    editor: PhotoEditor
    plan: EditPlan
    places: Destinations
    strict: bool
    out: Path | None
    force: bool
    keep_location: bool
    written: list[Written] = field(default_factory=list)
    """Those of the edit that is continued are among them."""
    skipped: dict[str, str] = field(default_factory=dict)
    sources: list[Photo] = field(default_factory=list)

    def __post_init__(self) -> None:
        self._journal: Journal | None = None
        self._without_location = 0

    def run(self, inputs: Iterable[Any], resume: bool) -> Iterator[Edited]:
        """Each picture, once its files are written. `inputs` are as the user gave them."""
        plan, editor = self.plan, self.editor
        if plan.sources:
            box = None if plan.keep_detail else WHOLE
            frames = [editor.frame(given, box) for given in plan.sources]
            self.sources = editor.photos(plan.sources, frames)
        if self.out and len(plan.targets) > 1 and not plan.grid:
            self._journal = Journal(self.out, self._request(), resume)
        waiting = self._waiting()
        self._check(inputs)
        for folder in {path.parent for path in self.places.everything}:
            remove_abandoned(folder)
        size = min(batch_size_of(editor.model), _MOST_AT_ONCE)
        fits = {photo.given.label: photo.fit for photo in self.sources}
        with progress_bar("editing", len(plan.targets), len(self.written)) as bar:
            for start in range(0, len(waiting), size):
                for photo, paths in self._photos(waiting[start : start + size]):
                    if edited := self._edited(photo, paths):
                        fits[photo.given.label] = photo.fit
                        yield edited
                    bar.advance()
        if len(self.skipped) == len(plan.targets):
            raise DataError(f"None of the {len(self.skipped):,} pictures could be edited.")
        if self._without_location:
            logger.warning(
                "The GPS location and serial numbers of %d picture(s) were left out. "
                "--keep-location keeps them.",
                self._without_location,
            )
        warn_of_poor_fits(fits)

    @cached_property
    def _ledger(self) -> Ledger:
        assert self.out is not None
        return ledger_of(self.out)

    def _request(self) -> str:
        plan, model = self.plan, self.editor.model
        results = self._new_codes(torch.linspace(-1, 1, model.latent_dim))
        how = (model.fingerprint or "", plan.keep_detail, plan.box, plan.titles)
        mask = plan.mask and (plan.mask.size, short_hash(plan.mask.tobytes()))
        files = (mask, self.places.keeps_formats, self.keep_location, self.editor.to.use_channels)
        return str([how, self.editor.search, files, results.round(decimals=2).tolist()])

    def write(self, path: Path, content: bytes, shown: Iterable[InputImage]) -> None:
        """The file is no more open to other users than the originals that it shows."""
        # Checked again, since a file may have been put there during a long edit.
        check_outputs([path], force=self.force, is_own=self._may_replace)
        self._ledger.record(path, content)
        write_atomic(path, content, mode=shared_mode(shown), tidy=False)

    def _waiting(self) -> list[tuple[InputImage, list[Path]]]:
        waiting = []
        for given, paths in zip(self.plan.targets, self.places.files, strict=True):
            if self._journal and (written := self._journal.finished(given, paths)):
                self.written.append(written)
            else:
                waiting.append((given, paths))
        if self.written:
            logger.info("%d pictures are done, and %d are left.", len(self.written), len(waiting))
        return waiting

    def _check(self, inputs: Iterable[Any]) -> None:
        done = {path for written in self.written for path in written.paths}
        paths = [path for path in self.places.everything if path not in done]
        cure = "Choose another name"
        if self._journal and self._journal.can_continue and not self._journal.is_resumed:
            cure = "Pass --resume to continue that edit"
        originals = self._originals(inputs)
        check_outputs(paths, originals, force=self.force, is_own=self._may_replace, cure=cure)

    def _originals(self, inputs: Iterable[Any]) -> Iterator[Path]:
        """All that is read, and whatever else the input folders hold but earlier results."""
        for given in (*self.plan.targets, *self.plan.sources):
            if isinstance(given.source, Path):
                yield given.source
        for source in inputs:
            if not isinstance(source, str | os.PathLike):
                yield from source_files(source)
            elif Path(source).expanduser().is_dir():
                yield from filterfalse(self._ledger.wrote, source_files(source))

    def _may_replace(self, path: Path) -> bool:
        return self._journal is not None and self._journal.is_resumed and self._ledger.wrote(path)

    def _photos(
        self, some: Sequence[tuple[InputImage, list[Path]]]
    ) -> Iterator[tuple[Photo, list[Path]]]:
        readable = []
        for given, paths in some:
            try:
                readable.append((given, self.editor.frame(given, self.plan.box), paths))
            except DataError as error:
                self._skip(given, error)
        if readable:
            inputs, frames, files = zip(*readable, strict=True)
            yield from zip(self.editor.photos(inputs, frames), files, strict=True)

    def _edited(self, photo: Photo, paths: list[Path]) -> Edited | None:
        codes = self._new_codes(photo.codes)
        try:
            images, contents = self._results(photo, codes, paths)
        except DataError as error:
            self._skip(photo.given, error)
            return None
        finally:
            photo.release()
        self._announce(photo)
        written = Written(photo.given, paths, photo.fit, photo.box)
        if self._journal:
            self._journal.add(written, contents)
        for path, content in zip(paths, contents, strict=True):
            self.write(path, content, [photo.given])
        self.written.append(written)
        return Edited(photo, codes, images, paths)

    def _new_codes(self, codes: Tensor) -> Tensor:
        return self.plan.results(codes, [source.codes for source in self.sources])

    def _results(
        self, photo: Photo, codes: Tensor, paths: list[Path]
    ) -> tuple[Tensor, list[bytes]]:
        """The pictures at the model's size, and the content of each file."""
        given = photo.given
        model = self.editor.model
        to = self.editor.to
        mask = self.plan.mask
        keeps_detail = self.plan.keep_detail and (given.codes is None or mask is not None)
        if keeps_detail:
            changes = [photo.subject.change(row) for row in codes]
            images = torch.stack([photo.as_seen(change, mask) for change in changes])
        else:
            images = decoded(model, codes)
        if not paths:
            return images, []
        if not (given.is_file and (keeps_detail or self.places.keeps_formats or given.is_stack())):
            pairs = zip(images, paths, strict=True)
            return images, [_plain_file([image], _kind(path)) for image, path in pairs]

        original = given.original(to, self.keep_location)
        if original.is_animated:
            logger.warning("%s has several frames. Only the first is edited.", given.label)
        kinds = [original.metadata.format if self.places.keeps_formats else _kind(p) for p in paths]
        if not keeps_detail:
            stack = [decoded(model, self._new_codes(each.codes)) for each in photo.pages(original)]
            return images, list(map(_plain_file, zip(*stack, strict=True), kinds))
        by_page = []
        for each, page in zip(photo.pages(original), original.pages, strict=True):
            if each is not photo:
                changes = [each.subject.change(row) for row in self._new_codes(each.codes)]
            by_page.append([each.edited(page, change, mask) for change in changes])
        files = zip(zip(*by_page, strict=True), kinds, strict=True)
        contents = [original.copy_with(pages, kind, to.background) for pages, kind in files]
        self._without_location += original.metadata.dropped_private
        return images, contents

    def _announce(self, photo: Photo) -> None:
        """Say which box was chosen, unless that is the whole picture or there are many."""
        few = len(self.plan.targets) <= _MOST_ANNOUNCED
        if few and self.plan.box is None and photo.placement != ((0, 0, *photo.size), 0):
            logger.info(
                "%s: the subject is at --box %s (fit %.2f).",
                photo.given.label,
                photo.placement,
                photo.fit,
            )

    def _skip(self, given: InputImage, error: DataError) -> None:
        if self.strict or len(self.plan.targets) == 1:
            raise error
        self.skipped[given.label] = str(error)
        logger.warning("%s It is skipped.", error)


def _plain_file(pages: Iterable[Tensor], kind: str) -> bytes:
    """C×H×W pictures in 8 bits, without metadata."""
    return file_bytes([as_raster(page).at_depth(np.uint8) for page in pages], Metadata(), kind)


def _kind(path: Path) -> str:
    return SUFFIXES[path.suffix.lower()]
