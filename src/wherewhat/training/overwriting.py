"""What a run may replace in its folder, and what it must leave alone."""

import logging
import os
from itertools import chain
from typing import Any

from wherewhat.data.sources import source_files
from wherewhat.errors import SettingsError, TrainingError
from wherewhat.files import check_outputs
from wherewhat.methods.settings import Config, Preset
from wherewhat.model.loading import load
from wherewhat.training.folder import Checkpoint, RunFolder, is_own_report

logger = logging.getLogger(__name__)


def check_run_outputs(
    folder: RunFolder, data: Any, preset: Preset | None, config: Config, resume: bool, force: bool
) -> None:
    """Refuse to replace a run or an edited report without --force, and an input in any case."""
    _check_folder(folder, config, resume, force)
    # A run that is resumed brings its own settings and model up to date.
    origins = [] if resume else [preset, config.training.init_from]
    files = [origin for origin in origins if isinstance(origin, str | os.PathLike)]
    replaced = [path for path in folder.run_files() if not resume or path != folder.report]
    check_outputs(replaced, chain(source_files(data, config.data.labels), files), force=True)
    if config.output.report:
        check_outputs([folder.report], force=force, is_own=is_own_report, cure="Move it away")
    if resume and not folder.checkpoint_files():
        logger.warning(
            "Nothing was saved yet in %s, so there is no run to resume, and a new one starts. "
            "If you meant another run, check --out.",
            folder.path,
        )


def clear_folder(
    folder: RunFolder, config: Config, checkpoint: Checkpoint | None, resume: bool, force: bool
) -> None:
    """Remove an earlier run's files, unless training goes on from its checkpoint."""
    if not checkpoint:
        # Again, now under the lock: another run may have finished here in the meantime.
        _check_folder(folder, config, resume, force)
        folder.clear()
    elif checkpoint.is_outdated:
        logger.warning(
            "The method %s has changed since this run began, so it starts again from its "
            "weights, and its codes get new meanings. The run so far is kept in %s.",
            config.method,
            folder.keep_copy(),
        )
        folder.clear()


def _check_folder(folder: RunFolder, config: Config, resume: bool, force: bool) -> None:
    if resume and folder.checkpoint_files():
        if not folder.config.is_file():
            raise TrainingError(f"{folder.config} is missing, and resuming needs it. Restore it.")
        return
    present = folder.run_files()
    start = config.training.init_from
    if start and (own := load(start).path) and own.parent == folder.path.resolve():
        raise SettingsError("--init-from names a model in --out itself. Choose another --out.")
    folder.refuse_foreign_files()
    if force or not present:
        return
    if not resume:
        raise SettingsError(
            f"{folder.path} already holds {present[0].name}. "
            "Go on with --resume, replace the run with --force, or choose another --out."
        )
    if folder.model in present or folder.config not in present:
        raise TrainingError(
            f"{folder.path} holds {present[0].name} but no checkpoint to resume from. "
            "Use --init-from with another --out, or start over with --force."
        )
