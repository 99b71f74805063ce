"""A sweep's report: one HTML file that holds all its pictures and runs no script."""

from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import quote

from wherewhat.model.loading import load
from wherewhat.privacy import without_folders, without_paths
from wherewhat.protocols import CodeModel
from wherewhat.selection.tables import score_text
from wherewhat.sweeps import figures, summary
from wherewhat.visualization import inline, tiles
from wherewhat.visualization.templating import Filters, load_template

_BEST_SHOWN = 3
_MOST_CODES = 10
_STEPS = 9
_LARGEST_TILE = 64


def render_sweep(table: Mapping[str, Any], title: str) -> str:
    """`table` is the content of results.json."""
    table = {**table, "runs": [_public(run) for run in table["runs"]]}
    done = [run for run in table["runs"] if run["status"] == "done"]
    passed = [run for run in done if run["reason"] is None]
    by = table["by"]
    filters: Filters = {
        "number": score_text,
        "correlation": figures.correlation_text,
        "scatter_svg": partial(figures.scatter_svg, done, by),
        "report_link": _report_link,
        "without_paths": without_paths,
        "without_folders": without_folders,
    }
    groups = summary.over_seeds(done)
    return load_template(__package__, "sweep.html", filters).render(
        title=title,
        table=table,
        by=by,
        comparisons=table["correlations" if by == "tpl" else "merit_correlations"],
        done=done,
        passed=passed,
        failed=[run for run in table["runs"] if run["status"] == "failed"],
        best=[(run, _traversals(load(run["model"]), run)) for run in passed[:_BEST_SHOWN]],
        columns=summary.measured(done),
        supervised=summary.measured(done, summary.SUPERVISED),
        marks=figures.variant_marks(done),
        groups=groups if len(groups) < len(done) else [],
        limit=f"{tiles.SHOWN_LIMIT:g}",
    )


def _public(run: summary.Row) -> summary.Row:
    """A grid may list paths, which a run's name then spells out."""
    settings = without_paths(run["settings"])
    if settings == run["settings"]:
        return run
    values = (f"{name}={summary.setting_text(value)}" for name, value in settings.items())
    name = "_".join([run["variant"], *values, f"seed={run['seed']}"])
    return {**run, "name": name, "settings": settings}


def _traversals(model: CodeModel, run: summary.Row) -> list[tuple[int, list[str]]]:
    """A strip for each of the controls that move the shown picture most, as many as are active."""
    start = tiles.typical_codes(model, 1, seed=0)
    paths = tiles.traversal_codes(start, range(model.control_count), _STEPS)[:, 0]
    strips = tiles.generate_tiles(model, paths, _LARGEST_TILE)
    change = strips.std(axis=1).mean(axis=(1, 2, 3))
    strongest = (-change).argsort()[: min(run["scores"]["active_codes"], _MOST_CODES)]
    return [(int(code), list(map(inline.still_uri, strips[code]))) for code in strongest]


def _report_link(run: summary.Row) -> str | None:
    folder = Path(run["model"])
    exists = folder.name == run["name"] and (folder / "report.html").is_file()
    return f"runs/{quote(run['name'])}/report.html" if exists else None
