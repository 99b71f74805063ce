import os
import signal
import threading
from dataclasses import dataclass
from pathlib import Path

import pytest
import torch

SHARED = Path(__file__).resolve().parents[2] / "shared"


@pytest.fixture(scope="session", autouse=True)
def _isolated(tmp_path_factory):
    """Keep the user's cache out of the tests, and one thread to each test process."""
    os.environ["WHEREWHAT_CACHE"] = str(tmp_path_factory.mktemp("cache"))
    os.environ["OMP_NUM_THREADS"] = "1"
    torch.set_num_threads(1)
    # A shell's background job ignores Ctrl-C, and so would the commands that tests interrupt.
    if threading.current_thread() is threading.main_thread():
        signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(scope="session")
def shared():
    if not SHARED.is_dir():
        pytest.skip(f"the real sample data is not at {SHARED}")
    return SHARED


@dataclass
class Outcome:
    status: int
    stdout: str
    stderr: str


@pytest.fixture
def cli(capsys):
    """Run the command in this process: cli("presets", "quick") gives its status and output."""
    from wherewhat.cli.main import main

    def run(*arguments):
        capsys.readouterr()
        with pytest.raises(SystemExit) as exit_info:
            main([str(argument) for argument in arguments])
        return Outcome(exit_info.value.code or 0, *capsys.readouterr())

    return run
