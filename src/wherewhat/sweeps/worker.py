"""A process that carries out runs, so that a crash costs one run and no more.

It reads a task a line from stdin, and answers each with a line of JSON: null, or what went wrong.
When stdin closes, because the sweep was stopped or killed, it saves its training and leaves.
"""

import _thread
import json
import logging
import os
import queue
import signal
import subprocess
import sys
import threading
import traceback
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from wherewhat.errors import SettingsError, WherewhatError
from wherewhat.registry import Whereabouts

LOG_NAME = "sweep.log"


class Worker:
    """The sweep's end of the pipes. The process starts with the first task, or after a crash."""

    def __init__(self, device: str, environment: Mapping[str, str]) -> None:
        self._command = [sys.executable, "-P", "-m", __name__, device]
        self._environment = {**os.environ, **environment}
        self._process: subprocess.Popen[bytes] | None = None
        self._stopped = False
        self._changing = threading.Lock()

    def run(self, task: str) -> str | None:
        """Carry out a task given as JSON. Returns what went wrong, or None."""
        with self._changing:
            if self._stopped:
                return "The sweep was stopped."
            if self._process is None or self._process.poll() is not None:
                self._process = subprocess.Popen(
                    self._command,
                    stdin=subprocess.PIPE,
                    stdout=subprocess.PIPE,
                    stderr=subprocess.DEVNULL,
                    env=self._environment,
                )
            process = self._process
            assert process.stdin and process.stdout
            with suppress(OSError):
                process.stdin.write(task.encode() + b"\n")
                process.stdin.flush()
        if answer := process.stdout.readline():
            return json.loads(answer)
        if (status := process.wait()) < 0:
            hint = " If memory ran out, use fewer --workers." * (status == -signal.SIGKILL)
            return f"Its process was killed by signal {-status}.{hint}"
        return f"Its process ended with status {status}. See {LOG_NAME} in the run's folder."

    def stop(self) -> None:
        """Ask the process to save and leave. Any thread may call this."""
        with self._changing, suppress(OSError):
            self._stopped = True
            if self._process and self._process.stdin:
                self._process.stdin.close()

    def close(self) -> None:
        self.stop()
        if self._process and self._process.stdout:
            self._process.wait()
            self._process.stdout.close()


def _serve(device: str) -> None:
    answers = os.fdopen(os.dup(sys.stdout.fileno()), "w", buffering=1)
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
    signal.signal(signal.SIGINT, signal.default_int_handler)  # A background job ignores it.
    logging.basicConfig(format="%(asctime)s %(message)s")
    logging.getLogger("wherewhat").setLevel(logging.INFO)
    tasks: queue.SimpleQueue[bytes] = queue.SimpleQueue()

    def listen() -> None:
        for line in sys.stdin.buffer:
            tasks.put(line)
        _thread.interrupt_main()
        tasks.put(b"")

    threading.Thread(target=listen, daemon=True).start()
    while line := tasks.get():
        print(json.dumps(_attempt(line, device)), file=answers)


def _attempt(line: bytes, device: str) -> str | None:
    try:
        task = json.loads(line)
        folder = Path(task["folder"])
        if not folder.parent.is_dir():
            raise SettingsError(f"This machine does not see {folder.parent}. Share that folder.")
        folder.mkdir(exist_ok=True)
        with (folder / LOG_NAME).open("ab") as log:
            for stream in (sys.stdout, sys.stderr):
                stream.flush()
                os.dup2(log.fileno(), stream.fileno())
        # Here, so that a failure to import is reported, and the sweep's end needs no torch.
        from wherewhat.sweeps.job import carry_out
        from wherewhat.sweeps.record import Task

        if task["own_method"]:
            Whereabouts(*task["own_method"]).register()
        carry_out(Task.model_validate_json(line), device)
    except WherewhatError as error:
        return str(error)
    except Exception as error:
        traceback.print_exc()
        return f"{type(error).__name__}: {error}".partition("\n")[0]
    return None


if __name__ == "__main__":
    status = 1
    try:
        _serve(sys.argv[1])
        status = 0
    finally:
        os._exit(status)  # An ordinary exit would wait for the thread that holds stdin.
