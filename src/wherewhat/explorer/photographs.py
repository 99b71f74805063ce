"""The requests about the user's own pictures. They are held in memory, and never written."""

import hashlib
import re
import threading
from functools import cache
from typing import Any

import numpy as np
import torch
from fastapi import APIRouter, HTTPException, Response
from torch import Tensor

from wherewhat.data.fitting import Box
from wherewhat.editing.fit import POOR_FIT
from wherewhat.editing.photo import Photo, PhotoEditor
from wherewhat.explorer import images
from wherewhat.explorer.requests import Edit, Motion, Previews, Turns, Upload
from wherewhat.features import Distance
from wherewhat.protocols import CodeModel
from wherewhat.sliders.survey import slider_limit
from wherewhat.visualization import inline, tiles

# The page sends a photograph again if it finds that it has been dropped.
MOST_HELD = 4

_GIF_SIDE = 384
# The margin around the box, as a share of its side; and the most of the photograph that may show.
_CLOSEUP_MARGIN, _LARGEST_CLOSEUP = 0.3, 0.7
# Among many codes, a typical picture has a few beyond the sliders' ends too.
_CODES_PER_STRAY = 16


class Album:
    """The photographs that were used last."""

    def __init__(self) -> None:
        self._photos: dict[str, Photo] = {}
        self._lock = threading.Lock()

    def add(self, key: str, photo: Photo) -> None:
        with self._lock:
            self._photos.pop(key, None)
            self._photos = dict([*self._photos.items(), (key, photo)][-MOST_HELD:])

    def __getitem__(self, key: str) -> Photo:
        if (photo := self._photos.get(key)) is None:
            raise HTTPException(
                404, "That photograph is no longer held. Open it again to go on with this edit."
            )
        self.add(key, photo)
        return photo


def photograph_routes(model: CodeModel, turns: Turns, distance: Distance) -> APIRouter:
    router, album = APIRouter(), Album()
    # Not at the start: a model that cannot read pictures can still be explored.
    editor = cache(lambda: PhotoEditor(model, distance.name))

    @router.post("/example")
    def example(file: Upload) -> dict[str, Any]:
        """The picture's subject, wherever it is."""
        with turns.projecting():
            photo = editor().open(file)
        return _reading(model, photo)

    @router.post("/photograph")
    def open_photograph(file: Upload, box: str | None = None, earlier: str = "") -> dict[str, Any]:
        """If the key `earlier` is of the same file, it gets that key and that box again."""
        content = hashlib.sha256(file.getvalue()).hexdigest()[:24]
        if box is None and (same := re.fullmatch(rf"{content}_((?:[2-7][0-9a-f])+)", earlier)):
            box = bytes.fromhex(same[1]).decode()
        key = f"{content}_{box.encode().hex()}" if box else content
        with turns.projecting():
            album.add(key, photo := editor().open(file, box))
            photo.subject.prepare()
            return describe(key)

    @router.get("/photograph/{key}")
    def describe(key: str) -> dict[str, Any]:
        photo = album[key]
        return _reading(model, photo) | {
            "key": key,
            "name": photo.given.label,
            "codes": _start(photo).tolist(),
            "size": photo.size,
            "box": photo.box,
            "edges": photo.frame.edges,
            "tilt": photo.frame.tilt,
            "closeup": _closeup(photo),
        }

    @router.post("/photograph/{key}/picture")
    def picture(key: str, asked: Edit) -> Response:
        photo = album[key]
        part = _closeup(photo) if asked.close else None
        with turns.decoding([asked.codes]) as (codes,):
            mask = asked.mask(photo.size)
            shown = photo.preview(_moved(photo, codes), asked.longest, part, mask, asked.draft)
        content, media_type = images.quick_file(shown)
        return Response(content, media_type=media_type)

    @router.post("/photograph/{key}/previews")
    def previews(key: str, asked: Previews) -> dict[str, Any]:
        photo = album[key]
        with turns.decoding(asked.vectors) as vectors:
            seen = [photo.as_seen(photo.subject.change(codes)) for codes in _moved(photo, vectors)]
        return {"pictures": images.previews(torch.stack(seen))}

    @router.post("/photograph/{key}/animation")
    def animation(key: str, asked: Motion) -> Response:
        photo = album[key]
        with turns.decoding([asked.codes]) as (codes,):
            path = _moved(photo, images.motion(model, codes, asked.code))
            mask = asked.mask(photo.size)
            shown = [photo.preview(step, _GIF_SIDE, _closeup(photo), mask) for step in path]
        frames = np.stack([np.asarray(frame.convert("RGB")) for frame in shown])
        return Response(images.animation(frames), media_type="image/gif")

    @router.post("/photograph/{key}/file")
    def download(key: str, asked: Edit) -> Response:
        photo = album[key]
        with turns.projecting(), torch.no_grad():
            codes = _moved(photo, turns.checked([asked.codes])[0])
            content, suffix = photo.file(codes, asked.mask(photo.size))
        return Response(content, headers={"Suffix": suffix}, media_type="application/octet-stream")

    return router


def _closeup(photo: Photo) -> Box | None:
    """The subject and its surroundings, unless that is nearly the whole photograph."""
    first, last = np.reshape(photo.box, (2, 2))
    margin = (_CLOSEUP_MARGIN * (last - first)).astype(int)
    corners = np.clip([first - margin, last + margin], 0, photo.size)
    left, top, right, bottom = corners.flatten().tolist()
    is_small = (right - left) * (bottom - top) < _LARGEST_CLOSEUP * np.prod(photo.size)
    return (left, top, right, bottom) if is_small else None


def _start(photo: Photo) -> Tensor:
    """The photograph's codes as the page holds them, which is to three decimals."""
    return (photo.codes.cpu().double() * 1000).round() / 1000


def _moved(photo: Photo, codes: Tensor) -> Tensor:
    """By as much as the sliders have moved, so that untouched ones change no pixel."""
    return photo.codes.cpu() + (codes - _start(photo).float())


def _reading(model: CodeModel, photo: Photo) -> dict[str, Any]:
    """What the model makes of the subject."""
    strays = int((photo.codes.abs() > slider_limit(model)).sum())
    signs = [f"its fit is {photo.fit:.2f}, under {POOR_FIT}"] if photo.fit < POOR_FIT else []
    if strays > model.latent_dim // _CODES_PER_STRAY:
        signs.append(f"{strays} of its {model.latent_dim} codes lie beyond the sliders’ ends")
    warning = f"This picture is unlike the training pictures: {', and '.join(signs)}."
    return {
        "codes": photo.codes.tolist(),
        "fit": photo.fit,
        "warning": warning if signs else None,
        "original": inline.still_uri(tiles.as_tiles(photo.seen[None], inline.LARGEST_TILE)[0]),
    }
