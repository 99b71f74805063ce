"""Ordering models by a criterion."""

import logging
import os
from collections.abc import Iterable
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from wherewhat.errors import ModelError, SettingsError, unknown_name
from wherewhat.evaluation.settings import ScoreSettings
from wherewhat.files import PathLike
from wherewhat.metrics import catalogue, udr
from wherewhat.model.loading import as_model
from wherewhat.model.trained import MODEL_FILE_NAME
from wherewhat.progress import progress_bar
from wherewhat.selection.comparison import Comparison
from wherewhat.selection.guards import Candidate, check_guards, guarded_order

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Ranked:
    rank: int
    """From 1."""
    model: str
    """Its path, or "model N" for the one at position N among those given, if it has none."""
    scores: dict[str, float]
    reason: str | None
    """Why a guard sent it to the end; None if it passed."""


@dataclass(frozen=True)
class Ranking:
    ranking: list[Ranked]
    by: str
    min_active: int
    max_fd: float | None
    settings: dict[str, Any]

    @property
    def best(self) -> str | None:
        """The first model, unless no model passed the guards."""
        return None if self.ranking[0].reason else self.ranking[0].model

    def to_dict(self) -> dict[str, Any]:
        return {"format_version": 1, "best": self.best, **asdict(self)}


def rank_models(
    models: Any,
    data: Any,
    by: str,
    min_active: int | None,
    max_fd_ratio: float | None,
    scoring: ScoreSettings,
    device: str,
) -> Ranking:
    by = catalogue.register_metric(by) if ":" in str(by) else by
    own = catalogue.own_metrics()
    if by not in (criteria := ("tpl", "udr", *own)):
        raise unknown_name("criterion", str(by), criteria)
    check_guards(min_active, max_fd_ratio)
    if data is None and (by == "udr" or max_fd_ratio is not None):
        needy = "UDR" if by == "udr" else "--max-fd-ratio"
        raise SettingsError(
            f"{needy} needs real pictures, though no labels. Give them with --data."
        )
    comparison, named = Comparison(scoring, data, own.get(by)), _named(models)
    if by == "udr" and len(named) < 2:
        raise SettingsError("UDR compares models with each other, so it needs at least two.")
    # Models are read once to be checked and once to be measured, so that few are in memory.
    for name, given in named.items():
        model = as_model(given, "cpu")
        if by == "udr" and not model.can_encode:
            raise ModelError(f"{name} has no encoder, and UDR needs one. Rank by tpl instead.")
        comparison.admit(name, model)
    if data is None:
        logger.info("Image quality is not checked, so a blurry model may win. Add --data.")

    scores = _measure(named, comparison, by, int(scoring.seed), device)
    higher_is_better = own[by].higher_is_better if by in own else by == "udr"
    candidates = [Candidate.from_scores(found, by, higher_is_better) for found in scores]
    verdict, names = guarded_order(candidates, min_active, max_fd_ratio), list(named)
    if all(verdict.reasons):
        logger.warning("No model passed the guards, so none is the best.")
    ranking = [
        Ranked(place, names[index], scores[index], verdict.reasons[index])
        for place, index in enumerate(verdict.order, 1)
    ]
    settings = {"seed": int(scoring.seed), **comparison.settings}
    return Ranking(ranking, by, verdict.min_active, verdict.max_fd, settings)


def _measure(
    named: dict[str, Any], comparison: Comparison, by: str, seed: int, device: str
) -> list[dict[str, float]]:
    scores, codes = [], []
    with progress_bar("Ranking", len(named)) as bar:
        for name, given in named.items():
            model = as_model(given, device)
            try:
                results = comparison.results(model)
                if by == "udr":
                    active = results["tpl"].details["active"]
                    codes.append(udr.active_codes(model, comparison.pictures, active, seed))
            except ModelError as error:
                raise ModelError(f"{name}: {error}") from error
            scores.append({k: v for found in results.values() for k, v in found.scores.items()})
            bar.advance()
    if by == "udr":
        return [own | {"udr": float(v)} for own, v in zip(scores, udr.udr(codes), strict=True)]
    return scores


def _named(models: Any) -> dict[str, Any]:
    """Each model by its name, once. A sweep's folder, or any folder of runs, gives its runs."""
    if isinstance(models, str) or not isinstance(models, Iterable):
        models = [models]
    named: dict[str, Any] = {}
    seen = set()
    for position, given in enumerate(models):
        if not isinstance(given, str | os.PathLike):
            path = getattr(given, "run_folder", None) or getattr(given, "path", None)
            named[str(path) if path and str(path) not in named else f"model {position}"] = given
            continue
        for one in _runs_in(given) or [given]:
            path = Path(one).expanduser()
            if (file := (path / MODEL_FILE_NAME if path.is_dir() else path).resolve()) not in seen:
                seen.add(file)
                named[os.fspath(one)] = one
    if not named:
        raise SettingsError("There is nothing to rank. Give run folders or model files.")
    return named


def _runs_in(given: PathLike) -> list[PathLike]:
    folder = Path(given).expanduser()
    if not folder.is_dir() or (folder / MODEL_FILE_NAME).exists():
        return []
    found = (file for runs in ("*", "runs/*") for file in folder.glob(f"{runs}/{MODEL_FILE_NAME}"))
    return [file.parent for file in sorted(found)]
