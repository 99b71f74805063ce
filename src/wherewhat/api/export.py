"""`export`: a model for use without wherewhat, as a page with sliders or as ONNX files."""

import logging
from dataclasses import dataclass
from pathlib import Path

from wherewhat import display
from wherewhat.data.limits import format_bytes
from wherewhat.features import preferred_distance
from wherewhat.files import PathLike, write_atomic
from wherewhat.model.loading import as_generator
from wherewhat.model.outputs import output_path
from wherewhat.protocols import CodeModel
from wherewhat.sliders.page import standalone_page

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Exported:
    generator: Path
    """The page, or the generator's ONNX file."""
    encoder: Path | None
    """None for a page, and for a model without an encoder."""

    def _repr_html_(self) -> str:
        files = [path for path in (self.generator, self.encoder) if path and path.is_file()]
        rows = [(path, format_bytes(path.stat().st_size)) for path in files]
        return display.block(display.table(("exported", "size"), rows))


def export(model: CodeModel | PathLike, out: PathLike, *, force: bool = False) -> Exported:
    """Write a model for use without wherewhat.

    model: a model with a generator, or its run folder or file.
    out: NAME.html is one page with working sliders, which needs no server and no network.
        NAME.onnx computes `model.generate` with its fixed noise, for any batch size, and
        NAME.encoder.onnx beside it computes `model.encode`.

    The result has the paths of the `generator` and of the `encoder`, if one was written.

    >>> export("runs/demo", "sliders.html")
    """
    loaded = as_generator(model, "cpu")
    path = output_path(loaded, out, "page.html", (".html", ".onnx"), force)
    if path.suffix.lower() == ".onnx":
        return _export_onnx(loaded, path, force)
    write_atomic(path, standalone_page(loaded, preferred_distance(None, loaded.device)))
    return Exported(path, None)


def _export_onnx(model: CodeModel, generator: Path, force: bool) -> Exported:
    encoder = None
    if model.can_encode:
        beside = generator.with_suffix(".encoder.onnx")
        encoder = output_path(model, beside, beside.name, (".onnx",), force)
    model.save_onnx(generator, encoder)
    if encoder is None:
        logger.warning("This model has no encoder, so only its generator is exported.")
    return Exported(generator, encoder)
