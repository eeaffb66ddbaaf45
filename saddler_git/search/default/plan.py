"""Split what is left of the budget between patches and rollouts."""

import math
from collections.abc import Iterator
from dataclasses import replace
from itertools import count, takewhile

from saddler_git.model.forecast import Forecast
from saddler_git.search.default.observations import Observations
from saddler_git.search.default.priors import Priors

USUAL_PRICE = 10
"""A patch, in rollouts, until the run has paid for one: the papers' $7.87 against $0.78."""
FEWEST_PAIRS = 4
"""Fewer pairs than this can hardly pass the check."""
_MOST_PATCHES = 1000
"""Are planned for at once, where patches are free and nothing limits their number."""


class Plan:
    """For the part of the run since it last wound up, so a raised budget is split afresh.

    `narrow` is `Estimates.narrow`.
    """

    def __init__(self, seen: Observations, priors: Priors, narrow: float = 0.0) -> None:
        history, start = seen.history, seen.history.wound_up_at
        self._forecast = _with_usual_prices(Forecast.of(history), history.spend.iterations)
        self.rollouts_done = history.spend.rollouts - start.rollouts
        self.patches_done = history.spend.iterations - start.iterations
        self.per_patch = rollouts_per_patch(self._forecast, priors, narrow)
        self._most_per_patch = 2 * rollouts_per_patch(self._forecast, priors)
        self._check = priors.check
        self.patches_left = len(list(takewhile(self._has_room, range(1, _MOST_PATCHES))))
        if not self.patches_done and not self.patches_left and self.can_patch:
            self.patches_left = 1
        self.rollouts = self._rollouts(self.patches_left)
        """All that this part of the run is to buy."""
        if history.configured.budget.iterations is not None or history.stalled:
            # The patches are limited, so the rest of the budget may be left to the user.
            self.rollouts = min(self.rollouts, self._most(self.patches_left))
        self.left = max(self.rollouts - self.rollouts_done, 0)
        self.spare = self.left - self._reserve(self.rollouts)
        """The rollouts that may be bought before the check."""

    @property
    def can_patch(self) -> bool:
        """One more patch would leave enough to try it, and to check the result."""
        rollouts = self._rollouts(1)
        reserve = self._reserve(min(rollouts, self._most(1)))
        return not self._forecast.exceeded(1) and rollouts - self.rollouts_done >= reserve + 2

    @property
    def limit(self) -> str:
        """The limit that is nearest to refusing another patch and its rollouts."""
        patches = (
            count(1) if any(x.patch or x.rollout for x in self._forecast.limits.values()) else ()
        )
        names: Iterator[str | None] = (
            self._forecast.exceeded(2**n // 2, int(2**n // 2 * self.per_patch)) for n in patches
        )
        return next(filter(None, names), "stalled")

    def _has_room(self, patches: int) -> bool:
        rollouts = self._rollouts(patches)
        enough = rollouts >= self.per_patch * (self.patches_done + patches)
        # The last patch must still be measured after it is written.
        after = rollouts - self.rollouts_done >= 1.5 * self._reserve(
            min(rollouts, self._most(patches))
        )
        return enough and after and not self._forecast.exceeded(patches)

    def _most(self, patches: float) -> int:
        """More rollouts than this would only take a needlessly close look at so few patches."""
        return int(self._most_per_patch * (self.patches_done + patches + 0.5))

    def _rollouts(self, patches: int) -> int:
        left = self._forecast.rollouts_left(patches)
        # The engine starts a rollout only if the dearest so far would fit, so the last is lost.
        priced = any(name != "rollouts" and x.rollout for name, x in self._forecast.limits.items())
        return self.rollouts_done + (10**9 if left is None else left - priced)

    def _reserve(self, rollouts: int) -> int:
        """For the check. A small run gives it a larger share, or it could never pass."""
        return max(
            int(self._check * rollouts), min(rollouts // 3, 6 * FEWEST_PAIRS), 2 * FEWEST_PAIRS
        )


def rollouts_per_patch(forecast: Forecast, priors: Priors, narrow: float = 0.0) -> float:
    prices = [x.patch / x.rollout for x in forecast.limits.values() if x.patch and x.rollout]
    price = max(max(prices, default=USUAL_PRICE), USUAL_PRICE / 4)
    share = 1 - narrow * (1 - priors.narrow_rollouts)
    return priors.rollouts_per_patch * math.sqrt(price / USUAL_PRICE) * share


def _with_usual_prices(forecast: Forecast, patches_paid: int) -> Forecast:
    if patches_paid:
        return forecast
    limits = forecast.limits.items()
    return Forecast(
        {
            name: x
            if name in ("iterations", "rollouts")
            else replace(x, patch=USUAL_PRICE * x.rollout)
            for name, x in limits
        }
    )
