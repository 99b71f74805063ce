"""The requests that the page makes.

Each runs in a worker thread, so a slider is answered while a projection is still at work.
"""

import threading
from collections.abc import Callable
from typing import Any

from fastapi import APIRouter, Response

from wherewhat.errors import ModelError
from wherewhat.explorer import images, naming
from wherewhat.explorer.photographs import photograph_routes
from wherewhat.explorer.requests import (
    Lesson,
    Motion,
    OneCode,
    Picture,
    Previews,
    Rename,
    RenameControl,
    Sample,
    Turns,
    TwoCodes,
)
from wherewhat.explorer.survey import survey
from wherewhat.features import Distance
from wherewhat.protocols import CodeModel
from wherewhat.sliders.survey import current_names, sample_codes
from wherewhat.visualization import tiles


def api_routes(model: CodeModel, distance: Distance) -> APIRouter:
    router, turns = APIRouter(prefix="/api"), Turns(model)
    description = survey(model, distance)
    router.include_router(_image_routes(model, turns, description["grid_steps"]))
    router.include_router(_naming_routes(model, turns, description))
    router.include_router(photograph_routes(model, turns, distance))
    return router


def _image_routes(model: CodeModel, turns: Turns, grid_steps: int) -> APIRouter:
    router = APIRouter()

    @router.post("/sample")
    def sample(asked: Sample) -> dict[str, Any]:
        return {"codes": sample_codes(model, asked.seed)}

    @router.post("/picture")
    def picture(asked: Picture) -> Response:
        with turns.decoding([asked.codes]) as (codes,):
            return _png(images.picture(model, codes, asked.saved))

    @router.post("/previews")
    def previews(asked: Previews) -> dict[str, Any]:
        with turns.decoding(asked.vectors) as codes:
            return {"pictures": images.previews(model.generate(codes))}

    @router.post("/mask")
    def mask(asked: OneCode) -> Response:
        with turns.decoding([asked.codes], asked.code) as (codes,):
            return _png(images.mask_overlay(model, codes, asked.code))

    @router.post("/change")
    def change(asked: OneCode) -> Response:
        with turns.decoding([asked.codes], asked.code) as (codes,):
            return _png(images.change_overlay(model, codes, asked.code))

    @router.post("/grid")
    def grid(asked: TwoCodes) -> Response:
        axes = asked.across, asked.down
        with turns.decoding([asked.codes], *axes) as (codes,):
            return _png(images.grid(model, codes, *axes, asked.offsets, grid_steps, asked.saved))

    @router.post("/animation")
    def animation(asked: Motion) -> Response:
        with turns.decoding([asked.codes]) as (codes,):
            frames = tiles.generate_tiles(model, images.motion(model, codes, asked.code))
        return Response(images.animation(frames), media_type="image/gif")

    return router


def _naming_routes(model: CodeModel, turns: Turns, description: dict[str, Any]) -> APIRouter:
    router, lock = APIRouter(), threading.Lock()

    def names_after(identity: str, change: Callable[[], float | None]) -> dict[str, Any]:
        if identity != description["identity"]:
            raise ModelError("This page was opened for another model. Reload it.")
        if description["cannot_rename"]:
            raise ModelError(description["cannot_rename"])
        with lock:
            obedience = change()
            return current_names(model) | ({} if obedience is None else {"obedience": obedience})

    @router.get("/names")
    def names() -> dict[str, Any]:
        with lock:
            naming.reread_names(model)
            return current_names(model) | {"identity": description["identity"]}

    @router.get("/model")
    def describe() -> dict[str, Any]:
        return description | names()

    @router.post("/name")
    def name(asked: Rename) -> dict[str, Any]:
        return names_after(
            asked.identity, lambda: naming.rename(model, asked.code, asked.text, asked.shown)
        )

    @router.post("/control")
    def control(asked: RenameControl) -> dict[str, Any]:
        return names_after(
            asked.identity, lambda: naming.rename_control(model, asked.control, asked.text)
        )

    @router.post("/teach")
    def teach(asked: Lesson) -> dict[str, Any]:
        groups = turns.checked(asked.having), turns.checked(asked.lacking)
        with turns.projecting():
            return names_after(asked.identity, lambda: naming.teach(model, asked.name, *groups))

    return router


def _png(content: bytes) -> Response:
    return Response(content, media_type="image/png")
