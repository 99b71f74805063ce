"""What went wrong in training, in plain words, with the setting to try."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from wherewhat.config.schema import Config
from wherewhat.metrics.symptoms import Symptoms

LEAST_SPREAD = 0.25
LEAST_SPACING = 0.05
VISIBLE_CHANGE = 0.04  # 10 of 255 levels
READABLE = 0.5
# Guessing gives the discriminator a loss of 1.39, and being 80% sure of every picture 0.45.
SURE_LOSS = 0.45
MANY_PASSES = 30


@dataclass(frozen=True)
class Problem:
    title: str
    explanation: str
    advice: str = ""
    """Empty for a model that was not trained here, whose settings are unknown."""

    def __str__(self) -> str:
        return f"{self.title}. {self.explanation} {self.advice}".strip()


def diagnose(
    symptoms: Symptoms,
    live: np.ndarray,
    history: Mapping[str, tuple[np.ndarray, np.ndarray]],
    config: Config | None,
    picture_count: int | None,
) -> list[Problem]:
    """Causes come before their effects: a memorising discriminator can bring on all the rest."""
    invisible = symptoms.peak_change < VISIBLE_CHANGE
    hidden = np.zeros_like(live)
    if symptoms.read_back is not None:
        hidden = invisible & (symptoms.read_back > READABLE)
    problems = (
        _unfinished(history, config),
        _memorised(history, config, picture_count),
        _collapsed(symptoms, config),
        _hidden(np.flatnonzero(hidden).tolist(), config),
        _dead(np.flatnonzero((invisible | ~live) & ~hidden).tolist(), len(live), config),
    )
    return [problem for problem in problems if problem]


def _unfinished(
    history: Mapping[str, tuple[np.ndarray, np.ndarray]], config: Config | None
) -> Problem | None:
    if not (config and config.has_dials and history):
        return None
    needed = config.starts_end_kimg
    reached = config.training.kimg or max(kimg[-1] for kimg, _ in history.values())
    if reached >= needed:
        return None
    outcome = (
        "Some codes may not have opened yet."
        if reached < config.dials.start_kimg
        else "The model is the best start so far, and has had no further training."
    )
    return Problem(
        "Training ended within a start",
        f"It reached {reached:.3g} kimg, and the starts end at {needed:g}. {outcome}",
        f"Go on with --resume --kimg {2 * needed:g}.",
    )


def _memorised(
    history: Mapping[str, tuple[np.ndarray, np.ndarray]], config: Config | None, count: int | None
) -> Problem | None:
    if not (config and count and "loss/discriminator" in history) or config.is_vae:
        return None
    kimg, losses = history["loss/discriminator"]
    loss, passes = losses[kimg >= 0.8 * kimg[-1]].mean(), kimg[-1] * 1000 / count
    if loss >= SURE_LOSS or passes < MANY_PASSES:
        return None
    change = f"loss.r1_gamma={max(3 * config.loss.r1_gamma, 1):g}"
    if not config.loss.augments(count):
        change = f"loss.augment_below={count + 1}"
    return Problem(
        "The discriminator has probably memorised the pictures",
        f"It has seen each of the {count:,} about {passes:,.0f} times, and is hardly ever fooled "
        f"(a loss of {loss:.2f}, where guessing gives 1.39). It then teaches the generator little.",
        f"Add pictures, or try --set {change}.",
    )


def _collapsed(symptoms: Symptoms, config: Config | None) -> Problem | None:
    if symptoms.spread is not None and symptoms.spread < LEAST_SPREAD:
        seen = f"They vary {symptoms.spread:.0%} as much as the real pictures."
    elif symptoms.spacing is not None and symptoms.spacing < LEAST_SPACING:
        seen = "They repeat a few pictures: most have a near copy among the others."
    else:
        return None
    advice = ""
    if config and config.is_vae:
        advice = f"Train for longer, or try --set {_weaker_vae(config)}."
    elif config:
        name, rate = config.learning_rate
        advice = f"Train for longer, or try another --seed or --set {name}={rate / 2:g}."
    return Problem("The samples have collapsed", seen, advice)


def _hidden(codes: Sequence[int], config: Config | None) -> Problem | None:
    if not codes:
        return None
    advice = ""
    if config and config.has_dials:
        advice = f"Try --set dials.price={2 * config.dials.price or 0.03:g}, which silences them."
    elif config and not config.is_vae:
        advice = (
            f"Try --set loss.q_noise={config.loss.q_noise + 0.1:g}, which drowns such patterns."
        )
    return Problem(
        f"{_named(codes)} hidden",
        "The encoder reads the value back from a pattern too faint to see, so a low loss on the "
        "codes means little.",
        advice,
    )


def _dead(codes: Sequence[int], total: int, config: Config | None) -> Problem | None:
    if not codes:
        return None
    advice = ""
    if config and config.is_vae:
        advice = f"If they lack something, try --set {_weaker_vae(config)}."
    elif config and config.has_dials:
        price = config.dials.price / 2
        advice = f"If they lack something, try a new run with --set dials.price={price:g}."
    elif config and config.method == "gan":
        advice = "If they lack something, try --method ps-sc, which asks every code to act."
    elif config:
        weight = 2 * config.loss.code_weight or 0.01
        advice = (
            f"If they lack something, train for longer or try --set loss.code_weight={weight:g}."
        )
    return Problem(
        f"{_named(codes)} dead",
        f"{len(codes)} of {total} change next to nothing. That is harmless if the samples already "
        "vary in every way that the real pictures do.",
        advice,
    )


def _weaker_vae(config: Config) -> str:
    return f"vae.pixel_weight={4 * config.vae.pixel_weight:g}"


def _named(codes: Sequence[int]) -> str:
    *others, last = map(str, codes)
    return f"Codes {', '.join(others)} and {last} are" if others else f"Code {last} is"
