"""How well each flaw's rollouts are explained if one patch switches the flaw, and if none does.

A case passes at a rate of its own, except when an active flaw fails it. A flaw has one of two
origins: the seed has it and a patch may fix it, or the seed lacks it and a patch may bring it.
Either way a patch switches it, so the origin is the first axis of most arrays. The next two are
flaws and patches.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from saddler_git.search.default.arrays import Array, logit, normalized
from saddler_git.search.default.flaws import Outcome
from saddler_git.search.default.priors import HAZARDS, PASS_RATES, Priors

FIX, BREAK = 0, 1
_PASS_RATE, _HAZARD = np.array([(rate, hazard) for rate in PASS_RATES for hazard in HAZARDS]).T
"""The grid over which a case's own rate and its flaw's hazard are summed out."""
_CLEARS = np.array([1, 0, 0, 0.7, 1])
"""How far each `Outcome` speaks for a flaw being gone."""


@dataclass(frozen=True)
class Evidence:
    """The first three have a row for each rollout that bears on a flaw."""

    flaw: Array
    patches: Array
    """1 for each patch that the tree held."""
    outcome: Array
    """The weight of each `Outcome`."""
    relations: Array
    novelty: Array
    gets_names: Array
    """These three are as `Flaws` gives them."""
    pattern_shares: Array
    """For each patch: the share of all flaws that have its pattern."""
    parents: Array
    """For each patch: 1 for the patches that it was written on."""
    broad: Array
    """1 for each patch that its author expects to help cases of every kind."""
    failing: float
    """The share of cases that failed at first."""
    cases: int


class Rates(NamedTuple):
    """How often something happens while a flaw is not active, and how much more while it is."""

    floor: Array
    rise: Array


class FlawLikelihood:
    """`expected` is true for the patches that may well have fixed each flaw."""

    def __init__(self, data: Evidence, priors: Priors, expected: Array) -> None:
        self._data, self._priors = data, priors
        self._rows, self._patches = np.nonzero(data.patches)
        held = self._with_each_patch(np.ones(len(self._rows)))
        showed = np.bincount(data.flaw, data.outcome @ (1 - _CLEARS), len(held))[:, None]
        showed_without = showed - held @ (1 - _CLEARS) > 0.2
        self.fixers = expected & showed_without & (held @ _CLEARS > 2 / 3 * held.sum(2))
        """Those of them without which the flaw showed, and with which it seldom did. The usual
        explanation of a flaw has these fix it, and so for them `ratio` is that of not doing so."""
        share = np.clip(priors.flawed * data.failing, 0.02, 0.9)
        self.seed_prior = logit(share) + np.nan_to_num(data.novelty) * np.log(priors.novel)
        """The log-odds that the seed has each flaw."""
        inactive, active, events = _outcome_chances(priors)
        usual, counts = self._explanations(inactive, active)
        self.usual, usual_rates = _summed(usual + self._grid_prior(usual), events)
        """The log of the likelihood where no patch but the `fixers` switches the flaw."""
        self.met: Array = np.asarray(counts.any(3))
        """Some rollout of the flaw's case bears on the patch."""
        met = np.nonzero(self.met)
        changed = usual[met[:2]] + counts[met] @ (active - inactive)
        logs, met_rates = _summed(changed + self._grid, events)
        self.ratio = np.ones(counts.shape[:3])
        """How much likelier the rollouts are if this patch differs from the usual explanation."""
        self.ratio[met] = np.exp(np.clip(logs - self.usual[met[:2]], -30, 30))
        rates = np.repeat(usual_rates[..., None], counts.shape[2] + 1, 3)
        rates[:, :, :, :-1][:, self.met] = met_rates
        rates[:, FIX, :, :-1][:, self.fixers] = usual_rates[:, FIX, np.nonzero(self.fixers)[0]]
        self.fails = Rates(*rates[:2])
        """For each patch if it switches the flaw, and last in the usual explanation."""
        self.shows = Rates(*np.where(data.gets_names[:, None], rates[2:], rates[:2]))
        """The same for the sign of a flaw: its name where failures get one, else any failure."""

    def _explanations(self, inactive: Array, active: Array) -> tuple[Array, Array]:
        """The usual one's log-likelihood on the grid, and the outcomes that each patch would add
        to those in which the flaw is active, or take from them."""
        data, flaws = self._data, len(self.fixers)
        is_fixer = self.fixers[data.flaw[self._rows], self._patches]
        fixers = np.bincount(self._rows, is_fixer, len(data.flaw))
        total, unfixed = (
            np.array([np.bincount(data.flaw, each * mask, flaws) for each in data.outcome.T]).T
            for mask in (1, fixers == 0)
        )
        usual = np.array([total @ inactive + unfixed @ (active - inactive), total @ inactive])
        alone = fixers[self._rows] == is_fixer
        switches = (alone * np.where(is_fixer, 1.0, -1.0), fixers[self._rows] == 0)
        return usual, np.array([self._with_each_patch(each) for each in switches])

    def _with_each_patch(self, weights: Array) -> Array:
        """Flaws by patches by outcomes. There is a weight for each patch of each rollout."""
        data, shape = self._data, self._data.relations.shape
        cells = data.flaw[self._rows] * shape[1] + self._patches
        size = shape[0] * shape[1]
        sums = [np.bincount(cells, each[self._rows] * weights, size) for each in data.outcome.T]
        return np.stack(sums, 1).reshape(*shape, len(Outcome))

    def _grid_prior(self, usual: Array) -> Array:
        """Learn how common each rate of passing is, and how reliably flaws fail their cases."""
        logs = usual + np.array([self.seed_prior, np.zeros_like(self.seed_prior)])[..., None]
        joint = np.exp(logs - logs.max((0, 2), keepdims=True))
        guesses = [np.array([*each.values()]) for each in (PASS_RATES, HAZARDS)]
        grid, strength = np.outer(*guesses), self._priors.strength
        for _ in range(3):
            each = 1 / (joint @ grid.ravel()).sum(0)
            weights = (each @ joint).reshape(2, *grid.shape) * grid
            rates = normalized(weights.sum((0, 2)) + strength * guesses[0])
            grid = np.outer(rates, normalized(weights[FIX].sum(0) + strength * guesses[1]))
        self._grid = np.log(grid.ravel())
        return np.asarray(self._grid)


def _summed(logs: Array, events: Array) -> tuple[Array, Array]:
    """Sum out the grid. Returns the log of the sum, and each of the events' expected rates."""
    peak = logs.max(-1)
    sums = np.moveaxis(np.exp(logs - peak[..., None]) @ events, -1, 0)
    return peak + np.log(sums[0]), sums[1:] / sums[0]


def _outcome_chances(priors: Priors) -> tuple[Array, Array, Array]:
    """The log of each `Outcome`'s chance at each point of the grid, without the flaw and with it.

    The third array has, for each point, 1 and then the `Rates` of failing and of the flaw's name.
    """
    fails, right, stray = 1 - _PASS_RATE, 1 - priors.misnamed, priors.stray
    always = np.ones_like(fails)
    inactive = np.array([_PASS_RATE, fails, fails * stray, fails * (1 - stray), always])
    caused = np.array([0, 1, right, 1 - right, 1 - right])[:, None]
    rise = _HAZARD * (caused - inactive)
    rates = [
        each[kind] for kind in (Outcome.FAILED, Outcome.THIS_NAME) for each in (inactive, rise)
    ]
    return np.log(inactive), np.log(inactive + rise), np.array([always, *rates]).T
