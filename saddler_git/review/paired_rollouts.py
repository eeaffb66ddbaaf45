"""Runs the rollouts that the gates ask for, on the base and on the change, in pairs."""

from collections.abc import Sequence

from saddler_git.engine.measurements import match
from saddler_git.engine.rollouts import RolloutScheduler
from saddler_git.model.cases import SPLITS
from saddler_git.model.dice import Dice
from saddler_git.model.steps import Rollout, Trial
from saddler_git.stats.acceptance import PairId

_ONE_SIDE = "one side"


class PairedRollouts:
    """A case's first pair always has the same repeat number, so all changes reuse the base's
    rollout. Later pairs get repeat numbers unique to these two trees, so they are fresh evidence.
    """

    def __init__(self, scheduler: RolloutScheduler, before: str, after: str) -> None:
        self._scheduler, self._trees = scheduler, (before, after)
        self._match = match(scheduler.ledger, before, after)
        self._dice = Dice(scheduler.components.project.settings.search.random_seed, "accept")
        ids = scheduler.components.cases.ids
        self._places = {case: (s, place) for s in SPLITS for place, case in enumerate(ids[s])}
        self.before: list[Rollout] = []
        self.after: list[Rollout] = []

    def unpaid(self, draws: Sequence[PairId]) -> int:
        return sum(
            self._scheduler.stored(trial) is None for trial in self._trials(draws, self._trees)
        )

    def is_apart(self, draws: Sequence[PairId]) -> bool:
        """Whether the two sides of these pairs are, or were, measured at different times."""
        sides = [
            list(filter(None, map(self._scheduler.stored, self._trials(draws, [tree]))))
            for tree in self._trees
        ]
        is_lopsided = 2 * abs(len(sides[0]) - len(sides[1])) > len(draws)
        return is_lopsided or any(r.stage == _ONE_SIDE for side in sides for r in side)

    def measure(self, draws: Sequence[PairId]) -> list[tuple[float | None, float | None]]:
        stage = (
            "fresh pairs" if self.before else _ONE_SIDE if self.is_apart(draws) else "first pass"
        )
        rollouts = self._scheduler.run(self._trials(draws, self._trees), stage)
        before, after = rollouts[::2], rollouts[1::2]
        self.before += before
        self.after += after
        return [(old.score, new.score) for old, new in zip(before, after, strict=True)]

    def run_change_only(self, draws: Sequence[PairId]) -> list[Rollout]:
        return self._scheduler.run(self._trials(draws, self._trees[1:]), "must pass")

    def _trials(self, draws: Sequence[PairId], trees: Sequence[str]) -> list[Trial]:
        return [
            Trial(
                tree, case, self._dice.repeat(*self._places[case], n, *(self._match if n else ()))
            )
            for case, n in draws
            for tree in trees
        ]
