"""Step 3: run a patch and its parent on the pattern's cases until the patch's effect is clear."""

from msgspec.structs import replace

from saddler_git.model.candidates import Candidate, Verdict
from saddler_git.model.comparison import compare
from saddler_git.model.facts import Attacked
from saddler_git.model.findings import Cured
from saddler_git.model.tasks import Reflect
from saddler_git.search.default.context import Context
from saddler_git.search.default.evidence import Evidence
from saddler_git.search.reflection import reflect

SURE, LIKELY = 0.87, 0.67
"""The chance of a fix at which measuring stops, and the least that keeps a patch when it must."""
TELLING = 0.65
"""A rollout must tell this much, in bits per patch price and fix rate, or a new patch buys more."""
MOST_ROLLOUTS = 14


def due(context: Context) -> bool:
    """A patch that the budget cannot even begin to measure waits for a larger one."""
    record = context.record
    begun = any(record.on_tree[tree] for tree in record.pending)
    return begun or (bool(record.pending) and context.purse.spare() >= 1)


def confirm(context: Context) -> list[Candidate]:
    """Advance all pending patches in step. Once none needs more, commit and return them."""
    pending = [Evidence(context, proposal) for proposal in context.record.pending.values()]
    tests = [wanted for evidence in pending if (wanted := _wanted(context, evidence))]
    if context.advance(tests, "confirm"):
        return []
    decided = [each for each in pending if each.after or each.set_aside]
    judged = [_judged(context, each) for each in decided]
    taught = {c.tree: c for c in reflect(context.lab, [task for task in judged if task.after])}
    children = (taught.get(task.child.tree, task.child) for task in judged)
    return [_commit(context, *each) for each in zip(decided, children, strict=True)]


def _wanted(context: Context, evidence: Evidence) -> list[tuple[str, str]]:
    """The trees and cases to run, the most telling first. Empty once there is a verdict."""
    runs, child = len(evidence.after), evidence.proposal.patch.tree
    if evidence.set_aside or runs + len(evidence.controls) >= MOST_ROLLOUTS + context.repetitions:
        return []
    if not runs or evidence.works < SURE:
        least = TELLING * evidence.fix_rate / context.purse.patch if runs else -1
        options = sorted(evidence.options(), key=lambda option: option[0], reverse=True)
        if telling := [(tree, case) for bits, tree, case in options if bits > least]:
            if evidence.shows(LIKELY) and not evidence.reproduced:
                # The control comes next in any case, so a worker that is free may run it now.
                telling.insert(1, (evidence.parent.tree, evidence.cured[0].case))
            return telling
    if not evidence.shows(LIKELY):
        return []
    if runs < context.repetitions:
        return [(child, belief.case) for belief in evidence.cured]
    if evidence.reproduced:
        return []
    return [(evidence.parent.tree, b.case) for b in sorted(evidence.cured, key=lambda b: b.looks)]


def _verdict(context: Context, evidence: Evidence) -> tuple[Verdict, str]:
    if evidence.set_aside:
        return "inconclusive", "The working parent changed before it was measured."
    outcomes = [context.beliefs[rollout.case].outcome(rollout) for rollout in evidence.after]
    good = sum(outcome.good for outcome in outcomes)
    seen = f"It did well in {good} of {len(outcomes)} fresh rollouts"
    if evidence.proposal.pattern:
        seen += f", and showed the pattern in {sum(outcome.hit for outcome in outcomes)}"
    invalid = sum(rollout.score is None for rollout in evidence.after)
    if evidence.shows(LIKELY) and (good or not invalid):
        if evidence.reproduced:
            return "accepted", f"{seen}."
        return "inconclusive", f"{seen}, but its parent was not seen to fail again."
    if invalid:
        return "inconclusive", f"{seen}; {invalid} had no score."
    if evidence.works < evidence.fix_rate:
        return "rejected", f"{seen}."
    return "inconclusive", f"{seen}, which luck could explain."


def _judged(context: Context, evidence: Evidence) -> Reflect:
    """The candidate with its verdict, and the rollouts to draw lessons from."""
    proposal, controls = evidence.proposal, evidence.controls
    pass_score = context.history.started.pass_score
    tried = [belief for belief in evidence.cases if evidence.of(belief)]
    before = [row.rollout for belief in tried for row in belief.rows if row.held <= belief.tested]
    controlled = [r for r in evidence.after if any(r.case == control.case for control in controls)]
    verdict, reason = _verdict(context, evidence)
    child = replace(
        Candidate.of(proposal.patch, proposal.parent, verdict),
        pattern=proposal.pattern,
        train=compare(before, evidence.after, pass_score) if tried else None,
        confirm=compare(controls, controlled, pass_score) if controlled else None,
        reason=reason,
    )
    failures = tuple(belief.failure for belief in tried if belief.failure)
    return Reflect(evidence.parent, child, failures, tuple(evidence.after))


def _commit(context: Context, evidence: Evidence, child: Candidate) -> Candidate:
    child = context.lab.commit(child)
    context.lab.record(Attacked(evidence.proposal.pattern, evidence.proposal.shown, child.number))
    if child.verdict == "accepted":
        context.lab.record(Cured(child.number, tuple(belief.case for belief in evidence.cured)))
    return child
