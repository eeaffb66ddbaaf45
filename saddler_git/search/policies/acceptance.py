"""Whether a child is better than its parent, on one batch run by both."""

from collections.abc import Sequence
from math import fsum, sqrt
from random import Random
from typing import NamedTuple, Protocol

from saddler_git.model.steps import Rollout

Pairs = Sequence[tuple[Rollout, Rollout]]
"""Parent and child on one case and repeat. The parent's side is valid; there is at least one."""

ROUNDING = 1e-9
QUALITY_MARGIN = 0.10


class BatchDecision(NamedTuple):
    better: bool
    reason: str = ""


class AcceptancePolicy(Protocol):
    def __call__(self, pairs: Pairs, rng: Random) -> BatchDecision: ...


def matched(pairs: Pairs, rng: Random) -> BatchDecision:
    """The child's mean is strictly higher."""
    return BatchDecision(
        fsum(new.score_or_zero - old.score_or_zero for old, new in pairs) > ROUNDING
    )


class _Point(NamedTuple):
    quality: float
    cost: float


class Pareto:
    """Likely better or cheaper, and not much worse, by a Bayesian bootstrap over the repeats."""

    CONFIDENCE = 0.70
    DRAWS = 10_000
    BLOCK = 100

    def __call__(self, pairs: Pairs, rng: Random) -> BatchDecision:
        cases: dict[str, tuple[list[_Point], list[_Point]]] = {}
        for old, new in pairs:
            costs = (old.usage.usd, new.usage.usd)
            # A pair with an invalid rollout or an unknown cost counts as no saving.
            known = None not in costs and new.score is not None
            for side, rollout in zip(cases.setdefault(old.case, ([], [])), (old, new), strict=True):
                side.append(_Point(rollout.score_or_zero, known * (rollout.usage.usd or 0.0)))
        chance = self._chance(list(cases.values()), rng)
        reason = f"Better or cheaper, and not much worse, in {chance:.0%} of bootstrap draws."
        return BatchDecision(chance >= self.CONFIDENCE, reason)

    def _chance(self, cases: list[tuple[list[_Point], list[_Point]]], rng: Random) -> float:
        """Stops at five standard errors from the threshold, where more draws change nothing."""
        wins = 0
        for draws in range(self.BLOCK, self.DRAWS + 1, self.BLOCK):
            wins += sum(_promotes(cases, rng) for _ in range(self.BLOCK))
            error = sqrt(self.CONFIDENCE * (1 - self.CONFIDENCE) / draws)
            if abs(wins / draws - self.CONFIDENCE) > 5 * error:
                break
        return wins / draws


def _promotes(cases: list[tuple[list[_Point], list[_Point]]], rng: Random) -> bool:
    quality = cost = 0.0
    for before, after in cases:
        old, new = _reweighted(before, rng), _reweighted(after, rng)
        quality += (new.quality - old.quality) / len(cases)
        cost += (new.cost - old.cost) / len(cases)
    return (quality > ROUNDING or cost < -ROUNDING) and quality >= -QUALITY_MARGIN - ROUNDING


def _reweighted(points: list[_Point], rng: Random) -> _Point:
    """A mean under flat Dirichlet weights, which are exponential draws over their sum."""
    if points.count(points[0]) == len(points):
        return points[0]
    total = quality = cost = 0.0
    for point in points:
        weight = rng.expovariate(1.0)
        total += weight
        quality += weight * point.quality
        cost += weight * point.cost
    return _Point(quality / total, cost / total)
