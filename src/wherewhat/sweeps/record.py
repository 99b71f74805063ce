"""What a run's folder remembers of the sweep: what was asked of it, and how far it got."""

from contextlib import suppress
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict

from wherewhat.config.toml import AnyConfig
from wherewhat.config.validate import differing_settings
from wherewhat.errors import ModelError
from wherewhat.files import write_atomic
from wherewhat.methods.settings import Config
from wherewhat.model.loading import load
from wherewhat.sweeps.file import SweepScoring
from wherewhat.training.folder import RunFolder

_RECORD_NAME = "sweep-run.json"
# These leave the trained model as it is, or else change the pictures' fingerprint.
_MAY_CHANGE = (
    "description",
    "data.labels",
    "data.key",
    "data.factors",
    "output.",
    "runtime.compile",
    "runtime.micro_batch",
    "evaluation.distance",
    "evaluation.embedding",
)


class Result(BaseModel):
    measuring: SweepScoring
    labels: str | None
    """A hash of the data's labels."""
    holdout: float = 0.0
    scores: dict[str, int | float]
    seconds: dict[str, float]


class Record(BaseModel):
    model_config = ConfigDict(frozen=True)

    format_version: Literal[1] = 1
    config: AnyConfig
    data_fingerprint: str
    weights: str | None = None
    """The model's fingerprint, once it is fully trained."""
    model_stamp: tuple[int, int] | None = None
    kimg: float | None = None
    result: Result | None = None


class Task(BaseModel):
    """One run, with all that a worker on any machine needs to carry it out."""

    model_config = ConfigDict(frozen=True)

    folder: Path
    config: AnyConfig
    data: str
    data_fingerprint: str
    labels: str | None
    holdout: float
    """The share of the pictures to score on, of those that training left out. 0 is all pictures."""
    measuring: SweepScoring
    force: bool
    plug_ins: dict[str, str]
    """The environment variables by which a worker finds the user's own method and metrics."""

    @property
    def error_file(self) -> Path:
        return self.folder / "sweep-error.txt"

    def write(self, record: Record) -> None:
        write_atomic(self.folder / _RECORD_NAME, record.model_dump_json(indent=2) + "\n")

    def model_stamp(self) -> tuple[int, int]:
        """The model file's size and time. While they stay, its weights need not be read."""
        status = RunFolder(self.folder).model.stat()
        return status.st_size, status.st_mtime_ns

    def progress(self) -> Record:
        """What can be kept of the folder's run. Raises OtherRunError if it holds another."""
        run = RunFolder(self.folder)
        fresh = Record(config=self.config, data_fingerprint=self.data_fingerprint)
        # Looked at before the record, which a worker writes before any of these.
        if not run.run_files():
            return fresh
        record = read_record(self.folder)
        for name, (was, now) in other_settings(record.config, self.config).items():
            raise OtherRunError(f"was trained with {name} = {was!r}, not {now!r}")
        if record.data_fingerprint != self.data_fingerprint:
            raise OtherRunError("was trained on other pictures")
        if not (record.weights and run.model.is_file()):
            return fresh
        if record.model_stamp != self.model_stamp() and record.weights != self._weights():
            raise OtherRunError("holds another model than the sweep left there")
        result, asked = record.result, (self.measuring, self.labels, self.holdout)
        if result and (result.measuring, result.labels, result.holdout) == asked:
            return record
        return record.model_copy(update={"result": None})

    def finished(self) -> Record | None:
        """The folder's record, if no work is left there."""
        with suppress(OtherRunError):
            if (record := self.progress()).result:
                return record
        return None

    def _weights(self) -> str | None:
        try:
            return load(self.folder).fingerprint
        except ModelError:
            return None


def read_record(folder: Path) -> Record:
    try:
        return Record.model_validate_json((folder / _RECORD_NAME).read_bytes())
    except (FileNotFoundError, ValueError):
        raise OtherRunError(f"has no {_RECORD_NAME} that can be read") from None


def other_settings(was: Config, now: Config) -> dict[str, tuple[Any, Any]]:
    """The differences that would give another model."""
    changes = differing_settings(was, now)
    return {name: pair for name, pair in changes.items() if not name.startswith(_MAY_CHANGE)}


class OtherRunError(Exception):
    """A run's folder holds something else. The message completes "The run …"."""
