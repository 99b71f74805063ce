"""Carrying an edit out on many pictures, a few at a time."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from wherewhat.data.fitting import Box
from wherewhat.editing.destinations import Destinations
from wherewhat.editing.edit import EditPlan
from wherewhat.editing.fit import warn_of_poor_fits
from wherewhat.editing.frames import WHOLE, box_text
from wherewhat.editing.inputs import InputImage
from wherewhat.editing.journal import Journal
from wherewhat.editing.originals import Original
from wherewhat.editing.passes import drawings
from wherewhat.editing.photo import Photo, PhotoEditor
from wherewhat.editing.samples import Samples
from wherewhat.editing.saving import SUFFIXES, file_bytes
from wherewhat.errors import DataError, SettingsError
from wherewhat.files import write_atomic
from wherewhat.metrics.batches import batch_for
from wherewhat.progress import progress_bar

logger = logging.getLogger(__name__)

_MOST_AT_ONCE = 32
_MOST_ANNOUNCED = 5


@dataclass(frozen=True)
class Written:
    given: InputImage
    paths: list[Path]
    fit: float
    box: Box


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
    written: list[Written] = field(default_factory=list)
    """Those of the edit that is continued are among them."""
    skipped: dict[str, str] = field(default_factory=dict)
    sources: list[Photo] = field(default_factory=list)

    def run(self, out: Path | None, force: bool, resume: bool) -> Iterator[Edited]:
        """Each picture, once its files are written."""
        box = None if self.plan.keep_detail else WHOLE
        self.sources = self._opened(self.plan.sources, box)
        has_journal = out is not None and len(self.plan.targets) > 1 and not self.plan.grid
        journal = Journal(out, self._request(), resume) if out and has_journal else None
        waiting = self._waiting(journal, force, resume)
        size = min(batch_for(self.editor.to.resolution, self.editor.model.device), _MOST_AT_ONCE)
        fits = [(photo.given.label, photo.fit) for photo in self.sources]
        with progress_bar("editing", len(self.plan.targets), len(self.written)) as bar:
            for start in range(0, len(waiting), size):
                for photo, paths in self._photos(waiting[start : start + size]):
                    if edited := self._edited(photo, paths, journal):
                        fits.append((photo.given.label, photo.fit))
                        yield edited
                    bar.advance()
        if len(self.skipped) == len(self.plan.targets):
            raise DataError(f"None of the {len(self.skipped):,} pictures could be edited.")
        warn_of_poor_fits(list(dict(fits)), list(dict(fits).values()))

    def _request(self) -> str:
        plan, model = self.plan, self.editor.model
        probe = torch.linspace(-1, 1, model.latent_dim)
        results = plan.results(model, probe, [photo.codes for photo in self.sources])
        how = (getattr(model, "fingerprint", ""), plan.keep_detail, plan.box, plan.titles)
        return str([how, self.places.keeps_formats, results.round(decimals=2).tolist()])

    def _waiting(
        self, journal: Journal | None, force: bool, resume: bool
    ) -> list[tuple[InputImage, list[Path]]]:
        waiting, ours = [], set()
        for given, paths in zip(self.plan.targets, self.places.files, strict=True):
            if journal and journal.wrote(paths):
                ours |= {*paths, self.places.sheet}
            if journal and (entry := journal.finished(given, paths)):
                self.written.append(Written(given, paths, entry.fit, entry.box))
            else:
                waiting.append((given, paths))
        for path in self.places.everything:
            if not force and path not in ours and path.exists():
                goes_on = journal and journal.can_continue and not resume
                cure = "Pass --resume to continue that edit" if goes_on else "Choose another name"
                raise SettingsError(f"{path} exists. {cure}, or pass --force to replace it.")
        if self.written:
            logger.info("%d pictures are done, and %d are left.", len(self.written), len(waiting))
        return waiting

    def _opened(self, inputs: Sequence[InputImage], box: str | None) -> list[Photo]:
        frames = [self.editor.frame(given, box) for given in inputs]
        return self.editor.photos(inputs, frames) if inputs else []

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

    def _edited(self, photo: Photo, paths: list[Path], journal: Journal | None) -> Edited | None:
        codes = self.plan.results(self.editor.model, photo.codes, [s.codes for s in self.sources])
        try:
            images, contents = self._results(photo, codes, paths)
        except DataError as error:
            self._skip(photo.given, error)
            return None
        self._announce(photo)
        if journal:
            journal.add(photo.given, paths, list(map(len, contents)), photo.fit, photo.box)
        for path, content in zip(paths, contents, strict=True):
            write_atomic(path, content)
        self.written.append(Written(photo.given, paths, photo.fit, photo.box))
        return Edited(photo, codes, images, paths)

    def _results(
        self, photo: Photo, codes: Tensor, paths: list[Path]
    ) -> tuple[Tensor, list[bytes]]:
        """The pictures at the model's size, and the content of each file."""
        keeps_detail = self.plan.keep_detail and photo.given.codes is None
        needed = paths and (keeps_detail or self.places.keeps_formats)
        original = photo.original() if needed else None
        own = original.format if original and self.places.keeps_formats else None
        kinds = [own or SUFFIXES[path.suffix.lower()] for path in paths]
        if not keeps_detail:
            images = drawings(self.editor.model, codes)
            return images, list(map(_drawing_file, images, kinds))
        changes = [photo.change(row) for row in codes]
        images = torch.stack([photo.as_seen(change) for change in changes])
        if original is None:
            return images, []
        if original.has_more_frames:
            logger.warning("%s has several frames. Only the first is edited.", photo.given.label)
        return images, [photo.edited_file(original, *p) for p in zip(changes, kinds, strict=True)]

    def _announce(self, photo: Photo) -> None:
        """Say which box was chosen, unless that is the whole picture or there are many."""
        few = len(self.plan.targets) <= _MOST_ANNOUNCED
        if few and self.plan.box is None and photo.box != (0, 0, *photo.size):
            logger.info(
                "%s: the subject is at --box %s (fit %.2f).",
                photo.given.label,
                box_text(photo.box),
                photo.fit,
            )

    def _skip(self, given: InputImage, error: DataError) -> None:
        if self.strict or len(self.plan.targets) == 1:
            raise error
        self.skipped[given.label] = str(error)
        logger.warning("%s It is skipped.", error)


def _drawing_file(image: Tensor, kind: str) -> bytes:
    samples = Samples.of_image(image).at_depth(np.uint8)
    return file_bytes(samples, Original(samples), kind)
