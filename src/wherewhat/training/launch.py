"""Starting one training process per device on this machine, as torchrun would."""

import os
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Mapping, Sequence

import torch

from wherewhat.errors import TrainingError
from wherewhat.training.signals import leave_as_asked, noting_signals

_SECONDS_TO_FOLLOW_A_FAILURE = 20.0


def launch(arguments: Sequence[str], processes: int, variables: Mapping[str, str]) -> None:
    """Run `wherewhat ARGUMENTS` that many times as one team, and wait for them."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    environment = os.environ | {
        **variables,
        "WORLD_SIZE": str(processes),
        "MASTER_ADDR": "127.0.0.1",
        "MASTER_PORT": str(port),
        "OMP_NUM_THREADS": str(max(torch.get_num_threads() // processes, 1)),
    }
    command = [sys.executable, "-m", "wherewhat", *arguments]
    team: list[subprocess.Popen[bytes]] = []
    with noting_signals() as signals:
        try:
            for rank in map(str, range(processes)):
                own = environment | {"RANK": rank, "LOCAL_RANK": rank}
                team.append(subprocess.Popen(command, env=own, stdout=subprocess.DEVNULL))
            _wait(team, signals)
        finally:
            for process in team:
                process.kill()
                process.wait()
    if signals:
        leave_as_asked(signals[0])
    if any(statuses := [process.returncode for process in team]):
        raise TrainingError(f"The training processes failed, with exit statuses {statuses}.")


def _wait(team: Sequence[subprocess.Popen[bytes]], signals: Sequence[int]) -> None:
    """Pass a signal on, so that the team saves. After a failure, give the rest time to say why."""
    deadline, passed_on = float("inf"), False
    while None in (statuses := [process.poll() for process in team]):
        if signals and not passed_on:
            passed_on = True
            for process in team:
                process.send_signal(signal.SIGTERM)
        if any(statuses):
            deadline = min(deadline, time.monotonic() + _SECONDS_TO_FOLLOW_A_FAILURE)
        if time.monotonic() > deadline:
            return
        time.sleep(0.05)
