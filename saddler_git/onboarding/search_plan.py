"""How the default search would split a budget, asked of its own planner before there is a run."""

from math import ceil

from saddler_git.model.candidates import Candidate
from saddler_git.model.dice import Dice
from saddler_git.model.events import FORMAT, Configured, Started
from saddler_git.model.history import History
from saddler_git.model.money import Budget, Spend
from saddler_git.model.value import Report
from saddler_git.search.default.naming import SHARE
from saddler_git.search.default.observations import Observations
from saddler_git.search.default.plan import USUAL_PRICE, Plan
from saddler_git.search.default.priors import Priors
from saddler_git.search.patterns import FAILURES_A_SESSION


class SearchPlan(Report, frozen=True):
    """A run that is solved, or has nothing left to try, stops short of this."""

    rollouts: int
    patches: int
    """Sessions that write a patch."""
    patches_if_narrow: int
    """A patch that bears on one pattern alone takes fewer rollouts to judge, so more are bought."""
    naming_sessions: int


def plan_of(budget: Budget, rollout: Spend, session_price: object, train_cases: int) -> SearchPlan:
    """`rollout` is what one rollout takes, and `session_price` is `optimizer.price`."""
    history = _blank_history(budget)
    history.spend = rollout
    if isinstance(session_price, float | int):
        # The planner learns the price of a patch from the first one, so it is given one.
        tokens, minutes = USUAL_PRICE * rollout.tokens, USUAL_PRICE * rollout.minutes
        history.session_spend = Spend(usd=session_price, tokens=tokens, minutes=minutes)
        history.spend = Spend(
            iterations=1,
            rollouts=1,
            usd=rollout.usd + session_price,
            tokens=rollout.tokens + tokens,
            minutes=rollout.minutes + minutes,
        )
    usual, narrow = (Plan(Observations(history, ()), Priors(), share) for share in (0.0, 1.0))
    fewest, most = (plan.patches_done + plan.patches_left for plan in (usual, narrow))
    # Failures are named by two sessions, which together are taken to cost as much as one patch.
    namings = min(ceil(train_cases / FAILURES_A_SESSION), max(int(most * SHARE / (1 - SHARE)), 1))
    return SearchPlan(usual.rollouts, fewest, most, 2 * namings if most else 0)


def _blank_history(budget: Budget) -> History:
    started = Started(
        format=FORMAT,
        id="",
        dice=Dice(0, "doctor"),
        created=0,
        config="",
        seed=Candidate(tree="", parents=(), operation="seed", verdict="accepted", title=""),
        preset="default",
        pass_score=1,
        sizes={},
        digests={},
    )
    return History(started, [Configured(budget=budget)])
