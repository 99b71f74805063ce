"""What keeps other users and other sites away from the server, and huge requests out of memory."""

import hmac
import os
import re
import secrets
from contextlib import suppress

from starlette.datastructures import Headers, MutableHeaders
from starlette.exceptions import HTTPException
from starlette.requests import HTTPConnection
from starlette.responses import JSONResponse, PlainTextResponse, RedirectResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from wherewhat.data.limits import format_bytes
from wherewhat.files import cache_dir, write_atomic

_COOKIE = "wherewhat"
_COOKIE_SECONDS = 30 * 24 * 3600
_KEY_BYTES = 32
_REFUSAL = "Open the whole address that wherewhat explore printed, with the secret at its end."

MAX_UPLOAD_BYTES = 100 * 10**6  # a JPEG from the largest phone cameras takes about 60 MB
_MAX_JSON_BYTES = 10**6
_UPLOAD_PATHS = ("/api/photograph", "/api/example")

# Any port, since an SSH tunnel may arrive from another.
_LOOPBACK = re.compile(r"(127\.0\.0\.1|localhost|\[::1\])(:\d{1,5})?", re.IGNORECASE)

_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; "
        "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
    ),
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    # The next server on this port may hold another model.
    "Cache-Control": "no-store",
}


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


def refusal(message: str, status: int = 400) -> JSONResponse:
    return JSONResponse({"error": message}, status)


class Guard:
    """ASGI middleware. The Host check stops DNS rebinding, the Origin check cross-site posts."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        limit = MAX_UPLOAD_BYTES if scope["path"] in _UPLOAD_PATHS else _MAX_JSON_BYTES
        app = _objection(Headers(scope=scope), limit) or self._app
        await app(scope, _limited(receive, limit), send_with_headers)


def _objection(headers: Headers, limit: int) -> JSONResponse | None:
    host = headers.get("host", "")
    if not _LOOPBACK.fullmatch(host):
        return refusal("The explorer answers only at 127.0.0.1 or localhost.", 403)
    if headers.get("origin") not in (None, f"http://{host}"):
        return refusal("The explorer answers only its own page.", 403)
    if int(headers.get("content-length", 0)) > limit:
        return refusal(_too_large(limit), 413)
    return None


def _limited(receive: Receive, limit: int) -> Receive:
    """Counts the body as it arrives: a chunked one declares no length."""
    received = 0

    async def counting() -> Message:
        nonlocal received
        message = await receive()
        received += len(message.get("body", b""))
        if received > limit:
            raise HTTPException(413, _too_large(limit))
        return message

    return counting


def _too_large(limit: int) -> str:
    return f"That is more than the limit of {format_bytes(limit)}. Send something smaller."
