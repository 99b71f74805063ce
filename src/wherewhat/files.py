"""Writing files so that nothing is lost: not an input, not a user's file, and not to a crash."""

import hashlib
import os
import platform
import secrets
import stat
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from wherewhat.errors import OutputExistsError, SettingsError

PathLike = str | os.PathLike[str]

PARTIAL_SUFFIX = ".partial"

_ABANDONED_SECONDS = 24 * 3600


def check_outputs(
    paths: Iterable[PathLike],
    inputs: Iterable[PathLike] = (),
    *,
    force: bool,
    is_own: Callable[[Path], bool] | None = None,
    cure: str = "Choose another name",
) -> None:
    """Refuse, before any work, to replace a file that must stay. Every command calls this.

    paths: the files that are about to be written.
    inputs: the files that the command reads. No flag replaces one, under whatever name or link.
        They are gone through only if one of `paths` exists, so a generator can list a folder.
    force: replace any other file, unless it is read-only.
    is_own: tells the files that are replaced without `force`, as `Ledger.wrote` does.
    cure: what the message advises besides --force.

    >>> check_outputs(["codes.csv"], ["labels.csv"], force=False)
    """
    present = [path for path in map(Path, paths) if _is_taken(path)]
    by_identity = {identity: path for path in present if (identity := _identity(path))}
    if by_identity:
        for source in inputs:
            if (identity := _identity(source)) in by_identity:
                raise SettingsError(
                    f"Writing {by_identity[identity]} would replace the original {source}, which "
                    "even --force does not do. Write the result somewhere else."
                )
    for path in present:
        require_writable(path)
        if not (force or (is_own and is_own(path))):
            raise OutputExistsError(f"{path} exists. {cure}, or pass --force to replace it.")


def require_writable(path: Path) -> None:
    """Renaming would replace a read-only file too, and root may write to any."""
    if path.is_file() and not (path.stat().st_mode & 0o222 and os.access(path, os.W_OK)):
        raise SettingsError(f"{path} is read-only. Make it writable, or work on a copy.")


def _is_taken(path: Path) -> bool:
    """A broken link counts. A name that the system cannot take raises an OSError."""
    try:
        path.lstat()
    except FileNotFoundError:
        return False
    return True


def _identity(path: PathLike) -> tuple[int, int] | None:
    """The same for all names of one file: links, and other spellings on a disk without case."""
    try:
        status = Path(path).stat()
    except OSError:
        return None
    return status.st_dev, status.st_ino


class Ledger:
    """Hashes of what was written under `folder`. A name alone does not make a file ours.

    The hashes are appended to `file`, by default a hidden one that moves with the folder.
    """

    def __init__(self, folder: Path, file: Path | None = None) -> None:
        self._folder, self._file = folder.resolve(), file or folder / ".written"
        self._hashes: dict[str, set[str]] = {}
        if self._file.is_file():
            for line in self._file.read_text(errors="replace").split():
                name, _, content = line.partition(":")
                self._hashes.setdefault(name, set()).add(content)

    def lists(self, path: Path) -> bool:
        """Whether anything was ever written under this name."""
        return self._key(path) in self._hashes

    def wrote(self, path: Path) -> bool:
        """Whether the file's content is one that was written under this name."""
        known = self._hashes.get(self._key(path))
        return known is not None and path.is_file() and short_hash(path.read_bytes()) in known

    def record(self, path: Path, content: bytes) -> None:
        name, hashed = self._key(path), short_hash(content)
        if hashed not in self._hashes.setdefault(name, set()):
            self._hashes[name].add(hashed)
            self._file.parent.mkdir(parents=True, exist_ok=True)
            with self._file.open("a") as file:
                file.write(f"\n{name}:{hashed}")

    def write(self, path: Path, content: bytes) -> None:
        """The hash goes first, so that a crash leaves no file of ours unlisted."""
        self.record(path, content)
        write_atomic(path, content)

    def _key(self, path: Path) -> str:
        return short_hash(
            os.fsencode(os.path.relpath(path.parent.resolve() / path.name, self._folder))
        )


def short_hash(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:32]


@contextmanager
def atomic_path(path: PathLike, *, mode: int | None = None, tidy: bool = True) -> Iterator[Path]:
    """Yield a temporary path that replaces `path` once the block has finished without error.

    mode: the file's permissions; by default those of the file that it replaces.
    tidy: first call `remove_abandoned`. Who fills a large folder calls that once instead.
    """
    target = Path(path)
    if target.is_dir():
        raise SettingsError(f"{target} is a folder. Give the name of a file to write.")
    require_writable(target)
    if mode is None and target.exists():
        mode = stat.S_IMODE(target.stat().st_mode)
    target.parent.mkdir(parents=True, exist_ok=True)
    if tidy:
        remove_abandoned(target.parent)
    # Not named after the target, whose name may already be as long as the system allows.
    name = f".wherewhat.{_host()}.{os.getpid()}.{secrets.token_hex(4)}{PARTIAL_SUFFIX}"
    partial = target.with_name(name)
    try:
        partial.touch(0o666 if mode is None else mode | 0o600)
        yield partial
        with partial.open("rb+") as written:
            os.fsync(written.fileno())
        if mode is not None:
            with suppress(PermissionError):  # a disk without permissions, such as a memory card
                partial.chmod(mode)
        partial.replace(target)
    except OSError as error:
        if error.errno is None:
            raise
        # The temporary name would mean nothing to the user.
        raise OSError(error.errno, error.strerror, str(target)) from error
    finally:
        partial.unlink(missing_ok=True)


def remove_abandoned(folder: Path) -> None:
    """Delete the temporary files that killed processes left in a folder."""
    for partial in folder.glob(f".wherewhat.*.*.*{PARTIAL_SUFFIX}"):
        with suppress(OSError, ValueError):
            host, process = partial.name.split(".")[2:4]
            is_old = time.time() - partial.stat().st_mtime > _ABANDONED_SECONDS
            if is_old or (host == _host() and _has_ended(int(process))):
                partial.unlink()


def _host() -> str:
    return short_hash(os.fsencode(platform.node()))[:8]


def _has_ended(process: int) -> bool:
    if os.name == "nt":  # where signal 0 is Ctrl-C
        return False
    try:
        os.kill(process, 0)
    except ProcessLookupError:
        return True
    return False


def write_atomic(
    path: PathLike, content: bytes | str, *, mode: int | None = None, tidy: bool = True
) -> None:
    with atomic_path(path, mode=mode, tidy=tidy) as partial:
        partial.write_bytes(content.encode() if isinstance(content, str) else content)


def write_array(path: PathLike, array: Any) -> None:
    import numpy as np  # `wherewhat --help` does without it

    with atomic_path(path) as partial, partial.open("wb") as file:
        np.save(file, array)


def cache_dir() -> Path:
    """The folder for what can be computed again: imported pictures and their statistics."""
    if chosen := os.environ.get("WHEREWHAT_CACHE"):
        return Path(chosen)
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "wherewhat"
