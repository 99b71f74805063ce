"""Starting one training process per device on this machine, with torchrun."""

import logging
import os
from collections.abc import Mapping, Sequence
from unittest.mock import patch

import torch

from wherewhat.errors import TrainingError
from wherewhat.training.signals import leave_as_asked, noting_signals


def launch(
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
