"""Where a command writes, checked before any work."""

from collections.abc import Callable, Iterable, Sequence
from itertools import chain
from pathlib import Path

from wherewhat.data.sources import source_files
from wherewhat.errors import SettingsError
from wherewhat.files import PathLike, check_outputs
from wherewhat.protocols import CodeModel


def output_path(
    model: CodeModel,
    out: PathLike | None,
    name: str,
    suffixes: Sequence[str],
    force: bool,
    inputs: Iterable[PathLike] = (),
    is_own: Callable[[Path], bool] | None = None,
) -> Path:
    """`out`, or else `name` in the model's run folder or the current one.

    The model's file counts among the inputs. The last three arguments are `check_outputs`'s.
    """
    path = Path(model.run_folder or "", name) if out is None else Path(out)
    if path.is_dir():
        raise SettingsError(f"{path} is a folder. Give a file's name, such as {path / name}.")
    if path.suffix.lower() not in suffixes:
        raise SettingsError(f"Cannot write {path}: the name must end in {' or '.join(suffixes)}.")
    check_outputs([path], chain(source_files(model), inputs), force=force, is_own=is_own)
    return path


def page_path(
    model: CodeModel,
    out: PathLike | None,
    page: bool,
    name: str,
    force: bool,
    inputs: Iterable[Path],
) -> Path | None:
    """`output_path` for a command that can do without its page."""
    if not page and out is not None:
        raise SettingsError("--out names the page, and --no-page writes none. Give one of them.")
    return output_path(model, out, name, (".html", ".htm"), force, inputs) if page else None
