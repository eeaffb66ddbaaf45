"""Rank what is still failing by what a patch for it is expected to gain."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from saddler_git.model.facts import PatternState, Rated
from saddler_git.model.lab import Lab
from saddler_git.model.steps import Rollout
from saddler_git.search.default.arrays import distance, without_one
from saddler_git.search.default.estimates import Estimates
from saddler_git.search.default.flaw_likelihood import BREAK, FIX
from saddler_git.search.default.narrow_effects import REAL
from saddler_git.search.default.observations import Selection

_FAILING = {True: 0.2, False: 0.5}
"""How often a case must be expected to fail to be shown, by whether its last rollout failed."""
_FAINT = 0.05
"""A flaw that costs its case less than this no longer counts in its pattern."""
_MOST_TIMES_SHOWN = 12
_LOOKS = 12
"""A look costs one rollout, but also tests earlier patches. So it counts as this much cheaper."""
_STALE = 0.08
"""A failure is run again before it is shown if the working parent has since gained this much."""


class Target(NamedTuple):
    pattern: str | None
    """None for a group of failures that belong to no pattern."""
    flaws: dict[str, int]
    """By case, the most promising first."""
    priority: float
    """The mean score that a patch for it is expected to gain."""


class Targets:
    """For the working parent with the patches that are likely to join it."""

    def __init__(self, lab: Lab, estimates: Estimates) -> None:
        self._estimates, self._seen = estimates, estimates.seen
        seen, narrow = self._seen, estimates.model.narrow
        self.size = round(estimates.priors.shown)
        self.times_shown = Counter(case for _, cases in seen.attempts for case in cases)
        self._unshowable = seen.doubted.union(
            *(each.cases for each in seen.given_up if not each.pattern),
            (case for case, times in self.times_shown.items() if times >= _MOST_TIMES_SHOWN),
            # With no dev split, the check would otherwise be left with no unseen case.
            () if lab.dev or len(lab.train) < 8 else lab.train[3::4],
        )
        self.rollouts = self._current_rollouts()
        self._likely = estimates.model.matrix([estimates.likely])
        floor, rise = narrow.predict(self._likely, narrow.likelihood.fails)
        self._gains = rise[:, 0].round(6)
        """By flaw: what its case would gain if it were fixed."""
        self._active = narrow.active(self._likely)[:, 0].round(6)
        self.failing: dict[str, int] = {}
        """The train cases that fail, each with its most promising flaw."""
        fails = (floor + rise).round(6)[:, 0]
        for flaw in self._best_first(np.flatnonzero(fails > _FAILING[True]).tolist()):
            case = estimates.model.flaws.case[flaw]
            failed = list(map(seen.failed, self._most_relevant(case)))
            if any(failed) and fails[flaw] > _FAILING[failed[-1]]:
                self.failing.setdefault(case, flaw)
        self.ranked = sorted(self._targets(), key=lambda target: -round(target.priority, 9))

    def showable(self, cases: Iterable[str]) -> list[str]:
        return [case for case in cases if case not in self._unshowable]

    def doubtful(self, target: Target, price: float) -> list[str]:
        """Cases to run again before a patch that costs `price` rollouts is bought for them."""
        narrow, cases = self._estimates.model.narrow, list(target.flaws)[: self.size]
        flaws = np.array([target.flaws[case] for case in cases])
        shows, active = narrow.likelihood.shows, self._active[flaws]
        overall = np.add(*narrow.predict(self._likely, shows, flaws))[:, 0]
        if_so = np.add(*shows)[FIX, flaws, -1]
        telling = distance(if_so, without_one(overall, active, if_so)).round(6)
        # The patch is wasted if none of the flaws is there, and they tend to go together.
        saved = price * (1 - active.max()) * telling.max() * _LOOKS
        if stale := list(filter(self._is_stale, cases)):
            return stale
        return [cases[telling.argmax()]] if saved > 1 else []

    def ratings(self) -> Iterator[Rated]:
        """Of the patterns whose state or priority has changed."""
        seen, fixes = self._seen, self._estimates.model.narrow.fixes
        priorities = {target.pattern: round(100 * target.priority, 1) for target in self.ranked}
        fixed = {seen.changes[number].pattern for number in seen.head if fixes[number] > 0.5}
        for name, pattern in seen.history.patterns.items():
            state: PatternState = "fixed" if name in fixed else "parked"
            rating = Rated(name, "open" if name in priorities else state, priorities.get(name, 0.0))
            if (rating.state, rating.priority) != (pattern.state, pattern.priority):
                yield rating

    def _most_relevant(self, case: str) -> list[Rollout]:
        """Its rollouts with all likely patches, or else with the working parent's, or else all."""
        rollouts, trees = self.rollouts.get(case, []), self._seen.trees
        for patches in (self._estimates.likely, self._seen.head):
            if with_all := [r for r in rollouts if trees[r.tree] >= patches]:
                return with_all
        return rollouts

    def _is_stale(self, case: str) -> bool:
        """It has not run since the working parent gained much."""
        seen, effect = self._seen, self._estimates.effect
        held = (seen.trees[r.tree] & seen.head for r in reversed(self.rollouts[case]))
        return all(effect(seen.head, each).mean > _STALE for each in held)

    def _current_rollouts(self) -> dict[str, list[Rollout]]:
        """By train case, those that say how it does on the working parent.

        A patch that is not likely to join it, or that may have broken the case, spoils a rollout.
        """
        seen, estimates = self._seen, self._estimates
        allowed: dict[str, Selection] = defaultdict(lambda: estimates.likely)
        suspected = estimates.model.narrow.switched[BREAK].round(6) > 0.3
        for flaw, number in np.argwhere(suspected).tolist():
            if number not in seen.head:
                allowed[estimates.model.flaws.case[flaw]] -= {number}
        return {
            case: [r for r in each if r.score is not None and seen.trees[r.tree] <= allowed[case]]
            for case, each in seen.rollouts.items()
            if case in seen.train
        }

    def _targets(self) -> Iterator[Target]:
        seen, estimates, gains = self._seen, self._estimates, self._gains
        flaws, priors, narrow = estimates.model.flaws, estimates.priors, estimates.model.narrow
        worth = float(narrow.shares[REAL, FIX].sum()) / len(flaws.cases)
        # A fix also reaches cases whose flaw has no name.
        unnamed, spread = float(gains[~flaws.named].sum()), narrow.spread
        attempts = Counter(pattern for pattern, _ in seen.attempts)
        given_up, named = {each.pattern for each in seen.given_up}, set[str]()
        for name, every in flaws.of_pattern.items():
            own = {flaws.case[f]: f for f in self._best_first(every) if self._counts(f, name)}
            named.update(own)
            own = {case: flaw for case, flaw in own.items() if case not in seen.doubted}
            if name not in given_up and self.showable(own):
                each = list(own.values())
                gain = gains[each].sum() - (1 - priors.picked) * gains[each[0]]
                reach = spread + flaws.share(len(each), priors.picked)
                gain += self._active[each].max() * unnamed * reach
                yield Target(name, own, float(gain) * worth * self._hope(attempts[name]))
        others = self.showable(case for case in self.failing if case not in named)
        hopes = {c: gains[self.failing[c]] * self._hope(self.times_shown[c]) for c in others}
        others.sort(key=lambda case: -hopes[case])
        for start in range(0, len(others), self.size):
            group = {case: self.failing[case] for case in others[start : start + self.size]}
            # The optimizer patches the commonest cause that it sees in the group.
            reach = priors.picked + unnamed * spread * self.size
            yield Target(None, group, float(hopes[others[start]]) * reach * worth)

    def _counts(self, flaw: int, pattern: str) -> bool:
        """Its case still fails from it, and has a failure of that name to show."""
        case, names = self._estimates.model.flaws.case[flaw], self._seen.names
        if case not in self.failing or self._gains[flaw] < _FAINT:
            return False
        return any(pattern in names.get(r.key, ()) for r in self.rollouts[case])

    def _best_first(self, flaws: list[int]) -> list[int]:
        return sorted(flaws, key=lambda flaw: -self._gains[flaw])

    def _hope(self, attempts: int) -> float:
        """The chance of a fix after so many attempts, as a share of that of the first."""
        return 1 / (1 + attempts / self._estimates.priors.attempts)
