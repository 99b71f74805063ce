"""`rank`: ordering models, by default without labels."""

from typing import Any, Unpack

from wherewhat.data.options import DataOptions, takes_data_options
from wherewhat.evaluation.settings import ScoreSettings
from wherewhat.selection.ranking import Ranking, rank_models


@takes_data_options
def rank(
    models: Any,
    data: Any = None,
    *,
    by: str = "auto",
    min_active: int | None = None,
    max_fd_ratio: float | None = None,
    distance: str = "resnet18",
    embedding: str = "dinov2-fast",
    protocol: str = "quick",
    points: int | None = None,
    draws: int | None = None,
    threshold: float | None = None,
    samples: int | None = None,
    seed: int = 0,
    device: str = "auto",
    **options: Unpack[DataOptions],
) -> Ranking:
    """Order models, their paths, or a folder of runs, best first.

    `by` is "merit", "udr", or any metric or score of `evaluate`; labels are read only if it needs
    them. "auto" is merit on photographs, and otherwise "tpl". Without `data`, models of photographs
    are judged on the data that they were trained on. A run with a holdout is scored on that.

    Unless real pictures or labels give the score, models with too few active codes go to the end,
    and with `data` so do those whose pictures are clearly worse than the best. `min_active` and
    `max_fd_ratio` (of the median fd) replace the two bars. The other settings are `evaluate`'s, and
    a stored result that matches is reused. The options from `labels` on are `open_dataset`'s.
    """
    settings = ScoreSettings.among(locals())
    return rank_models(models, data, options, by, min_active, max_fd_ratio, settings, device)
