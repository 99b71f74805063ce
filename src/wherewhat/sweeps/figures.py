"""The paper's plots: a supervised score against the models' rank by TPL, or by merit."""

import io
import itertools
from collections.abc import Sequence

from matplotlib import style
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from wherewhat.metrics.rank_correlation import Correlation
from wherewhat.sweeps.summary import GROUPS, SUPERVISED, Row, among
from wherewhat.visualization.figures import STYLE, inline_svg

# Okabe and Ito's colours, and shapes, so that the variants differ for colour-blind readers too.
_COLOURS = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#8c8c8c")
_SHAPES = {"o": "●", "s": "■", "^": "▲", "D": "◆", "v": "▼", "P": "✚"}
_MOST_VECTOR_POINTS = 200


def variant_marks(runs: Sequence[Row]) -> dict[str, tuple[str, str, str]]:
    """Each variant's colour, its marker, and that marker as a character."""
    variants = sorted({run["variant"] for run in runs})
    marks = zip(variants, itertools.cycle(_COLOURS), itertools.cycle(_SHAPES))
    return {variant: (colour, shape, _SHAPES[shape]) for variant, colour, shape in marks}


def correlation_text(comparison: Row) -> str:
    if comparison["spearman"] is None:
        return "ρ undefined"
    return f"ρ = {Correlation(comparison['spearman'], comparison['low'], comparison['high'])}"


def scatter_svg(runs: Sequence[Row], by: str, comparison: Row) -> str:
    with style.context(["default", STYLE, {"savefig.dpi": 200}]):
        figure = Figure((2.6, 2.0))
        _draw(figure.add_axes((0.16, 0.21, 0.8, 0.76)), runs, comparison, by)
        return inline_svg(figure)


def scatter_file(runs: Sequence[Row], comparisons: Sequence[Row]) -> bytes:
    """Every comparison as one PNG: a row for each score, and a column for each group."""
    rows = len(comparisons) // len(GROUPS)
    with style.context(["default", STYLE]):
        figure = Figure((2.9 * len(GROUPS), 2.4 * rows + 0.4), layout="constrained")
        for index, comparison in enumerate(comparisons):
            axes = figure.add_subplot(rows, len(GROUPS), index + 1)
            _draw(axes, runs, comparison, "tpl")
            axes.set_title(f"{comparison['among']}\n{correlation_text(comparison)}", fontsize=9)
            if index % len(GROUPS) == 0:
                axes.set_ylabel(SUPERVISED[comparison["score"]])
        marks = variant_marks(runs)
        handles = [Line2D([], [], color=c, marker=m, linestyle="") for c, m, _ in marks.values()]
        figure.legend(handles, list(marks), loc="outside upper center", ncols=6, frameon=False)
        buffer = io.BytesIO()
        figure.savefig(buffer, format="png", dpi=110)
    return buffer.getvalue()


def _draw(axes: Axes, runs: Sequence[Row], comparison: Row, by: str) -> None:
    score = comparison["score"]
    members = among(runs, comparison["among"], score, by)
    crowded = len(members) > _MOST_VECTOR_POINTS
    for variant, (colour, shape, _) in variant_marks(runs).items():
        places = [place for place, run in enumerate(members, 1) if run["variant"] == variant]
        axes.scatter(
            places,
            [members[place - 1]["scores"][score] for place in places],
            s=3 if crowded else 16,
            color=colour,
            marker=shape,
            alpha=0.65 if crowded else 0.9,
            linewidths=0,
            rasterized=crowded,
        )
    # One range for all of a score's panels.
    values = [run["scores"][score] for run in runs if score in run["scores"]]
    margin = max(0.06 * (max(values) - min(values)), 0.01)
    axes.set_ylim(min(values) - margin, max(values) + margin)
    axes.set_xlim(-0.02 * len(members), 1.02 * len(members) + 1)
    axes.set_xlabel("rank by TPL, lowest first" if by == "tpl" else "rank by merit, highest first")
    axes.grid(axis="y", linewidth=0.5)
    axes.set_axisbelow(True)
    axes.locator_params(axis="x", nbins=4, integer=True)
    axes.locator_params(axis="y", nbins=4, steps=[1, 2, 5, 10])
