"""What a report says first: whether the model is ready, why, and the one step to take next."""

from dataclasses import dataclass

import numpy as np

from wherewhat import display
from wherewhat.metrics.many_codes import LEADING
from wherewhat.protocols import CodeModel
from wherewhat.reporting import commands
from wherewhat.reporting.diagnosis import Diagnosis
from wherewhat.reporting.quality import Quality
from wherewhat.reporting.run import Run

_NOT_READY = "The model is not ready."
_BLURRED = " The pictures that it generates are blurred beside real ones: see Samples."


@dataclass(frozen=True)
class Verdict:
    is_ready: bool
    headline: str
    reason: str
    step: str
    command: commands.Command

    def __str__(self) -> str:
        return f"{self.headline} {self.reason}\nNext: {self.step}\n    {self.command}"

    def view(self) -> display.Html:
        step = f"Next: {self.step}"
        return display.block(
            display.heading(self.headline), self.reason, step, display.code(self.command)
        )


def verdict_before_training(model: CodeModel) -> Verdict:
    return Verdict(
        False,
        "The controls are found. Training comes next.",
        f"These {model.control_count} controls are final, and can measure pictures already. "
        "Nothing can be edited until the decoder is trained, when this page is written again.",
        "While training runs, sort your pictures by the controls.",
        commands.model_command("browse", model),
    )


def verdict_on_controls(
    model: CodeModel, run: Run, diagnosis: Diagnosis, is_editable: np.ndarray, quality: Quality
) -> Verdict:
    """A model is ready if nothing is wrong, and most of its first controls edit."""
    count = len(is_editable)
    editing = is_editable.sum()
    first = is_editable[:LEADING]
    reason = f"Of its {count} controls, {editing} can edit a picture"
    if 0 < editing < count and len(first) < count:
        reason += f" ({first.sum()} of the first {len(first)})"
    reason += f", and {count - editing} can only measure." if 0 < editing < count else "."
    if editing and not is_editable[0]:
        reason += " The strongest control only measures."
    if diagnosis.problems:
        return _not_ready(model, run, diagnosis, reason)
    if 2 * first.sum() <= len(first):
        if quality.is_blurred:
            reason += _BLURRED
        step = "Sort your pictures by the controls, which needs no editing."
        browse = commands.model_command("browse", model)
        return Verdict(False, "The model measures, but edits little.", reason, step, browse)
    return _ready(model, reason, quality)


def verdict_on_codes(
    model: CodeModel,
    run: Run,
    diagnosis: Diagnosis,
    live: np.ndarray,
    clear: np.ndarray,
    quality: Quality,
) -> Verdict:
    """`live` codes change the picture at all, and `clear` ones at a glance."""
    if diagnosis.problems:
        return _not_ready(model, run, diagnosis)
    faint = live.sum() - clear.sum()
    reason = f"{clear.sum()} of {len(live)} codes clearly change the picture"
    reason += f", and {faint} only faintly." if faint else "."
    if not clear.any():
        step = "See what the codes do so far."
        explore = commands.model_command("explore", model)
        return Verdict(False, _NOT_READY, reason, step, explore)
    return _ready(model, reason, quality)


def _ready(model: CodeModel, reason: str, quality: Quality) -> Verdict:
    headline = "The model is ready to try."
    if quality.is_blurred:
        reason += _BLURRED
    elif len(quality.real):
        reason += " Whether its pictures look real is for you to judge, under Samples."
    else:
        headline = "The codes work, but the pictures are unchecked."
        reason += " There were no real pictures to compare with."
    step = "Move the sliders, and name the ones that you recognise."
    return Verdict(True, headline, reason, step, commands.model_command("explore", model))


def _not_ready(model: CodeModel, run: Run, diagnosis: Diagnosis, so_far: str = "") -> Verdict:
    """Names the first problem that a command can mend, or else the first of all."""
    problem = diagnosis.problems[0]
    step = f"{problem.remedy.text} Meanwhile, see" if problem.remedy else "See"
    step += " what the codes do so far."
    command = commands.model_command("explore", model)
    for each in diagnosis.problems:
        if not (run.config and each.remedy and each.remedy.flags):
            continue
        if training := commands.train_command(model, run.config, each.remedy.flags):
            problem, step, command = each, each.remedy.text, training
            if not (model.source and model.source.data):
                step += f" Put your pictures in place of {commands.UNKNOWN_DATA}."
            break
    reason = f"{problem.title}. {problem.explanation} {so_far}".strip()
    return Verdict(False, _NOT_READY, reason, step, command)
