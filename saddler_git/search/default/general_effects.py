"""A logistic regression of all scores on the patches that each rollout's tree held.

Each case has a level, which is its log-odds of a pass on the seed. Each patch has a general effect,
which it adds to every level. It has a separate effect on the cases that its author was shown, which
says nothing about other cases.
"""

from dataclasses import dataclass

import numpy as np

from saddler_git.search.default.arrays import Array, normalized, sigmoid
from saddler_git.search.default.priors import Priors

_LEVELS = np.linspace(-7.5, 7.5, 11)
"""From cases that never pass to cases that always do. How common each level is, is learnt."""
_SCALES = np.array([0.08, 0.5, 1, 2])
"""Multiples of `Priors.shift`, between which the run chooses. The first stands for none."""
_LARGE = 2.5
"""The usual size of an outlier, and of an effect on the cases shown: most of a pass."""
_SHARED, _BROAD = 0.3, 3.0
"""Multiples of a patch's variance: that of the mean of all, and what being called broad adds."""
_NEUTRAL = 0.45
"""The share of failing cases at which a patch is as likely to hurt as to help."""
_MOST_STEPS, _SETTLED = 8, 0.3
"""Newton's method ends once no general effect moves by more than so many log-odds."""


@dataclass(frozen=True)
class Rollouts:
    """The first three have a row for each rollout, sorted by case."""

    case: Array
    patches: Array
    """1 for each patch that the tree held."""
    score: Array
    shown: Array
    """Cases by patches: true where the patch's author saw the case."""
    broad: Array
    """1 for each patch that its author expects to help cases of every kind."""
    noise: float
    """As the function `noise` gives it."""
    failing: float
    """The share of cases that failed at first."""


class GeneralEffects:
    """Laplace's approximation of the posterior, with the cases' levels summed out."""

    def __init__(self, data: Rollouts, priors: Priors) -> None:
        self._data, self._priors = data, priors
        cases, self._size = data.shown.shape
        self.counts = np.bincount(data.case, minlength=cases)
        self._ran = np.flatnonzero(self.counts)
        self._starts = (self.counts.cumsum() - self.counts)[self._ran]
        self._scale_prior = np.log(
            np.r_[priors.none_general, (1 - priors.none_general) * np.array([0.4, 0.4, 0.2])]
        )
        self._outlier = np.full(self._size, priors.outliers)
        self._effects = np.zeros(2 * self._size)
        seen = data.shown[data.case]
        x = np.hstack([data.patches * (1 - seen), data.patches * seen])
        weight = 1 / (data.noise + self.counts / priors.most_per_case)[data.case]
        self._level_prior = np.full(len(_LEVELS), 1 / len(_LEVELS))
        for done in range(_MOST_STEPS):
            before = self.shift.copy()
            self._fit_effects(x, self._fit_levels(x @ self._effects, weight), weight)
            if done and np.abs(self.shift - before).max(initial=0).round(6) < _SETTLED:
                break
        self._fit_levels(x @ self._effects, weight)

    @property
    def shift(self) -> Array:
        """Each patch's general effect, in log-odds."""
        return self._effects[: self._size]

    def case_slopes(self, patches: Array) -> Array:
        """For each case on a tree: the slope of its chance of a pass against the log-odds."""
        data, own = self._data, self._effects[self._size :]
        lift = np.where(data.shown, own, self.shift) @ patches
        chance = sigmoid(_LEVELS + lift[:, None])
        return np.asarray((self._levels * chance * (1 - chance)).sum(1))

    def slopes(self, patches: Array) -> Array:
        """For each patch: the mean score that one unit of its general effect adds to a tree."""
        without = self.shift @ patches - self.shift * patches
        shift = np.where(np.abs(self.shift) < 1e-4, 1e-4, self.shift)
        before = _LEVELS + without[:, None]
        gain = (sigmoid(before + shift[:, None]) - sigmoid(before)) @ self._level_prior
        return np.asarray(gain / shift)

    def _fit_levels(self, lift: Array, weight: Array) -> Array:
        """Returns each rollout's chance of a pass at each level."""
        log_odds = _LEVELS + lift[:, None]
        chance = sigmoid(log_odds)
        log = (self._data.score[:, None] - 1) * log_odds + np.log(chance)
        log = np.add.reduceat(log * weight[:, None], self._starts)
        likelihood = np.exp(log - log.max(1, keepdims=True))
        for _ in range(3):
            levels = normalized(likelihood * self._level_prior)
            self._level_prior = normalized(levels.sum(0) + self._priors.strength / 2 / len(_LEVELS))
        self._levels = np.tile(self._level_prior, (len(self.counts), 1))
        self._levels[self._ran] = levels
        return chance

    def _fit_effects(self, x: Array, chance: Array, weight: Array) -> None:
        levels = self._levels[self._data.case]
        residual = weight * (self._data.score - (levels * chance).sum(1))
        slope = weight * (levels * chance * (1 - chance)).sum(1)
        weighted = x * slope[:, None]
        # What a change of the case's own level could explain is no evidence for a patch.
        exposure, precision, surprise = (
            np.add.reduceat(each, self._starts) for each in (weighted, slope, residual)
        )
        absorbed = exposure / (precision + 1 / _LEVELS.var())[:, None]
        information = x.T @ weighted - exposure.T @ absorbed
        between_levels = surprise / (precision + 12 / (_LEVELS[1] - _LEVELS[0]) ** 2)
        pull = x.T @ residual - exposure.T @ between_levels + information @ self._effects
        self._effects += np.clip(self._posterior(information, pull) - self._effects, -1.5, 1.5)

    def _posterior(self, information: Array, pull: Array) -> Array:
        """The mean of the effects, averaged over the scales by how well each explains the run."""
        size, broad = self._size, self._data.broad
        # The effects on the cases shown are summed out first.
        across = information[:size, size:]
        own = np.linalg.inv(information[size:, size:] + np.eye(size) / _LARGE**2)
        own_pull = pull[size:]
        information = information[:size, :size] - across @ own @ across.T
        pull = pull[:size] - across @ own @ own_pull
        # Patches share an unknown mean, and so do those that are said to be broad.
        shape = np.diag(1 + _BROAD * broad) + _SHARED * (1 + np.outer(broad, broad))
        large, sizes = self._outlier**2 * _LARGE**2, self._priors.shift * _SCALES
        prior = sizes[:, None, None] ** 2 * shape + np.diag(large)
        usual = sizes * self._priors.headroom * (self._data.failing - _NEUTRAL)
        pulls = pull - usual[:, None] * information.sum(0)
        spread = np.eye(size) + prior @ information
        covariances = np.linalg.solve(spread, prior)
        moves = (covariances @ pulls[..., None])[..., 0]
        means = usual[:, None] + moves
        fit = (moves * pulls).sum(1) + usual * (pull + pulls).sum(1)
        log = self._scale_prior + (fit - np.linalg.slogdet(spread)[1]) / 2
        chance = normalized(np.exp(log - log.max()))
        mean, strays = chance @ means, means - chance @ means
        self.covariance = covariances.T @ chance + (chance * strays.T) @ strays
        self._find_outliers(mean - chance @ usual, np.diag(prior.T @ chance), large, chance[0])
        return np.concatenate([mean, own @ (own_pull - across.T @ mean)])

    def _find_outliers(self, mean: Array, prior: Array, large: Array, none: float) -> None:
        """Take the prior out of each patch's posterior, and weigh what is left under both sizes."""
        variance = np.diag(self.covariance)
        information = np.maximum(1 / variance - 1 / prior, 0)
        if_usual, if_outlier = (
            (mean / variance) ** 2 / (information + 1 / each) / 2 - np.log1p(information * each) / 2
            for each in (prior - large, _LARGE**2)
        )
        share = self._priors.outliers * (1 - none)
        self._outlier = sigmoid(if_outlier - if_usual + np.log(share + 1e-3))


def noise(case: Array, score: Array) -> float:
    """The variance of repeats, as a share of that of passes and failures with the same mean."""
    counts = np.bincount(case)[case]
    again = counts > 1
    strays = (score - np.bincount(case, score)[case] / counts)[again] ** 2
    seen = (strays * counts[again] / (counts[again] - 1)).sum() + 1
    return float(seen / (seen + (score * (1 - score))[again].sum()))
