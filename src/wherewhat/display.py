"""Pieces of HTML for `_repr_html_`, so that results show as short tables and pictures.

Whatever is not already `Html` is escaped: names, labels and file names stay text.
"""

import base64
import html
import io
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from wherewhat.files import PathLike

if TYPE_CHECKING:
    _LocalPath = Path
else:
    _LocalPath = type(Path())  # before Python 3.12, Path itself cannot be subclassed

MOST_ROWS = 20
_LARGEST_SIDE = 1600
_LARGEST_FILE = 4_000_000
_EMBEDDED_AS_IS = {".gif": "gif", ".png": "png", ".svg": "svg+xml"}
_OTHER_PICTURES = {".bmp", ".jpeg", ".jpg", ".tif", ".tiff", ".webp"}


class Html(str):
    """Markup that is safe as it stands."""


def block(*parts: object) -> Html:
    """What `_repr_html_` returns: the parts, one under another. None and "" are left out."""
    body = "".join(f"<div>{_markup(part)}</div>" for part in parts if part not in (None, ""))
    # Without these classes a notebook would typeset a name that holds $…$.
    return Html(f'<div class="tex2jax_ignore mathjax_ignore">{body}</div>')


def heading(text: object) -> Html:
    return Html(f"<b>{_markup(text)}</b>")


def code(text: str) -> Html:
    return Html(f'<pre style="white-space:pre-wrap">{_markup(text)}</pre>')


def table(
    header: Sequence[object], rows: Iterable[Sequence[object]], most: int = MOST_ROWS
) -> Html:
    """The first `most` rows, and a count of the rest. Floats get four significant digits."""
    listed = list(rows)
    head = f"<thead>{_row('th', header)}</thead>" if header else ""
    body = "".join(_row("td", row) for row in listed[:most])
    rest = f"<small>and {len(listed) - most:,} more</small>" if len(listed) > most else ""
    return Html(f"<table>{head}<tbody>{body}</tbody></table>{rest}")


def picture(image: Any, caption: str = "", largest: int = 256) -> Html:
    """A Pillow image, a uint8 H×W×C array or a C×H×W tensor in [0, 1], within `largest` px."""
    from PIL import Image  # `wherewhat --help` does without it

    if hasattr(image, "detach"):
        image = (image.detach().float().nan_to_num().clamp(0, 1) * 255).round().byte()
        image = image.movedim(0, -1).cpu().numpy()
    if not isinstance(image, Image.Image):
        image = Image.fromarray(image[..., 0] if image.shape[-1] == 1 else image)
    image = image.convert("RGBA" if image.has_transparency_data else "RGB")
    image.thumbnail((largest, largest))
    buffer = io.BytesIO()
    image.save(buffer, "webp", quality=90)
    width = image.width * max(96 // max(image.size), 1)
    return _figure("webp", buffer.getvalue(), caption, f' width="{width}"')


def picture_file(path: PathLike) -> Html:
    """The picture in a file; an animation moves. A large file is shown as a smaller still."""
    from PIL import Image, ImageOps

    path = Path(path)
    kind = _EMBEDDED_AS_IS.get(path.suffix.lower())
    if kind == "svg+xml" or (kind and path.stat().st_size <= _LARGEST_FILE):
        return _figure(kind, path.read_bytes(), "")
    with Image.open(path) as image:
        return picture(ImageOps.exif_transpose(image), largest=_LARGEST_SIDE)


def row(pictures: Iterable[Html]) -> Html:
    """Pictures side by side, on as many lines as they need."""
    body = "".join(map(_markup, pictures))
    return Html(f'<div style="display:flex;flex-wrap:wrap;gap:4px">{body}</div>')


class ShownPath(_LocalPath):
    """A Path that a notebook shows as the picture in its file, or as its `summary`."""

    summary: Html | None = None

    def __repr__(self) -> str:
        return repr(Path(self))

    def __reduce__(self) -> tuple[type[Path], tuple[str]]:
        return Path, (str(self),)

    def _repr_html_(self) -> str | None:
        if self.summary:
            return block(self.summary, str(self))
        if self.suffix.lower() in {*_EMBEDDED_AS_IS, *_OTHER_PICTURES} and self.is_file():
            return block(picture_file(self), str(self))
        return None


def shown_path(path: PathLike, *summary: object) -> Path:
    """`path`, equal to the plain one. A notebook shows the `summary` parts, or its picture."""
    shown = ShownPath(path)
    shown.summary = block(*summary) if summary else None
    return shown


def _figure(kind: str, content: bytes, caption: str, attributes: str = "") -> Html:
    source = f"data:image/{kind};base64,{base64.b64encode(content).decode()}"
    text = _markup(caption)
    image = f'<img src="{source}" alt="{text}" style="max-width:100%;margin:0"{attributes}>'
    under = f"<figcaption><small>{text}</small></figcaption>" if caption else ""
    return Html(f'<figure style="margin:0">{image}{under}</figure>')


def _row(tag: str, cells: Iterable[object]) -> str:
    inner = "".join(f'<{tag} style="text-align:left">{_markup(cell)}</{tag}>' for cell in cells)
    return f"<tr>{inner}</tr>"


def _markup(value: object) -> str:
    if isinstance(value, Html):
        return value
    if value is None:
        return ""
    text = f"{value:.4g}" if isinstance(value, float) else str(value)
    # A file name that is not valid Unicode could not be sent to the notebook.
    return html.escape(text.encode(errors="replace").decode())
