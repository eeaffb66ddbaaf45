"""End the search under its present budget: check the working parent, and say why it stops."""

from saddler_git.model.findings import Estimated, WoundUp
from saddler_git.model.history import History
from saddler_git.model.lab import Lab
from saddler_git.model.steps import TRY
from saddler_git.model.value import digest
from saddler_git.search.default.check import check
from saddler_git.search.default.estimates import Estimates
from saddler_git.search.default.plan import FEWEST_PAIRS, Plan
from saddler_git.search.default.targets import Targets

_WITHOUT_PATCHES = {
    "solved": "Every train case passes, so there is nothing to learn from. Add harder cases.",
    "stalled": "No failure is left that is worth a patch.",
}


def stop_reason(history: History) -> str | None:
    """Why the search wound up, if nothing has happened and no setting has changed since."""
    done = history.wound_up
    if done and done is history.conclusions[-1] and done.settings == _settings(history):
        return done.reason
    return None


def wind_up(lab: Lab, estimates: Estimates | None, plan: Plan, pairs: int, parallel: int) -> str:
    """`estimates` is None if no rollout says anything of the harness."""
    reason = plan.limit
    if estimates:
        targets = Targets(lab, estimates)
        lab.record(*targets.ratings())
        if _is_solved(lab):
            reason = "solved"
        elif not targets.ranked and plan.can_patch:
            reason = "stalled"
    if estimates and estimates.seen.changes:
        explanation, estimates = check(lab, estimates, pairs, max(parallel, FEWEST_PAIRS))
        for number, change in enumerate(estimates.seen.changes):
            if change.candidate:
                lab.record(Estimated(change.candidate.number, estimates.effect({number})))
    elif lab.history.spend.iterations:
        explanation = "The optimizer gave no usable patch."
    elif lab.history.rollouts and all(each.score is None for each in lab.history.rollouts):
        explanation = "No rollout gave a score. Run `git saddler doctor` to see why."
    else:
        explanation = _WITHOUT_PATCHES.get(reason, "The budget was too small to buy a patch.")
    lab.record(WoundUp(reason=reason, settings=_settings(lab.history), explanation=explanation))
    return reason


def _is_solved(lab: Lab) -> bool:
    """The latest rollout of every train case on the working parent passed."""
    head, pass_score = lab.history.head.tree, lab.history.started.pass_score
    rollouts = (r for r in lab.history.rollouts if r.tree == head and r.stage != TRY)
    latest = {rollout.case: rollout.score_or_zero for rollout in rollouts}
    return all(latest.get(case, 0.0) >= pass_score for case in lab.train)


def _settings(history: History) -> str:
    return digest(history.budget, history.configured.goal, history.configured.optimizer)
