"""What it is worth to know whether a patch fixed a flaw, or brought one.

Each pair of a flaw and a patch is a question. Its value is what its answer is expected to gain by
changing which patches are kept. A rollout earns the part of that value which it settles.
"""

import numpy as np

from saddler_git.search.default.arrays import Array, distance, positive_part, without_one
from saddler_git.search.default.estimates import Estimates
from saddler_git.search.default.flaw_likelihood import BREAK, FIX
from saddler_git.search.default.observations import Selection

_SUSPECTED = np.array([0.15, 0.04])[:, None, None]
"""By origin: the chance of a switch above which rollouts have hinted at it."""
_SMOOTHING = 0.42
"""The share of a patch's standard error that later rollouts are expected to settle anyway."""
_QUESTIONS_A_FLAW = 24


class FlawQuestions:
    """The most valuable ones, on at most `count` flaws. `live` are the patches in question.

    `patience` is as `Plan.patience`. It holds for any question that nothing has hinted at.
    """

    def __init__(self, estimates: Estimates, live: list[int], patience: float, count: int) -> None:
        self._estimates, self._live, narrow = estimates, live, estimates.model.narrow
        chance = narrow.switched[..., live].clip(1e-9, 1 - 1e-6)
        hinted = chance > _SUSPECTED
        hinted[FIX] |= narrow.aimed[:, live]
        value = self._values(chance) * np.where(hinted, 1, patience)
        value *= estimates.model.flaws.visible[:, None]
        floor, rise = (each[..., live] for each in narrow.likelihood.shows)
        promise = (2 * value * distance(floor, floor + rise)).round(14)
        by_flaw = promise.sum((0, 2))
        self.most = float(by_flaw.max())
        """No rollout earns more."""
        self.flaws = np.argsort(-by_flaw, kind="stable")[:count]
        promise = np.hstack([*promise[:, self.flaws]])
        best = np.argsort(-promise, kind="stable")[:, :_QUESTIONS_A_FLAW]
        self._origin, self.patch = np.divmod(best, len(live))
        """Flaws by questions. A patch is given by its place in `live`."""
        asked = self._origin, self.flaws[:, None], self.patch
        self._floor, self._rise, self._chance, self._value = (
            each[asked][..., None] for each in (floor, rise, chance, value)
        )
        self._hinted = hinted[asked]

    def earned(self, selections: list[Selection]) -> Array:
        """Flaws by questions by trees: what a rollout of the flaw's case on that tree earns."""
        narrow, trees = self._estimates.model.narrow, self._estimates.model.matrix(selections)
        overall = np.add(*narrow.predict(trees, narrow.likelihood.shows, self.flaws))[:, None]
        rows = np.arange(len(self.flaws))[:, None]
        untouched = narrow.untouched(trees, self.flaws)[self._origin, rows]
        stays = (1 - trees[:, self._live].T[self.patch]) * untouched
        if_so = self._floor + self._rise * np.where(
            self._origin[..., None] == FIX, stays, 1 - stays
        )
        if_not = without_one(overall, self._chance, if_so)
        return np.asarray(2 * self._value * distance(if_so, if_not))

    def stage(self, row: int, earned: Array) -> str:
        """Of a rollout that earns so much of each question about the flaw in this row."""
        breaks, hinted = self._origin[row] == BREAK, self._hinted[row]
        if earned @ ~breaks > earned @ breaks:
            return "confirm"
        return "bisect" if 2 * earned @ (breaks & hinted) > earned @ breaks else "screen"

    def _values(self, chance: Array) -> Array:
        """By origin, flaw and live patch. What else is open about a patch smooths its verdict."""
        estimates, live = self._estimates, self._live
        net, error = estimates.net[live], _SMOOTHING * np.sqrt(estimates.open_variance[live])
        mean = estimates.narrow_mean[:, None, live]
        if_not = (mean - estimates.if_switched[..., live]) * chance / (1 - chance)
        if_not = if_not.clip(-abs(mean), abs(mean))
        value = chance * positive_part(net - if_not * (1 - chance) / chance, error)
        value += (1 - chance) * positive_part(net + if_not, error)
        return np.asarray(value - positive_part(net, error))
