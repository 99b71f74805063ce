"""One run of a sweep: what is asked of it, how far its folder says it got, and carrying it out."""

import json
from contextlib import suppress
from pathlib import Path
from typing import Any, Literal

from filelock import FileLock
from pydantic import BaseModel, ConfigDict

from wherewhat.config.toml import AnyConfig
from wherewhat.config.validate import differing_settings
from wherewhat.data.holdout import holdout_part
from wherewhat.errors import DataError, ModelError, TrainingError
from wherewhat.evaluation.choice import applicable, model_lacks
from wherewhat.evaluation.run import evaluate_model
from wherewhat.files import write_atomic
from wherewhat.methods.settings import Config
from wherewhat.metrics import catalogue
from wherewhat.model.loading import load
from wherewhat.sweeps.plan import SweepScoring
from wherewhat.training.data import open_pictures
from wherewhat.training.folder import RunFolder
from wherewhat.training.run import train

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


def run_task(task: Task, device: str) -> None:
    # If another sweep is at this run, wait for it, and then find the run done.
    with FileLock(task.folder / ".sweep.lock"):
        task.error_file.unlink(missing_ok=True)
        record = _kept(task)
        if record.result:
            return
        pictures = open_pictures(task.data, task.config, task.data_fingerprint)
        if pictures.fingerprint != task.data_fingerprint:
            raise DataError(f"{task.data} no longer holds the pictures that the sweep began with.")
        if not record.weights:
            task.write(record)
            begun = bool(RunFolder(task.folder).checkpoint_files())
            trained = train(
                pictures, task.folder, task.config, device=device, resume=begun, force=not begun
            )
            update = {
                "weights": trained.fingerprint,
                "model_stamp": task.model_stamp(),
                "kimg": trained.provenance.kimg,
            }
            record = record.model_copy(update=update)
            task.write(record)

        model = load(task.folder, device)
        # One list serves every method of the sweep, so each model gets the part that applies.
        wanted = catalogue.named(task.measuring.metrics or ())
        metrics, _ = applicable(wanted, model_lacks(model), insist=False)
        scored = holdout_part(pictures, task.holdout, task.config.seed)
        evaluation = evaluate_model(model, scored, metrics, task.measuring)
        seconds = {name: found.seconds for name, found in evaluation.metrics.items()}
        result = Result(
            measuring=task.measuring,
            labels=task.labels,
            holdout=task.holdout,
            scores=evaluation.scores,
            seconds=_training_seconds(task.folder) | seconds,
        )
        task.write(record.model_copy(update={"result": result}))


def _kept(task: Task) -> Record:
    try:
        return task.progress()
    except OtherRunError as error:
        if not task.force:
            raise TrainingError(f"{task.folder} {error}. Replace it with --force.") from None
    folder = RunFolder(task.folder)
    with folder.locked():
        folder.clear()
    return task.progress()


def _training_seconds(folder: Path) -> dict[str, float]:
    with suppress(OSError, ValueError, LookupError):
        last = RunFolder(folder).log.read_bytes().splitlines()[-1]
        return {"training": json.loads(last)["seconds"]}
    return {}
