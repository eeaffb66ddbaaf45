"""What every step works with."""

from collections.abc import Sequence
from typing import TypeVar

from saddler_git.model.facts import Drawn
from saddler_git.model.lab import Lab
from saddler_git.model.steps import Rollout, Trial
from saddler_git.search.default.beliefs import Belief, Beliefs
from saddler_git.search.default.purse import Purse
from saddler_git.search.default.record import Record
from saddler_git.search.patterns import identify

Item = TypeVar("Item")

BATCH = 4
"""Few enough rollouts that little is bought after the answer is in."""
MOST_AHEAD = 3
"""Rollouts of one sequential test at once, where `parallel` leaves room for more than one."""
MOST_LOOKS = 6
"""Rollouts of one case on one working parent, after which another would change no decision."""


class Context:
    """The lab, and views of its history. A new one sees what one kept since the start sees."""

    def __init__(self, lab: Lab, parallel: int, repetitions: int) -> None:
        self.lab, self.history = lab, lab.history
        self.parallel, self.repetitions = parallel, repetitions
        self.batch = max(BATCH, parallel)
        """Rollouts to ask for at once where none depends on another."""
        self.width = self.batch if parallel > 1 else 1
        """Rollouts to ask for at once even where one might have made the others needless."""
        self.record = Record(lab)
        self.beliefs = Beliefs(self.record)
        self.purse = Purse(lab.history)

    def catch_up(self, lab: Lab) -> None:
        self.lab = lab
        self.beliefs.catch_up()
        self.purse.catch_up()

    def may_look(self, belief: Belief) -> bool:
        return belief.looks < (1 if self.record.deterministic else MOST_LOOKS)

    def afford(self, wanted: list[Item], keep: int = 0) -> list[Item]:
        """As many of these rollouts as the spare budget buys, with so many kept back."""
        return wanted[: int(max(min(self.purse.spare() - keep, len(wanted)), 0))]

    def look(self, cases: Sequence[str], stage: str) -> None:
        """Run cases on the working parent, and name the pattern of each failure."""
        head = self.history.head
        rollouts = self.run([(head.tree, case) for case in cases], stage)
        failures = self.label(rollouts)
        if drawn := [rollout for rollout in rollouts if rollout.split == "train"]:
            self.lab.record(
                Drawn(
                    head.number,
                    tuple(rollout.case for rollout in drawn),
                    tuple(rollout.case for rollout in failures),
                    invalid=tuple(rollout.case for rollout in drawn if rollout.score is None),
                )
            )

    def advance(self, tests: Sequence[Sequence[tuple[str, str]]], stage: str) -> bool:
        """Take a step of each sequential test, given as the (tree, case) that it wants most."""
        ahead = min(max(self.width // max(len(tests), 1), 1), MOST_AHEAD)
        # An idle worker repeats a test's only wish, which it would most likely make again.
        queues = [[*test, *test][: max(len(test), 2)] for test in tests]
        wanted = [queue[turn] for turn in range(ahead) for queue in queues if turn < len(queue)]
        if self.record.deterministic:
            wanted = list(dict.fromkeys(wanted))
        if wanted := self.afford(wanted):
            rollouts = self.run(wanted, stage)
            if self.purse.labels_are_cheap:
                self.label(rollouts)
        return bool(wanted)

    def run(self, wanted: Sequence[tuple[str, str]], stage: str) -> list[Rollout]:
        return self.lab.run([Trial(tree, case, self.lab.fresh()) for tree, case in wanted], stage)

    def label(self, rollouts: Sequence[Rollout]) -> list[Rollout]:
        """Returns the train failures among them."""
        pass_score = self.history.started.pass_score
        failures = [
            rollout
            for rollout in rollouts
            if rollout.split == "train" and rollout.score is not None and rollout.score < pass_score
        ]
        if failures:
            self.lab.record(*identify(self.lab, failures, self.history.patterns))
        return failures
