"""Listening on 127.0.0.1, in a thread of its own."""

import errno
import os
import socket
import threading
from typing import Self

import uvicorn

from wherewhat.errors import SettingsError, require_count
from wherewhat.explorer.guard import SecretPath

_HOST = "127.0.0.1"
USUAL_PORT = 8642
_PORTS_TRIED = 20


def listen(port: int | None) -> socket.socket:
    """A socket on `port`; without one, on the first free port from the usual one. 0 is any."""
    if port is not None:
        require_count("port", port, 0, 65_535)
    candidates = [*range(USUAL_PORT, USUAL_PORT + _PORTS_TRIED), 0] if port is None else [port]
    for candidate in candidates:
        # Only with the protocol named does asyncio turn off Nagle's algorithm, which would hold
        # every picture back for 40 ms.
        listener = socket.socket(socket.AF_INET, socket.SOCK_STREAM, socket.IPPROTO_TCP)
        if os.name == "posix":  # on Windows this would take over a port that is in use
            listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        try:
            listener.bind((_HOST, candidate))
            listener.listen()
        except OSError as error:
            listener.close()
            reason = "it is in use" if error.errno == errno.EADDRINUSE else error.strerror
        else:
            return listener
    raise SettingsError(
        f"Cannot listen on port {candidates[0]}: {reason}. "
        "Choose another, or leave out --port to take a free one."
    )


class Explorer:
    """A running explorer at `url`, which holds its secret. A `with` block stops it at its end."""

    def __init__(self, app: SecretPath, listener: socket.socket) -> None:
        self.url = f"http://{_HOST}:{listener.getsockname()[1]}/{app.secret}/"
        config = uvicorn.Config(
            app, log_config=None, access_log=False, lifespan="off", ws="none", proxy_headers=False
        )
        self._server = uvicorn.Server(config)
        self._stopped = threading.Event()
        # The socket listens already, so an early request waits instead of failing.
        threading.Thread(target=self._serve, args=[listener], daemon=True).start()

    def __repr__(self) -> str:
        return f"<Explorer {'stopped' if self._stopped.is_set() else 'at ' + self.url}>"

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    def wait(self) -> None:
        """Serve until Ctrl-C, or until another thread calls `stop`."""
        try:
            # On Windows, Ctrl-C does not interrupt a wait without a timeout.
            while not self._stopped.wait(0.5):
                pass
        except KeyboardInterrupt:
            self.stop()

    def stop(self) -> None:
        """Finish the requests in hand, so that no rename is cut short, and free the port."""
        self._server.should_exit = True
        self._stopped.wait()

    def _serve(self, listener: socket.socket) -> None:
        try:
            with listener:
                self._server.run([listener])
        finally:
            self._stopped.set()
