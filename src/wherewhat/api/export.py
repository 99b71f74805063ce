"""`export`: the generator and the encoder as ONNX files."""

import logging
from dataclasses import dataclass
from pathlib import Path

from wherewhat.api.outputs import output_path
from wherewhat.errors import ModelError
from wherewhat.files import PathLike
from wherewhat.model.loading import as_model
from wherewhat.model.onnx_files import write_onnx
from wherewhat.model.trained import Model
from wherewhat.protocols import CodeModel

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Exported:
    generator: Path
    encoder: Path | None
    """None for a model without an encoder."""


def export(model: CodeModel | PathLike, out: PathLike, *, force: bool = False) -> Exported:
    """Write the generator to `out`, NAME.onnx, and the encoder beside it as NAME.encoder.onnx.

    They compute `model.generate` with its fixed noise and `model.encode`, for any batch size.
    """
    loaded = as_model(model, "cpu")
    if not isinstance(loaded, Model):
        raise ModelError(
            "Only a model that wherewhat trained can be exported. "
            "Give a wrapped model's own networks to torch.onnx.export."
        )
    generator, encoder = output_path(loaded, out, "model.onnx", (".onnx",), force), None
    if loaded.can_encode:
        beside = generator.with_suffix(".encoder.onnx")
        encoder = output_path(loaded, beside, beside.name, (".onnx",), force)
    else:
        logger.warning("This model has no encoder, so only its generator is exported.")
    write_onnx(loaded, generator, encoder)
    return Exported(generator, encoder)
