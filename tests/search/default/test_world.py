"""The simulated world tells the truth, in memory as on disk."""

from statistics import fmean

import pytest

from saddler_git.model.errors import OutOfBudget
from saddler_git.model.money import Budget
from saddler_git.model.steps import Trial
from tests.support import world as on_disk
from tests.support.memory_lab import MemoryLab, world

EDITS = frozenset(f"w{rank} train-000 {rank}" for rank in range(1, 12))


@pytest.mark.parametrize("fractional", [0, 1])
def test_the_exact_score_is_what_rollouts_of_unseen_cases_average(fractional):
    made = world(seed=3, fractional=fractional, regress=0.5)
    measured = fmean(made.rollout(EDITS, f"unseen-{i}", 0)[0] for i in range(6000))
    assert measured == pytest.approx(made.truth(EDITS), abs=0.015)
    assert on_disk.World.truth(made, EDITS, 6000) == pytest.approx(made.truth(EDITS), abs=0.015)


def test_the_lab_holds_its_budget_and_keeps_feedback_of_train_alone():
    lab = MemoryLab(world(), Budget(usd=2))
    seed = lab.history.seed.tree
    train, dev = lab.run([Trial(seed, "train-000", 1), Trial(seed, "dev-000", 1)], "survey")
    assert train.feedback
    assert not dev.feedback
    assert not lab.history.rollouts
    with pytest.raises(OutOfBudget):
        lab.run([Trial(seed, "train-001", 1)], "survey")
