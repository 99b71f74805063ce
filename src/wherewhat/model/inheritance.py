"""Names and taught controls are the user's own work, so they outlive the file that holds them."""

import logging
import os
from collections.abc import Mapping
from itertools import count
from pathlib import Path
from typing import Any

from filelock import FileLock

from wherewhat.errors import ModelError
from wherewhat.files import cache_dir, short_hash, write_atomic
from wherewhat.model.file import MODEL_FORMAT
from wherewhat.protocols import CodeModel

logger = logging.getLogger(__name__)


def model_lock(path: Path) -> FileLock:
    """Held from reading a model file's names to replacing it, as naming and training both do."""
    name = short_hash(os.fsencode(path.resolve()))
    (folder := cache_dir() / "locks").mkdir(parents=True, exist_ok=True)
    return FileLock(folder / name)


def inherit_names(model: CodeModel, other: CodeModel) -> None:
    """Add the other's names and controls to the model's. They replace any of the same name."""
    taken = {*other.code_names, *other.controls}
    for table in ("code_names", "code_ends", "controls"):
        own = {name: entry for name, entry in getattr(model, table).items() if name not in taken}
        setattr(model, table, own | getattr(other, table))


def back_up_names(path: Path, successor: Mapping[str, Any] | None = None) -> None:
    """Copy a model file that is about to be replaced or removed, if names would go with it.

    path: the file. Nothing happens if it is missing or is no model.
    successor: the header that takes its place, as JSON data.
    """
    try:
        # Not validated, because the method that trained it need not be registered now.
        _, header = MODEL_FORMAT.read(path)
    except (ModelError, FileNotFoundError):
        return
    lost = [
        name
        for table in ("code_names", "controls")
        for name, entry in header.get(table, {}).items()
        if successor is None or successor[table].get(name) != entry
    ]
    if not lost:
        return
    content, kimg = path.read_bytes(), header.get("provenance", {}).get("kimg") or 0
    for number in count(1):
        suffix = f"-{number}" if number > 1 else ""
        copy = path.with_name(f"named-at-{kimg:g}-kimg{suffix}.safetensors")
        if not copy.exists() or (copy != path and copy.read_bytes() == content):
            break
    write_atomic(copy, content)
    logger.warning(
        "The new model has other codes, so name or teach %s again. The model that has them is "
        "kept as %s.",
        ", ".join(lost),
        copy,
    )
