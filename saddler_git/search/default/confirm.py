"""Step 3: run a patch and its parent on the pattern's cases until the patch's effect is clear."""

from msgspec.structs import replace

from saddler_git.model.candidates import Candidate, Verdict
from saddler_git.model.comparison import compare
from saddler_git.model.facts import Attacked
from saddler_git.model.findings import Cured
from saddler_git.model.tasks import Reflect
from saddler_git.search.default.desk import Desk
from saddler_git.search.default.trial import Trial
from saddler_git.search.reflection import reflect

SURE, LIKELY = 0.87, 0.67
"""The chance of a fix at which measuring stops, and the least that keeps a patch when it must."""
TELLING = 0.65
"""A rollout must tell this much, in bits per patch price and fix rate, or a new patch buys more."""
MOST_ROLLOUTS = 14


def due(desk: Desk) -> bool:
    """A patch that the budget cannot even begin to measure waits for a larger one."""
    record = desk.record
    begun = any(record.on_tree[tree] for tree in record.pending)
    return begun or (bool(record.pending) and desk.purse.spare() >= 1)


def confirm(desk: Desk) -> list[Candidate]:
    """Advance all pending patches in step. Once none needs more, commit and return them."""
    trials = [Trial(desk, proposal) for proposal in desk.record.pending.values()]
    tests = [wanted for trial in trials if (wanted := _wanted(desk, trial))]
    if desk.advance(tests, "confirm"):
        return []
    judged = [_judged(desk, trial) for trial in trials]
    children = {task.child.tree: task.child for task in judged}
    measured = [task for task in judged if task.after]
    children |= {child.tree: child for child in reflect(desk.lab, measured)}
    return [_commit(desk, trial, children[trial.proposal.patch.tree]) for trial in trials]


def _wanted(desk: Desk, trial: Trial) -> list[tuple[str, str]]:
    """The trees and cases to run, the most telling first. None once there is a verdict."""
    runs, child = len(trial.after), trial.proposal.patch.tree
    if _set_aside(desk, trial) or runs + len(trial.controls) >= MOST_ROLLOUTS + desk.repetitions:
        return []
    if not runs or trial.works < SURE:
        least = TELLING * trial.fix_rate / desk.purse.patch if runs else -1
        options = sorted(trial.options(), key=lambda option: option[0], reverse=True)
        if telling := [(tree, case) for bits, tree, case in options if bits > least]:
            return telling
    if not trial.shows(LIKELY):
        return []
    if runs < desk.repetitions:
        return [(child, belief.case) for belief in trial.cured]
    if _reproduced(desk, trial):
        return []
    return [(trial.parent.tree, b.case) for b in sorted(trial.cured, key=lambda b: b.looks)]


def _set_aside(desk: Desk, trial: Trial) -> bool:
    return trial.parent.number != desk.history.head.number


def _reproduced(desk: Desk, trial: Trial) -> bool:
    """Stored failures may come from bad luck, or an outage: the parent must fail once more."""
    valid = (control for control in trial.controls if control.score is not None)
    return any(not desk.beliefs[control.case].outcome(control).good for control in valid)


def _verdict(desk: Desk, trial: Trial) -> tuple[Verdict, str]:
    if _set_aside(desk, trial):
        return "inconclusive", "The working parent changed before it was measured."
    if not trial.after:
        return "inconclusive", "The budget ended before it was measured."
    outcomes = [desk.beliefs[rollout.case].outcome(rollout) for rollout in trial.after]
    good = sum(outcome.good for outcome in outcomes)
    seen = f"It did well in {good} of {len(outcomes)} fresh rollouts"
    if trial.proposal.pattern:
        seen += f", and showed the pattern in {sum(outcome.hit for outcome in outcomes)}"
    invalid = sum(rollout.score is None for rollout in trial.after)
    if trial.shows(LIKELY) and (good or not invalid):
        if _reproduced(desk, trial):
            return "accepted", f"{seen}."
        return "inconclusive", f"{seen}, but its parent was not seen to fail again."
    if invalid:
        return "inconclusive", f"{seen}; {invalid} had no score."
    if trial.works < trial.fix_rate:
        return "rejected", f"{seen}."
    return "inconclusive", f"{seen}, which luck could explain."


def _judged(desk: Desk, trial: Trial) -> Reflect:
    """The candidate with its verdict, and the rollouts to draw lessons from."""
    proposal, controls, pass_score = trial.proposal, trial.controls, desk.history.started.pass_score
    tried = [belief for belief in trial.cases if trial.of(belief)]
    before = [row.rollout for belief in tried for row in belief.rows if row.held <= belief.tested]
    controlled = [r for r in trial.after if any(r.case == control.case for control in controls)]
    verdict, reason = _verdict(desk, trial)
    child = replace(
        Candidate.of(proposal.patch, proposal.parent, verdict),
        pattern=proposal.pattern,
        train=compare(before, trial.after, pass_score) if tried else None,
        confirm=compare(controls, controlled, pass_score) if controlled else None,
        reason=reason,
    )
    failures = tuple(belief.failure for belief in tried if belief.failure)
    return Reflect(trial.parent, child, failures, tuple(trial.after))


def _commit(desk: Desk, trial: Trial, child: Candidate) -> Candidate:
    child = desk.lab.commit(child)
    desk.lab.record(Attacked(trial.proposal.pattern, trial.proposal.shown, child.number))
    if child.verdict == "accepted":
        desk.lab.record(Cured(child.number, tuple(belief.case for belief in trial.cured)))
    return child
