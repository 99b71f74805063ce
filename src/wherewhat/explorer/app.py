"""The web application: the page's files, and failures as messages that the page can show."""

from collections.abc import Callable
from importlib import resources
from pathlib import PurePath

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from wherewhat.errors import WherewhatError
from wherewhat.explorer.access import SecretPath
from wherewhat.explorer.api import api_routes
from wherewhat.explorer.guard import Guard, refusal
from wherewhat.features import Distance
from wherewhat.protocols import CodeModel
from wherewhat.sliders.page import STATIC, served_page

# Not left to `mimetypes`: Windows often calls .js plain text, which browsers refuse to run.
_MEDIA_TYPES = {
    ".css": "text/css",
    ".js": "text/javascript",
    ".svg": "image/svg+xml",
}


def build_app(model: CodeModel, distance: Distance) -> SecretPath:
    # FastAPI's documentation pages would load scripts from elsewhere.
    app = FastAPI(openapi_url=None)
    app.include_router(api_routes(model, distance))
    for kind in (WherewhatError, OSError, HTTPException, RequestValidationError, ClientDisconnect):
        app.add_exception_handler(kind, _explain)

    app.add_route("/", _serving(served_page().encode(), "text/html"))
    for file in (*STATIC.iterdir(), *(resources.files("wherewhat.explorer") / "static").iterdir()):
        if media_type := _MEDIA_TYPES.get(PurePath(file.name).suffix):
            app.add_route(f"/{file.name}", _serving(file.read_bytes(), media_type))
    return SecretPath(Guard(app))


def _serving(content: bytes, media_type: str) -> Callable[[Request], Response]:
    return lambda _: Response(content, media_type=media_type)


def _explain(_: Request, error: Exception) -> Response:
    if isinstance(error, HTTPException):
        return refusal(error.detail, error.status_code)
    if isinstance(error, RequestValidationError):
        first = error.errors()[0]
        return refusal(f"The request's {first['loc'][-1]!r} is not valid: {first['msg']}.")
    if isinstance(error, OSError) and error.filename:
        return refusal(f"{error.filename}: {error.strerror}.")
    return refusal(str(error))
