"""Opening a model: from a run folder, a file, the Hub, or a function of the user's."""

import os
import re
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from wherewhat.devices import choose_device
from wherewhat.errors import ModelError
from wherewhat.features.weights import http_status
from wherewhat.files import PathLike
from wherewhat.model.trained import MODEL_FILE_NAME, Model, read_model
from wherewhat.plugins import FACTORY, called
from wherewhat.protocols import CodeModel

# One slash will do, since pathlib makes that of two.
_HUB_PREFIX = "hf:/"
_HUB_ADDRESS = re.compile(
    r"hf://?(?P<repository>[\w.-]+/[\w.-]+)"
    # As on the Hub, only its own references may hold a slash. In a branch's name it is %2F.
    r"(@(?P<revision>refs/(pr|convert|heads|tags)/[\w.%+-]+|[\w.%+-]+))?"
    r"(/(?P<file>[^\\]*))?",
    re.ASCII,
)


def load(path: PathLike, device: str = "cpu") -> Model:
    """Open a trained model. No code from the file is run.

    path: a run folder, a model file, or "hf://OWNER/REPO" on the Hugging Face Hub.
    device: "cpu", "cuda", "cuda:N", "mps", or "auto" for the best that there is.

    Returns a `Model`, with `generate` and `encode`.

    >>> model = load("runs/demo")
    """
    chosen = choose_device(device)
    if is_hub_address(address := os.fspath(path)):
        model = read_model(download(address), chosen)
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
    if not isinstance(model, CodeModel):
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


def is_hub_address(text: str) -> bool:
    return text.startswith(_HUB_PREFIX)


def download(address: str) -> Path:
    """hf://OWNER/REPO[@REVISION][/FILE] in the Hub's cache, which also serves offline."""
    match = _HUB_ADDRESS.fullmatch(address)
    parts = [part for part in (match["file"] or "").split("/") if part] if match else []
    revision = unquote(match["revision"] or "") if match else ""
    if not match or ".." in [*parts, *re.split(r"[/\\]", revision)]:
        raise ModelError(
            f"{address!r} is not an address on the Hub. Write hf://OWNER/REPO, "
            "or in full hf://OWNER/REPO@REVISION/FILE.safetensors."
        )
    if not (parts and parts[-1].endswith(".safetensors")):
        parts.append(MODEL_FILE_NAME)
    repository, file = match["repository"], "/".join(parts)

    import huggingface_hub
    from huggingface_hub import errors

    try:
        return Path(huggingface_hub.hf_hub_download(repository, file, revision=revision or None))
    except Exception as error:  # Each version of each HTTP client has its own classes.
        if isinstance(error, errors.GatedRepoError):
            reason = "it is gated. Accept its terms on its page, and set HF_TOKEN"
        elif http_status(error) == 403:
            reason = "the Hub refuses access (HTTP 403). Set HF_TOKEN to a token that may read it"
        elif isinstance(error, errors.RepositoryNotFoundError):
            reason = "there is no such repository, or it is private. Check it, or set HF_TOKEN"
        elif isinstance(error, errors.RevisionNotFoundError):
            reason = "there is no such revision. Check the part after the @"
        elif isinstance(error, errors.LocalEntryNotFoundError):
            reason = "the Hub cannot be reached, and no copy is cached. Try again online"
        elif isinstance(error, errors.EntryNotFoundError):
            reason = f"it has no {file}. Add the model file's name to the address"
        else:
            reason = str(error).partition("\n")[0][:200].rstrip(".") or type(error).__name__
        raise ModelError(f"Cannot fetch {address}: {reason}.") from error
