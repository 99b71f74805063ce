"""The requests that the page makes. They are not a public interface.

Each runs in a worker thread, so a slider is answered while a projection is still at work.
"""

import io
import threading
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from typing import Annotated, Any

import torch
from fastapi import APIRouter, Request, Response
from fastapi.concurrency import run_in_threadpool
from pydantic import BaseModel, Field
from torch import Tensor

from wherewhat.api.project import project
from wherewhat.data import load_pictures
from wherewhat.editing.names import resolve_codes
from wherewhat.editing.transfer import LARGEST_VALUE
from wherewhat.errors import ModelError
from wherewhat.explorer import drawing
from wherewhat.explorer.guard import UPLOAD_PATH
from wherewhat.explorer.naming import listed_names, rename, reread_names
from wherewhat.explorer.survey import sample_codes, survey
from wherewhat.features import Distance
from wherewhat.model.arguments import checked_codes
from wherewhat.model.pictures import preprocessing_of
from wherewhat.protocols import CodeModel
from wherewhat.reporting import inline, tiles


class Picture(BaseModel):
    codes: list[Annotated[float, Field(ge=-LARGEST_VALUE, le=LARGEST_VALUE, allow_inf_nan=False)]]
    saved: bool = False


class OneCode(Picture):
    code: int


class TwoCodes(Picture):
    across: int
    down: int


class Sample(BaseModel):
    seed: int = Field(ge=0, lt=2**63)


class Rename(BaseModel):
    code: int
    text: str
    identity: str


def api_routes(model: CodeModel, distance: Distance) -> APIRouter:
    router = APIRouter()
    description = survey(model, distance)
    renaming, projecting = threading.Lock(), threading.Lock()
    # Apple's GPU backend crashes when two threads use it at once.
    computing = threading.Lock() if model.device.type == "mps" else nullcontext()

    @contextmanager
    def drawing_from(asked: Picture, *named: int) -> Iterator[Tensor]:
        for code in named:
            resolve_codes(model, code)
        with computing:
            yield checked_codes(torch.tensor([asked.codes]), model.latent_dim)[0]

    @router.get("/api/model")
    def describe() -> dict[str, Any]:
        with renaming:
            reread_names(model)
        return description | {"names": listed_names(model)}

    @router.post("/api/sample")
    def sample(asked: Sample) -> dict[str, Any]:
        return {"codes": sample_codes(model, asked.seed)}

    @router.post("/api/picture")
    def picture(asked: Picture) -> Response:
        with drawing_from(asked) as codes:
            return _png(drawing.picture(model, codes, asked.saved))

    @router.post("/api/mask")
    def mask(asked: OneCode) -> Response:
        with drawing_from(asked, asked.code) as codes:
            return _png(drawing.mask_overlay(model, codes, asked.code))

    @router.post("/api/change")
    def change(asked: OneCode) -> Response:
        with drawing_from(asked, asked.code) as codes:
            return _png(drawing.change_overlay(model, codes, asked.code))

    @router.post("/api/grid")
    def grid(asked: TwoCodes) -> Response:
        steps = description["grid_steps"]
        with drawing_from(asked, asked.across, asked.down) as codes:
            return _png(drawing.grid(model, codes, asked.across, asked.down, steps, asked.saved))

    @router.post("/api/animation")
    def animation(asked: OneCode) -> Response:
        with drawing_from(asked, asked.code) as codes:
            return Response(drawing.animation(model, codes, asked.code), media_type="image/gif")

    @router.post("/api/name")
    def name(asked: Rename) -> dict[str, Any]:
        if asked.identity != description["identity"]:
            raise ModelError("This page was opened for another model. Reload it.")
        with renaming:
            rename(model, resolve_codes(model, asked.code)[0], asked.text)
        return {"names": listed_names(model)}

    def project_file(file: io.BytesIO) -> dict[str, Any]:
        with projecting, computing:
            images = load_pictures([file], preprocessing_of(model))
            found = project(model, images, distance=distance.name)
        return {
            "codes": found.codes[0].tolist(),
            "error": float(found.error[0]),
            "original": inline.still_uri(tiles.as_tiles(images, inline.LARGEST_TILE)[0]),
        }

    @router.post(UPLOAD_PATH)
    async def upload(request: Request, name: str = "the picture") -> dict[str, Any]:
        file = io.BytesIO(await request.body())
        file.name = name  # only for messages
        return await run_in_threadpool(project_file, file)

    return router


def _png(content: bytes) -> Response:
    return Response(content, media_type="image/png")
