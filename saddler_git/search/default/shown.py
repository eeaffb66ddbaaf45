"""Choose the rollouts that the optimizer is shown. All other cases are held out from its patch."""

from saddler_git.model.lab import Lab
from saddler_git.model.steps import Rollout
from saddler_git.search.default.estimates import Estimates
from saddler_git.search.default.targets import Target, Targets


class Shown:
    """For the patches of one step."""

    def __init__(self, lab: Lab, estimates: Estimates, targets: Targets) -> None:
        self._lab, self._estimates, self._targets = lab, estimates, targets
        self._seen, self._times = estimates.seen, targets.times_shown.copy()

    def rollouts(self, target: Target) -> tuple[Rollout, ...]:
        cases = self._failing_cases(target)
        self._times.update(cases)
        return (*(self._failure(case, target.pattern) for case in cases), *self._success(cases))

    def _failing_cases(self, target: Target) -> list[str]:
        """At most half of a pattern's cases, so that the others can show whether it is fixed."""
        targets, times = self._targets, self._times
        cases = targets.showable(target.flaws)
        if target.pattern:
            # The same half serves every attempt. Within it, another attempt sees other failures.
            cases.sort(key=lambda case: not times[case])
            half = cases[: (len(target.flaws) + 1) // 2]
            cases = sorted(half, key=lambda case: times[case])[: targets.size]
        if not (target.pattern and self._estimates.model.flaws.by_name):
            # The name may be wrong, so other failures help to find the commonest cause. Three
            # quarters of all failing cases stay held out.
            others = targets.showable(c for c in targets.failing if c not in target.flaws)
            others.sort(key=lambda case: (not times[case], times[case]))
            cases += others[: max(min(targets.size, len(targets.failing) // 4) - len(cases), 0)]
        return cases

    def _success(self, cases: list[str]) -> list[Rollout]:
        """A pass of a case that is shown anyway, or else of a similar one.

        That one is no longer held out, so it is a case that was shown before or has never failed.
        """
        seen, rollouts = self._seen, self._targets.rollouts
        if all(seen.failed(r) for case in cases for r in rollouts[case]):
            spare = (
                case
                for case, each in rollouts.items()
                if each
                and not any(map(seen.failed, each if self._times[case] else seen.rollouts[case]))
            )
            similar = self._lab.most_alike(cases, self._targets.showable(spare))
            cases = [similar] if similar else []
        passes = (r for case in cases for r in rollouts[case] if not seen.failed(r))
        return sorted(passes, key=self._distance)[:1]

    def _failure(self, case: str, pattern: str | None) -> Rollout:
        """The latest one that is not under another name, from the tree most like the parent."""
        names = self._seen.names
        failures = filter(self._seen.failed, reversed(self._targets.rollouts[case]))
        return min(
            failures,
            key=lambda r: (
                bool(pattern) and pattern not in names.get(r.key, [pattern]),
                self._distance(r),
            ),
        )

    def _distance(self, rollout: Rollout) -> int:
        return len(self._seen.trees[rollout.tree] ^ self._seen.head)
