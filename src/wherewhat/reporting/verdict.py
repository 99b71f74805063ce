"""What a report says first: whether the model is ready, why, and the one step to take next."""

from dataclasses import dataclass

import numpy as np

from wherewhat import display
from wherewhat.methods.base import Problem
from wherewhat.methods.settings import Config
from wherewhat.protocols import CodeModel
from wherewhat.reporting import commands
from wherewhat.reporting.diagnosis import Diagnosis
from wherewhat.reporting.examples import Fidelity


@dataclass(frozen=True)
class Verdict:
    is_ready: bool
    headline: str
    reason: str
    step: str
    command: str

    def __str__(self) -> str:
        return f"{self.headline} {self.reason}\nNext: {self.step}\n    {self.command}"

    def view(self) -> display.Html:
        step = f"Next: {self.step}"
        return display.block(
            display.heading(self.headline), self.reason, step, display.code(self.command)
        )


def verdict_on(
    model: CodeModel,
    config: Config | None,
    diagnosis: Diagnosis,
    live: np.ndarray,
    fidelity: Fidelity | None,
    has_pictures: bool,
) -> Verdict:
    explore = commands.explore_command(model)
    if not diagnosis.problems:
        reason = f"{live.sum()} of {len(live)} codes visibly change the picture."
        if fidelity:
            which = "held-out" if fidelity.is_held_out else "real"
            reason += (
                f" Redrawn from their codes, {which} pictures keep {fidelity.explained:.0%} of "
                "what sets them apart."
            )
        headline = "The model is ready to try."
        if not has_pictures:
            headline = "The codes work, but the pictures are unchecked."
            reason += " There were no real pictures to compare with."
        step = "Move the sliders, and name the codes that you recognise."
        return Verdict(True, headline, reason, step, explore)

    headline = "The model is not ready."
    for problem in diagnosis.problems:
        remedy = problem.remedy
        if not (config and remedy and remedy.flags):
            continue
        if command := commands.train_command(model, config, remedy.flags):
            step = remedy.text
            if commands.training_source(model) is None:
                step += f" Put your pictures in place of {commands.UNKNOWN_DATA}."
            return Verdict(False, headline, _stated(problem), step, command)
    first = diagnosis.problems[0]
    step = f"{first.remedy.text} Meanwhile, see" if first.remedy else "See"
    return Verdict(False, headline, _stated(first), f"{step} what the codes do so far.", explore)


def _stated(problem: Problem) -> str:
    return f"{problem.title}. {problem.explanation}"
