"""The rollouts that one step of the search asks for, and how many it runs at once."""

from typing import NamedTuple

from saddler_git.search.default.plan import Plan

FEWEST = 4
"""Rollouts in a step. A smaller one is not worth its trees."""
_MOST_STEPS, _FREE_CELLS, _CELLS_A_ROLLOUT = 130, 16_000, 1800
"""A larger run takes larger steps, so that its arithmetic stays small beside its rollouts."""


class Wanted(NamedTuple):
    tree: str
    case: str
    stage: str


class StepSize(NamedTuple):
    unit: int
    """A step is filled up to a multiple of this, such as the number of workers."""
    usual: int
    """Up to this many, it does not wait for an answer before it asks more about the same patch."""
    most: int

    @classmethod
    def of(cls, plan: Plan, cells: int, parallel: int) -> "StepSize":
        """After each step the model must weigh its `cells` again: cases times patches.

        Eight rollouts cost it as much as a case does.
        """
        needed = (cells - _FREE_CELLS) // _CELLS_A_ROLLOUT
        unit = parallel * max(needed // parallel, 1)
        most = max(plan.rollouts / plan.priors.steps / 2, FEWEST + 2, 2 * unit)
        return cls(unit, plan.rollouts // _MOST_STEPS, unit * round(most / unit))

    @classmethod
    def exactly(cls, rollouts: int) -> "StepSize":
        return cls(rollouts, rollouts, rollouts)
