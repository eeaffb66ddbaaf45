"""Each patch's effect on unseen cases, if it is added to the working parent or taken out of it."""

from collections.abc import Collection
from functools import cached_property
from math import sqrt

import numpy as np

from saddler_git.model.candidates import Effect
from saddler_git.search.default.arrays import Array, is_positive, positive_part
from saddler_git.search.default.flaw_likelihood import BREAK, FIX
from saddler_git.search.default.model import Model
from saddler_git.search.default.observations import Selection


class Estimates:
    """An effect is the sum of two parts: each fit's estimate, times that fit's weight.

    Arrays have an entry for each change. Those that verdicts rest on are rounded, so that the last
    digits of one machine's arithmetic decide nothing.
    """

    def __init__(self, model: Model) -> None:
        self.model, self.seen, self.priors = model, model.seen, model.priors
        self.head = model.matrix([self.seen.head])[0]
        by_kind, if_switched = model.narrow.effects(self.head)
        self._by_kind = model.narrowness * by_kind
        self.if_switched = model.narrowness * if_switched
        """As `narrow_mean`, for each flaw, if the patch is known to switch that one."""
        self.narrow_mean = (model.narrow.kinds * self._by_kind).sum(0)
        """By origin: what each patch is expected to add through flaws."""
        self._slopes = (1 - model.narrowness) * model.general.slopes(self.head)
        self.general_variance = self._slopes**2 * np.diag(model.general.covariance)
        mean = self._slopes * model.general.shift + self.narrow_mean.sum(0)
        self.net: Array = (mean - self.priors.upkeep).round(8)
        """Its expected effect, less its upkeep."""

    def effect(self, new: Collection[int], old: Collection[int] = ()) -> Effect:
        """Of a tree with the `new` changes, against one with the `old`."""
        signs = np.subtract(*self.model.matrix([frozenset(new), frozenset(old)]))
        weights, general = self._slopes * signs, self.model.general
        mean = weights @ general.shift + signs @ self.narrow_mean.sum(0)
        # Both parts come from the same rollouts, so their errors add up in full.
        error = sqrt(weights @ general.covariance @ weights)
        error += sqrt(signs**2 @ self._narrow_variance.sum(0))
        return Effect(round(float(mean), 5), round(error, 5))

    @cached_property
    def open_variance(self) -> Array:
        """Of what could yet speak for it. Of its breaks, that is only their not being there."""
        narrow = self._narrow_variance[FIX] + self.narrow_mean[BREAK] ** 2
        return np.asarray(self.general_variance + narrow + 1e-18)

    @cached_property
    def helps(self) -> Array:
        """The chance that it gains more than its upkeep."""
        chance, mean, error = self._parts
        return np.asarray((chance * is_positive(mean, error)).sum((0, 1))).round(6)

    @cached_property
    def upside(self) -> Array:
        """What it would be expected to gain if its effect were found out before it was kept."""
        chance, mean, error = self._parts
        return np.asarray((chance * positive_part(mean, error)).sum((0, 1))).round(8)

    @cached_property
    def likely(self) -> Selection:
        """The working parent, with the patches that may be expected to join it."""
        return self.seen.head | set(filter(self.is_promising, self.seen.undecided))

    def is_promising(self, change: int) -> bool:
        """It pays, or it may have fixed a flaw and may yet be cleared of harm."""
        narrow, cleared = self.model.narrow, self.net[change] - self.narrow_mean[BREAK, change]
        hopeful = cleared > 0 and narrow.fixes[change] > 1 / 3 and narrow.breaks[change] < 1 / 4
        return bool(self.net[change] > 0 or hopeful)

    @cached_property
    def _sampling(self) -> Array:
        """The variance of each kind's effect: a count of a few cases, each about half a pass.

        A kind is also only roughly like its patches, so a third of the effect is in doubt.
        """
        counting = np.abs(self._by_kind) * 0.5 / len(self.model.flaws.cases)
        return np.asarray(counting + (self._by_kind / 3) ** 2)

    @cached_property
    def _narrow_variance(self) -> Array:
        strays = (self._by_kind - self.narrow_mean) ** 2
        return np.asarray((self.model.narrow.kinds * (strays + self._sampling)).sum(0))

    @cached_property
    def _parts(self) -> tuple[Array, Array, Array]:
        """Each patch's `net` as normal parts, one for each kind of fix with each kind of break."""

        def pairs(each: Array) -> tuple[Array, Array]:
            return each[:, None, FIX], each[None, :, BREAK]

        mean = self.net - self.narrow_mean.sum(0) + np.add(*pairs(self._by_kind))
        variance = self.general_variance + np.add(*pairs(self._sampling))
        return np.multiply(*pairs(self.model.narrow.kinds)), mean, np.sqrt(variance) + 1e-9
