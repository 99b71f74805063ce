"""What the page sends, and the checks that every request for a picture goes through."""

import io
import threading
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Annotated, Any

import torch
from fastapi import Depends, Request
from PIL import Image, ImageDraw, ImageFilter
from pydantic import BaseModel, Field
from torch import Tensor

from wherewhat.data.fitting import Size
from wherewhat.editing.transfer import LARGEST_VALUE
from wherewhat.model.arguments import checked_codes
from wherewhat.model.names import resolve_codes
from wherewhat.protocols import CodeModel

_MASK_SIDE, _FEATHER = 512, 0.2

Share = Annotated[float, Field(ge=0, le=1)]

MOST_PREVIEWS = 16
MOST_EXAMPLES = 100

Codes = list[Annotated[float, Field(ge=-LARGEST_VALUE, le=LARGEST_VALUE, allow_inf_nan=False)]]


class Stroke(BaseModel):
    """Places are shares of the photograph's sides, and the radius is a share of the longer."""

    points: list[tuple[Share, Share]] = Field(min_length=1, max_length=1000)
    radius: float = Field(gt=0, le=0.5)
    erases: bool = False


class Brushed(BaseModel):
    """A request with the strokes that the user painted on a photograph, to limit an edit.

    If the first erases, it erases from a mask that is all white.
    """

    strokes: list[Stroke] = Field([], max_length=200)

    def mask(self, size: Size) -> Image.Image | None:
        """With the proportions of `size`, and soft edges."""
        if not self.strokes:
            return None
        width, height = (max(round(side * _MASK_SIDE / max(size)), 1) for side in size)
        mask = Image.new("L", (width, height), 255 if self.strokes[0].erases else 0)
        pen = ImageDraw.Draw(mask)
        for stroke in self.strokes:
            path = [(x * width, y * height) for x, y in stroke.points]
            radius = stroke.radius * _MASK_SIDE
            ink = 0 if stroke.erases else 255
            pen.line(path, ink, round(2 * radius))
            for point in path:
                pen.circle(point, radius, ink)
        finest = min(stroke.radius for stroke in self.strokes)
        return mask.filter(ImageFilter.GaussianBlur(_FEATHER * finest * _MASK_SIDE))


class Picture(BaseModel):
    codes: Codes
    saved: bool = False


class OneCode(Picture):
    code: int


class TwoCodes(Picture):
    across: int
    down: int
    offsets: Codes = Field([0, 0], min_length=2, max_length=2)
    """What the taught controls add to these two codes."""


class Motion(Picture, Brushed):
    code: int | str
    """A code's number, or a taught control's name."""


class Previews(BaseModel):
    vectors: list[Codes] = Field(min_length=1, max_length=MOST_PREVIEWS)


class Edit(Brushed):
    codes: Codes
    longest: int = Field(512, ge=16, le=2048)
    close: bool = False
    """Only the subject and its surroundings."""
    draft: bool = False


class Sample(BaseModel):
    seed: int = Field(ge=0, lt=2**63)


class Rename(BaseModel):
    code: int
    text: str
    identity: str
    shown: list[str] | None = None
    """The names that the page knew of. Only these can be removed."""


class RenameControl(BaseModel):
    control: str
    text: str
    identity: str


class Lesson(BaseModel):
    name: str
    having: list[Codes] = Field(min_length=1, max_length=MOST_EXAMPLES)
    lacking: list[Codes] = Field(min_length=1, max_length=MOST_EXAMPLES)
    identity: str


async def _uploaded(request: Request, name: str = "the picture") -> io.BytesIO:
    file = io.BytesIO(await request.body())
    file.name = name  # only for messages
    return file


Upload = Annotated[io.BytesIO, Depends(_uploaded)]


class Turns:
    """Which requests may use the model at the same time."""

    def __init__(self, model: CodeModel) -> None:
        self._model = model
        self._projecting = threading.Lock()
        # Apple's GPU backend crashes when two threads use it at once.
        self._computing: AbstractContextManager[Any] = (
            threading.Lock() if model.device.type == "mps" else nullcontext()
        )

    def checked(self, vectors: Sequence[Codes]) -> Tensor:
        """N×d."""
        rows = [checked_codes(torch.tensor([codes]), self._model.latent_dim) for codes in vectors]
        return torch.cat(rows)

    @contextmanager
    def decoding(self, vectors: Sequence[Codes], *named: int) -> Iterator[Tensor]:
        for code in named:
            resolve_codes(self._model, code)
        with self._computing, torch.no_grad():
            yield self.checked(vectors)

    @contextmanager
    def projecting(self) -> Iterator[None]:
        """One at a time, since a decoded picture may take a gigabyte."""
        with self._projecting, self._computing:
            yield
