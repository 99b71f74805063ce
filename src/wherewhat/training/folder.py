"""A run folder: its files' names, its lock, its checkpoints and its log."""

import json
import logging
import shutil
import tomllib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import Any

import filelock
from torch import Tensor

from wherewhat.errors import SettingsError, TrainingError, import_extra
from wherewhat.files import PARTIAL_SUFFIX, Ledger, PathLike, write_atomic
from wherewhat.migration import upgrade_checkpoint
from wherewhat.model.file import MODEL_FORMAT, DamagedFileError, FileFormat
from wherewhat.model.inheritance import back_up_names
from wherewhat.model.provenance import SOURCES_FILE_NAME
from wherewhat.model.trained import CONFIG_FILE_NAME, MODEL_FILE_NAME

logger = logging.getLogger(__name__)

CHECKPOINT_FORMAT = FileFormat("checkpoint", 2, upgrade_checkpoint)
EVENTS_SUFFIX = ".wherewhat"

_CHECKPOINTS_KEPT = 2
_STORED = ("steps", "seconds", "data_fingerprint")
_DIGIT, _HEX = "[0-9]", "[0-9a-f]"
_STEP = f"step-{_DIGIT * 10}"


@dataclass(frozen=True)
class Checkpoint:
    tensors: Mapping[str, Tensor]
    steps: int
    seconds: float
    data_fingerprint: str
    is_outdated: bool = False
    """Whether its method has had other networks since, so that it can only start them off."""


class RunFolder:
    def __init__(self, path: PathLike) -> None:
        self.path = Path(path).expanduser()
        self.config = self.path / CONFIG_FILE_NAME
        self.model = self.path / MODEL_FILE_NAME
        self.best_model = self.path / "best.safetensors"
        self.log = self.path / "log.jsonl"
        self.holdout = self.path / "holdout.txt"
        self.report = self.path / "report.html"
        self.checkpoints = self.path / "checkpoints"
        self.pictures = self.path / "progress"
        self.tensorboard = self.path / "tensorboard"

    def run_files(self) -> list[Path]:
        """The files that bear a run's names, config.toml last. Any others here are the user's."""
        patterns = {
            self.checkpoints: f"{_STEP}.safetensors",
            self.pictures: f"{_STEP}-*.png",
            self.path / "evaluations": f"{_DIGIT * 8}-{_DIGIT * 6}-{_HEX * 8}.json",
            self.tensorboard: f"events.out.tfevents.*{EVENTS_SUFFIX}",
        }
        inner = [path for folder, names in patterns.items() for path in sorted(folder.glob(names))]
        outer = (self.model, self.best_model, self.report, self.log, self.holdout)
        return [path for path in (*outer, *inner, self.config) if path.exists()]

    def refuse_foreign_files(self) -> None:
        """Outside a run, a file with one of a run's names is the user's, and is never replaced."""
        if _is_run_config(self.config) or any(
            map(CHECKPOINT_FORMAT.wrote, self.checkpoint_files())
        ):
            return
        if foreign := [path for path in self.run_files() if not MODEL_FORMAT.wrote(path)]:
            raise SettingsError(
                f"{self.path} is not a run, and training would replace its "
                f"{foreign[0].relative_to(self.path)}. Move that file, or choose another --out."
            )

    def clear(self) -> None:
        """Remove what a run wrote. Other files stay, and so does a copy of a model with names."""
        self.refuse_foreign_files()
        for model in (self.model, self.best_model):
            back_up_names(model)
        for path in self.run_files():
            path.unlink()

    def keep_copy(self) -> Path:
        """Copy the run into a new folder inside this one, where it is still a run."""
        names = (f"earlier-{number}" if number > 1 else "earlier" for number in count(1))
        copy = next(self.path / name for name in names if not (self.path / name).exists())
        for path in (*self.run_files(), *self.path.glob(SOURCES_FILE_NAME)):
            target = copy / path.relative_to(self.path)
            target.parent.mkdir(parents=True, exist_ok=True)
            shutil.copy2(path, target)
        return copy

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Hold the folder. The system lets go of the lock however the process ends."""
        if self.path.exists() and not self.path.is_dir():
            raise SettingsError(f"{self.path} is a file. --out takes a folder for the run.")
        self.path.mkdir(parents=True, exist_ok=True)
        try:
            held = filelock.FileLock(self.path / ".lock").acquire(timeout=0)
        except filelock.Timeout:
            raise TrainingError(
                f"Another run is writing to {self.path}. Stop it, or choose another --out."
            ) from None
        with held:
            for folder in (self.path, self.checkpoints, self.pictures):
                for abandoned in folder.glob(f".*.{_HEX * 8}{PARTIAL_SUFFIX}"):
                    abandoned.unlink()
            yield

    def checkpoint_files(self) -> list[Path]:
        """Newest first."""
        return sorted(self.checkpoints.glob(f"{_STEP}.safetensors"), reverse=True)

    def write_checkpoint(self, checkpoint: Checkpoint) -> None:
        path = self.checkpoints / f"step-{checkpoint.steps:010d}.safetensors"
        header = {name: value for name, value in vars(checkpoint).items() if name in _STORED}
        CHECKPOINT_FORMAT.write(path, checkpoint.tensors, header)
        # Any later file is a damaged one that this run fell back from.
        files = self.checkpoint_files()
        kept = [file for file in files if file <= path][:_CHECKPOINTS_KEPT]
        for file in set(files) - set(kept):
            file.unlink()

    def read_checkpoint(self) -> Checkpoint | None:
        """The newest whole checkpoint, or None if none was ever written."""
        damaged = []
        for path in self.checkpoint_files():
            try:
                tensors, header = CHECKPOINT_FORMAT.read(path, is_ours=True)
            except DamagedFileError:
                damaged.append(path.name)
                continue
            if damaged:
                logger.warning(
                    "The checkpoint %s is damaged. Falling back to the one before, %s.",
                    " and ".join(damaged),
                    path.name,
                )
            return Checkpoint(tensors, **header)
        if damaged:
            raise TrainingError(
                f"Every checkpoint in {self.checkpoints} is damaged. Restore one from a copy, "
                f"or go on in a new folder with --init-from {self.model}."
            )
        return None


def is_own_report(path: Path) -> bool:
    """Whether a run's report is as it was written, and so may be written anew."""
    ledger = Ledger(path.parent)
    if ledger.lists(path):
        return ledger.wrote(path)
    # Runs from the first releases have no ledger, and a copy may lack it.
    page = path.read_bytes() if path.is_file() else b""
    return page.startswith(b"<!DOCTYPE html>") and b"Made by wherewhat" in page


def _is_run_config(path: Path) -> bool:
    """A run writes out every section, which a settings file by hand or another program's lacks."""
    try:
        written = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except (OSError, ValueError):
        return False
    return {"format_version", "method", "runtime", "output", "evaluation"} <= written.keys()


def tensorboard_writer() -> Any:
    return import_extra("torch.utils.tensorboard", "tensorboard", "TensorBoard").SummaryWriter


class RunLog:
    """Opening it drops what was logged after `steps`, where the run now goes on from."""

    def __init__(self, folder: RunFolder, steps: int, tensorboard: bool) -> None:
        self._path = folder.log
        lines = folder.log.read_bytes().splitlines() if steps and folder.log.exists() else []
        kept = [record for record in map(_parse, lines) if record and record["step"] <= steps]
        write_atomic(self._path, "".join(json.dumps(record) + "\n" for record in kept))
        self.evaluations = [record for record in kept if _is_evaluation(record)]
        self._board = None
        if tensorboard:
            self._board = tensorboard_writer()(
                folder.tensorboard, purge_step=steps + 1, filename_suffix=EVENTS_SUFFIX
            )

    def write(self, record: Mapping[str, float]) -> None:
        with self._path.open("a") as file:
            file.write(json.dumps(record) + "\n")
        if _is_evaluation(record):
            self.evaluations.append(dict(record))
        if self._board:
            for name, value in record.items():
                self._board.add_scalar(name, value, record["step"])

    def close(self) -> None:
        if self._board:
            self._board.close()


def _parse(line: bytes) -> dict[str, float] | None:
    """None for a line that a crash cut short, or that no run wrote."""
    try:
        record = json.loads(line)
    except ValueError:
        return None
    if not (isinstance(record, dict) and {"step", "kimg"} <= record.keys()):
        return None
    return record if all(isinstance(value, int | float) for value in record.values()) else None


def _is_evaluation(record: Mapping[str, float]) -> bool:
    return any(name.startswith("score/") for name in record)
