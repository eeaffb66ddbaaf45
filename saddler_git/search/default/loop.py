"""The default search. Each round takes the most urgent step, so any round can follow a resume."""

from contextlib import suppress

from saddler_git.config.search import SearchSettings
from saddler_git.model.errors import OutOfBudget
from saddler_git.model.facts import Attacked, Drawn
from saddler_git.model.findings import Combined, Estimated, Proposed, WoundUp
from saddler_git.model.history import History
from saddler_git.model.lab import Lab
from saddler_git.model.patches import PATCH_TYPES
from saddler_git.model.steps import Rollout, Trial
from saddler_git.model.tasks import Diagnose
from saddler_git.model.value import digest
from saddler_git.search.default.adoption import adopt_patches
from saddler_git.search.default.check import check
from saddler_git.search.default.estimates import Estimates
from saddler_git.search.default.experiments import Experiments, Wanted
from saddler_git.search.default.naming import name_by_rule, name_failures
from saddler_git.search.default.observations import Observations
from saddler_git.search.default.plan import FEWEST_PAIRS, Plan
from saddler_git.search.default.priors import Priors
from saddler_git.search.default.targets import Targets
from saddler_git.search.default.verdicts import Verdicts

_FEWEST = 4
"""Rollouts in a step. A smaller one is not worth its trees."""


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
        done = history.wound_up
        if done and done is history.conclusions[-1] and done.settings == _settings(history):
            return done.reason
        return _Round(self, lab, seen).run()


class _Round:
    def __init__(self, search: DefaultSearch, lab: Lab, seen: Observations) -> None:
        self._search, self._lab, self._seen, self._priors = search, lab, seen, search.priors
        self._estimates = Estimates(seen, search.priors)
        self._experiments = Experiments(lab, self._estimates)
        self._plan = Plan(seen, search.priors, self._estimates.narrow)
        step = int(self._plan.rollouts / self._priors.steps / 2)
        self._step = self._filling(max(step, _FEWEST + 2, 2 * search.parallel))

    def run(self) -> str | None:
        with suppress(OutOfBudget):  # a step was dearer than planned, so the search ends early
            if self._survey() or (self._seen.rollouts and self._next_step()):
                return None
        if self._seen.changes and self._verdicts(last=True):
            return None
        return self._wind_up()

    def _next_step(self) -> bool:
        """Buy or decide whatever matters most. False if nothing is left that is worth its price."""
        plan, experiments, risk = self._plan, self._experiments, self._priors.risk
        if plan.patches_left and name_failures(self._lab, self._seen, plan.patches_left):
            return True
        if self._seen.changes and (
            self._run(experiments.confirm(), "confirm")
            or self._verdicts(last=False)
            or self._run(experiments.bisect(), "bisect")
            or self._run(
                experiments.screen(2 * self._step, risk if plan.patches_left else risk / 5),
                "screen",
            )
            or (plan.patches_left and self._measure(self._first_look()))
        ):
            return True
        if plan.patches_left and self._attack():
            return True
        # With nothing left to measure, what was meant for rollouts may still buy patches.
        return self._measure(self._step) or (plan.can_patch and self._attack())

    def _survey(self) -> bool:
        """Run train cases on the seed, to find failures. The first few also show the price."""
        lab, plan, seen = self._lab, self._plan, self._seen
        if lab.history.spend.iterations:
            return False
        most = (
            max(int(self._priors.survey * plan.rollouts), _FEWEST)
            if lab.history.spend.rollouts
            else _FEWEST
        )
        cases = [case for case in lab.train[:most] if case not in seen.rollouts]
        return self._draw(cases[: max(plan.spare, 0)] if lab.history.spend.rollouts else cases)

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
        owed = round(newest * self._plan.per_patch / 7 * (1 - self._estimates.narrow))
        owed -= len(self._lab.history.rollouts) - since
        return self._filling(max(owed, _FEWEST)) if owed > 0 else 0

    def _measure(self, count: int) -> bool:
        count = min(count, self._plan.spare)
        return bool(self._seen.changes) and self._run(self._experiments.measure(count), "measure")

    def _attack(self) -> bool:
        lab, plan, head = self._lab, self._plan, self._lab.history.head
        targets = Targets(lab, self._estimates)
        if not targets.ranked:
            unmet = [case for case in lab.train if not self._seen.runs[head.tree, case]]
            return self._draw(unmet[: max(min(self._step, plan.spare), 0)])
        count = round((plan.patches_done + plan.patches_left) / self._priors.steps)
        # The first patch goes alone: it shows the price, and may change all that fails.
        count = (
            min(max(count, self._search.parallel), plan.patches_left) if self._seen.changes else 1
        )
        chosen = [targets.failures(target) for target in targets.ranked[: max(count, 1)]]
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
            else:
                lab.record(Attacked(task.pattern, shown, None))
        return True

    def _verdicts(self, last: bool) -> bool:
        return Verdicts(self._lab, self._estimates, self._search.repetitions, last).commit()

    def _run(self, wanted: Wanted, stage: str) -> bool:
        """Workers that a small step would leave idle measure general effects meanwhile."""
        if wanted and (idle := self._filling(len(wanted)) - len(wanted)):
            wanted = wanted + self._experiments.measure(idle)
        return bool(self._buy(wanted[: max(self._plan.spare, 0)], stage))

    def _buy(self, wanted: Wanted, stage: str) -> list[Rollout]:
        lab = self._lab
        rollouts = lab.run([Trial(tree, case, lab.fresh()) for tree, case in wanted], stage)
        if self._seen.names_are_free:
            name_by_rule(lab, self._seen, rollouts)
        return rollouts

    def _filling(self, rollouts: int) -> int:
        """The next number that keeps every worker busy to the end."""
        return rollouts + -rollouts % self._search.parallel

    def _wind_up(self) -> str:
        lab, seen, estimates, history = self._lab, self._seen, self._estimates, self._lab.history
        reason, explanation = self._plan.limit, "The budget bought no patch."
        if seen.rollouts:
            targets = Targets(lab, estimates)
            lab.record(*targets.ratings())
            on_head = {
                r.case: r
                for each in seen.rollouts.values()
                for r in each
                if r.tree == history.head.tree
            }
            if all(
                case in on_head and on_head[case].score_or_zero >= history.started.pass_score
                for case in lab.train
            ):
                reason, explanation = (
                    "solved",
                    "Every train case passes, so there is nothing to learn from. Add harder cases.",
                )
            elif not targets.ranked and self._plan.can_patch:
                reason, explanation = "stalled", "No failure is left that is worth another patch."
        if seen.changes:
            for number, change in enumerate(seen.changes):
                if change.candidate:
                    lab.record(Estimated(change.candidate.number, estimates.effect({number})))
            pairs = min(self._plan.left, self._plan.left - self._plan.spare + self._step) // 2
            explanation = check(lab, estimates, pairs, max(self._search.parallel, FEWEST_PAIRS))
            explanation = explanation or "No new patch was found to help."
        lab.record(WoundUp(reason=reason, settings=_settings(history), explanation=explanation))
        return reason


def _settings(history: History) -> str:
    return digest(history.budget, history.configured.goal, history.configured.optimizer)
