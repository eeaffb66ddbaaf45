"""The bandit's arms: groups of failures, by pattern, category or case."""

from collections.abc import Sequence
from typing import Protocol

from saddler_git.model.candidates import Candidate
from saddler_git.model.comparison import Comparison
from saddler_git.model.facts import Attacked, Drawn, PatternState, Rated, Sighted
from saddler_git.model.history import History
from saddler_git.model.lab import Lab
from saddler_git.model.steps import Rollout
from saddler_git.search.cursor import Cursor
from saddler_git.search.patterns import identify
from saddler_git.search.policies.curricula import Iteration

UNTRIED = 1.0
"""The priority of an arm that was never rated."""


class Arms(Protocol):
    def __call__(self, lab: Lab, failures: Sequence[Rollout]) -> list[Sighted]: ...


def by_pattern(lab: Lab, failures: Sequence[Rollout]) -> list[Sighted]:
    return identify(lab, failures, lab.history.patterns)


def by_category(lab: Lab, failures: Sequence[Rollout]) -> list[Sighted]:
    return [Sighted(lab.categories.get(f.case, "no category"), f.case, f.key) for f in failures]


def by_case(lab: Lab, failures: Sequence[Rollout]) -> list[Sighted]:
    return [Sighted(failure.case, failure.case, failure.key) for failure in failures]


ARMS: dict[str, Arms] = {"pattern": by_pattern, "category": by_category, "case": by_case}


class ArmRegistry:
    """Files each failure under its arms. An arm is `fixed` while none of its cases fails."""

    def __init__(self, arms: Arms) -> None:
        self._arms = arms
        self._cursor = Cursor()
        self._failing: set[str] = set()
        self._arms_of: dict[str, set[str]] = {}

    def update(self, lab: Lab, iteration: Iteration) -> None:
        history, batch, kept = lab.history, iteration.batch, iteration.kept
        self._catch_up(history)
        sightings = self._arms(lab, failures(history, [*iteration.before, *iteration.after]))
        lab.record(*sightings, *_attempts(iteration, sightings))
        ran = {rollout.case for rollout in kept if rollout.score is not None}
        failing = (self._failing - ran) | {failure.case for failure in failures(history, kept)}
        touched = {name for case in batch.cases for name in self._arms_of.get(case, ())}
        for name in sorted(touched.union(batch.priorities, (s.pattern for s in sightings))):
            arm = history.patterns.get(name)
            cases = [s.case for s in sightings if s.pattern == name] + (arm.cases if arm else [])
            state: PatternState = "fixed" if failing.isdisjoint(cases) else "open"
            priority = batch.priorities.get(name, arm.priority if arm else UNTRIED)
            if not arm or (arm.state, arm.priority) != (state, priority):
                lab.record(Rated(name, state, priority))

    def _catch_up(self, history: History) -> None:
        for conclusion in self._cursor.new(history.conclusions):
            match conclusion:
                case Sighted(pattern=name, case=case):
                    self._arms_of.setdefault(case, set()).add(name)
                case Drawn(cases=cases, failed=failed, invalid=invalid):
                    self._failing -= set(cases).difference(invalid)
                    self._failing.update(failed)
                case Candidate(verdict="accepted", train=Comparison() as pairs):
                    self._failing -= {change.case for change in pairs.cases}
                    self._failing.update(still_failing(history, pairs))


def _attempts(iteration: Iteration, sightings: Sequence[Sighted]) -> list[Attacked]:
    """The optimizer saw every failure of the batch, so each of their arms has had an attempt."""
    shown = {rollout.key for rollout in iteration.before}
    cases: dict[str, set[str]] = {}
    for sighting in sightings:
        if sighting.rollout in shown and sighting.pattern != iteration.batch.pattern:
            cases.setdefault(sighting.pattern, set()).add(sighting.case)
    child = iteration.child.number if iteration.child else None
    return [Attacked(name, tuple(sorted(cases[name])), child) for name in cases]


def failures(history: History, rollouts: Sequence[Rollout]) -> list[Rollout]:
    return [r for r in rollouts if r.score is not None and r.score < history.started.pass_score]


def still_failing(history: History, pairs: Comparison) -> list[str]:
    """The cases with a failure on the child's side."""
    return [c.case for c in pairs.cases if min(c.after) < history.started.pass_score]
