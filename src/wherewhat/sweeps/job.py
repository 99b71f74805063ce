"""Carrying out one run: train it or go on training it, then measure it."""

import json
import tempfile
from contextlib import suppress
from pathlib import Path

from filelock import FileLock

from wherewhat.api.train import train
from wherewhat.config.toml import to_toml
from wherewhat.errors import DataError, TrainingError
from wherewhat.metrics import catalogue
from wherewhat.model.loading import load
from wherewhat.sweeps.record import OtherRunError, Record, Result, Task
from wherewhat.training.folder import RunFolder
from wherewhat.training.start import open_pictures


def carry_out(task: Task, device: str) -> None:
    # If another sweep is at this run, wait for it, and then find the run done.
    with FileLock(task.folder / ".sweep.lock"):
        task.error_file.unlink(missing_ok=True)
        record = _kept(task)
        if record.result:
            return
        pictures = open_pictures(task.data, task.config)
        if pictures.fingerprint != task.data_fingerprint:
            raise DataError(f"{task.data} no longer holds the pictures that the sweep began with.")
        if not record.weights:
            task.write(record)
            with tempfile.TemporaryDirectory() as scratch:
                preset = Path(scratch, "config.toml")
                preset.write_text(to_toml(task.config), encoding="utf-8")
                trained = train(pictures, task.folder, preset, device=device, resume=True)
            update = {
                "weights": trained.fingerprint,
                "model_stamp": task.model_stamp(),
                "kimg": trained.provenance["kimg"],
            }
            record = record.model_copy(update=update)
            task.write(record)

        model = load(task.folder, device)
        has = {"encoder": model.can_encode, "masks": bool(model.has_mask.any())}
        metrics = [
            metric.name
            for metric in catalogue.named(task.measuring.metrics)
            if all(has.get(need, True) for need in metric.needs)
        ]
        evaluation = task.measuring.measure(model, pictures, metrics)
        seconds = {name: found.seconds for name, found in evaluation.metrics.items()}
        result = Result(
            measuring=task.measuring,
            labels=task.labels,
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
