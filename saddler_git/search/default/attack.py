"""Step 2, continued: show the optimizer a target's failures, and ask for a patch."""

from collections.abc import Iterator, Sequence
from itertools import islice
from typing import NamedTuple

from saddler_git.model.facts import Attacked
from saddler_git.model.findings import Proposed
from saddler_git.model.patches import PATCH_TYPES
from saddler_git.model.steps import Rollout
from saddler_git.model.tasks import Diagnose
from saddler_git.search.default.choose import Target, left_after
from saddler_git.search.default.context import Context

SHOWN, HELD_OUT = 3, 5
"""The most cases of each kind."""
WAVE = 1 / 4
"""The most of the spare budget for patches written at once, since none learns from the others."""


class _Plan(NamedTuple):
    pattern: str | None
    shown: tuple[str, ...]
    held_out: tuple[str, ...] = ()


def attack(context: Context, ranked: Sequence[Target], keep_back: float) -> None:
    """Up to `parallel` targets from the working parent, as long as `keep_back` rollouts remain."""
    lab, head, since = context.lab, context.history.head, len(context.history.rollouts)
    count, keep_back = 1, max(keep_back, (1 - WAVE) * context.purse.spare())
    while count < context.parallel and left_after(context, count + 1) >= keep_back:
        count += 1
    plans = list(islice(_plans(ranked), count))
    # Steering regresses twice as often, but a fault in a prompt needs it: it is offered last.
    types = tuple(sorted(lab.patch_types, key=lambda kind: PATCH_TYPES[kind][0] == "steering"))
    tasks = [Diagnose(head, _evidence(context, plan.shown), types, plan.pattern) for plan in plans]
    trees = set()
    for plan, patch in zip(plans, lab.patch(tasks), strict=True):
        if patch and patch.tree not in trees:
            trees.add(patch.tree)
            lab.record(Proposed(patch, head.number, *plan, since))
        else:
            lab.record(Attacked(plan.pattern, plan.shown, None))


def _plans(ranked: Sequence[Target]) -> Iterator[_Plan]:
    """Half of a pattern's cases are held out. Cases with no label are shown a few together."""
    ready = [target for target in ranked if not target.doubtful]
    unnamed = [target.cases[0].case for target in ready if target.pattern is None]
    for target in ready:
        if target.pattern:
            most = min(SHOWN, (len(target.cases) + 1) // 2)
            shown = tuple(belief.case for belief in target.cases[:most] if belief.failure)
            others = target.cases[len(shown) :][:HELD_OUT]
            yield _Plan(target.pattern, shown, tuple(belief.case for belief in others))
        elif unnamed and unnamed[0] == target.cases[0].case:
            yield _Plan(None, tuple(unnamed[:SHOWN]))
            del unnamed[:SHOWN]


def _evidence(context: Context, shown: Sequence[str]) -> tuple[Rollout, ...]:
    """A stored failure of each case, and one success: of the same cases if there is one."""
    failures = (context.beliefs[case].failure for case in shown)
    successes = (
        row.rollout
        for case in (*shown, *context.record.seen)
        for row in reversed(context.beliefs[case].rows)
        if row.score >= context.history.started.pass_score and row.held <= context.record.kept
    )
    return (*filter(None, failures), *islice(successes, 1))
