"""What went wrong in training, in plain words, with the method's remedy. No labels are used."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from wherewhat.methods.base import Problem, Remedy
from wherewhat.metrics.change_map import VISIBLE_CHANGE
from wherewhat.metrics.many_codes import MOST_SHOWN_ALIKE
from wherewhat.reporting.run import Run
from wherewhat.reporting.symptoms import Symptoms

LEAST_SPREAD = 0.25
LEAST_SPACING = 0.05
LEAST_EXPLAINED = 0.7
LEAST_EXPLAINED_OF_PHOTOGRAPHS = 0.85
READABLE = 0.5
# The samples' fine detail, as a multiple of real pictures'.
NOISY = 1.5
MOST_LISTED = 12
# Before this, codes that are dead may only be late.
SETTLED_KIMG = 100


@dataclass(frozen=True)
class Diagnosis:
    problems: Sequence[Problem]
    """Causes come before their effects: a memorising discriminator can bring on all the rest."""
    remarks: Sequence[Problem]
    """Worth knowing, and no reason to train again."""


def diagnose_controls(run: Run, explained: float | None, sharpness: float | None) -> Diagnosis:
    """For a model with fixed controls. `diagnose_codes` explains the arguments."""
    problems = (
        _interrupted(run),
        *run.problems(),
        _rough(explained, False, run),
        _noisy(sharpness, run),
    )
    return Diagnosis([*filter(None, problems)], [])


def diagnose_codes(
    symptoms: Symptoms,
    live: np.ndarray,
    run: Run,
    explained: float | None = None,
    has_photographs: bool = False,
    sharpness: float | None = None,
) -> Diagnosis:
    """For a model whose codes are whatever training made of them.

    explained: the share of the real pictures' pixel variance that reconstructions explain.
    sharpness: the samples' fine detail, as a multiple of real pictures'.
    """
    invisible = symptoms.peak_change < VISIBLE_CHANGE
    hidden = np.zeros_like(live)
    # An autoencoder with many codes reads even its faintest back, and hides nothing by that.
    if symptoms.read_back is not None and (len(live) <= MOST_SHOWN_ALIKE or run.advice("hidden")):
        hidden = invisible & (symptoms.read_back > READABLE)
    dead = (invisible | ~live) & ~hidden
    concealed = _hidden(np.flatnonzero(hidden).tolist(), run)
    is_curable = concealed is not None and concealed.remedy is not None
    problems = (
        _unsuited(explained, run) if has_photographs else None,
        _interrupted(run),
        *run.problems(),
        _collapsed(symptoms, run),
        _lifeless(run) if (dead | hidden).all() else _rough(explained, bool(dead.any()), run),
        concealed if is_curable else None,
        _unreadable(symptoms, ~(dead | hidden), run),
        _noisy(sharpness, run),
    )
    remarks = (
        None if is_curable else concealed,
        None if (dead | hidden).all() else _dead(np.flatnonzero(dead).tolist(), len(live)),
    )
    return Diagnosis([*filter(None, problems)], [*filter(None, remarks)])


def _unsuited(explained: float | None, run: Run) -> Problem | None:
    remedy = run.advice("photographs")
    if remedy is None or explained is None or explained >= LEAST_EXPLAINED_OF_PHOTOGRAPHS:
        return None
    seen = f"Its reconstructions explain {explained:.0%} of these pictures' pixel variance."
    return Problem("Its method is made for simple shapes, not for photographs", seen, remedy)


def _interrupted(run: Run) -> Problem | None:
    # With patience, a run may end early by design.
    if run.config is None or run.kimg is None or run.config.evaluation.patience:
        return None
    planned = run.config.training.kimg
    if run.has_time_left:
        seen = f"This model was saved at {run.kimg:g} kimg, before the run's time was up."
    elif planned is not None and round(run.kimg * 1000) < round(planned * 1000):
        seen = f"This model was saved at {run.kimg:g} of {planned:g} kimg."
    else:
        return None
    return Problem(
        "Training has not reached its end",
        f"{seen} A kimg is a thousand pictures seen.",
        Remedy("If the run was interrupted, go on with it.", ("--resume",)),
    )


def _collapsed(symptoms: Symptoms, run: Run) -> Problem | None:
    if symptoms.spread is not None and symptoms.spread < LEAST_SPREAD:
        seen = f"They vary {symptoms.spread:.0%} as much as the real pictures."
    elif symptoms.spacing is not None and symptoms.spacing < LEAST_SPACING:
        seen = "They repeat a few pictures: most have a near copy among the others."
    else:
        return None
    return Problem("The generated pictures are too alike", seen, run.advice("collapsed"))


def _rough(explained: float | None, has_dead: bool, run: Run) -> Problem | None:
    if explained is None or explained >= LEAST_EXPLAINED:
        return None
    seen = f"The reconstructions explain {explained:.0%} of their pixel variance."
    remedy = run.advice("rough")
    if (run.kimg or 0) >= SETTLED_KIMG:
        if run.picture_count is None:
            seen, remedy = f"{seen} The model was trained on other pictures than these.", None
        elif has_dead:
            remedy = run.advice("dead") or remedy
    return Problem("Real pictures are reconstructed poorly", seen, remedy)


def _unreadable(symptoms: Symptoms, live: np.ndarray, run: Run) -> Problem | None:
    """Good reconstructions do not show that the decoder works away from real pictures' codes."""
    if symptoms.read_back is None or not live.any():
        return None
    if (share := float(np.median(symptoms.read_back[live]))) >= READABLE:
        return None
    return Problem(
        "The samples do not show their codes",
        f"The encoder reads a typical code back from them with an R² of only {share:.2f}.",
        run.advice("rough"),
    )


def _noisy(sharpness: float | None, run: Run) -> Problem | None:
    if sharpness is None or sharpness <= NOISY:
        return None
    seen = f"They have {sharpness:.1f} times the fine detail of real pictures."
    return Problem("The samples have noise or false texture", seen, run.advice("rough"))


def _lifeless(run: Run) -> Problem:
    remedy = run.advice("dead") if (run.kimg or 0) >= SETTLED_KIMG else None
    return Problem(
        "No code visibly changes the picture",
        "There is nothing to control yet.",
        remedy or run.advice("rough"),
    )


def _hidden(codes: Sequence[int], run: Run) -> Problem | None:
    if not codes:
        return None
    return Problem(
        f"{_named(codes)} hidden",
        "The encoder reads the value back from a pattern too faint to see, so it is no control.",
        run.advice("hidden"),
    )


def _dead(codes: Sequence[int], total: int) -> Problem | None:
    if not codes:
        return None
    return Problem(
        f"{_named(codes)} dead",
        f"The picture hardly changes with {len(codes)} of the {total}. Spare codes do no harm.",
    )


def _named(codes: Sequence[int]) -> str:
    if len(codes) > MOST_LISTED:
        return f"{len(codes)} codes are"
    *others, last = map(str, codes)
    return f"Codes {', '.join(others)} and {last} are" if others else f"Code {last} is"
