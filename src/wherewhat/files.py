"""Writing files so that a crash never leaves half of one."""

import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from wherewhat.errors import SettingsError

PathLike = str | os.PathLike[str]

PARTIAL_SUFFIX = ".partial"


@contextmanager
def atomic_path(path: PathLike) -> Iterator[Path]:
    """Yield a temporary path that replaces `path` once the block has finished without error."""
    target = Path(path)
    if target.is_dir():
        raise SettingsError(f"{target} is a folder. Give the name of a file to write.")
    target.parent.mkdir(parents=True, exist_ok=True)
    partial = target.with_name(f".{target.name}.{secrets.token_hex(4)}{PARTIAL_SUFFIX}")
    try:
        yield partial
        with partial.open("rb+") as written:
            os.fsync(written.fileno())
        partial.replace(target)
    except OSError as error:
        if error.errno is None:
            raise
        # The temporary name would mean nothing to the user.
        raise OSError(error.errno, error.strerror, str(target)) from error
    finally:
        partial.unlink(missing_ok=True)


def write_atomic(path: PathLike, content: bytes | str) -> None:
    with atomic_path(path) as partial:
        partial.write_bytes(content.encode() if isinstance(content, str) else content)


def write_array(path: PathLike, array: Any) -> None:
    import numpy as np  # `wherewhat --help` does without it

    with atomic_path(path) as partial, partial.open("wb") as file:
        np.save(file, array)


def refuse_overwrite(path: PathLike, force: bool) -> None:
    if Path(path).exists() and not force:
        raise SettingsError(f"{path} exists. Choose another name, or pass --force to replace it.")


def cache_dir() -> Path:
    """The folder for what can be computed again: imported pictures and their statistics."""
    if chosen := os.environ.get("WHEREWHAT_CACHE"):
        return Path(chosen)
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "wherewhat"
