"""A trained model's generator and encoder as ONNX files."""

import json
import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

import torch
from torch import Tensor, nn

from wherewhat.errors import ModelError, import_extra
from wherewhat.files import write_atomic
from wherewhat.version import __version__

if TYPE_CHECKING:
    from wherewhat.model.trained import Model

FORMAT_VERSION = 1
OPSET = 18
# Tracing treats a batch of 0 or 1 as a constant.
_EXAMPLE_BATCH = 3


def write_onnx(model: "Model", generator: Path, encoder: Path | None) -> None:
    import_extra("onnxscript", "onnx", "Exporting")
    codes, about = torch.zeros(_EXAMPLE_BATCH, model.latent_dim), _description(model)
    # Both are converted first, so that a failure does not leave files of two models.
    contents = {generator: _convert(model.generator_pass, codes, "codes", "images", about)}
    if encoder and model.encoder_pass is not None:
        contents[encoder] = _convert(
            model.encoder_pass, model.generate(codes), "images", "codes", about
        )
    for path, content in contents.items():
        write_atomic(path, content)


def _description(model: "Model") -> str:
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
    import onnx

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
    content = program.model_proto.SerializeToString()
    # The exporter can write a graph that no runtime loads.
    try:
        onnx.checker.check_model(content, full_check=True)
    except (onnx.checker.ValidationError, onnx.shape_inference.InferenceError) as error:
        cause = str(error).strip().splitlines()[0]
        raise ModelError(
            f"The network that gives the {gives} has no valid ONNX form: {cause}"
        ) from error
    return content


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
