"""How the default search would split a budget, asked of its own planner before there is a run."""

from dataclasses import replace
from math import ceil

from saddler_git.model.forecast import Forecast
from saddler_git.model.money import Budget, Spend
from saddler_git.model.value import Report
from saddler_git.search.default.naming import SHARE
from saddler_git.search.default.plan import Plan, with_usual_patch_price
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


def plan_of(
    budget: Budget, rollout: Spend, session_price: object, train_cases: int, dev_cases: int = 0
) -> SearchPlan:
    """`rollout` is what one rollout takes, and `session_price` is `optimizer.price`."""
    prices = {"usd": rollout.usd, "tokens": rollout.tokens, "minutes": rollout.minutes}
    forecast = with_usual_patch_price(Forecast.before_a_run(budget, **prices))
    if isinstance(session_price, float | int) and "usd" in forecast.limits:
        usd = replace(forecast.limits["usd"], patch=session_price)
        forecast = Forecast(forecast.limits | {"usd": usd})
    cases = train_cases + dev_cases
    usual, narrow = (Plan(forecast, Priors(), cases, narrow=share) for share in (0.0, 1.0))
    fewest, most = usual.patches, narrow.patches
    # Failures are named by two sessions, which together are taken to cost as much as one patch.
    namings = min(ceil(train_cases / FAILURES_A_SESSION), max(int(most * SHARE / (1 - SHARE)), 1))
    return SearchPlan(usual.rollouts, fewest, most, 2 * namings if most else 0)
