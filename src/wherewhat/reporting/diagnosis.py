"""What went wrong in training, in plain words, with the method's remedy. No labels are used."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from wherewhat.methods.base import History, Problem, Remedy, Symptom
from wherewhat.methods.settings import Config
from wherewhat.metrics.change_map import VISIBLE_CHANGE
from wherewhat.metrics.many_codes import MOST_SHOWN_ALIKE
from wherewhat.metrics.symptoms import Symptoms
from wherewhat.registry import method_of

LEAST_SPREAD = 0.25
LEAST_SPACING = 0.05
LEAST_EXPLAINED = 0.7
LEAST_EXPLAINED_OF_PHOTOGRAPHS = 0.85
READABLE = 0.5
MOST_LISTED = 12
# Before this, codes that are dead may only be late.
SETTLED_KIMG = 100


@dataclass(frozen=True)
class Run:
    """What is known of a model's training. Of a wrapped model, nothing."""

    config: Config | None = None
    history: History = field(default_factory=dict)
    kimg: float | None = None
    picture_count: int | None = None
    """Of the training pictures, if the report was given those."""
    is_on_the_clock: bool = False
    """Whether its minutes have yet to run out."""

    def advice(self, symptom: Symptom) -> Remedy | None:
        return method_of(self.config).advice(symptom, self.config) if self.config else None


@dataclass(frozen=True)
class Diagnosis:
    problems: Sequence[Problem]
    """Causes come before their effects: a memorising discriminator can bring on all the rest."""
    remarks: Sequence[Problem]
    """Worth knowing, and no reason to train again."""


def diagnose(
    symptoms: Symptoms,
    live: np.ndarray,
    run: Run,
    explained: float | None = None,
    has_photographs: bool = False,
) -> Diagnosis:
    """`explained` is the share of the real pictures' variance that reconstructions hold."""
    invisible = symptoms.peak_change < VISIBLE_CHANGE
    hidden = np.zeros_like(live)
    # An autoencoder with many codes reads even its faintest back, and hides nothing by that.
    if symptoms.read_back is not None and (len(live) <= MOST_SHOWN_ALIKE or run.advice("hidden")):
        hidden = invisible & (symptoms.read_back > READABLE)
    dead = (invisible | ~live) & ~hidden
    config, concealed = run.config, _hidden(np.flatnonzero(hidden).tolist(), run)
    is_curable = concealed is not None and concealed.remedy is not None
    problems = (
        _unsuited(explained, run) if has_photographs else None,
        _interrupted(run),
        *(method_of(config).problems(config, run.history, run.picture_count) if config else ()),
        _collapsed(symptoms, run),
        _lifeless(run) if (dead | hidden).all() else _rough(explained, bool(dead.any()), run),
        concealed if is_curable else None,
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
    seen = f"Redrawn from their codes, these keep {explained:.0%} of what sets them apart."
    return Problem("Its method is made for drawn shapes, not for photographs", seen, remedy)


def _interrupted(run: Run) -> Problem | None:
    # With patience, a run may end early by design.
    if run.config is None or run.kimg is None or run.config.evaluation.patience:
        return None
    planned = run.config.training.kimg
    if run.is_on_the_clock:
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
    seen = f"Redrawn from their codes, they keep {explained:.0%} of what sets them apart."
    remedy = run.advice("rough")
    if (run.kimg or 0) >= SETTLED_KIMG:
        if run.picture_count is None:
            seen, remedy = f"{seen} The model was trained on other pictures than these.", None
        elif has_dead:
            remedy = run.advice("dead") or remedy
    return Problem("Real pictures are redrawn poorly", seen, remedy)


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
