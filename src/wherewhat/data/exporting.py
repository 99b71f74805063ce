"""Importing into a folder of the user's choice instead of the cache."""

import os
import shutil
from pathlib import Path

from wherewhat.data import store
from wherewhat.data.cache import locked, scratch_folder
from wherewhat.data.dataset import Dataset
from wherewhat.data.limits import naming_full_disk
from wherewhat.data.opening import import_into, report_findings
from wherewhat.data.settings import Request
from wherewhat.data.sources import IMPORT_FILES, Source, locate, source_files
from wherewhat.errors import SettingsError
from wherewhat.files import PARTIAL_SUFFIX, PathLike, check_outputs, short_hash


def import_to(source: Source, out: PathLike, request: Request, force: bool) -> Dataset:
    """`out` appears only once it is complete. `force` replaces an import, and nothing else."""
    source, target = locate(source), Path(out).expanduser().resolve()
    staging = target.with_name(f".{short_hash(os.fsencode(target.name))}{PARTIAL_SUFFIX}")
    with locked(str(target)):
        _check_target(target, force)
        replaced = [target / name for name in IMPORT_FILES]
        check_outputs(replaced, source_files(source, request.options.labels), force=force)
        shutil.rmtree(staging, ignore_errors=True)  # left by an import that was killed
        try:
            with naming_full_disk(target), scratch_folder(staging) as partial:
                import_into(source, request, partial)
                _check_target(target, force)
                if target.exists():
                    target.rename(staging / "replaced")
                partial.rename(target)
        finally:
            shutil.rmtree(staging, ignore_errors=True)
    return report_findings(Dataset(store.Store(target), str(target)), request.strict)


def _check_target(target: Path, force: bool) -> None:
    if not target.exists():
        return
    ours = {*IMPORT_FILES, ".DS_Store"}
    content = {entry.name for entry in target.iterdir()} if target.is_dir() else None
    if content is None or (content and not (store.is_imported(target) and content <= ours)):
        raise SettingsError(
            f"{target} exists and holds something other than an import, which even --force does "
            "not replace. Choose a new or empty folder."
        )
    if content:
        check_outputs([target], force=force)
