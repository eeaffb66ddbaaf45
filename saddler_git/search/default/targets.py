"""Rank what is still failing, and choose the rollouts that the optimizer is shown."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from saddler_git.model.facts import PatternState, Rated
from saddler_git.model.lab import Lab
from saddler_git.model.steps import Rollout
from saddler_git.search.default.estimates import Estimates

_FAILING = 0.2
"""A case counts as failing until it has passed three times since its last failure."""
_MOST_TIMES_SHOWN = 12
_STALE = 0.1
"""A failure is run again before it is shown if the working parent has since gained this much."""


class Target(NamedTuple):
    pattern: str | None
    """None for a group of failures that belong to no pattern."""
    cases: list[str]
    priority: float
    """The mean score that a patch for it is expected to gain."""


class Targets:
    def __init__(self, lab: Lab, estimates: Estimates) -> None:
        self._lab, self._estimates, self._seen = lab, estimates, estimates.seen
        seen = self._seen
        self._size = round(estimates.priors.shown)
        self._shown = Counter(case for _, cases in seen.attempts for case in cases)
        # With no dev split, the check would otherwise be left with no unseen case.
        self._never_shown = set() if lab.dev or len(lab.train) < 8 else set(lab.train[3::4])
        self._hopeless = seen.doubted.union(
            *(each.cases for each in seen.given_up if not each.pattern)
        )
        self._hopeless |= {
            case for case, times in self._shown.items() if times >= _MOST_TIMES_SHOWN
        }
        self._rollouts = self._current_rollouts()
        shares = {case: self._share(case, None) for case in self._rollouts}
        self._failing = {case: share for case, share in shares.items() if share > _FAILING}
        self.ranked = sorted(self._targets(), key=lambda target: -round(target.priority, 9))

    def failures(self, target: Target) -> list[Rollout]:
        """At most half of a pattern's cases, so that the others can show whether it is fixed."""
        cases = self._showable(target.cases)
        if target.pattern:
            # The same half serves every attempt. Within it, another attempt sees other failures.
            cases.sort(key=lambda case: not self._shown[case])
            half = cases[: (len(target.cases) + 1) // 2]
            cases = sorted(half, key=lambda case: self._shown[case])[: self._size]
        if not (target.pattern and self._estimates.patterns.by_name):
            # The name may be wrong, so other failures help to find the commonest cause.
            others = [c for c in self._showable(list(self._failing)) if c not in target.cases]
            others.sort(key=lambda c: (not self._shown[c], self._shown[c], -self._failing[c]))
            cases += others[: max(min(self._size, len(self._failing) // 2) - len(cases), 0)]
        self._shown.update(cases)
        return [self._failure(case, target.pattern) for case in cases]

    def success(self, failures: list[Rollout]) -> list[Rollout]:
        """A pass of a case that is shown anyway, or else of a similar one.

        That one is no longer held out, so it is a case that was shown before or has never failed.
        """
        seen, cases = self._seen, [failure.case for failure in failures]
        if all(seen.failed(r) for case in cases for r in self._rollouts[case]):
            spare = [
                case
                for case, each in self._rollouts.items()
                if each
                and not any(map(seen.failed, each if self._shown[case] else seen.rollouts[case]))
            ]
            similar = self._lab.most_alike(cases, self._showable(spare))
            cases = [similar] if similar else []
        passes = (r for case in cases for r in self._rollouts[case] if not seen.failed(r))
        return sorted(passes, key=self._distance)[:1]

    def stale(self) -> list[str]:
        """Cases that have not run since the working parent gained much, the failing ones first."""
        seen = self._seen
        held = {seen.trees[r.tree] & seen.head for each in self._rollouts.values() for r in each}
        gains = {each: self._estimates.effect(seen.head, each).mean for each in held}
        cases = (
            case
            for case, each in self._rollouts.items()
            if all(gains[seen.trees[r.tree] & seen.head] > _STALE for r in each)
            and not seen.runs[seen.history.head.tree, case]
        )
        return sorted(cases, key=lambda case: case not in self._failing)

    def ratings(self) -> Iterator[Rated]:
        """Of the patterns whose state or priority has changed."""
        seen, estimates = self._seen, self._estimates
        priorities = {target.pattern: round(100 * target.priority, 1) for target in self.ranked}
        fixed = {seen.changes[number].pattern for number in seen.head if estimates.fixes(number)}
        for name, pattern in seen.history.patterns.items():
            state: PatternState = "fixed" if name in fixed else "parked"
            rating = Rated(name, "open" if name in priorities else state, priorities.get(name, 0.0))
            if (rating.state, rating.priority) != (pattern.state, pattern.priority):
                yield rating

    def _current_rollouts(self) -> dict[str, list[Rollout]]:
        """By train case, less those with a patch that is gone, or without one that fixed it."""
        seen, estimates = self._seen, self._estimates
        live, fixed_by = seen.head | seen.undecided, defaultdict(set)
        for number in filter(estimates.fixes, estimates.likely):
            for case in estimates.patterns.fixes[number].rollouts:
                fixed_by[case].add(number)
        return {
            case: [
                r
                for r in each
                if r.score is not None and fixed_by[case] <= seen.trees[r.tree] <= live
            ]
            for case, each in seen.rollouts.items()
            if each[0].split == "train"
        }

    def _targets(self) -> Iterator[Target]:
        seen, estimates = self._seen, self._estimates
        patterns, fixes = estimates.patterns, estimates.priors.fixes
        attempts = Counter(pattern for pattern, _ in seen.attempts)
        given_up = {each.pattern for each in seen.given_up}
        named = set()
        for name, members in patterns.cases.items():
            members = [case for case in members if self._has_shown(case, name)]
            named.update(members)
            weights = {
                case: self._share(case, name)
                * (1 - patterns.is_fixed(name, case, estimates.likely))
                for case in members
                if case not in seen.doubted
            }
            cases = sorted(
                (c for c in weights if weights[c] > _FAILING / 2),
                key=lambda c: -round(weights[c], 9),
            )
            if name not in given_up and self._showable(cases):
                worth = patterns.worth(len(cases)) * sum(weights[c] for c in cases) / len(cases)
                yield Target(name, cases, worth * 2 * fixes / (2 + attempts[name]))
        others = self._showable([case for case in self._failing if case not in named])
        chances = {case: self._failing[case] * fixes / (2 + self._shown[case]) for case in others}
        others.sort(key=lambda case: -chances[case])
        # Failures that no session has named yet may well share a cause. Vague ones seldom do.
        size = 1 if seen.names_are_free else self._size
        for start in range(0, len(others), self._size):
            group = others[start : start + self._size]
            yield Target(
                None, group, patterns.worth(size) * sum(chances[c] for c in group) / self._size
            )

    def _showable(self, cases: list[str]) -> list[str]:
        return [c for c in cases if c not in self._hopeless and c not in self._never_shown]

    def _has_shown(self, case: str, pattern: str) -> bool:
        names = self._seen.names
        return any(pattern in names.get(r.key, ()) for r in self._rollouts.get(case, ()))

    def _share(self, case: str, pattern: str | None) -> float:
        """How often the case fails, or shows the pattern. Each rollout halves the earlier ones."""
        share = None
        for rollout in self._rollouts[case]:
            names = self._seen.names.get(rollout.key)
            shows = float(self._seen.failed(rollout))
            if pattern and names and pattern not in names:
                shows *= self._estimates.priors.misnamed
            share = shows if share is None else (share + shows) / 2
        return share or 0.0

    def _failure(self, case: str, pattern: str | None) -> Rollout:
        """The latest one that is not under another name, from the tree most like the parent."""
        names = self._seen.names
        failures = filter(self._seen.failed, reversed(self._rollouts[case]))
        return min(
            failures,
            key=lambda r: (
                bool(pattern) and pattern not in names.get(r.key, [pattern]),
                self._distance(r),
            ),
        )

    def _distance(self, rollout: Rollout) -> int:
        return len(self._seen.trees[rollout.tree] ^ self._seen.head)
