"""The training loop: step, and now and then log, evaluate, save and write sample pictures."""

import logging
import time
from contextlib import AbstractContextManager, nullcontext

import torch

from wherewhat.errors import TrainingError
from wherewhat.methods.phase import Terms
from wherewhat.model.file import digest
from wherewhat.progress import Bar, progress_bar
from wherewhat.training.recorder import Recorder
from wherewhat.training.signals import leave_as_asked, noting_signals
from wherewhat.training.trainer import Trainer

logger = logging.getLogger(__name__)

# Seconds of training between checkpoints, and between pictures, unless the settings say.
_CPU_INTERVAL = 50.0
_GPU_INTERVAL = 300.0
_TRAINING_PER_PICTURE_TIME = 10


class Loop:
    """`seconds` is the training time so far: the steps alone, by process 0's clock."""

    def __init__(self, trainer: Trainer, seconds: float, recorder: Recorder) -> None:
        self.trainer, self.seconds, self.recorder = trainer, seconds, recorder
        self.world, self.config = trainer.world, trainer.config
        self._unlogged: list[Terms] = []
        self._last = dict.fromkeys(("log", "checkpoint", "picture"), seconds)
        self._logged_seconds = seconds
        self._rate = ""

    def run(self) -> None:
        """Train to the configured length. After Ctrl-C or SIGTERM: save, then leave as asked."""
        signal, stalled = 0, False
        with noting_signals() as signals, self._progress_bar() as bar:
            if self.trainer.steps == 0 and self.config.evaluation.every_kimg:
                self._evaluate()  # Metrics that cannot run say so now, not after hours.
            while self._share_done() < 1 and not signal and not stalled:
                started = time.perf_counter()
                self._unlogged.append(self.trainer.step())
                self.seconds += time.perf_counter() - started
                signal = self._synchronize(signals)
                stalled = self._run_due_tasks()
                if bar:
                    bar.update(self._share_done(), self._rate)
            self._save()
        if signal:
            logger.info("Stopped and saved at %g kimg. Go on with --resume.", self.trainer.kimg)
            if not self.trainer.method.keeps_codes:
                logger.warning("The model's codes are not final: the run's last step chooses them.")
            leave_as_asked(signal)
        self.world.on_main(self.recorder.finish)
        self.world.on_main(self.recorder.write_pictures)

    def _run_due_tasks(self) -> bool:
        """Do what is due after a step; true if an evaluation asks to stop."""
        output, trainer = self.config.output, self.trainer
        if self._is_due("log", output.log_seconds):
            self._log()
        evaluating, stalled = False, False
        if every := self.config.evaluation.every_kimg:
            before = trainer.images_seen - self.config.batch
            evaluating = trainer.images_seen // (every * 1000) > before // (every * 1000)
        if evaluating:
            stalled = self._evaluate()
        if self._is_due("checkpoint", output.checkpoint_seconds) or evaluating:
            self._save()
        if self._is_due("picture", output.picture_seconds):
            self._log()
            # A large model on a CPU needs longer for them than the interval, so it waits longer.
            taken = self.world.on_main(self.recorder.write_pictures)
            self._last["picture"] += _TRAINING_PER_PICTURE_TIME * taken
        return stalled

    def _synchronize(self, signals: list[int]) -> int:
        """Take process 0's clock, so that all decide alike. Returns anyone's signal, or 0."""
        mine = torch.tensor([self.seconds, max(signals, default=0)], dtype=torch.float64)
        clocks, received = self.world.gather(mine).T.tolist()
        self.seconds = clocks[0]
        return int(max(received))

    def _is_due(self, task: str, interval: float | None) -> bool:
        if interval is None:
            interval = _CPU_INTERVAL if self.world.device.type == "cpu" else _GPU_INTERVAL
        if due := self.seconds - self._last[task] >= interval:
            self._last[task] = self.seconds
        return due

    def _share_done(self) -> float:
        training = self.config.training
        if training.kimg is not None:
            return self.trainer.images_seen / max(round(training.kimg * 1000), 1)
        assert training.minutes is not None
        return self.seconds / (training.minutes * 60)

    def _position(self) -> dict[str, float]:
        steps, kimg = self.trainer.steps, self.trainer.kimg
        return {"step": steps, "kimg": kimg, "seconds": round(self.seconds, 3)}

    def _log(self) -> None:
        """Write the losses' means since the last line. The only place that reads them back."""
        if not self._unlogged:
            return
        steps, self._unlogged = self._unlogged, []
        labels = [(index, name) for index, terms in enumerate(steps) for name in terms]
        values = torch.stack([term for terms in steps for term in terms.values()]).cpu()
        values = self.world.gather(values).mean(0)
        if not (finite := values.isfinite()).all():
            index, name = labels[int(finite.logical_not().nonzero()[0])]
            raise self._diverged(f"The {name} loss", self.trainer.steps - len(steps) + index + 1)
        rate = len(steps) * self.config.batch / (self.seconds - self._logged_seconds)
        self._logged_seconds = self.seconds
        record = self._position() | {"images_per_second": round(rate, 2)}
        for name in dict.fromkeys(name for _, name in labels):
            record[f"loss/{name}"] = float(values[[label == name for _, label in labels]].mean())
        self._rate = f"{self.trainer.kimg:.1f} kimg, {rate:.4g} images/s"
        self.world.on_main(lambda: self.recorder.log.write(record))

    def _evaluate(self) -> bool:
        self._log()
        return self.world.on_main(lambda: self.recorder.evaluate(self._position()))

    def _save(self) -> None:
        self._log()
        state = self.trainer.state()
        if broken := [name for name, tensor in state.items() if not tensor.isfinite().all()]:
            raise self._diverged(broken[0], self.trainer.steps)
        if self.world.size > 1:
            digests = self.world.gather(torch.tensor(list(bytes.fromhex(digest(state)))))
            if (digests != digests[0]).any():
                raise TrainingError(
                    "The processes' weights no longer agree, so nothing more was saved. "
                    "Go on with --resume, on devices of one kind."
                )
        self.world.on_main(lambda: self.recorder.save(self.seconds))

    def _diverged(self, what: str, step: int) -> TrainingError:
        rate = self.trainer.method.rate_setting
        return TrainingError(
            f"{what} is not finite at step {step}, so training stopped; any earlier checkpoint "
            f"is kept. Try --resume with a lower {rate}."
        )

    def _progress_bar(self) -> AbstractContextManager[Bar | None]:
        if self.world.is_main:
            return progress_bar("Training", total=1, done=self._share_done())
        return nullcontext()
