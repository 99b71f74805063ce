"""What orders models when no score is named: merit where it was measured, or else TPL.

On photographs TPL grows as a model learns detail, and so favours those that have learned less.
"""

import math
from collections.abc import Mapping, Sequence

from wherewhat.selection.guards import Candidate, Verdict, guarded_order, reference_of

AUTO, MERIT = "auto", "merit"
_LEAST_FD = 1e-6

Scores = Mapping[str, float]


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
