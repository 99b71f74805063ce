"""Keeping the machine's other users out of the explorer, with a secret in its address."""

import hmac
import os
import secrets
from contextlib import suppress

from starlette.datastructures import MutableHeaders
from starlette.requests import HTTPConnection
from starlette.responses import PlainTextResponse, RedirectResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from wherewhat.files import cache_dir, write_atomic

_COOKIE = "wherewhat"
_COOKIE_SECONDS = 30 * 24 * 3600
_KEY_BYTES = 32
_REFUSAL = "Open the whole address that wherewhat explore printed, with the secret at its end."


class SecretPath:
    """ASGI middleware that serves the app under /SECRET/, with a new secret for each server.

    A browser that has loaded the page gets a cookie that signs its secret with the user's key.
    So open tabs and bookmarks outlive a restart, while the bare address does not. Browsers send
    cookies to every port of a host, but this one only with its own path.
    """

    def __init__(self, app: ASGIApp) -> None:
        self.secret = secrets.token_hex(16)
        self._app, self._key = app, _user_key()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        given, slash, rest = scope["path"][1:].partition("/")
        signature = hmac.new(self._key, given.encode(), "sha256").hexdigest()
        cookie = HTTPConnection(scope).cookies.get(_COOKIE, "")

        async def send_with_cookie(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message)["Set-Cookie"] = (
                    f"{_COOKIE}={signature}; Path=/{given}/; Max-Age={_COOKIE_SECONDS}; "
                    "HttpOnly; SameSite=Strict"
                )
            await send(message)

        if not (_equal(given, self.secret) or _equal(cookie, signature)):
            await PlainTextResponse(_REFUSAL, 403)(scope, receive, send)
        elif not slash:
            await RedirectResponse(f"/{given}/")(scope, receive, send)
        else:
            inner = {**scope, "path": f"/{rest}"}
            await self._app(inner, receive, send if rest else send_with_cookie)


def _equal(given: str, expected: str) -> bool:
    return hmac.compare_digest(given.encode(), expected.encode())


def _user_key() -> bytes:
    """Kept in the cache. Where it cannot be, a restart only asks for the new address."""
    file = cache_dir() / "explorer.key"
    key = secrets.token_bytes(_KEY_BYTES)
    with suppress(OSError):
        if not file.exists():
            write_atomic(file, key, mode=0o600)
        status = file.stat()
        # A cache may be shared between users.
        if os.name == "nt" or (status.st_uid == os.getuid() and not status.st_mode & 0o077):
            return file.read_bytes() or key
    return key
