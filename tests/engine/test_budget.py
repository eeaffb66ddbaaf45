"""The budget is never exceeded, even while steps run in parallel."""

import random
import time
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress

import pytest

from saddler_git.engine.budget import BudgetGuard
from saddler_git.model.errors import OutOfBudget
from saddler_git.model.money import Budget, Tokens, Usage
from saddler_git.model.steps import Rollout, Session


def step(usd=None, tokens=None, status="scored"):
    usage = Usage(usd, tokens and Tokens(unsplit=tokens))
    place = {"key": "", "tree": "", "case": "", "repeat": 0, "split": "train", "stage": ""}
    return Rollout(**place, score=0, status=status, usage=usage)


def spend_all(budget_guard, steps):
    def take(paid):
        try:
            with budget_guard.admit("rollout"):
                time.sleep(0.0005)
                budget_guard.charge(paid)
        except OutOfBudget as spent:
            return spent.limit

    with ThreadPoolExecutor(8) as pool:
        return set(pool.map(take, steps)) - {None}


@pytest.mark.parametrize("seed", range(20))
def test_no_step_as_cheap_as_one_seen_overshoots_and_none_that_fits_is_refused(seed):
    rng = random.Random(seed)
    limit = rng.uniform(2, 20)
    budget_guard = BudgetGuard(Budget(usd=limit), [step(1.0)])
    assert spend_all(budget_guard, [step(rng.random()) for _ in range(100)]) == {"usd"}
    assert limit - 1 < budget_guard.spend.usd <= limit


@pytest.mark.parametrize(
    ("budget", "rollouts"),
    [(Budget(usd=1.2), 3), (Budget(tokens=250), 2), (Budget(rollouts=13), 13)],
)
def test_each_limit_is_met_exactly_from_a_cold_start(budget, rollouts):
    budget_guard = BudgetGuard(budget)
    spend_all(budget_guard, [step(0.4, 100)] * 40)
    assert budget_guard.spend.rollouts == rollouts


def test_nothing_starts_beside_the_first_of_a_kind_whose_price_is_unknown():
    budget_guard = BudgetGuard(Budget(usd=3), [step(1.0)])
    session = Session(key="", kind="diagnose", status="answered", usage=Usage(2.0))
    with ThreadPoolExecutor(1) as pool, budget_guard.admit("diagnose"):
        rollouts = pool.submit(spend_all, budget_guard, [step(1.0)])
        wait([rollouts], timeout=0.1)
        budget_guard.charge(session)
    assert (rollouts.result(), budget_guard.spend.usd) == ({"usd"}, 3)


def test_an_unknown_cost_counts_as_the_dearest_and_time_carries_over():
    budget_guard = BudgetGuard(
        Budget(usd=3), [step(1.0), step(status="crashed"), step(status="outage")]
    )
    assert (budget_guard.usd_left, budget_guard.spend.cost_usd) == (1, None)
    assert spend_all(BudgetGuard(Budget(minutes=5), minutes=5), [step()]) == {"minutes"}


@pytest.mark.parametrize(("limit", "parallel"), [(10, 4), (10, 1), (3.5, 4), (2, 3)])
def test_parallel_sessions_that_spend_all_they_may_stay_within_the_limit(limit, parallel):
    def session(usd):
        return Session(key="", kind="diagnose", status="answered", usage=Usage(usd))

    def hold(_):
        with suppress(OutOfBudget), budget_guard.admit_session("diagnose", parallel) as allowed:
            time.sleep(0.01)
            budget_guard.charge(session(allowed))
            return allowed

    budget_guard = BudgetGuard(Budget(usd=limit), [session(1.0)])
    with ThreadPoolExecutor(4) as pool:
        allowed = [usd for usd in pool.map(hold, range(4)) if usd is not None]
    assert min(allowed) >= 1 and limit - 1 < budget_guard.spend.usd <= limit
