"""The web application: the page's files, its requests, and failures as messages that it can show.

Each request runs in a worker thread, so a slider is answered while a projection is still at work.
"""

from collections.abc import Callable
from importlib import resources
from pathlib import PurePath
from typing import Any

from fastapi import APIRouter, FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from wherewhat.data.for_model import preprocessing_of
from wherewhat.errors import ModelError, WherewhatError
from wherewhat.explorer import images, requests
from wherewhat.explorer.guard import MAX_UPLOAD_BYTES, Guard, SecretPath, refusal
from wherewhat.explorer.naming import naming_routes
from wherewhat.explorer.photographs import photograph_routes
from wherewhat.features import Distance
from wherewhat.protocols import CodeModel
from wherewhat.sliders.page import STATIC, served_page
from wherewhat.sliders.survey import describe, sample_codes
from wherewhat.visualization import tiles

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


def api_routes(model: CodeModel, distance: Distance) -> APIRouter:
    """All routes under /api. The model is measured once, before any of them is served."""
    router, turns = APIRouter(prefix="/api"), requests.Turns(model)
    description = describe(model, distance, sample_codes(model, 0)) | {
        "grid_steps": images.grid_steps(model),
        "max_upload_bytes": MAX_UPLOAD_BYTES,
        "most_examples": requests.MOST_EXAMPLES,
        "cannot_project": None,
    }
    try:
        preprocessing_of(model)
    except ModelError as error:
        description["cannot_project"] = str(error)
    router.include_router(naming_routes(model, turns, description))
    router.include_router(photograph_routes(model, turns, distance))

    @router.post("/sample")
    def sample(asked: requests.Sample) -> dict[str, Any]:
        return {"codes": sample_codes(model, asked.seed)}

    @router.post("/picture")
    def picture(asked: requests.Picture) -> Response:
        with turns.decoding([asked.codes]) as (codes,):
            return _png(images.picture(model, codes, asked.saved))

    @router.post("/previews")
    def previews(asked: requests.Previews) -> dict[str, Any]:
        with turns.decoding(asked.vectors) as codes:
            return {"pictures": images.previews(model.generate(codes))}

    @router.post("/mask")
    def mask(asked: requests.OneCode) -> Response:
        with turns.decoding([asked.codes], asked.code) as (codes,):
            return _png(images.mask_overlay(model, codes, asked.code))

    @router.post("/change")
    def change(asked: requests.OneCode) -> Response:
        with turns.decoding([asked.codes], asked.code) as (codes,):
            return _png(images.change_overlay(model, codes, asked.code))

    @router.post("/grid")
    def grid(asked: requests.TwoCodes) -> Response:
        with turns.decoding([asked.codes], asked.across, asked.down) as (codes,):
            return _png(images.grid(model, codes, asked))

    @router.post("/animation")
    def animation(asked: requests.Motion) -> Response:
        with turns.decoding([asked.codes]) as (codes,):
            frames = tiles.generate_tiles(model, images.motion(model, codes, asked.code))
        return Response(images.animation(frames), media_type="image/gif")

    return router


def _png(content: bytes) -> Response:
    return Response(content, media_type="image/png")
