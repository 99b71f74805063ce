"""A process that carries out runs, so that a crash costs one run and no more."""

import _thread
import json
import logging
import os
import signal
import sys
import threading
import traceback
from concurrent.futures import BrokenExecutor, Future
from contextlib import suppress
from functools import partial
from multiprocessing.connection import Connection, Pipe
from pathlib import Path

# Unlike the standard one, it does not run the caller's script again in each new process.
from joblib.externals.loky import ProcessPoolExecutor

from wherewhat.errors import SettingsError, WherewhatError

LOG_NAME = "sweep.log"

_busy = threading.Lock()


class Worker:
    """It saves its training and leaves when it is stopped, or when this process is killed."""

    def __init__(self, device: str, environment: dict[str, str]) -> None:
        self._device = device
        watched, self._lifeline = Pipe(duplex=False)
        self._start = partial(
            ProcessPoolExecutor, 1, initializer=_prepare, initargs=(watched,), env=environment
        )
        self._pool = self._start()

    def submit(self, task: str) -> Future[str | None]:
        """Begin a task, given as JSON. After a crash, that takes a new process."""
        try:
            return self._pool.submit(_attempt, task, self._device)
        except BrokenExecutor:
            self._pool = self._start()
            return self._pool.submit(_attempt, task, self._device)

    def stop(self) -> None:
        self._lifeline.close()

    def close(self) -> None:
        self.stop()
        self._pool.shutdown()


def outcome(ended: Future[str | None]) -> str | None:
    """What went wrong with a task, or None."""
    try:
        return ended.result()
    except BrokenExecutor as error:
        if "SIGKILL" in str(error):
            return "Its process was killed by signal 9. If memory ran out, use fewer --workers."
        return f"Its process ended early. See {LOG_NAME} in the run's folder."


def _prepare(lifeline: Connection) -> None:
    def leave_with_the_sweep() -> None:
        with suppress(EOFError, OSError):
            lifeline.recv_bytes()
        if _busy.locked():
            _thread.interrupt_main()
        with _busy:
            os._exit(0)

    _send_output_to(Path(os.devnull))
    signal.signal(signal.SIGINT, signal.default_int_handler)  # A background job ignores it.
    logging.basicConfig(format="%(asctime)s %(message)s")
    logging.getLogger("wherewhat").setLevel(logging.INFO)
    threading.Thread(target=leave_with_the_sweep, daemon=True).start()


def _attempt(text: str, device: str) -> str | None:
    with _busy:
        try:
            _run_task(text, device)
        except WherewhatError as error:
            return str(error)
        except (KeyboardInterrupt, SystemExit):
            return "Its process was asked to stop. The same command goes on."
        except Exception as error:
            traceback.print_exc()
            return f"{type(error).__name__}: {error}".partition("\n")[0]
    return None


def _run_task(text: str, device: str) -> None:
    task = json.loads(text)
    folder = Path(task["folder"])
    if not folder.parent.is_dir():
        raise SettingsError(f"This machine does not see {folder.parent}. Share that folder.")
    folder.mkdir(exist_ok=True)
    _send_output_to(folder / LOG_NAME)
    os.environ.update(task["plug_ins"])
    search_path = task["plug_ins"].get("PYTHONPATH", "").split(os.pathsep)
    sys.path += [entry for entry in search_path if entry and entry not in sys.path]
    # Here, so that a failure to import is reported, and a cluster's node needs no torch to start.
    from wherewhat.sweeps.task import Task, run_task

    run_task(Task.model_validate_json(text), device)


def _send_output_to(path: Path) -> None:
    with path.open("ab") as log:
        for stream in (sys.stdout, sys.stderr):
            stream.flush()
            os.dup2(log.fileno(), stream.fileno())
