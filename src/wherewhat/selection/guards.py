"""Ordering models by a score, guarded against the two ways of scoring well by doing less.

A model that ignores factors has a low TPL, and so has one that draws blurry pictures. Both guards
compare a model with its peers, so they hold no number that belongs to a data set or a network.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from numbers import Real
from statistics import median_high, median_low

from wherewhat.errors import SettingsError
from wherewhat.metrics.batches import require_count

# Together the guards may set aside this share of the models, or this many, before they ease.
_ALLOWED_SHARE = 3 / 8
_ALWAYS_ALLOWED = 6
# Of the median TPL. In calibration, sound models had over a third, and blank ones under 1/30.
_FAINTEST = 1 / 20
_COLLAPSED = "collapsed: its codes change next to nothing"


@dataclass(frozen=True)
class Candidate:
    score: float
    """Lower is better."""
    active_codes: int
    fd: float | None = None
    tpl: float | None = None

    @classmethod
    def from_scores(
        cls, scores: Mapping[str, float], by: str = "tpl", higher_is_better: bool = False
    ) -> "Candidate":
        score = -scores[by] if higher_is_better else scores[by]
        return cls(score, int(scores["active_codes"]), scores.get("fd"), scores["tpl"])


@dataclass(frozen=True)
class Verdict:
    order: list[int]
    """The candidates' positions, best first."""
    reasons: list[str | None]
    """By position: why the candidate was set aside, or None."""
    min_active: int
    max_fd: float | None


def check_guards(min_active: int | None, max_fd_ratio: float | None) -> None:
    if min_active is not None:
        require_count("min_active", min_active, 0, 1_000_000)
    if max_fd_ratio is not None and not (isinstance(max_fd_ratio, Real) and max_fd_ratio >= 1):
        raise SettingsError(f"max_fd_ratio must be 1 or more, or inf, not {max_fd_ratio!r}.")


def guarded_order(
    candidates: Sequence[Candidate],
    min_active: int | None = None,
    max_fd_ratio: float | None = None,
) -> Verdict:
    """Those that pass by score, then the blurry by fd, then the rest by their active codes."""
    candidates = _without_faint_codes(candidates)
    if min_active is None:
        min_active = fewest_active([candidate.active_codes for candidate in candidates])
    peers = [c.fd for c in candidates if c.active_codes >= min_active and c.fd is not None]
    max_fd = None
    if peers and max_fd_ratio is None:
        max_fd = highest_fd(peers, _allowed(len(candidates)) - (len(candidates) - len(peers)))
    elif peers and max_fd_ratio is not None and max_fd_ratio < math.inf:
        max_fd = float(max_fd_ratio * median_low(peers))

    def judge(model: Candidate) -> tuple[tuple[float, ...], str | None]:
        if (count := model.active_codes) < min_active:
            reason = f"too few active codes: {count}, under {min_active}"
            return (2, -count, model.score), reason if count else _COLLAPSED
        if model.fd is not None and max_fd is not None and model.fd > max_fd:
            return (1, model.fd), f"poor pictures: fd {model.fd:.4g}, over {max_fd:.4g}"
        return (0, model.score), None

    judged = [judge(candidate) for candidate in candidates]
    order = sorted(range(len(judged)), key=lambda position: judged[position][0])
    return Verdict(order, [reason for _, reason in judged], int(min_active), max_fd)


def _without_faint_codes(candidates: Sequence[Candidate]) -> list[Candidate]:
    """A feature network sees the ripples on a blank picture, and so may find every code active."""
    least = _FAINTEST * median_high([c.tpl for c in candidates if c.tpl] or [0.0])
    return [replace(c, active_codes=0) if c.tpl and c.tpl < least else c for c in candidates]


def fewest_active(counts: Sequence[int]) -> int:
    """80% of the median count, eased until no more models fall short than are allowed.

    It stays above half the median, and at 30% of the upper quartile or more, which still holds
    when most models have nearly collapsed. Models with no active code are no one's peers.
    """
    alive = sorted((count for count in counts if count), reverse=True)
    if not alive:
        return 1
    median = median_high(alive)
    eased = min(math.ceil(median * 8 / 10), _worst_kept(sorted(counts), _allowed(len(counts))))
    return int(max(eased, median // 2 + 1, math.ceil(alive[len(alive) // 4] * 3 / 10)))


def highest_fd(distances: Sequence[float], allowed: int) -> float:
    """1.5 times the median fd, eased until at most `allowed` models exceed it.

    It stays within twice the median, and within three times the lower quartile.
    """
    best_first = sorted(distances)
    median = median_low(best_first)
    eased = max(1.5 * median, _worst_kept(best_first[::-1], max(allowed, 0)))
    return min(eased, 2 * median, 3 * best_first[len(best_first) // 4])


def _allowed(models: int) -> int:
    return max(int(models * _ALLOWED_SHARE), _ALWAYS_ALLOWED)


def _worst_kept(worst_first: Sequence[float], dropped: int) -> float:
    return worst_first[min(dropped, len(worst_first) - 1)]
