"""Choose the rollouts that are expected to gain most, by changing which patches are kept."""

from functools import cached_property

from saddler_git.model.lab import Lab
from saddler_git.search.default.estimates import Estimates
from saddler_git.search.default.flaw_experiments import FlawExperiments
from saddler_git.search.default.general_experiments import GeneralExperiments
from saddler_git.search.default.steps import StepSize, Wanted
from saddler_git.search.default.trees import Trees

_FIRST_LOOKS = 2
_SCREENED = 6
"""Passing cases that a patch must meet before it is accepted early."""


class Experiments:
    def __init__(self, lab: Lab, estimates: Estimates, trees: Trees) -> None:
        self._lab, self._estimates, self._trees = lab, estimates, trees
        self._seen = seen = estimates.seen
        self._live = sorted(n for n in seen.head | seen.undecided if not seen.changes[n].by_user)

    def best(self, size: StepSize, least: float, patience: float | None = None) -> list[Wanted]:
        """Rollouts that are each worth more than `least`, in mean score.

        `patience` is as `Plan.patience`, and None once no more patches are to be written.
        """
        if not self._live:
            return []
        general = self._general.value * (patience or self._estimates.priors.measuring)
        flaws = FlawExperiments(self._estimates, self._trees, self._live, patience or 1, size)
        wanted = flaws.best(max(least, general))
        if general > least and 2 * len(wanted) < size.most:
            rng = self._lab.random.rng("measure", self._lab.history.round)
            wanted += self._general.draw(size.most - len(wanted), rng)
        return wanted

    def first_looks(self) -> list[Wanted]:
        """Run each new patch, since the next one should not be written for what it fixed."""
        seen, size, wanted = self._seen, StepSize.exactly(_FIRST_LOOKS), []
        for number in self._live:
            change = seen.changes[number]
            if not change.rollouts and not any(tree == change.after for tree, _ in seen.runs):
                best = FlawExperiments(self._estimates, self._trees, [number], 0, size).best(0)
                wanted += [each for each in best if number in seen.trees.get(each.tree, ())]
        return wanted

    def before_accepting(self) -> list[Wanted]:
        """Run a patch that is about to be accepted on a few cases that pass without it.

        So far it may have met failures alone, and later patches will be written on top of it.
        """
        seen, estimates = self._seen, self._estimates
        return [
            Wanted(seen.changes[number].after, case, "screen")
            for number in sorted(seen.undecided)
            if estimates.helps[number] > 1 - estimates.priors.doubt
            and not seen.changes[number].candidate
            for case in self._to_screen(number)
        ]

    @cached_property
    def _general(self) -> GeneralExperiments:
        return GeneralExperiments(self._estimates, self._trees, self._live)

    def _to_screen(self, number: int) -> list[str]:
        seen, met, unmet = self._seen, 0, []
        for case, rollouts in seen.rollouts.items():
            without = [r for r in rollouts if number not in seen.trees[r.tree]]
            if without and without[-1].score is not None and not seen.failed(without[-1]):
                if len(without) < len(rollouts):
                    met += 1
                elif not seen.runs[seen.changes[number].after, case]:
                    unmet.append(case)
        count = min(max(_SCREENED - met, 0), len(unmet))
        return self._lab.random.rng("screen", number).sample(unmet, count)
