"""Choose rollouts that measure general effects: one case on two random sets of the patches.

The sets are as unlike as they can be, given that each holds a patch about as often as it is likely
to help. Every such pair thus bears on most patches. The cases are those whose outcome is
least certain.
"""

from itertools import accumulate, compress
from random import Random

import numpy as np

from saddler_git.search.default.estimates import Estimates
from saddler_git.search.default.steps import Wanted
from saddler_git.search.default.trees import Trees

_CASES_A_TREE, _MOST_SPLITS = 3, 4
"""A new tree must be checked out and set up, so a step makes few, and uses each for long."""


class GeneralExperiments:
    """`live` are the patches that are in question."""

    def __init__(self, estimates: Estimates, trees: Trees, live: list[int]) -> None:
        self._estimates, self._trees, self._live = estimates, trees, live
        general, usual_tree = estimates.model.general, estimates.head.copy()
        usual_tree[live] = estimates.helps[live]
        fresh = 1 / (1 + general.counts / estimates.priors.most_per_case) ** 2
        slope = general.case_slopes(usual_tree)
        # The cube favours the uncertain cases, and still looks for more of them.
        self._weights = slope**3 * fresh
        information = np.average(slope * fresh / 4 / estimates.model.noise, weights=self._weights)
        removed = information * np.diag(general.covariance) * estimates.general_variance
        at_stake = (estimates.upside - estimates.net.clip(0)).clip(0)
        self.value = round(float((at_stake * removed / estimates.open_variance)[live].sum()), 14)
        """Of one rollout: what is at stake in each verdict, times the share of doubt it removes."""

    def draw(self, count: int, rng: Random) -> list[Wanted]:
        estimates, seen = self._estimates, self._estimates.seen
        sure = estimates.priors.doubt**2
        free = [n for n in self._live if sure < estimates.helps[n] < 1 - sure]
        always, chances = estimates.likely.difference(free), estimates.helps[free].clip(0.15, 0.85)
        cumulative = list(accumulate((self._weights / self._weights.max()).round(6).tolist()))
        splits = min(max(count // 2 // _CASES_A_TREE, 1), _MOST_SPLITS)
        wanted = []
        for split in range(splits if free else 0):
            draws = np.array([rng.random() for _ in free])
            halves = (compress(free, each < chances) for each in (draws, 1 - draws))
            trees = [self._trees.holding(always.union(half))[0] for half in halves]
            pairs = ((count + 1) // 2 + split) // splits
            for case in rng.choices(estimates.model.flaws.cases, cum_weights=cumulative, k=pairs):
                wanted += [Wanted(tree, case, "measure") for tree in rng.sample(trees, 2)]
        if seen.deterministic:  # such an agent is run once on each tree and case
            wanted = [w for w in dict.fromkeys(wanted) if not seen.runs[w.tree, w.case]]
        return wanted[:count]
