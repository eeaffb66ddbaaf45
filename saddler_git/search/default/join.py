"""Step 3, continued: make the patches that won a round of attacks the next working parent."""

from collections.abc import Sequence

from msgspec.structs import replace

from saddler_git.model.candidates import Candidate
from saddler_git.model.comparison import compare
from saddler_git.model.facts import Chosen
from saddler_git.model.steps import Rollout
from saddler_git.search.default.context import Context

TRIES = (1, 2)
"""Rollouts of a case at first, and if that fails. A fix is lost if they all fail in the merge."""


def join(context: Context, measured: Sequence[Candidate]) -> None:
    if winners := [candidate for candidate in measured if candidate.verdict == "accepted"]:
        context.lab.record(Chosen("head", _merged(context, winners).number))


def _merged(context: Context, winners: Sequence[Candidate]) -> Candidate:
    """A winner that is left out has its pattern attacked again, from the new parent."""
    lab, head = context.lab, context.history.head
    tree, parts = winners[0].tree, [winners[0]]
    for winner in context.afford(list(winners))[1:]:
        purpose = f'Add "{winner.title}", and keep every other change.'
        if (joined := lab.combine(head.tree, tree, winner.tree, (), purpose)) and joined != tree:
            tree = joined
            parts.append(winner)
    if len(parts) == 1:
        return parts[0]
    cases = list(dict.fromkeys(filter(None, (_surest_case(context, part) for part in parts))))
    after, lost = _measure(context, tree, cases)
    before = [row.rollout for case in cases for row in context.beliefs[case].rows]
    merge = Candidate(
        tree=tree,
        parents=tuple(part.number for part in parts),
        operation="merge",
        verdict="accepted",
        title=f"Join candidates {', '.join(str(part.number) for part in parts)}",
        explanation="\n".join(f"{part.number}: {part.title}" for part in parts),
        train=compare(before, after, context.history.started.pass_score) if after else None,
    )
    if lost:
        lab.commit(replace(merge, verdict="rejected", reason=f"It lost the fix of {lost[0]}."))
        return parts[0]
    return lab.commit(merge)


def _surest_case(context: Context, winner: Candidate) -> str | None:
    """The case that did well with it most often, and never badly."""
    outcomes: dict[str, list[int]] = {}
    for rollout in context.record.on_tree[winner.tree]:
        good = context.beliefs[rollout.case].outcome(rollout).good
        outcomes.setdefault(rollout.case, []).append(good)
    steady = {case: len(goods) for case, goods in outcomes.items() if all(goods)}
    return max(steady, key=steady.__getitem__, default=None)


def _measure(context: Context, tree: str, cases: list[str]) -> tuple[list[Rollout], list[str]]:
    """Run each case until it does well. Returns the rollouts, and the cases whose fix is gone."""
    after: list[Rollout] = []
    for times in TRIES[:1] if context.record.deterministic else TRIES:
        wanted = [(tree, case) for case in cases] * times
        if not wanted or len(after) + len(wanted) > context.purse.spare():
            break
        after += context.run(wanted, "merge")
        well = {r.case for r in after if context.beliefs[r.case].outcome(r).good}
        cases = [case for case in cases if case not in well]
    return after, cases if after else []
