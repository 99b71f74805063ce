"""The mask that the user paints on a photograph, to limit an edit."""

from typing import Annotated

from PIL import Image, ImageDraw, ImageFilter
from pydantic import BaseModel, Field

from wherewhat.data.fitting import Size

_SIDE, _FEATHER = 512, 0.2

Share = Annotated[float, Field(ge=0, le=1)]


class Stroke(BaseModel):
    """Places are shares of the photograph's sides, and the radius is a share of the longer."""

    points: list[tuple[Share, Share]] = Field(min_length=1, max_length=1000)
    radius: float = Field(gt=0, le=0.5)
    erases: bool = False


class Brushed(BaseModel):
    """A request with strokes. If the first erases, it erases from a mask that is all white."""

    strokes: list[Stroke] = Field([], max_length=200)

    def mask(self, size: Size) -> Image.Image | None:
        """With the proportions of `size`, and soft edges."""
        if not self.strokes:
            return None
        width, height = (max(round(side * _SIDE / max(size)), 1) for side in size)
        mask = Image.new("L", (width, height), 255 if self.strokes[0].erases else 0)
        pen = ImageDraw.Draw(mask)
        for stroke in self.strokes:
            path = [(x * width, y * height) for x, y in stroke.points]
            radius = stroke.radius * _SIDE
            ink = 0 if stroke.erases else 255
            pen.line(path, ink, round(2 * radius))
            for point in path:
                pen.circle(point, radius, ink)
        finest = min(stroke.radius for stroke in self.strokes)
        return mask.filter(ImageFilter.GaussianBlur(_FEATHER * finest * _SIDE))
