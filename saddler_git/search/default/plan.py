"""Split what is left of the budget between patches and rollouts."""

import math
from bisect import bisect
from collections.abc import Callable
from dataclasses import replace

from saddler_git.model.forecast import Forecast
from saddler_git.search.default.priors import Priors

USUAL_PRICE = 10
"""A patch, in rollouts, until the run has paid for one: the papers' $7.87 against $0.78."""
FEWEST_PAIRS = 4
"""Fewer pairs than this can hardly pass the check."""
_USUAL_SIZE, _USUAL_CASES = 60, 120
"""The budget, in patches, and the cases for which `Priors.rollouts_per_patch` holds."""
_MOST_PATCHES = 1000
"""The most that are planned for at once, where nothing limits their number."""


class Plan:
    """For one part of a run, which ends with a check. A raised budget begins another.

    The part has bought `patches_done` and `rollouts_done`, and took over `unproven` patches that
    failed the last check. `narrow` is `Model.narrowness`.
    """

    def __init__(
        self,
        forecast: Forecast,
        priors: Priors,
        cases: int,
        *,
        patches_done: int = 0,
        rollouts_done: int = 0,
        unproven: int = 0,
        narrow: float = 0.0,
    ) -> None:
        self._forecast, self._narrow, self.priors = forecast, narrow, priors
        self._rollouts_done, self._owed = rollouts_done, patches_done + unproven
        prices = [x.patch / x.rollout for x in forecast.limits.values() if x.patch and x.rollout]
        self.price = max(max(prices, default=USUAL_PRICE), USUAL_PRICE / 4)
        """Of a patch, in rollouts."""
        usual = priors.rollouts_per_patch * math.sqrt(self.price / USUAL_PRICE)
        affordable = _most(lambda patches: not forecast.exceeded(patches))
        # Later patches gain less, so a larger budget also buys a closer look at each.
        size = patches_done + affordable + rollouts_done / self.price
        closer = 1 if "iterations" in forecast.limits else (max(size, 1) / _USUAL_SIZE) ** (1 / 3)
        # A few cases can tell only so much, however often they run.
        closer *= min(cases / _USUAL_CASES, 1) ** (1 / 6)
        self._fewer = 1 - narrow * (1 - priors.narrow_rollouts)
        self.per_patch = usual * closer * self._fewer
        self._plenty = int(2 * usual * (self._owed + affordable + 1.5))
        """Where patches are few, more rollouts than this would be a needlessly close look."""
        self.patches_left = _most(self._has_room)
        if not self._owed and not self.patches_left and self.can_patch:
            self.patches_left = 1
        self.patches = patches_done + self.patches_left
        self.rollouts = self._rollouts(self.patches_left)
        """All that this part is to buy."""
        self.left = max(self.rollouts - rollouts_done, 0)
        self.spare = max(self.left - self._reserve(self.rollouts), 0)
        """The rollouts that may be bought before the check."""

    @property
    def can_patch(self) -> bool:
        """One more patch would leave enough to try it, and to check the result."""
        return self._leaves(1, reserves=1)

    @property
    def has_room_for_another(self) -> bool:
        """The rollouts that were planned for would also pay for one more patch and its own."""
        return self.can_patch and self.spare > self.price + self.per_patch

    @property
    def patience(self) -> float:
        """What a rollout that bears on all patches is worth now, as a share of its later worth."""
        written = 1 - self.patches_left / self.patches
        return self.priors.patience + (1 - self.priors.patience) * written**3

    @property
    def limit(self) -> str:
        """The limit that is the first to refuse more patches and their rollouts."""
        tries = (self._forecast.exceeded(2**n, int(2**n * self.per_patch)) for n in range(30))
        return next(filter(None, tries), "stalled")

    def _has_room(self, patches: int) -> bool:
        enough = self._rollouts(patches) >= self.per_patch * (self._owed + patches)
        return enough and self._leaves(patches, reserves=1.5)

    def _leaves(self, patches: int, reserves: float) -> bool:
        """These patches fit, and so many times the check's rollouts are left after them."""
        rollouts = self._rollouts(patches)
        left = rollouts - self._rollouts_done
        return not self._forecast.exceeded(patches) and left > reserves * self._reserve(rollouts)

    def _rollouts(self, patches: int) -> int:
        """All of this part's rollouts, if it buys so many more patches."""
        limits, left = self._forecast.limits, self._forecast.rollouts_left(patches)
        if left is None:
            return self._plenty
        # The engine starts a rollout only if the dearest so far would fit, so the last is lost.
        left -= any(name != "rollouts" and x.rollout for name, x in limits.items())
        most = self._rollouts_done + left
        return min(most, self._plenty) if "iterations" in limits else most

    def _reserve(self, rollouts: int) -> int:
        """For the check. Narrow patches need fewer, since it is known where they differ."""
        usual = max(self.priors.check * self._fewer * rollouts, 2 * FEWEST_PAIRS)
        return int(max(usual, min(rollouts / 3, self.priors.small_check * (1 - self._narrow / 3))))


def _most(fits: Callable[[int], bool]) -> int:
    """The largest number of patches that fits, where all smaller ones do too."""
    return bisect(range(1, _MOST_PATCHES), False, key=lambda patches: not fits(patches))


def with_usual_patch_price(forecast: Forecast) -> Forecast:
    """For a run that has not paid for a patch yet."""
    counts = {"iterations": 1, "rollouts": 0}
    return Forecast(
        {
            name: replace(limit, patch=counts.get(name, USUAL_PRICE * limit.rollout))
            for name, limit in forecast.limits.items()
        }
    )
