"""Step 5, continued: take a culprit out of the working parent, in a commit."""

from saddler_git.model.candidates import Candidate, Lesson
from saddler_git.model.comparison import compare
from saddler_git.model.facts import Chosen
from saddler_git.model.findings import Spared
from saddler_git.search.default.beliefs import Belief
from saddler_git.search.default.context import Context
from saddler_git.search.default.rows import Row

PLAINLY = 2.5
"""A patch stays if it fixed more than this many cases for each that it broke."""


def warranted(context: Context, culprit: Candidate, broken: Belief) -> bool:
    """The case was seen to do well without the patch, and the patch is no plain net gain.

    Otherwise the case is patched like any other.
    """
    if not _did_well_without(culprit, broken):
        return False
    cases = {"fixed": 0.0, "broken": 0.0}
    at_risk = probed = 1
    for case in context.record.rollouts:
        belief = context.beliefs[case]
        cases["fixed"] += culprit.number in belief.fixers
        for story in belief.stories:
            if culprit.number in story.patches:
                cases[story.kind] += story.weight / len(story.patches)
        if belief is not broken and _did_well_without(culprit, belief):
            at_risk += 1
            probed += culprit.number in belief.tested
    # Harm is traced when it is first seen, and the cases not probed yet will hold their share.
    return cases["fixed"] <= PLAINLY * max(cases["broken"], 1) * at_risk / probed


def _did_well_without(patch: Candidate, belief: Belief) -> bool:
    return any(row.outcome.good and patch.number not in row.held for row in belief.rows)


def revert(context: Context, culprit: Candidate, broken: Belief) -> None:
    """Its pattern reopens by itself: the failures that it had answered count again."""
    lab, history, head = context.lab, context.history, context.history.head
    base = history.candidates[culprit.parents[0]]
    purpose = f'Undo candidate {culprit.number}, "{culprit.title}", and keep every other change.'
    # A commit of the user's own is theirs to revert.
    tree = not culprit.outsider and lab.combine(culprit.tree, head.tree, base.tree, (), purpose)
    if not tree:
        lab.record(Spared(culprit.number))
        return
    inside = [row for row in broken.rows if culprit.number in row.held]
    outside = [row for row in broken.rows if culprit.number not in row.held]
    split = inside[0].rollout.split
    # The optimizer reads commits, and must see no id from dev.
    cases = (broken.case,) if split == "train" else ()
    before, after = ([row.rollout for row in rows] for rows in (inside, outside))
    symptom = f" ({broken.label})" if broken.label else ""
    undone = lab.commit(
        Candidate(
            tree=tree,
            parents=(head.number,),
            operation="revert",
            verdict="accepted",
            title=f'Revert "{culprit.title}"',
            diagnosis=f"Candidate {culprit.number} made another case fail{symptom}.",
            pattern=culprit.pattern,
            reverts=culprit.number,
            train=compare(before, after, history.started.pass_score) if cases else None,
            lessons=(Lesson(f'"{culprit.title}" broke another case{symptom}.', cases),),
            reason=f"A {split} case did well in {_well(inside)} with it, {_well(outside)} without.",
        )
    )
    lab.record(Chosen("head", undone.number, f"candidate {culprit.number} did harm"))
    if tree == history.seed.tree != history.best.tree:
        lab.record(Chosen("best", history.seed.number, "all that it held was reverted"))


def _well(rows: list[Row]) -> str:
    return f"{sum(row.outcome.good for row in rows)}/{len(rows)}"
