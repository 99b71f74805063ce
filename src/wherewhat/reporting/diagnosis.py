"""What went wrong in training, in plain words, with the setting to try."""

from collections.abc import Sequence

import numpy as np

from wherewhat.config.schema import Config
from wherewhat.methods.base import History, Problem, Symptom
from wherewhat.metrics.change_map import VISIBLE_CHANGE
from wherewhat.metrics.symptoms import Symptoms

LEAST_SPREAD = 0.25
LEAST_SPACING = 0.05
READABLE = 0.5
MOST_LISTED = 12


def diagnose(
    symptoms: Symptoms,
    live: np.ndarray,
    history: History,
    config: Config | None,
    picture_count: int | None,
    kimg: float | None = None,
) -> list[Problem]:
    """Causes come before their effects: a memorising discriminator can bring on all the rest."""
    invisible = symptoms.peak_change < VISIBLE_CHANGE
    hidden = np.zeros_like(live)
    if symptoms.read_back is not None:
        hidden = invisible & (symptoms.read_back > READABLE)
    problems = (
        _interrupted(kimg, config),
        *(config.spec.problems(config, history, picture_count) if config else ()),
        _collapsed(symptoms, config),
        _hidden(np.flatnonzero(hidden).tolist(), config),
        _dead(np.flatnonzero((invisible | ~live) & ~hidden).tolist(), len(live), config),
    )
    return [problem for problem in problems if problem]


def _interrupted(kimg: float | None, config: Config | None) -> Problem | None:
    # With patience, a run may end early by design.
    planned = config.training.kimg if config and not config.evaluation.patience else None
    if kimg is None or planned is None or round(kimg * 1000) >= round(planned * 1000):
        return None
    return Problem(
        "Training has not reached its length",
        f"This model was saved at {kimg:g} of {planned:g} kimg.",
        "If the run was interrupted, go on with --resume.",
    )


def _collapsed(symptoms: Symptoms, config: Config | None) -> Problem | None:
    if symptoms.spread is not None and symptoms.spread < LEAST_SPREAD:
        seen = f"They vary {symptoms.spread:.0%} as much as the real pictures."
    elif symptoms.spacing is not None and symptoms.spacing < LEAST_SPACING:
        seen = "They repeat a few pictures: most have a near copy among the others."
    else:
        return None
    return Problem("The samples have collapsed", seen, _advice("collapsed", config))


def _hidden(codes: Sequence[int], config: Config | None) -> Problem | None:
    if not codes:
        return None
    return Problem(
        f"{_named(codes)} hidden",
        "The encoder reads the value back from a pattern too faint to see, so a low loss on the "
        "codes means little.",
        _advice("hidden", config),
    )


def _dead(codes: Sequence[int], total: int, config: Config | None) -> Problem | None:
    if not codes:
        return None
    return Problem(
        f"{_named(codes)} dead",
        f"{len(codes)} of {total} change next to nothing. That is harmless if the samples already "
        "vary in every way that the real pictures do.",
        _advice("dead", config),
    )


def _advice(symptom: Symptom, config: Config | None) -> str:
    return config.spec.advice(symptom, config) if config else ""


def _named(codes: Sequence[int]) -> str:
    if len(codes) > MOST_LISTED:
        return f"{len(codes)} codes are"
    *others, last = map(str, codes)
    return f"Codes {', '.join(others)} and {last} are" if others else f"Code {last} is"
