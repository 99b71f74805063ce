"""Carrying out one run: train it or go on training it, then measure it."""

import json
from contextlib import suppress
from pathlib import Path

from filelock import FileLock

from wherewhat.data.holdout import holdout_part
from wherewhat.errors import DataError, TrainingError
from wherewhat.evaluation.choice import applicable, model_lacks
from wherewhat.evaluation.run import evaluate_model
from wherewhat.metrics import catalogue
from wherewhat.model.loading import load
from wherewhat.sweeps.record import OtherRunError, Record, Result, Task
from wherewhat.training.data import open_pictures
from wherewhat.training.folder import RunFolder
from wherewhat.training.run import train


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
