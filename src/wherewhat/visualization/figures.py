"""Plots, as files of their own or as SVG that takes its colours from the page around it."""

import io
import math
import re
import textwrap
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib import style
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from PIL import Image

from wherewhat.metrics.rotation import RotationCurve
from wherewhat.visualization import fonts

# Each colour, as drawn on white, and the report's CSS variable that replaces it.
_TEXT, _RULE, _LINE, _DIP, _NO_DIP = "#5b6270", "#d9dce3", "#3b5bdb", "#1f8a4c", "#c2410c"
_VARIABLES = {_TEXT: "muted", _RULE: "rule", _LINE: "accent", _DIP: "good", _NO_DIP: "warn"}

STYLE: dict[str, Any] = {
    "text.parse_math": False,  # users' names may hold $…$
    "font.size": 9,
    "text.color": _TEXT,
    "axes.labelcolor": _TEXT,
    "axes.titlesize": 10,
    "axes.edgecolor": _RULE,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.formatter.useoffset": False,
    "xtick.color": _RULE,
    "ytick.color": _RULE,
    "xtick.labelcolor": _TEXT,
    "ytick.labelcolor": _TEXT,
    "grid.color": _RULE,
    "svg.hashsalt": "wherewhat",
}


def rotation_file(
    curves: Sequence[RotationCurve],
    titles: Sequence[str],
    grids: Mapping[str, Image.Image],
    kind: str,
) -> bytes:
    """A panel for each curve and for each titled grid, as a "png", "svg" or "pdf"."""
    count = len(curves) + len(grids)
    columns = max(min(count, 3), math.isqrt(count))
    rows = math.ceil(count / columns)
    size = (3.6 * columns, (3.4 if grids else 2.6) * rows)
    with style.context(["default", STYLE, {"font.family": fonts.families("".join(titles))}]):
        figure = Figure(size, layout="constrained")
        panels = (figure.add_subplot(rows, columns, index + 1) for index in range(count))
        for curve, title, axes in zip(curves, titles, panels, strict=False):
            _draw_rotation(axes, curve)
            axes.set_title("\n".join([*textwrap.wrap(title, 36, max_lines=2), curve.verdict]))
        for (title, grid), axes in zip(grids.items(), panels, strict=True):
            axes.imshow(grid)
            axes.set_title(title)
            axes.set_axis_off()
        buffer = io.BytesIO()
        figure.savefig(buffer, format=kind, dpi=150 if count <= 30 else 75)
    return buffer.getvalue()


def rotation_svg(curve: RotationCurve) -> str:
    """One rotation curve, for a page."""
    with style.context(["default", STYLE]):
        figure, axes = _page_panel(3.6, 2.3)
        _draw_rotation(axes, curve)
        return inline_svg(figure)


def history_svg(kimg: np.ndarray, values: np.ndarray) -> str:
    """One logged quantity against the thousands of pictures seen."""
    with style.context(["default", STYLE]):
        figure, axes = _page_panel(2.7, 2.1)
        axes.plot(kimg, values, color=_LINE, linewidth=1.4, marker="o" * (len(kimg) < 20), ms=3)
        axes.set_xlabel("thousands of pictures seen")
        axes.grid(axis="y", linewidth=0.5)
        axes.locator_params(nbins=5)
        return inline_svg(figure)


def _draw_rotation(axes: Axes, curve: RotationCurve) -> None:
    axes.plot(curve.angles, curve.lengths, color=_LINE, linewidth=1.6)
    for angle in range(-180, 181, 90):
        dips = curve.minima[angle // 90 % 2]
        length = curve.lengths[curve.angles == angle]
        axes.plot(angle, length, "o" if dips else "X", color=_DIP if dips else _NO_DIP, ms=6)
    axes.set_xticks(range(-180, 181, 90), ["−180°", "−90°", "0°", "90°", "180°"])
    axes.grid(axis="x", linestyle="--")
    axes.locator_params(axis="y", nbins=5)
    axes.set_xlabel("angle of rotation")
    axes.set_ylabel("accumulated distance")


def _page_panel(width: float, height: float) -> tuple[Figure, Axes]:
    """Fixed margins line up the panels of a page, and spare the layout engine's time."""
    figure = Figure((width, height))
    return figure, figure.add_axes((0.17, 0.2, 0.77, 0.76))


def inline_svg(figure: Figure) -> str:
    """An <svg> element that takes its colours from the page's CSS variables."""
    buffer = io.StringIO()
    with style.context({"svg.fonttype": "none"}):
        figure.savefig(buffer, format="svg", transparent=True)
    # A page needs no prolog or metadata, and must not repeat the groups' ids.
    svg = re.sub(
        r"\A.*?(viewBox=\"[^\"]*\").*?</metadata>", r"<svg \1>", buffer.getvalue(), flags=re.S
    )
    svg = re.sub(r'<g id="[^"]*"', "<g", svg)
    for colour, variable in _VARIABLES.items():
        svg = svg.replace(colour, f"var(--{variable})")
    return re.sub(r"\s+", " ", svg)
