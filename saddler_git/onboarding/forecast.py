"""What a run and its `test` would cost, and how small a gain they could show."""

from bisect import bisect_left
from collections.abc import Sequence
from statistics import fmean

from saddler_git.config.settings import Settings
from saddler_git.model.cases import Cases
from saddler_git.model.forecast import Forecast
from saddler_git.model.money import Budget, Spend
from saddler_git.model.steps import Outcome
from saddler_git.model.value import Report
from saddler_git.onboarding.search_plan import SearchPlan, plan_of
from saddler_git.review.gates import usual_limit
from saddler_git.stats.interval import detectable_gain


class CostForecast(Report, frozen=True):
    """From few rollouts, so rough. None is unknown, or has no limit."""

    rollout_usd: float | None
    rollout_seconds: float
    search_rollouts: int | None
    """The most that the budget buys."""
    search_usd: float | None
    includes_optimizer: bool
    """Whether `search_usd` covers the optimizer's sessions too."""
    test_rollouts: int
    test_usd: float | None
    total_usd: float | None
    """Of the search and `test`."""
    pr_rollouts: int
    """One pass of the gates, which is the least that gives `pr` a verdict."""
    pr_usd: float | None
    pr_most_rollouts: int
    plan: SearchPlan | None
    """None under a paper's preset, and where no limit can be reached at these prices."""


class DetectableGain(Report, frozen=True):
    """Gains are from 0 to 1, and None where the split can show none."""

    units: int
    """The test cases, with each group counted once."""
    detectable_gain: float | None
    if_deterministic: float | None


def price_of(
    settings: Settings, budget: Budget, cases: Cases, seen: Sequence[Outcome]
) -> CostForecast:
    costs = [outcome.usage.usd for outcome in seen if outcome.usage.usd is not None]
    usd, seconds = fmean(costs) if costs else None, fmean(outcome.seconds for outcome in seen)
    tokens = fmean(outcome.usage.tokens.total if outcome.usage.tokens else 0 for outcome in seen)
    minutes = seconds / settings.run.jobs / 60
    forecast = Forecast.before_a_run(budget, usd=usd or 0, tokens=tokens, minutes=minutes)
    rollouts, plan = forecast.rollouts_left(), None
    if settings.search.preset == "default" and (rollouts is not None or budget.iterations):
        rollout = Spend(rollouts=1, usd=usd or 0, tokens=round(tokens), minutes=minutes)
        sizes = len(cases.ids["train"]), len(cases.ids["dev"])
        plan = plan_of(budget, rollout, settings.optimizer.price, *sizes)
        if not (budget.usd or budget.tokens or budget.minutes):  # no price can change the plan
            rollouts = plan.rollouts
    search = usd if not usd else None if rollouts is None else rollouts * usd
    is_whole = settings.optimizer.price == 0 and search is not None
    if budget.usd is not None and not is_whole:
        search, is_whole = budget.usd, True
    pairs = 2 * len(cases.ids["test"]) * settings.run.repetitions
    test = None if usd is None else pairs * usd
    total = None if search is None or test is None else search + test
    one_pass = 2 * len(cases.of("train", "dev"))
    return CostForecast(
        rollout_usd=usd,
        rollout_seconds=round(seconds, 3),
        search_rollouts=rollouts,
        search_usd=search,
        includes_optimizer=is_whole,
        test_rollouts=pairs,
        test_usd=test,
        total_usd=total,
        pr_rollouts=one_pass,
        pr_usd=None if usd is None else one_pass * usd,
        pr_most_rollouts=usual_limit(cases, "improves"),
        plan=plan,
    )


def reach_of(cases: Cases, repetitions: int) -> DetectableGain:
    units = len({(case.group, None if case.group else case.id) for case in cases.of("test")})
    if not units:
        return DetectableGain(0, None, None)
    return DetectableGain(
        units, detectable_gain(units, repetitions), detectable_gain(units, flakiness=0)
    )


def units_for(gain: float, repetitions: int) -> int:
    """The fewest test cases that would show this gain."""
    sizes = range(1, 100_000)
    return sizes[
        bisect_left(sizes, True, key=lambda n: (detectable_gain(n, repetitions) or 1) <= gain)
    ]
