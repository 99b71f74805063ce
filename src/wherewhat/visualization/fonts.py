"""A font for each letter of a name, since no single one holds every script."""

import importlib.util
import logging
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from itertools import groupby
from pathlib import Path

logger = logging.getLogger(__name__)

# These come first, so that a figure looks the same on every machine. The second is an extra.
_LATIN = ("matplotlib", "mpl-data/fonts/ttf/DejaVuSans.ttf")
_JAPANESE = ("matplotlib_fontja", "fonts/ipaexg.ttf")


def runs(text: str) -> list[tuple[Path, str]]:
    """The text in stretches that one font file can draw."""
    return [(font, "".join(letters)) for font, letters in groupby(text, _font_for)]


def families(text: str) -> list[str]:
    """For matplotlib's `font.family`: the fonts that together draw the text."""
    from matplotlib import font_manager

    files = dict.fromkeys([_packaged(*_LATIN), *(font for font, _ in runs(text))])
    known = {entry.fname for entry in font_manager.fontManager.ttflist}
    for file in files:
        if str(file) not in known:
            font_manager.fontManager.addfont(file)
    return [font_manager.get_font(file).family_name for file in files]


@cache
def _font_for(letter: str) -> Path:
    if not letter.isascii():
        from matplotlib.ft2font import FT2Font  # slow to import, and seldom needed

        for file in _candidates():
            with suppress(OSError, RuntimeError):
                font = FT2Font(str(file))
                if font.scalable and font.get_char_index(ord(letter)):
                    return file
        logger.warning(
            "No installed font has %r, so the figure shows a box for it. Install a font that has "
            "it; for Japanese, pip install 'wherewhat[japanese]'.",
            letter,
        )
    return _packaged(*_LATIN)


def _candidates() -> Iterator[Path]:
    from matplotlib.font_manager import findSystemFonts

    yield _packaged(*_LATIN)
    with suppress(ModuleNotFoundError):
        yield _packaged(*_JAPANESE)
    plain_first = sorted(findSystemFonts(), key=lambda file: ("Regular" not in file, file))
    yield from map(Path, plain_first)


@cache
def _packaged(package: str, file: str) -> Path:
    """Found without importing the package, which is slow or changes matplotlib's settings."""
    spec = importlib.util.find_spec(package)
    if spec is None or spec.origin is None:
        raise ModuleNotFoundError(f"No module named {package!r}")
    return Path(spec.origin).parent / file
