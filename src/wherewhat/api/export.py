"""`export`: the generator and the encoder as ONNX files."""

import json
import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import torch
from torch import Tensor, nn

from wherewhat.api.pictures import output_path
from wherewhat.errors import ModelError, import_extra
from wherewhat.files import PathLike, write_atomic
from wherewhat.model.loading import as_model
from wherewhat.model.trained import Model
from wherewhat.protocols import CodeModel
from wherewhat.version import __version__

logger = logging.getLogger(__name__)

FORMAT_VERSION = 1
OPSET = 18

# Tracing treats a batch of 0 or 1 as a constant.
_EXAMPLE_BATCH = 3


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
    if loaded.device.type != "cpu":
        loaded = Model(loaded.header, loaded.networks.state_dict())
    generator, encoder = output_path(loaded, out, "model.onnx", (".onnx",), force), None
    codes = torch.zeros(_EXAMPLE_BATCH, loaded.latent_dim)
    parts: dict[Path, tuple[nn.Module, Tensor, str, str]] = {
        generator: (loaded.drawing, codes, "codes", "images")
    }
    if loaded.reading is None:
        logger.warning("This model has no encoder, so only its generator is exported.")
    else:
        beside = generator.with_suffix(".encoder.onnx")
        encoder = output_path(loaded, beside, beside.name, (".onnx",), force)
        parts[encoder] = (loaded.reading, loaded.generate(codes), "images", "codes")
    import_extra("onnxscript", "onnx", "Exporting")
    # Both are converted first, so that a failure does not leave files of two models.
    contents = {path: _convert(*part, _description(loaded)) for path, part in parts.items()}
    for path, content in contents.items():
        write_atomic(path, content)
    return Exported(generator, encoder)


def _description(model: Model) -> str:
    return json.dumps(
        {
            "format_version": FORMAT_VERSION,
            "version": __version__,
            "fingerprint": model.fingerprint,
            "latent_dim": model.latent_dim,
            "prior": model.prior,
            "code_names": model.code_names,
            "preprocessing": model.preprocessing.model_dump(),
        }
    )


def _convert(network: nn.Module, example: Tensor, takes: str, gives: str, about: str) -> bytes:
    with _quiet_exporter():
        program = torch.onnx.export(
            network.eval(),
            (example,),
            input_names=[takes],
            output_names=[gives],
            dynamic_shapes=({0: "batch"},),
            opset_version=OPSET,
            dynamo=True,
            verbose=False,
        )
    assert program is not None
    # Each node carries a stack trace, with the paths of the machine that exported it.
    for node in program.model.graph.all_nodes():
        node.metadata_props.clear()
    program.model.metadata_props["wherewhat"] = about
    return program.model_proto.SerializeToString()


@contextmanager
def _quiet_exporter() -> Iterator[None]:
    """It warns of its own internals, and of packages that these networks do not use."""
    exporter = logging.getLogger("torch.onnx")
    level = exporter.level
    exporter.setLevel(logging.ERROR)
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        exporter.setLevel(level)
