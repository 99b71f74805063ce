"""Ordering models by a score."""

import logging
import math
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from typing import Any, Unpack

from wherewhat import display
from wherewhat.data.options import Options
from wherewhat.errors import ModelError, SettingsError, unknown_name
from wherewhat.evaluation.settings import ScoreOptions, ScoreSettings, takes_score_options
from wherewhat.metrics import catalogue, udr
from wherewhat.metrics.base import Metric, any_needs
from wherewhat.metrics.feature_gap import FEATURE_GAP
from wherewhat.model.loading import as_model
from wherewhat.progress import tracked
from wherewhat.selection.conditions import Conditions
from wherewhat.selection.criteria import (
    AUTO,
    MERIT,
    Candidate,
    check_guards,
    guarded_order,
    order_without_labels,
    with_merit,
)
from wherewhat.selection.entries import named_models
from wherewhat.selection.scored_rows import learned_photographs, shared_training_data

logger = logging.getLogger(__name__)

_SHOWN = ("tpl", "active_codes", "fd", "feature_gap")
# The criteria that are no metric's score, and what each needs beside TPL and fd.
_COMPOSED: dict[str, list[Metric]] = {AUTO: [], MERIT: [FEATURE_GAP], "udr": []}
_ROWS_IN_A_NOTEBOOK = 10


@dataclass(frozen=True)
class Ranked:
    rank: int
    """From 1."""
    model: str
    """Its path or name, or else "model N" for the one at position N among those given."""
    scores: dict[str, float]
    reason: str | None
    """Why a guard sent it to the end; None if it passed."""


@dataclass(frozen=True, repr=False)
class Ranking:
    ranking: list[Ranked]
    by: str
    min_active: int
    max_fd: float | None
    settings: dict[str, Any]
    doubts: list[str] = field(default_factory=list)
    """Why the scores cannot tell that the first model is the best, as sentences."""

    @property
    def best(self) -> str | None:
        """The first model, unless no model passed the guards."""
        return None if self.ranking[0].reason else self.ranking[0].model

    def to_dict(self) -> dict[str, Any]:
        """Plain data, as --json prints it."""
        return {"format_version": 1, "best": self.best, **asdict(self)}

    def __repr__(self) -> str:
        return f"<Ranking of {len(self.ranking)} models by {self.by}, best {self.best!r}>"

    def _repr_html_(self) -> str:
        return display.block(ranking_view(self.ranking, self.by), *self.doubts)


def shown_scores(ranking: Sequence[Ranked], by: str) -> list[str]:
    return [name for name in dict.fromkeys((by, *_SHOWN)) if name in ranking[0].scores]


def ranking_view(ranking: Sequence[Ranked], by: str) -> display.Html:
    names = shown_scores(ranking, by)
    rows = [(one.rank, one.model, *map(one.scores.get, names), one.reason) for one in ranking]
    return display.table(("rank", "model", *names, "set aside"), rows, _ROWS_IN_A_NOTEBOOK)


@takes_score_options
def rank(
    models: Any,
    data: Any = None,
    *,
    by: str = "auto",
    min_active: int | None = None,
    max_fd_ratio: float | None = None,
    distance: str = "resnet18",
    embedding: str = "dinov2-fast",
    seed: int = 0,
    device: str = "auto",
    **keywords: Unpack[ScoreOptions],
) -> Ranking:
    """Order models, best first. By default no labels are read.

    models: a list of models or their paths, or a folder of runs.
    data: real pictures to judge on. Where they are needed, the default is the training data. A run
        with a holdout is scored on its held-out pictures.
    by: "merit", "udr", or any metric or score of `evaluate`, such as "obedience". "auto" is merit
        on photographs, and otherwise "tpl".
    min_active: a model with fewer active codes goes to the end.
    max_fd_ratio: so does one whose fd is over this multiple of the median. Both limits default to
        following the best model, and are off for a metric that reads real pictures or labels.

    The other arguments are those of `evaluate`. A stored TPL, fd or feature gap with the same
    settings is reused.

    Returns a `Ranking`: `best`, the whole `ranking` with each model's scores, and any `doubts`.

    >>> rank(["runs/a", "runs/b"]).best
    """
    scoring = ScoreSettings.checked(distance=distance, embedding=embedding, seed=seed, **keywords)
    options = Options.of(keywords).given()
    by = catalogue.register_metric(by) if ":" in str(by) else str(by)
    criterion = _COMPOSED[by] if by in _COMPOSED else [_metric_of(by)]
    check_guards(min_active, max_fd_ratio)
    # No model can win by doing less where real pictures or labels judge it.
    uses_real_data = by not in _COMPOSED and any_needs(criterion, "pictures", "labels")
    named = named_models(models)
    if data is None and (need := _needs_pictures(named, by, uses_real_data, max_fd_ratio, options)):
        data = shared_training_data(named, need)
    guards = {"tpl": True, "fd": data is not None}
    if uses_real_data:
        guards = {"tpl": bool(min_active), "fd": max_fd_ratio is not None}
        min_active, max_fd_ratio = min_active or 0, max_fd_ratio or math.inf
    metrics = [catalogue.BUILT_IN[name] for name in guards if guards[name]] + criterion
    conditions = Conditions(scoring, metrics, data, options, [FEATURE_GAP] if by == AUTO else [])
    if by == "udr" and len(named) < 2:
        raise SettingsError("UDR compares models with each other, so it needs at least two.")
    # Models are read once to be checked and once to be measured, so that few are in memory.
    for name, given in named.items():
        model = as_model(given, "cpu")
        if by == "udr" and not model.can_encode:
            raise ModelError(f"{name} has no encoder, and UDR needs one. Rank by tpl instead.")
        conditions.admit(name, model)

    by, scores = _measure(named, conditions, by, int(scoring.seed), device)
    if by in (AUTO, MERIT):
        by, verdict = order_without_labels(scores, by, min_active, max_fd_ratio)
    else:
        higher_is_better = by in ("udr", "active_codes") or criterion[0].higher_is_better
        candidates = [Candidate.from_scores(found, by, higher_is_better) for found in scores]
        verdict = guarded_order(candidates, min_active, max_fd_ratio)
    names = list(named)
    if all(verdict.reasons):
        logger.warning("No model passed the guards, so none is the best.")
    ranking = [
        Ranked(place, names[index], scores[index], verdict.reasons[index])
        for place, index in enumerate(verdict.order, 1)
    ]
    doubts = verdict.doubts
    if data is None:
        doubts = [*doubts, "Image quality is not checked, so a blurry model may win. Add --data."]
    for doubt in doubts:
        logger.warning("%s", doubt)
    settings = {"seed": int(scoring.seed), **conditions.settings}
    if conditions.held_out:
        settings["held_out"] = min(map(len, conditions.held_out.values()))
    return Ranking(ranking, by, verdict.min_active, verdict.max_fd, settings, doubts)


def _needs_pictures(
    models: Mapping[str, Any],
    by: str,
    uses_real_data: bool,
    max_fd_ratio: float | None,
    options: dict[str, Any],
) -> str | None:
    """The first thing that cannot do without real pictures, as a message names it."""
    if by == "udr":
        return "UDR"
    if uses_real_data or by == MERIT:
        return by
    if max_fd_ratio is not None:
        return "--max-fd-ratio"
    for option in options:
        return f"--{option.replace('_', '-')}"
    for name, given in models.items():
        if by == AUTO and learned_photographs(as_model(given, "cpu")):
            return f"{name} learned from photographs, where TPL misleads, so ranking it"
    return None


def _metric_of(score: str) -> Metric:
    """A metric's scores start with its name, as dci_fast_completeness does."""
    known = catalogue.BUILT_IN | catalogue.own_metrics()
    known["active_codes"] = known["tpl"]
    if fitting := [name for name in known if f"{score}_".startswith(f"{name}_")]:
        return known[max(fitting, key=len)]
    raise unknown_name("criterion", score, [*known, *_COMPOSED])


def _score_named(by: str, scores: Mapping[str, float]) -> str:
    """A metric with several scores, such as dci, stands for its first."""
    for name in (by, *scores):
        if name in scores and name.startswith(by):
            return name
    raise unknown_name("criterion", by, scores)


def _measure(
    named: dict[str, Any], conditions: Conditions, by: str, seed: int, device: str
) -> tuple[str, list[dict[str, float]]]:
    """The full name of the score to rank by, and each model's scores."""
    scores, codes = [], []
    for name, given in tracked("Ranking", list(named.items())):
        model = as_model(given, device)
        try:
            results = conditions.results(name, model)
            if by == "udr":
                active = results["tpl"].details["active"]
                codes.append(udr.active_codes(model, conditions.pictures, active, seed))
        except ModelError as error:
            raise ModelError(f"{name}: {error}") from error
        found = {k: v for result in results.values() for k, v in result.scores.items()}
        scores.append(with_merit(found))
        by = by if by in _COMPOSED else _score_named(by, scores[-1])
    if by == "udr":
        scores = [own | {"udr": float(v)} for own, v in zip(scores, udr.udr(codes), strict=True)]
    return by, scores
