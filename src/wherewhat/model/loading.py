"""Opening a model, and the data that goes with it."""

import importlib
import logging
import os
import re
import sys
from pathlib import Path
from typing import Any

from wherewhat.data import Dataset, open_as, open_dataset
from wherewhat.devices import choose_device
from wherewhat.errors import ModelError, WherewhatError
from wherewhat.files import PathLike
from wherewhat.model import hub
from wherewhat.model.trained import MODEL_FILE_NAME, Model, read_model
from wherewhat.protocols import CodeModel

logger = logging.getLogger(__name__)

_FACTORY = re.compile(r"(?P<module>\w\w+(\.\w+)*):(?P<name>\w+)")


def load(path: PathLike, device: str = "cpu") -> Model:
    """Open a run folder, a model file, or hf://owner/repo. No code from the file is run."""
    if hub.is_hub_address(address := os.fspath(path)):
        chosen = choose_device(device)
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
    return read_model(file, choose_device(device))


def as_model(model: Any, device: str = "auto") -> CodeModel:
    """A model as it is, or the one that a path or "package.module:factory" names."""
    if not isinstance(model, str | os.PathLike):
        return _checked(model, f"A {type(model).__name__}")
    if isinstance(model, str) and not Path(model).exists() and (match := _FACTORY.fullmatch(model)):
        return _from_factory(match["module"], match["name"])
    return load(model, device)


def data_for(model: CodeModel, data: Any) -> Dataset:
    """The data as the model's training pictures were prepared, or at a wrapped model's size."""
    if isinstance(model, Model):
        return open_as(data, model.preprocessing)
    size, channels = getattr(model, "resolution", None), getattr(model, "channels", None)
    return open_dataset(data, size, channels=channels)


def training_data(model: CodeModel) -> Dataset | None:
    """The data that the model was trained from, held-out pictures included, if it is unchanged."""
    if not isinstance(model, Model) or not (source := model.provenance.get("data")):
        return None
    try:
        data = open_as(source, model.preprocessing, **model.provenance.get("read_options", {}))
    except (WherewhatError, OSError):
        logger.warning("The training data %s cannot be opened. Name it with --data.", source)
        return None
    if data.fingerprint != model.provenance.get("data_fingerprint"):
        logger.warning("%s has changed since training. To use it, name it with --data.", source)
        return None
    return data


def _from_factory(module_name: str, name: str) -> CodeModel:
    # An installed command, unlike `python`, does not look for modules in the current folder.
    if (here := str(Path.cwd())) not in sys.path:
        sys.path.append(here)
    try:
        module = importlib.import_module(module_name)
    except ImportError as error:
        raise ModelError(
            f"Cannot import {module_name} ({error}). Install it, or run from its folder."
        ) from error
    factory = getattr(module, name, None)
    if not callable(factory):
        raise ModelError(f"The module {module_name} has no function {name!r}.")
    return _checked(factory(), f"What {module_name}:{name} returned")


def _checked(model: Any, what: str) -> CodeModel:
    if not hasattr(model, "can_generate"):
        raise ModelError(f"{what} is not a model. Make one with wherewhat.wrap or wherewhat.load.")
    return model
