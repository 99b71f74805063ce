"""What keeps other sites' pages away from the server, and oversized requests out of memory."""

import re

from starlette.datastructures import Headers, MutableHeaders
from starlette.exceptions import HTTPException
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from wherewhat.data.limits import format_bytes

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
