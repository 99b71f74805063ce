"""`rank`: ordering models without labels."""

from typing import Any

from wherewhat.evaluation.settings import ScoreSettings
from wherewhat.selection.ranking import Ranking, rank_models


def rank(
    models: Any,
    data: Any = None,
    *,
    by: str = "tpl",
    min_active: int | None = None,
    max_fd_ratio: float | None = None,
    distance: str = "resnet18",
    embedding: str = "resnet18",
    protocol: str = "quick",
    points: int | None = None,
    draws: int | None = None,
    threshold: float | None = None,
    samples: int | None = None,
    seed: int = 0,
    device: str = "auto",
) -> Ranking:
    """Order models, their paths, or a folder of runs, best first.

    `by` is "tpl", "udr", or a metric of your own. Labels are used only if that metric needs them.
    Models with too few active codes go to the end, and with `data` so do those whose pictures
    are clearly worse than their peers'. `min_active` and `max_fd_ratio` (of the median fd) replace
    the two bars. The other settings are `evaluate`'s; a stored result that matches is reused.
    """
    settings = ScoreSettings.among(locals())
    return rank_models(models, data, by, min_active, max_fd_ratio, settings, device)
