"""The default search. Each round takes the most urgent step, so any round can follow a resume."""

from contextlib import suppress
from functools import cached_property
from itertools import islice
from statistics import mode

from saddler_git.config.search import SearchSettings
from saddler_git.model.errors import OutOfBudget
from saddler_git.model.facts import Attacked, Drawn
from saddler_git.model.findings import Combined, Proposed
from saddler_git.model.forecast import Forecast
from saddler_git.model.lab import Lab
from saddler_git.model.patches import PATCH_TYPES
from saddler_git.model.steps import Rollout, Trial
from saddler_git.model.tasks import Diagnose
from saddler_git.search.default.adoption import adopt_patches
from saddler_git.search.default.estimates import Estimates
from saddler_git.search.default.experiments import Experiments
from saddler_git.search.default.model import Model
from saddler_git.search.default.naming import name_by_rule, name_failures
from saddler_git.search.default.observations import Observations
from saddler_git.search.default.plan import FEWEST_PAIRS, Plan, with_usual_patch_price
from saddler_git.search.default.priors import Priors
from saddler_git.search.default.shown import Shown
from saddler_git.search.default.steps import FEWEST, StepSize, Wanted
from saddler_git.search.default.targets import Targets
from saddler_git.search.default.trees import Trees
from saddler_git.search.default.verdicts import Verdicts
from saddler_git.search.default.wind_up import stop_reason, wind_up

_FAILURES_A_PATCH = 4
"""The survey ends once it has found so many failures for each patch that is planned."""
_LEFT_OVER = 0.1
"""Money that buys no patch goes into rollouts that gain at least this share as much."""
_NEGLIGIBLE = 2e-6
"""A gain in mean score that is not worth a rollout, however large the budget."""


class DefaultSearch:
    """A search for one run: it keeps its place in that run's history."""

    def __init__(
        self, settings: SearchSettings, repetitions: int, priors: Priors | None = None
    ) -> None:
        self.parallel, self.repetitions = settings.parallel, repetitions
        self.priors = priors or Priors()
        self._seen: Observations | None = None

    def least(self, lab: Lab) -> int:
        return FEWEST + max(FEWEST, self.repetitions) + 2 * FEWEST_PAIRS

    def round(self, lab: Lab) -> str | None:
        history = lab.history
        if self._seen is None or self._seen.history is not history:
            self._seen = Observations(history, lab.train, lab.dev)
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
        self._trees = Trees(lab, seen)
        narrow = self._estimates.model.narrowness if seen.changes and seen.rollouts else 0.0
        self._plan = _plan(seen, self._priors, narrow)
        cells = (len(seen.rollouts) + len(lab.history.rollouts) // 8) * len(seen.changes)
        self._size = StepSize.of(self._plan, cells, search.parallel)

    def run(self) -> str | None:
        with suppress(OutOfBudget):  # a step was dearer than planned, so the search ends early
            if self._survey() or (self._seen.rollouts and self._next_step()):
                return None
        estimates = self._estimates if self._seen.rollouts else None
        if estimates and self._seen.changes and self._verdicts(last=True):
            return None
        # What was not needed before the check is left to the user, beyond one more step.
        pairs = (self._plan.left - max(self._plan.spare - self._size.most, 0)) // 2
        return wind_up(self._lab, estimates, self._plan, pairs, self._search.parallel)

    @cached_property
    def _estimates(self) -> Estimates:
        return Estimates(Model(self._seen, self._priors))

    @cached_property
    def _experiments(self) -> Experiments:
        return Experiments(self._lab, self._estimates, self._trees)

    def _next_step(self) -> bool:
        """Buy or decide whatever matters most. False if nothing is left that is worth its price."""
        plan, priors = self._plan, self._priors
        if name_failures(self._lab, self._seen, plan.patches_left):
            return True
        if self._seen.changes and (self._take_precautions() or self._verdicts(last=False)):
            return True
        targets = Targets(self._lab, self._estimates)
        # A rollout comes before a patch if it gains more than its price would gain as a patch.
        gain = targets.ranked[0].priority if targets.ranked else 0.0
        least = max(gain / (plan.price + plan.per_patch / 2) / priors.urgency, _NEGLIGIBLE)
        patience = plan.patience if plan.patches_left else None
        if (plan.patches_left or plan.has_room_for_another) and (
            self._experiment(least, patience) or self._attack(targets)
        ):
            return True
        least = max(least * _LEFT_OVER, _NEGLIGIBLE)
        return self._experiment(least) or (plan.can_patch and self._attack(targets))

    def _survey(self) -> bool:
        """Run train cases on the seed, to find failures. The first few also show the price."""
        train, spend, plan = self._lab.train, self._lab.history.spend, self._plan
        if not spend.rollouts:
            return self._draw(list(train[:FEWEST]))
        if spend.iterations:
            return False
        seen, seed, done = self._seen, self._lab.history.seed.tree, spend.rollouts
        failures = sum(seen.failed(each[0]) for each in seen.rollouts.values())
        if failures >= _FAILURES_A_PATCH * (plan.patches + 2):
            return False
        wanted = train[: int(self._priors.survey * plan.rollouts)]
        unseen = [case for case in wanted if not seen.runs[seed, case]]
        count = max(done // 2, 2 * FEWEST)
        return self._draw(unseen[: min(count + -count % self._search.parallel, plan.spare)])

    def _draw(self, cases: list[str]) -> bool:
        """Run train cases on the working parent, in search of something to fix."""
        head = self._lab.history.head
        if rollouts := self._buy([Wanted(head.tree, case, "survey") for case in cases]):
            failed = tuple(r.case for r in rollouts if self._seen.failed(r))
            invalid = tuple(r.case for r in rollouts if r.score is None)
            self._lab.record(Drawn(head.number, tuple(cases), failed, invalid=invalid))
        return bool(rollouts)

    def _take_precautions(self) -> bool:
        """The few rollouts that a patch gets whatever the model expects of them."""
        if self._plan.spare < self._size.most:
            return False
        wanted = self._experiments.first_looks() or self._experiments.before_accepting()
        return bool(self._buy(self._filled(wanted)))

    def _experiment(self, least: float, patience: float | None = None) -> bool:
        if not (self._seen.changes and self._plan.spare):
            return False
        wanted = self._experiments.best(self._size, least, patience)
        return bool(self._buy(wanted[: self._plan.spare]))

    def _attack(self, targets: Targets) -> bool:
        lab, plan, head = self._lab, self._plan, self._lab.history.head
        if not targets.ranked:
            unmet = [case for case in lab.train if not self._seen.runs[head.tree, case]]
            return self._draw(unmet[: min(self._size.most, plan.spare)])
        count = 1  # the first patch goes alone: it shows the price, and may change all that fails
        if self._seen.changes:
            at_once = max(round(plan.patches / self._priors.steps), self._search.parallel)
            count = max(min(at_once, plan.patches_left), 1)
        if plan.spare > self._size.most and self._look_again(targets, count):
            return True
        # Steering regresses twice as often, but a fault in a prompt needs it: it is offered last.
        types = tuple(sorted(lab.patch_types, key=lambda kind: PATCH_TYPES[kind][0] == "steering"))
        shown = Shown(lab, self._estimates, targets)
        tasks = [
            Diagnose(head, shown.rollouts(t), types, t.pattern) for t in targets.ranked[:count]
        ]
        try:
            patches = lab.patch(tasks)
        except OutOfBudget:
            return False
        lab.record(*targets.ratings())
        for task, patch in zip(tasks, patches, strict=True):
            cases = tuple(dict.fromkeys(rollout.case for rollout in task.evidence))
            if patch:
                since, pattern = len(lab.history.rollouts), patch.pattern or task.pattern
                lab.record(Proposed(patch, head.number, pattern, cases, since=since))
                if pattern != task.pattern:  # so that the one passed over is not offered at once
                    lab.record(Attacked(task.pattern, (), None))
            else:
                lab.record(Attacked(task.pattern, cases, None))
        return True

    def _look_again(self, targets: Targets, count: int) -> bool:
        """Run the failures that may be gone or mere luck, before a patch is bought for them."""
        doubtful = (targets.doubtful(each, self._plan.price) for each in targets.ranked[:count])
        if not (cases := dict.fromkeys(case for each in doubtful for case in each)):
            return False
        tree, most = self._trees.holding(self._estimates.likely)[0], 2 - self._seen.deterministic
        due = [case for case in cases if self._seen.runs[tree, case] < most]
        # Workers that would be idle look at the next targets, which saves a later step.
        later = dict.fromkeys(next(iter(target.flaws)) for target in targets.ranked)
        spare = (c for c in later if c not in cases and self._seen.runs[tree, c] < most)
        due += islice(spare, -len(due) % self._search.parallel)
        return bool(self._buy(self._filled([Wanted(tree, case, "survey") for case in due])))

    def _filled(self, wanted: list[Wanted]) -> list[Wanted]:
        """A step of them, with other rollouts for the workers that they would leave idle."""
        wanted = wanted[: self._size.most]
        if wanted and self._seen.changes and (idle := -len(wanted) % self._size.unit):
            wanted += self._experiments.best(StepSize.exactly(idle), 0)
        return wanted

    def _verdicts(self, last: bool) -> bool:
        return Verdicts(self._lab, self._estimates, self._search.repetitions, last).commit()

    def _buy(self, wanted: list[Wanted]) -> list[Rollout]:
        """They run together, and so under one stage: the commonest."""
        if not wanted:
            return []
        lab, stage = self._lab, mode(each.stage for each in wanted)
        rollouts = lab.run([Trial(each.tree, each.case, lab.fresh()) for each in wanted], stage)
        if self._seen.names_are_free:
            name_by_rule(lab, self._seen, rollouts)
        return rollouts


def _plan(seen: Observations, priors: Priors, narrow: float) -> Plan:
    history, forecast = seen.history, Forecast.of(seen.history)
    spend, start = history.spend, history.wound_up_at
    unchecked = (seen.changes[n].proposal for n in seen.head - seen.selection(history.best))
    return Plan(
        forecast if spend.iterations else with_usual_patch_price(forecast),
        priors,
        len(seen.cases),
        patches_done=spend.iterations - start.iterations,
        rollouts_done=spend.rollouts - start.rollouts,
        unproven=sum(bool(each and each.since < start.rollouts) for each in unchecked),
        narrow=narrow,
    )
