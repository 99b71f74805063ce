"""The requests that the page makes.

Each runs in a worker thread, so a slider is answered while a projection is still at work.
"""

from typing import Any

from fastapi import APIRouter, Response

from wherewhat.data.for_model import preprocessing_of
from wherewhat.errors import ModelError
from wherewhat.explorer import images, requests
from wherewhat.explorer.guard import MAX_UPLOAD_BYTES
from wherewhat.explorer.naming import naming_routes
from wherewhat.explorer.photographs import photograph_routes
from wherewhat.features import Distance
from wherewhat.protocols import CodeModel
from wherewhat.sliders.survey import describe, sample_codes
from wherewhat.visualization import tiles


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
