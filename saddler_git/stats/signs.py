"""What the tallies of some cases show of a change in one direction."""

from collections.abc import Sequence
from math import exp, sqrt
from statistics import NormalDist, fmean

from saddler_git.stats.tally import Tally

_CEILING = 100.0
_ONE_SIDED = NormalDist().inv_cdf(0.95)
_STAKES = [2.0**power for power in range(-5, 6, 2)]


class Signs:
    """`alpha` bounds the chance that `shown` is ever true when no case moved in `direction`.

    The passes before `first` raise suspects, and are no evidence themselves.
    """

    def __init__(
        self, tallies: Sequence[Tally], direction: int, alpha: float, first: int = 0
    ) -> None:
        self._tallies, self._direction, self._alpha = tallies, direction, alpha
        self._first, self._shown = first, False

    @property
    def suspects(self) -> list[Tally]:
        return [t for t in self._tallies if t.holds and t.direction == self._direction]

    @property
    def shown(self) -> bool:
        """Whether some case really moved.

        The capital is split over three kinds of change: to several cases, to a single one among
        many flaky ones, and a little to all.
        """
        if not self._shown and self._tallies:
            logs = [tally.log_wealth[self._direction] for tally in self._tallies]
            several, single = _wealth(sum(logs)), fmean(map(_wealth, logs))
            self._shown = 0.6 * several + 0.2 * single + 0.2 * self._broad() >= 1 / self._alpha
        return self._shown

    @property
    def net_shown(self) -> bool:
        """Whether the cases that moved this way outweigh those that moved the other."""
        if not self.shown:
            return False
        if self._broad() >= 1 / self._alpha:
            return True
        held = [tally for tally in self._tallies if tally.holds]
        if not held or not all(tally.echoes for tally in held):
            return False
        # A flip that shows in half its pairs was as likely missed by the pass as seen in it.
        doubt = sum(t.suspected**2 * (1 - fmean(t.echoes) ** 2) / len(t.passes) for t in held)
        clear = self.lead > 1e-9 + _ONE_SIDED * sqrt(doubt)
        return clear and not self._contradicted()

    @property
    def outweighs_noise(self) -> bool:
        """Whether the passes lead by more than could hide among the cases that do not hold."""
        total, _ = self._sums()
        noise = sum(d * d for tally in self._tallies if not tally.holds for d in tally.passes)
        return total > _ONE_SIDED * sqrt(noise)

    @property
    def lead(self) -> float:
        """In cases, by the suspects of both directions that still hold."""
        return self._direction * sum(fmean(t.passes) for t in self._tallies if t.holds)

    @property
    def leans(self) -> bool:
        """Whether the passes differ, either way, by more than their standard error."""
        total, squares = self._sums()
        return total**2 > squares

    def _contradicted(self) -> bool:
        """Many small moves the other way make no lasting suspects, but they show in the totals."""
        total, squares = self._sums()
        overall = sum(fmean(t.differences) for t in self._tallies if t.differences)
        return total < -sqrt(squares) / 2 or self._direction * overall <= 0

    def _broad(self) -> float:
        """The wealth from betting on every pair of the passes, with capital at several stakes."""
        total, squares = self._sums(self._first)
        return fmean(_wealth(stake * total - stake**2 * squares / 2) for stake in _STAKES)

    def _sums(self, first: int = 0) -> tuple[float, float]:
        differences = [d for tally in self._tallies for d in tally.passes[first:]]
        return self._direction * sum(differences), sum(d * d for d in differences)


def _wealth(log_wealth: float) -> float:
    return exp(min(log_wealth, _CEILING))
