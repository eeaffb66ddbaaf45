"""The default search. Each round takes the most urgent step, so any round can follow a resume."""

from contextlib import suppress

from saddler_git.config.search import SearchSettings
from saddler_git.model.errors import OutOfBudget
from saddler_git.model.facts import Attacked, Drawn
from saddler_git.model.findings import Combined, Proposed
from saddler_git.model.forecast import Forecast
from saddler_git.model.lab import Lab
from saddler_git.model.patches import PATCH_TYPES
from saddler_git.model.steps import TRY, Rollout, Trial
from saddler_git.model.tasks import Diagnose
from saddler_git.search.default.adoption import adopt_patches
from saddler_git.search.default.estimates import Estimates
from saddler_git.search.default.experiments import Experiments, Wanted
from saddler_git.search.default.naming import name_by_rule, name_failures
from saddler_git.search.default.observations import Observations
from saddler_git.search.default.plan import FEWEST_PAIRS, Plan, with_usual_patch_price
from saddler_git.search.default.priors import Priors
from saddler_git.search.default.targets import Targets
from saddler_git.search.default.verdicts import Verdicts
from saddler_git.search.default.wind_up import stop_reason, wind_up

_FEWEST = 4
"""Rollouts in a step. A smaller one is not worth its trees."""
_FIRST_LOOK = 1 / 7
"""The share of a patch's rollouts that is run before the next patch is bought."""


class DefaultSearch:
    """A search for one run: it keeps its place in that run's history."""

    def __init__(
        self, settings: SearchSettings, repetitions: int, priors: Priors | None = None
    ) -> None:
        self.parallel, self.repetitions = settings.parallel, repetitions
        self.priors = priors or Priors()
        self._seen: Observations | None = None

    def least(self, lab: Lab) -> int:
        return _FEWEST + max(_FEWEST, self.repetitions) + 2 * FEWEST_PAIRS

    def round(self, lab: Lab) -> str | None:
        history = lab.history
        if self._seen is None or self._seen.history is not history:
            self._seen = Observations(history, [*lab.train, *lab.dev])
        seen = self._seen
        seen.catch_up()
        if not seen.begun:
            # A round that an earlier release left open closes here, before anything else moves.
            lab.record(Combined(history.seed.tree, ()))
            return None
        if adopt_patches(lab, seen):
            return None
        return stop_reason(history) or _Round(self, lab, seen).run()


class _Round:
    def __init__(self, search: DefaultSearch, lab: Lab, seen: Observations) -> None:
        self._search, self._lab, self._seen, self._priors = search, lab, seen, search.priors
        self._estimates = Estimates(seen, search.priors)
        self._experiments = Experiments(lab, self._estimates)
        self._plan = _plan(seen, self._estimates)
        step = int(self._plan.rollouts / self._priors.steps / 2)
        self._step = self._filling(max(step, _FEWEST + 2, 2 * search.parallel))

    def run(self) -> str | None:
        with suppress(OutOfBudget):  # a step was dearer than planned, so the search ends early
            if self._survey() or (self._seen.rollouts and self._next_step()):
                return None
        if self._seen.changes and self._verdicts(last=True):
            return None
        # What was not needed before the check is left to the user, beyond one more step.
        pairs = (self._plan.left - max(self._plan.spare - self._step, 0)) // 2
        return wind_up(self._lab, self._estimates, self._plan, pairs, self._search.parallel)

    def _next_step(self) -> bool:
        """Buy or decide whatever matters most. False if nothing is left that is worth its price."""
        plan = self._plan
        if name_failures(self._lab, self._seen, plan.patches_left):
            return True
        if self._seen.changes and self._weigh_patches():
            return True
        if plan.patches_left and self._attack():
            return True
        # With nothing left to measure, what was meant for rollouts may still buy patches.
        return self._measure(self._step) or (plan.can_patch and self._attack())

    def _weigh_patches(self) -> bool:
        """Settle what can be settled quickly, since the next patch should build on it."""
        experiments, writing = self._experiments, self._plan.patches_left > 0
        if not self._plan.spare:
            return False
        # The last pass over train competes with no patch for its rollouts.
        risk = self._priors.risk if writing else self._priors.risk / 5
        return (
            self._run(experiments.confirm(), "confirm")
            or self._verdicts(last=False)
            or self._run(experiments.bisect(), "bisect")
            or self._run(experiments.screen(2 * self._step, risk), "screen")
            or (writing and self._measure(self._first_look()))
        )

    def _survey(self) -> bool:
        """Run train cases on the seed, to find failures. The first few also show the price."""
        train, spend, plan = self._lab.train, self._lab.history.spend, self._plan
        if not spend.rollouts:
            return self._draw(list(train[:_FEWEST]))
        seed = self._lab.history.seed.tree
        wanted = () if spend.iterations else train[: int(self._priors.survey * plan.rollouts)]
        unseen = [case for case in wanted if not self._seen.runs[seed, case]]
        return self._draw(unseen[: plan.spare])

    def _draw(self, cases: list[str]) -> bool:
        """Run train cases on the working parent, in search of something to fix."""
        head = self._lab.history.head
        if rollouts := self._buy([(head.tree, case) for case in cases], "survey"):
            failed = tuple(r.case for r in rollouts if self._seen.failed(r))
            invalid = tuple(r.case for r in rollouts if r.score is None)
            self._lab.record(Drawn(head.number, tuple(cases), failed, invalid=invalid))
        return bool(rollouts)

    def _first_look(self) -> int:
        """The rollouts still owed to the newest patches, so that a large effect is seen at once."""
        proposals = [change.proposal for change in self._seen.changes if change.proposal]
        since = max((proposal.since for proposal in proposals), default=0)
        newest = sum(proposal.since == since for proposal in proposals)
        owed = round(newest * self._plan.per_patch * _FIRST_LOOK * (1 - self._estimates.narrow))
        owed -= sum(rollout.stage != TRY for rollout in self._lab.history.rollouts[since:])
        return self._filling(max(owed, _FEWEST)) if owed > 0 else 0

    def _measure(self, count: int) -> bool:
        count = min(count, self._plan.spare)
        return bool(self._seen.changes) and self._run(self._experiments.measure(count), "measure")

    def _attack(self) -> bool:
        lab, plan, head = self._lab, self._plan, self._lab.history.head
        targets = Targets(lab, self._estimates)
        if not targets.ranked:
            unmet = [case for case in lab.train if not self._seen.runs[head.tree, case]]
            return self._draw(unmet[: min(self._step, plan.spare)])
        count = 1  # the first patch goes alone: it shows the price, and may change all that fails
        if self._seen.changes:
            at_once = max(round(plan.patches / self._priors.steps), self._search.parallel)
            count = max(min(at_once, plan.patches_left), 1)
        chosen = [targets.failures(target) for target in targets.ranked[:count]]
        stale, cases = targets.stale(), {failure.case for each in chosen for failure in each}
        if cases.intersection(stale) and plan.spare > self._step:
            return self._draw(sorted(stale, key=lambda case: case not in cases)[: self._step])
        # Steering regresses twice as often, but a fault in a prompt needs it: it is offered last.
        types = tuple(sorted(lab.patch_types, key=lambda kind: PATCH_TYPES[kind][0] == "steering"))
        tasks = [
            Diagnose(head, (*failures, *targets.success(failures)), types, target.pattern)
            for target, failures in zip(targets.ranked, chosen, strict=False)
        ]
        try:
            patches = lab.patch(tasks)
        except OutOfBudget:
            return False
        lab.record(*targets.ratings())
        for task, patch in zip(tasks, patches, strict=True):
            shown = tuple(dict.fromkeys(rollout.case for rollout in task.evidence))
            if patch:
                since, pattern = len(lab.history.rollouts), patch.pattern or task.pattern
                lab.record(Proposed(patch, head.number, pattern, shown, since=since))
                if pattern != task.pattern:  # so that the one passed over is not offered at once
                    lab.record(Attacked(task.pattern, (), None))
            else:
                lab.record(Attacked(task.pattern, shown, None))
        return True

    def _verdicts(self, last: bool) -> bool:
        return Verdicts(self._lab, self._estimates, self._search.repetitions, last).commit()

    def _run(self, wanted: Wanted, stage: str) -> bool:
        """Workers that a small step would leave idle measure general effects meanwhile."""
        if wanted and (idle := self._filling(len(wanted)) - len(wanted)):
            wanted = wanted + self._experiments.measure(idle)
        return bool(self._buy(wanted[: self._plan.spare], stage))

    def _buy(self, wanted: Wanted, stage: str) -> list[Rollout]:
        lab = self._lab
        rollouts = lab.run([Trial(tree, case, lab.fresh()) for tree, case in wanted], stage)
        if self._seen.names_are_free:
            name_by_rule(lab, self._seen, rollouts)
        return rollouts

    def _filling(self, rollouts: int) -> int:
        """The next number that keeps every worker busy to the end."""
        return rollouts + -rollouts % self._search.parallel


def _plan(seen: Observations, estimates: Estimates) -> Plan:
    history, forecast = seen.history, Forecast.of(seen.history)
    spend, start = history.spend, history.wound_up_at
    unchecked = (seen.changes[n].proposal for n in seen.head - seen.selection(history.best))
    return Plan(
        forecast if spend.iterations else with_usual_patch_price(forecast),
        estimates.priors,
        patches_done=spend.iterations - start.iterations,
        rollouts_done=spend.rollouts - start.rollouts,
        unproven=sum(bool(each and each.since < start.rollouts) for each in unchecked),
        narrow=estimates.narrow,
    )
