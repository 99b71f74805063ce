"""The notation for a generator's layers, such as "ResConv-up-1:512 SC-4-5 Noise-2:256"."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

from wherewhat.errors import SettingsError, require_known
from wherewhat.nets import placement

CODE_KINDS = ("SC", "AdaIN", "Softmax")
# These make the picture, or act on it. Each comes at most once, last, and in this order.
FINISHING_KINDS = ("Shuffle", "Paint", "Turn", "Place")

MAX_WIDTH = 4096
MAX_COUNT = 64

_COUNT = r"-(?P<count>[0-9]{1,9})"
_WIDTH = r"(:(?P<width>[0-9]{1,9}))?"
_FORMS = {
    "Const": (r":(?P<width>[0-9]{1,9})", "Const:WIDTH"),
    "Conv": (rf"-(?P<resample>id|up|down){_COUNT}{_WIDTH}", "Conv-{id,up,down}-N[:WIDTH]"),
    "ResConv": (rf"-(?P<resample>id|up){_COUNT}{_WIDTH}", "ResConv-{id,up}-N[:WIDTH]"),
    "Deconv": (_COUNT + _WIDTH, "Deconv-N[:WIDTH]"),
    "Shuffle": ("", "Shuffle"),
    "Noise": (_COUNT + _WIDTH, "Noise-N[:WIDTH]"),
    "SC": (r"-(?P<rectangles>[0-9]{1,9})" + _COUNT + _WIDTH, "SC-J-N[:WIDTH]"),
    "AdaIN": (_COUNT + _WIDTH, "AdaIN-N[:WIDTH]"),
    "Paint": (_COUNT, "Paint-N"),
    "Turn": ("", "Turn"),
    "Place": ("", "Place"),
    "Softmax": (_COUNT + _WIDTH, "Softmax-N[:WIDTH]"),
}


@dataclass(frozen=True)
class Row:
    """One layer. `count` is its codes, or its convolutions; no `width` keeps the input's."""

    kind: str
    count: int = 1
    width: int | None = None
    resample: str = "id"
    rectangles: int = 1

    @property
    def codes(self) -> int:
        if self.kind == "Place":
            return placement.CODES
        return self.count if self.kind in (*CODE_KINDS, "Paint", "Turn") else 0

    @property
    def doublings(self) -> int:
        if self.kind in ("Deconv", "Shuffle"):
            return self.count
        return {"id": 0, "up": 1, "down": -1}[self.resample] * self.count

    def __str__(self) -> str:
        fields = re.compile(_FORMS[self.kind][0]).groupindex
        middle = "".join(f"-{getattr(self, name)}" for name in fields if name != "width")
        return self.kind + middle + (f":{self.width}" if self.width else "")


def parse_rows(lines: Iterable[str]) -> list[Row]:
    """Read lines of rows separated by spaces."""
    return [_parse_row(word) for line in lines for word in line.split()]


def _parse_row(word: str) -> Row:
    kind = re.split("[-:]", word)[0]
    require_known("layer", kind, _FORMS)
    pattern, form = _FORMS[kind]
    if not (match := re.fullmatch(kind + pattern, word)):
        raise SettingsError(f"The layer {word!r} is not of the form {form}.")
    fields = {name: text for name, text in match.groupdict().items() if text is not None}
    resample = fields.pop("resample", "id")
    numbers = {name: int(text) for name, text in fields.items()}
    for name, number in numbers.items():
        limit = MAX_WIDTH if name == "width" else MAX_COUNT
        if not 1 <= number <= limit:
            raise SettingsError(f"In the layer {word!r}, the {name} must be from 1 to {limit}.")
    return Row(kind, resample=resample, **numbers)
