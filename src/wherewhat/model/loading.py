"""Opening a model: from a run folder, a file, the Hub, or a function of the user's."""

import os
from pathlib import Path
from typing import Any

from wherewhat.devices import choose_device
from wherewhat.errors import ModelError
from wherewhat.files import PathLike
from wherewhat.model import hub
from wherewhat.model.trained import MODEL_FILE_NAME, Model, read_model
from wherewhat.model.wrapped import WrappedModel
from wherewhat.plugins import FACTORY, called
from wherewhat.protocols import CodeModel


def load(path: PathLike, device: str = "cpu") -> Model:
    """Open a trained model. No code from the file is run.

    path: a run folder, a model file, or "hf://OWNER/REPO" on the Hugging Face Hub.
    device: "cpu", "cuda", "cuda:N", "mps", or "auto" for the best that there is.

    Returns a `Model`, with `generate` and `encode`.

    >>> model = load("runs/demo")
    """
    chosen = choose_device(device)
    if hub.is_hub_address(address := os.fspath(path)):
        model = read_model(hub.download(address), chosen)
        model.path = None  # The Hub's cache is not ours to write names into.
        return model
    file = Path(path).expanduser()
    if file.is_dir():
        if not (file / MODEL_FILE_NAME).is_file():
            raise ModelError(
                f"{file} holds no {MODEL_FILE_NAME}. Give a run folder that has reached its "
                "first checkpoint, or a model file."
            )
        file /= MODEL_FILE_NAME
    elif not file.exists():
        raise ModelError(f"There is no run folder or model file {os.fspath(path)!r}.")
    return read_model(file, chosen)


def as_model(model: Any, device: str = "auto") -> CodeModel:
    """A model as it is, or the one that a path or "package.module:factory" names."""
    what = f"A {type(model).__name__}"
    if isinstance(model, str) and not Path(model).exists() and FACTORY.fullmatch(model):
        what, model = f"What {model} returned", called(model, "model", ModelError)
    elif isinstance(model, str | os.PathLike):
        return load(model, device)
    if not isinstance(model, Model | WrappedModel):
        raise ModelError(f"{what} is not a model. Make one with wherewhat.wrap or wherewhat.load.")
    return model


def as_generator(model: CodeModel | PathLike, device: str) -> CodeModel:
    loaded = as_model(model, device)
    if not loaded.can_generate:
        raise ModelError("This model cannot make pictures. Wrap it with generate=… as well.")
    return loaded


def as_encoder(model: CodeModel | PathLike, device: str, purpose: str) -> CodeModel:
    loaded = as_model(model, device)
    if not loaded.can_encode:
        raise ModelError(
            f"{purpose} needs an encoder, and this model has none. "
            "Train one with --preset photos, or wrap yours with encode=… as well."
        )
    return loaded
