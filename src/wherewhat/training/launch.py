"""Starting one training process per device on this machine, with torchrun."""

import logging
import os
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from unittest.mock import patch

import torch

from wherewhat.config.toml import to_toml
from wherewhat.data import Dataset
from wherewhat.errors import SettingsError, TrainingError
from wherewhat.methods.settings import Config
from wherewhat.registry import method_environment
from wherewhat.training.folder import RunFolder
from wherewhat.training.settings import with_data_settings
from wherewhat.training.signals import leave_as_asked, noting_signals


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
