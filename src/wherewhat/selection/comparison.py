"""Several models scored on the same pictures: each score's mean and deviation over seeds."""

import logging
import os
import statistics
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, Unpack

import numpy as np

from wherewhat import display
from wherewhat.data.dataset import Dataset
from wherewhat.data.for_model import data_for
from wherewhat.data.holdout import training_split
from wherewhat.data.options import Options
from wherewhat.data.sources import source_files
from wherewhat.errors import DataError, ModelError, SettingsError, require_count, require_seed
from wherewhat.evaluation.choice import applicable, model_lacks
from wherewhat.evaluation.results import Evaluation
from wherewhat.evaluation.run import evaluate_model
from wherewhat.evaluation.settings import ScoreOptions, ScoreSettings, takes_score_options
from wherewhat.files import PathLike, check_outputs, write_atomic
from wherewhat.metrics import catalogue
from wherewhat.model.loading import as_model
from wherewhat.privacy import distinct_ends, last_part
from wherewhat.progress import progress_bar
from wherewhat.selection.entries import grouped_models
from wherewhat.selection.scored_rows import comparable_rows, unseen_rows
from wherewhat.selection.tables import FORMATS, Table
from wherewhat.version import __version__

logger = logging.getLogger(__name__)

DEFAULT_METRICS = ("tpl", "fd", "mig", "dci_fast", "tad")

# These describe the measurement, and say nothing of the model.
_NO_COLUMN = ("_standard_error",)
_HASHES = ("_weights", "data", "labels")


@dataclass(frozen=True)
class Row:
    name: str
    models: list[str]
    values: dict[str, list[float]]
    """Each score, for every model and then every seed of the scoring."""
    mean: dict[str, float]
    deviation: dict[str, float | None]
    """The sample standard deviation; None for a single value."""


@dataclass(frozen=True)
class Comparison:
    rows: list[Row]
    protocol: list[str]
    """How the scores were measured, and what does not compare, as sentences."""
    settings: dict[str, list[dict[str, Any]]]
    """For each metric, the settings that it ran under: one entry where all models agree."""

    def to_dict(self) -> dict[str, Any]:
        """Plain data, as --json prints it."""
        return {"format_version": 1, **asdict(self)}

    def table(self) -> Table:
        """Its `csv`, `markdown` and `latex` give the text of a file."""
        scores = list(dict.fromkeys(score for row in self.rows for score in row.values))
        titles = distinct_ends(row.name for row in self.rows)  # A table is made to be passed on.
        rows = [(titles[row.name], len(row.models), row.values) for row in self.rows]
        return Table(scores, rows, self.protocol)

    def _repr_html_(self) -> str:
        header, *rows = self.table().cells()
        return display.block(display.table(header, rows), " ".join(self.protocol))


@takes_score_options
def compare(
    models: Any,
    data: Any,
    *,
    metrics: str | Iterable[str] | None = None,
    seeds: int = 1,
    out: PathLike | Sequence[PathLike] | None = None,
    distance: str = "resnet18",
    embedding: str = "dinov2-fast",
    seed: int = 0,
    device: str = "auto",
    force: bool = False,
    **keywords: Unpack[ScoreOptions],
) -> Comparison:
    """Score several models on the same pictures, for a table to publish.

    models: a list of models, paths and folders of runs, or a mapping from a row's title to its
        models. Runs whose names differ only in a closing seed=N share a row, and so do those given
        as "TITLE=PATH".
    data: the pictures, perhaps labelled.
    metrics: as in `evaluate`. By default those of tpl, fd, mig, dci_fast and tad that apply, and
        obedience for a model with detail codes.
    seeds: how many times each model is scored, with the seeds from `seed` on.
    out: a .csv, .md or .tex file to write, or several.

    The other arguments are those of `evaluate`.

    Returns a `Comparison`. Each of its `rows` has the `mean` and `deviation` of every score.

    >>> compare({"ours": "runs/demo", "VAE": "sweeps/vae"}, "builtin:sprites", out="table.tex")
    """
    first = ScoreSettings.checked(distance=distance, embedding=embedding, seed=seed, **keywords)
    options = Options.of(keywords).given()
    require_count("seeds", seeds, 1, 1000)
    scorings = [first.model_copy(update={"seed": seed + n}) for n in range(seeds)]
    require_seed(scorings[-1].seed)
    paths = _table_paths(out)
    check_outputs(paths, source_files(models, data, options.get("labels")), force=force)
    wanted = catalogue.requested(DEFAULT_METRICS if metrics is None else metrics)
    groups, pictures, held_out, notes = _open_all(models, data, options)
    rows, results = [], []
    with progress_bar("Comparing", sum(map(len, groups.values()))) as bar:
        for title, members in groups.items():
            own: list[Evaluation] = []
            for name, given in members.items():
                model = as_model(given, device)
                # One list serves every model, so each gets the part that applies to it.
                added = catalogue.defaults_for(model) if metrics is None else []
                usable, _ = applicable([*wanted, *added], model_lacks(model), insist=False)
                real = data_for(model, data, **options)
                if held_out:
                    real = real.subset(held_out[name])
                try:
                    own += [
                        evaluate_model(model, real, usable, scoring, insist=metrics is not None)
                        for scoring in (scorings if usable else ())
                    ]
                except (ModelError, DataError) as error:
                    raise type(error)(f"{name}: {error}") from error
                bar.advance()
            rows.append(_row(title, list(members), own))
            results += own
    if not results:
        raise ModelError(f"None of the metrics applies: {', '.join(m.name for m in wanted)}.")
    settings: dict[str, list[dict[str, Any]]] = {}
    for result in results:
        for metric, found in result.metrics.items():
            if found.settings not in settings.setdefault(metric, []):
                settings[metric].append(found.settings)
    lines = _protocol(pictures, held_out, scorings, settings) + notes
    comparison = Comparison(rows, lines, settings)
    for path in paths:
        text = FORMATS[path.suffix.lower()](comparison.table())
        write_atomic(path, text.encode(errors="replace"))
    return comparison


def _table_paths(out: PathLike | Sequence[PathLike] | None) -> list[Path]:
    files = [out] if isinstance(out, str | os.PathLike) else out or []
    paths = [Path(file).expanduser() for file in files]
    for path in paths:
        if path.suffix.lower() not in FORMATS:
            raise SettingsError(
                f"--out takes a file that ends in {', '.join(FORMATS)}: not {path}."
            )
    return paths


def _open_all(
    models: Any, data: Any, options: dict[str, Any]
) -> tuple[dict[str, dict[str, Any]], Dataset, dict[str, np.ndarray], list[str]]:
    """The table's rows, the pictures, those of them that each model is scored on, and warnings.

    Every model is opened before one is measured.
    """
    groups: dict[str, dict[str, Any]] = {}
    first: tuple[str, Dataset] | None = None
    trained_on, unseen = [], {}
    for title, members in grouped_models(models).items():
        for name, given in members.items():
            model = as_model(given, "cpu")
            pictures = data_for(model, data, **options)
            first = first or (name, pictures)
            if (len(pictures), pictures.names) != (len(first[1]), first[1].names):
                raise DataError(
                    f"{first[0]} and {name} read different rows of the data, {len(first[1]):,} "
                    f"and {len(pictures):,}. Compare models that take pictures alike."
                )
            row = (title == name and model.name) or title
            # A wrapped model is built once; a file is read again, so that few are in memory.
            groups.setdefault(row, {})[name] = given if model.path else model
            unseen[name] = unseen_rows(model, pictures, data, options)
            if unseen[name] is None and training_split(model, pictures):
                trained_on.append(row)
    assert first
    notes = []
    if trained_on:
        titles = [title for row, title in distinct_ends(groups).items() if row in trained_on]
        notes.append(f"Trained on these pictures: {', '.join(titles)}.")
    return groups, first[1], comparable_rows(unseen), notes


def _row(title: str, models: list[str], results: Sequence[Evaluation]) -> Row:
    values: dict[str, list[float]] = {}
    for result in results:
        for score, value in result.scores.items():
            if not score.endswith(_NO_COLUMN):
                values.setdefault(score, []).append(value)
    mean = {score: statistics.fmean(found) for score, found in values.items()}
    deviation = {s: statistics.stdev(found) if found[1:] else None for s, found in values.items()}
    return Row(title, models, values, mean, deviation)


def _protocol(
    pictures: Dataset,
    held_out: dict[str, np.ndarray],
    scorings: Sequence[ScoreSettings],
    settings: dict[str, list[dict[str, Any]]],
) -> list[str]:
    chosen = Options.of(pictures.read_options).given(("where", "include", "exclude"))
    part = "".join(f", {name} {' '.join(values)}" for name, values in chosen.items())
    source = last_part(pictures.source or "the given data")
    seeds = ", ".join(str(scoring.seed) for scoring in scorings)
    count = f"{len(pictures):,}"
    if held_out:
        rows, *rest = held_out.values()
        own = "" if all(np.array_equal(rows, other) for other in rest) else "each run's own "
        count = f"{own}{len(rows):,} held-out"
    lines = [
        f"Scored on {count} pictures of {source}{part}, by wherewhat "
        f"{__version__} with the protocol {scorings[0].protocol}.",
        "Cells hold the mean ± the sample standard deviation over a row's models and the "
        f"scoring seed{'s' if len(scorings) > 1 else ''} {seeds}.",
    ]
    for name, (first, *others) in settings.items():
        differing = [key for key in first if any(one.get(key) != first[key] for one in others)]
        if held_out:  # Each run's holdout is a sample of the same data.
            differing = [key for key in differing if key != "data"]
        shared = (
            f"{key.replace('_', ' ')} {value}"
            for key, value in first.items()
            if isinstance(value, str | int | float) and not key.endswith((*_HASHES, *differing))
        )
        if text := ", ".join(shared):
            lines.append(f"{name}: {text}.")
        # An encoder may read the same rows at any size; generated pictures must be alike.
        if differing and "generator" in catalogue.named([name])[0].needs:
            lines.append(f"{name} does not compare across rows: they differ in {differing[0]}.")
            logger.warning("%s", lines[-1])
    return lines
