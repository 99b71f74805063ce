"""Turning the state of training into the run folder's files. Only process 0 does it."""

import logging
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path

import numpy as np
from torch import Tensor

from wherewhat.config.toml import change_config, to_toml
from wherewhat.data.dataset import Dataset, describe_part
from wherewhat.errors import MissingDependencyError, ModelError, TrainingError
from wherewhat.features import load_distance
from wherewhat.files import Ledger, write_atomic
from wherewhat.metrics.tpl import typical_distance
from wherewhat.model.header import Header
from wherewhat.model.inheritance import inherit_names, model_lock
from wherewhat.model.loading import load
from wherewhat.model.provenance import DataSource, Provenance, record_source
from wherewhat.model.trained import Model, read_model
from wherewhat.privacy import public_config, public_data
from wherewhat.training.folder import Checkpoint, RunFolder, RunLog
from wherewhat.training.trainer import Trainer
from wherewhat.version import __version__
from wherewhat.visualization.pictures import write_progress_pictures

logger = logging.getLogger(__name__)


class Recorder:
    def __init__(self, folder: RunFolder, trainer: Trainer, pictures: Dataset) -> None:
        self._folder, self._trainer, self._pictures = folder, trainer, pictures
        self._config = trainer.config
        self._first_step = trainer.steps
        self._finished: Mapping[str, Tensor] | None = None

    @cached_property
    def log(self) -> RunLog:
        return RunLog(self._folder, self._trainer.steps, self._config.output.tensorboard)

    @contextmanager
    def recording(self, held_out: np.ndarray, seconds: float) -> Iterator[None]:
        """Write the files that a run begins with, and explain a failed write in the block."""
        folder = self._folder
        # First, since it marks the folder as a run's.
        write_atomic(folder.config, to_toml(self._config))
        log = self.log
        try:
            if len(held_out):
                write_atomic(folder.holdout, "".join(f"{row}\n" for row in held_out.tolist()))
            # A prepared model is of use before its first step.
            if self._trainer.setup.prepare and not folder.checkpoint_files():
                self.save(seconds)
                self._write_report(read_model(folder.model, self._trainer.world.device))
            yield
        except OSError as error:
            saved = self._folder.checkpoint_files()
            raise TrainingError(
                f"Cannot write {error.filename or self._folder.path}: {error.strerror}. "
                + ("The last checkpoint is whole" if saved else "Nothing was saved yet")
                + "; once that is mended, go on with --resume."
            ) from error
        finally:
            log.close()

    def write_pictures(self) -> float:
        """Returns the seconds that it took."""
        started, stem = time.perf_counter(), f"step-{self._trainer.steps:010d}"
        write_progress_pictures(self._model(), self._folder.pictures, stem)
        return time.perf_counter() - started

    def evaluate(self, position: Mapping[str, float]) -> bool:
        """Measure the model; true if training should stop."""
        # Slow to import, and seldom needed.
        from wherewhat.evaluation.run import evaluate_model
        from wherewhat.evaluation.settings import ScoreSettings
        from wherewhat.metrics.catalogue import named

        settings, model = self._config.evaluation, self._model()
        scoring = ScoreSettings(
            distance=settings.distance, embedding=settings.embedding, protocol="training"
        )
        scores = evaluate_model(model, self._pictures, named(settings.metrics), scoring).scores
        self.log.write({**position, **{f"score/{name}": scores[name] for name in scores}})
        listed = ", ".join(f"{name} {value:.4g}" for name, value in scores.items())
        logger.info("At %g kimg: %s", position["kimg"], listed)
        if "fd" not in scores:
            return False
        scored = [record for record in self.log.evaluations if "score/fd" in record]
        history = [record["score/fd"] for record in scored]
        since_best = len(history) - 1 - history.index(min(history))
        if since_best == 0:
            self._write_model(model, self._folder.best_model)
        trial_kimg = self._trainer.method.trial_kimg(self._config)
        waited = min(since_best, sum(record["kimg"] > trial_kimg for record in scored))
        if stalled := bool(settings.patience and waited >= settings.patience):
            logger.info("Stopping: fd is no better than in %s.", self._folder.best_model)
        return stalled

    def save(self, seconds: float) -> None:
        trainer = self._trainer
        self._folder.write_checkpoint(
            Checkpoint(trainer.state(), trainer.steps, seconds, self._pictures.fingerprint)
        )
        # A resume with no step left must not put the unfinished model in the final one's place.
        if trainer.steps != self._first_step or not self._folder.model.exists():
            self._write_model(self._model(), self._folder.model)

    def finish(self) -> None:
        """Write the final model. Training has ended, and its last checkpoint is saved."""
        self._finished = self._trainer.finished_weights()
        if broken := [name for name, t in self._finished.items() if not t.isfinite().all()]:
            raise TrainingError(
                f"The last step of {self._config.method} left {broken[0]} not finite. "
                f"{self._folder.model} holds the model from before that step."
            )
        self._write_model(self._model(), self._folder.model)

    def conclude(self) -> tuple[Header, dict[str, Tensor]]:
        """Write the report. Returns the final model in a form that other processes can receive."""
        config, trainer = self._config, self._trainer
        if config.training.minutes or config.evaluation.patience:
            # With the length that was reached, the config repeats the run.
            reached = change_config(config, {"training.kimg": trainer.kimg})
            write_atomic(self._folder.config, to_toml(reached))
        model = read_model(self._folder.model, trainer.world.device)
        self._write_report(model)
        return model.header, {name: t.cpu() for name, t in model.networks.state_dict().items()}

    def _write_report(self, model: Model) -> None:
        if self._config.output.report:
            from wherewhat.reporting.report import write_report  # slow to import

            report = self._folder.report
            write_report(model, self._pictures, report)
            Ledger(self._folder.path).record(report, report.read_bytes())

    def _write_model(self, model: Model, path: Path) -> None:
        """What the user named or taught outlives the weights, unless the codes change meaning."""
        with model_lock(path):
            for file in dict.fromkeys((self._folder.model, path)):
                with suppress(ModelError, FileNotFoundError):
                    self._take_names(read_model(file), model)
            if self._config.training.init_from and not self._folder.model.exists():
                self._take_names_of_start(self._config.training.init_from, model)
            if model.source:
                record_source(self._folder.path, model.provenance, model.source)
            model.save(path, force=True)

    def _take_names(self, old: Model, new: Model) -> bool:
        """False if the new model's codes may mean something else."""
        is_alike = old.header.architecture == new.header.architecture and old.rotation is None
        if is_alike and (self._trainer.method.keeps_codes or old.fingerprint == new.fingerprint):
            inherit_names(new, old)
            return True
        return False

    def _take_names_of_start(self, address: str, new: Model) -> None:
        with suppress(ModelError):  # It may have been moved since the run began.
            start = load(address)
            names = [*start.code_names, *start.controls]
            if names and not self._take_names(start, new):
                logger.warning(
                    "Training gives the codes new meanings, so name or teach %s again. "
                    "%s keeps them.",
                    ", ".join(names),
                    address,
                )

    def _model(self) -> Model:
        config, trainer, pictures = self._config, self._trainer, self._pictures
        data, read_options = public_data(pictures.source, pictures.read_options)
        header = Header(
            architecture=trainer.method.architecture(config),
            preprocessing=pictures.preprocessing,
            typical_distance=self._typical_distances,
            provenance=Provenance(
                wherewhat=__version__,
                method=config.method,
                seed=config.seed,
                kimg=trainer.kimg,
                data=data,
                data_fingerprint=pictures.fingerprint,
                data_part=describe_part(pictures),
                read_options=read_options,
                photographic=pictures.photographic,
                holdout=config.data.holdout,
                config=public_config(config.model_dump(mode="json")),
            ),
        )
        source = None
        if pictures.source:
            source = DataSource(data=pictures.source, read_options=pictures.read_options)
        weights = self._finished or trainer.model_weights()
        return Model(header, weights, trainer.world.device, source=source)

    @cached_property
    def _typical_distances(self) -> dict[str, float]:
        """For TPL's rule on collapsed models, by each distance that is at hand."""
        found = {}
        for name in dict.fromkeys(("pixel", self._config.evaluation.distance)):
            with suppress(MissingDependencyError):
                distance = load_distance(name, self._trainer.world.device)
                found[name] = typical_distance(self._pictures, distance)
        return found
