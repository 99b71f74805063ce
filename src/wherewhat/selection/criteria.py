"""Ordering models by a score, guarded against the two ways of scoring well by doing less.

A model that ignores factors has a low TPL, and so has one that generates blurry pictures. Every bar
follows from one reference model: the one with the lowest fd, or without fd the highest TPL. It
always passes, so a model that is set aside has moved no bar, and no other model's place.

When no score is named, merit orders the models where it was measured, and else TPL does. On
photographs TPL grows as a model learns detail, and so favours those that have learned less.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from numbers import Real
from statistics import median_low

from wherewhat.errors import SettingsError, require_count

# Of the reference's fd and TPL. On dSprites, sound VAEs had up to twice its fd and over half
# its TPL; barely trained ones had over three times its fd, and at most a sixth of its TPL.
_FD_RATIO, _FD_RATIO_IF_FAINT = 2.5, 1.5
_FAINT, _BLANK = 1 / 5, 1 / 20
# On photographs, TPL grows as a model learns detail.
_FD_RATIO_IN_DOUBT = 1.5
_COLLAPSED = "collapsed: its codes change next to nothing"

AUTO, MERIT = "auto", "merit"
_LEAST_FD = 1e-6

Scores = Mapping[str, float]


@dataclass(frozen=True)
class Candidate:
    score: float
    """Lower is better. Infinite for a model that it does not apply to."""
    active_codes: int
    fd: float | None = None
    tpl: float = 0.0
    error: float = 0.0
    """The score's standard error, if it is known."""

    @classmethod
    def from_scores(
        cls, scores: Mapping[str, float], by: str = "tpl", higher_is_better: bool = False
    ) -> "Candidate":
        score = (-scores[by] if higher_is_better else scores[by]) if by in scores else math.inf
        count, error = int(scores.get("active_codes", 1)), scores.get(f"{by}_standard_error", 0.0)
        return cls(score, count, scores.get("fd"), scores.get("tpl", 0.0), error)


@dataclass(frozen=True)
class Verdict:
    order: list[int]
    """The candidates' positions, best first."""
    reasons: list[str | None]
    """By position: why the candidate was set aside, or None."""
    min_active: int
    max_fd: float | None
    doubts: list[str]


def check_guards(min_active: int | None, max_fd_ratio: float | None) -> None:
    if min_active is not None:
        require_count("min_active", min_active, 0, 1_000_000)
    if max_fd_ratio is not None and not (isinstance(max_fd_ratio, Real) and max_fd_ratio >= 1):
        raise SettingsError(f"max_fd_ratio must be 1 or more, or inf, not {max_fd_ratio!r}.")


def reference_of(candidates: Sequence[Candidate], min_active: int | None) -> int | None:
    """The position of the model that sets the bars, unless none has enough active codes."""
    eligible = [
        (c.fd or 0, -c.tpl, c.active_codes, position)
        for position, c in enumerate(candidates)
        if c.active_codes >= (min_active or 1)
    ]
    return min(eligible)[-1] if eligible else None


def guarded_order(
    candidates: Sequence[Candidate],
    min_active: int | None = None,
    max_fd_ratio: float | None = None,
) -> Verdict:
    """Those that pass by score, then the blurry by fd, then the rest by their active codes."""
    found = reference_of(candidates, min_active)
    reference = Candidate(0, 1) if found is None else candidates[found]
    least = fewest_active(reference.active_codes) if min_active is None else min_active
    max_fd = max_faint_fd = math.inf
    if reference.fd is not None and max_fd_ratio is None:
        max_fd, max_faint_fd = _FD_RATIO * reference.fd, _FD_RATIO_IF_FAINT * reference.fd
    elif reference.fd is not None and max_fd_ratio is not None and max_fd_ratio < math.inf:
        outcomes = zip(candidates, guarded_order(candidates, min_active).reasons, strict=True)
        sound = [c.fd for c, reason in outcomes if c.fd is not None and not reason]
        max_fd = max_faint_fd = max_fd_ratio * median_low(sound)

    def place_of(model: Candidate) -> tuple[tuple[float, ...], str | None]:
        # A feature network sees the ripples on a blank picture, and may find every code active.
        count = 0 if model.tpl < _BLANK * reference.tpl else model.active_codes
        if count < least:
            reason = f"too few active codes: {count}, under {least}"
            return (2, -count, model.score), reason if count else _COLLAPSED
        bar = max_faint_fd if model.tpl < _FAINT * reference.tpl else max_fd
        if model.fd is not None and model.fd > bar:
            return (1, model.fd), f"poor pictures: fd {model.fd:.4g}, over {bar:.4g}"
        if model.score == math.inf:
            return (0, model.score, model.tpl), "not scored: it needs an encoder and two codes"
        return (0, model.score), None

    places = [place_of(candidate) for candidate in candidates]
    order = sorted(range(len(places)), key=lambda position: places[position][0])
    reasons = [reason for _, reason in places]
    passed = [candidates[position] for position in order if not reasons[position]]
    shown_fd = float(max_fd) if max_fd < math.inf else None
    return Verdict(order, reasons, int(least), shown_fd, _doubts(passed))


def fewest_active(count: int) -> int:
    """30% of the reference's count, since the cleanest models often have the fewest codes.

    Where that is under three, it is over half the count, or three.
    """
    return max(math.ceil(count * 3 / 10), min(count // 2 + 1, 3))


def _doubts(passed: Sequence[Candidate]) -> list[str]:
    if len(passed) < 2:
        return []
    (first, *others), doubts = passed, []
    by_tpl = first.score == first.tpl
    if close := [
        c for c in others if c.score - first.score <= 2 * math.hypot(c.error, first.error)
    ]:
        setting = "draws" if by_tpl else "samples"
        doubts.append(
            f"The score cannot tell the first {len(close) + 1} models apart: "
            + (
                f"they lie within two standard errors. Raise --{setting}, or evaluate.{setting} "
                "in a sweep's file."
                if first.error
                else "they tie."
            )
        )
    if not by_tpl:
        return doubts
    if 5 * first.active_codes < 4 * others[0].active_codes:
        doubts.append(
            f"TPL cannot tell whether the first model is simpler or ignores factors: it has "
            f"{first.active_codes} active codes, and the second {others[0].active_codes}."
        )
    best_fd = min(c.fd or 0 for c in passed)
    if first.fd and first.fd > _FD_RATIO_IN_DOUBT * best_fd:
        doubts.append(
            f"TPL cannot tell whether the first model is simpler or generates less detail: "
            f"its fd is {first.fd:.4g}, and another's {best_fd:.4g}. Try rank --by merit."
        )
    return doubts


def with_merit(scores: Scores) -> dict[str, float]:
    """Adds the feature gap over √fd, which is a distance, if both were measured."""
    if "feature_gap" not in scores or "fd" not in scores:
        return dict(scores)
    distance = math.sqrt(max(scores["fd"], _LEAST_FD))
    return {
        **scores,
        MERIT: scores["feature_gap"] / distance,
        f"{MERIT}_standard_error": scores["feature_gap_standard_error"] / distance,
    }


def order_without_labels(
    field: Sequence[Scores], by: str, min_active: int | None, max_fd_ratio: float | None
) -> tuple[str, Verdict]:
    """The criterion that `by` comes to, and the order by it.

    The reference model decides, so that one which is set aside cannot change the criterion.
    """
    candidates = [Candidate.from_scores(scores) for scores in field]
    if by == AUTO:
        reference = reference_of(candidates, min_active)
        by = MERIT if reference is not None and MERIT in field[reference] else "tpl"
    if by == MERIT:
        candidates = [Candidate.from_scores(scores, MERIT, True) for scores in field]
        # Ignoring factors raises fd, so merit needs no bar that follows the reference's count.
        min_active = 1 if min_active is None else min_active
    return by, guarded_order(candidates, min_active, max_fd_ratio)
