"""Where a command writes, checked before any work."""

from collections.abc import Sequence
from pathlib import Path

from wherewhat.errors import SettingsError
from wherewhat.files import PathLike, refuse_overwrite
from wherewhat.protocols import CodeModel


def output_path(
    model: CodeModel, out: PathLike | None, name: str, suffixes: Sequence[str], force: bool
) -> Path:
    """`out`, or else `name` in the model's run folder or the current one, checked before work."""
    path = Path(getattr(model, "run_folder", None) or "", name) if out is None else Path(out)
    if path.is_dir():
        raise SettingsError(f"{path} is a folder. Give a file's name, such as {path / name}.")
    if path.suffix.lower() not in suffixes:
        raise SettingsError(f"Cannot write {path}: the name must end in {' or '.join(suffixes)}.")
    refuse_overwrite(path, force)
    return path
