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
    """Order models, best first. By default no labels are read.

    models: a list of models or their paths, or a folder of runs.
    data: real pictures to judge on. Where they are needed, the default is the training data. A run
        with a holdout is scored on its held-out pictures.
    by: "merit", "udr", or any metric or score of `evaluate`, such as "obedience". "auto" is merit
        on photographs, and otherwise "tpl".
    min_active: a model with fewer active codes goes to the end.
    max_fd_ratio: so does one whose fd is over this multiple of the median. Both limits default to
        following the best model, and are off for a metric that reads real pictures or labels.

    The other settings are those of `evaluate`, and the options from `labels` on those of
    `open_dataset`. A stored TPL, fd or feature gap with the same settings is reused.

    Returns a `Ranking`: `best`, the whole `ranking` with each model's scores, and any `doubts`.

    >>> rank(["runs/a", "runs/b"]).best
    """
    settings = ScoreSettings.checked(
        distance=distance,
        embedding=embedding,
        protocol=protocol,
        points=points,
        draws=draws,
        threshold=threshold,
        samples=samples,
        seed=seed,
    )
    return rank_models(models, data, options, by, min_active, max_fd_ratio, settings, device)
