"""The processes that train one model together: starting them with torchrun, and joining them.

Without torchrun, there is just one.
"""

import logging
import os
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path
from typing import Any, TypeVar
from unittest.mock import patch

import torch
from torch import Tensor, distributed

from wherewhat.config.toml import to_toml
from wherewhat.data.dataset import Dataset
from wherewhat.errors import SettingsError, TrainingError, WherewhatError
from wherewhat.methods.settings import Config
from wherewhat.registry import method_environment
from wherewhat.training.folder import RunFolder
from wherewhat.training.settings import with_data_settings
from wherewhat.training.signals import leave_as_asked, noting_signals

Result = TypeVar("Result")

# The others wait this long while the main process imports data or evaluates.
_TIMEOUT = timedelta(hours=12)


@dataclass(frozen=True)
class World:
    """A GPU's tensors travel over NCCL. All else goes over gloo, and so stalls no GPU."""

    device: torch.device
    rank: int = 0
    size: int = 1
    device_group: Any = None

    @property
    def is_main(self) -> bool:
        return self.rank == 0

    def average_gradients(self, gradients: Sequence[Tensor]) -> None:
        """In place, with one all-reduce."""
        if self.size > 1:
            with self._flattened(gradients) as flat:
                distributed.all_reduce(flat, group=self.device_group)
                flat.div_(self.size)

    def broadcast(self, tensors: Sequence[Tensor]) -> None:
        """Give every process the values of process 0, in place."""
        if self.size == 1:
            return
        for kind in dict.fromkeys((tensor.device, tensor.dtype) for tensor in tensors):
            with self._flattened([t for t in tensors if (t.device, t.dtype) == kind]) as flat:
                distributed.broadcast(flat, 0, group=None if flat.is_cpu else self.device_group)

    def gather(self, values: Tensor) -> Tensor:
        """Every process's CPU tensor, stacked in order of rank."""
        if self.size == 1:
            return values[None]
        everyone = [torch.empty_like(values) for _ in range(self.size)]
        with self._communicating():
            distributed.all_gather(everyone, values)
        return torch.stack(everyone)

    def on_main(self, work: Callable[[], Result]) -> Result:
        """Run `work` in process 0 alone. Every process gets its result, or its error."""
        if self.size == 1:
            return work()
        outcome: list[Any] = [None, None]
        if self.is_main:
            try:
                outcome[0] = work()
            except (WherewhatError, OSError) as error:
                outcome[1] = error
        with self._communicating():
            distributed.broadcast_object_list(outcome)
        result, failure = outcome
        if failure:
            raise failure if self.is_main else TrainingError("Stopping, as process 0 did.")
        return result

    @contextmanager
    def _flattened(self, tensors: Sequence[Tensor]) -> Iterator[Tensor]:
        """The tensors as one vector to communicate, which is copied back into them afterwards."""
        flat = torch.cat([tensor.flatten() for tensor in tensors])
        with self._communicating():
            yield flat
        for tensor, part in zip(tensors, flat.split([t.numel() for t in tensors]), strict=True):
            tensor.copy_(part.view(tensor.shape))

    @contextmanager
    def _communicating(self) -> Iterator[None]:
        try:
            yield
        except RuntimeError as error:
            raise TrainingError(
                f"Process {self.rank} lost contact with another training process, which has "
                "probably died. Go on from the last checkpoint with --resume."
            ) from error


def launched_size() -> int:
    return int(os.environ.get("WORLD_SIZE", "1")) if "RANK" in os.environ else 1


@contextmanager
def join_world(device: torch.device) -> Iterator[World]:
    """Join the processes that torchrun's variables describe, each on a GPU from `device` on."""
    size = launched_size()
    if device.type == "cuda":
        index = (device.index or 0) + (int(os.environ.get("LOCAL_RANK", "0")) if size > 1 else 0)
        if index >= torch.cuda.device_count():
            raise SettingsError(
                f"A process would need GPU {index}, and this machine has "
                f"{torch.cuda.device_count()}. Lower --devices, or start from --device cuda:0."
            )
        device = torch.device("cuda", index)
        torch.cuda.set_device(device)
    if size == 1:
        yield World(device)
        return
    if device.type == "mps":
        raise SettingsError("MPS trains in one process only. Add --device cpu, or start just one.")
    distributed.init_process_group("gloo", timeout=_TIMEOUT)
    try:
        group = distributed.new_group(backend="nccl") if device.type == "cuda" else None
        yield World(device, distributed.get_rank(), size, group)
    finally:
        distributed.destroy_process_group()


def train_in_processes(
    config: Config,
    pictures: Dataset,
    folder: RunFolder,
    first_device: torch.device,
    processes: int,
    resume: bool,
    force: bool,
) -> None:
    """Repeat the `train` command in each process, with the settings in a file."""
    if pictures.source is None:
        raise SettingsError(
            "Several processes cannot share pictures from memory. "
            "Write them to a folder with wherewhat.data_import, and train on that."
        )
    from wherewhat.metrics.catalogue import metric_environment  # slow to import

    variables = method_environment(config.method) | metric_environment(config.evaluation.metrics)
    with tempfile.TemporaryDirectory() as scratch:
        preset = Path(scratch) / "config.toml"
        preset.write_text(to_toml(with_data_settings(config, pictures)), encoding="utf-8")
        flags = [f"--out={folder.path}", f"--preset={preset}", f"--device={first_device}"]
        flags += [flag for flag, is_set in (("--resume", resume), ("--force", force)) if is_set]
        _torchrun(["train", *flags, pictures.source], processes, variables, scratch)


def _torchrun(
    arguments: Sequence[str], processes: int, variables: Mapping[str, str], logs: str
) -> None:
    """Run `wherewhat ARGUMENTS` in that many processes, and wait for them."""
    from torch.distributed import run  # slow to import, and seldom needed
    from torch.distributed.elastic.multiprocessing import SignalException
    from torch.distributed.elastic.multiprocessing.errors import ChildFailedError

    options = [
        *("--standalone", "--local-addr=127.0.0.1", f"--nproc-per-node={processes}"),
        *("--redirects=1", f"--log-dir={logs}"),  # The caller prints the result itself.
        "--signals-to-handle=SIGINT,SIGTERM",
    ]
    threads = str(max(torch.get_num_threads() // processes, 1))
    # torchrun takes its processes' environment from this one, and leaves its signal handlers set.
    with patch.dict(os.environ, variables, OMP_NUM_THREADS=threads), noting_signals():
        silenced = logging.root.manager.disable
        logging.disable()  # The processes say what went wrong, in the user's terms.
        try:
            run.run(run.parse_args([*options, "--module", "--", "wherewhat", *arguments]))
        except SignalException as stop:
            leave_as_asked(stop.sigval)
        except ChildFailedError as error:
            statuses = [failure.exitcode for failure in error.failures.values()]
            message = f"The training processes failed, with exit statuses {statuses}."
            raise TrainingError(message) from None
        finally:
            logging.disable(silenced)
