"""A run folder: its files' names, its lock, and its checkpoints."""

import logging
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import filelock
from torch import Tensor

from wherewhat.errors import SettingsError, TrainingError
from wherewhat.files import PARTIAL_SUFFIX, PathLike
from wherewhat.model.file import DamagedFileError, FileFormat
from wherewhat.model.trained import MODEL_FILE_NAME

logger = logging.getLogger(__name__)

CHECKPOINT_FORMAT = FileFormat("checkpoint", 1)
_CHECKPOINTS_KEPT = 2


@dataclass(frozen=True)
class Checkpoint:
    tensors: Mapping[str, Tensor]
    steps: int
    seconds: float
    data_fingerprint: str


class RunFolder:
    def __init__(self, path: PathLike) -> None:
        self.path = Path(path).expanduser()
        self.config = self.path / "config.toml"
        self.model = self.path / MODEL_FILE_NAME
        self.best_model = self.path / "best.safetensors"
        self.log = self.path / "log.jsonl"
        self.holdout = self.path / "holdout.txt"
        self.report = self.path / "report.html"
        self.checkpoints = self.path / "checkpoints"
        self.pictures = self.path / "progress"
        self.tensorboard = self.path / "tensorboard"

    def run_files(self) -> list[Path]:
        """What a run has written here, or what one would write over."""
        results = (self.model, self.best_model, self.report, self.path / "evaluations")
        records = (self.log, self.holdout, self.pictures, self.tensorboard)
        ours = (*results, self.checkpoints, *records, self.config)
        return [path for path in ours if path.exists()]

    def clear(self) -> None:
        """Remove the run. Other files in the folder stay."""
        for path in self.run_files():
            if path.is_dir() and not path.is_symlink():
                shutil.rmtree(path)
            else:
                path.unlink()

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
                for abandoned in folder.glob(f".*{PARTIAL_SUFFIX}"):
                    abandoned.unlink()
            yield

    def checkpoint_files(self) -> list[Path]:
        """Newest first."""
        return sorted(self.checkpoints.glob(f"step-{'[0-9]' * 10}.safetensors"), reverse=True)

    def write_checkpoint(self, checkpoint: Checkpoint) -> None:
        path = self.checkpoints / f"step-{checkpoint.steps:010d}.safetensors"
        header = {name: value for name, value in vars(checkpoint).items() if name != "tensors"}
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
