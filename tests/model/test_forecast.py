"""What a budget can still buy, at a run's mean prices."""

from types import SimpleNamespace

import pytest

from saddler_git.model.events import Configured, Round
from saddler_git.model.forecast import Forecast, LimitForecast
from saddler_git.model.history import History
from saddler_git.model.money import Budget, Usage
from saddler_git.model.steps import Rollout, Session


def forecast(**budget):
    """After ten rollouts at $0.10, a patch at $1.50 and its reflection at $0.50, in 3 minutes."""
    fields = {"tree": "t", "case": "c", "split": "train", "stage": "survey", "score": 0}
    steps = [Rollout(key=str(n), repeat=n, usage=Usage(0.1), **fields) for n in range(10)]
    steps += [
        Session(key="p", kind="diagnose", status="answered", iteration=1, usage=Usage(1.5)),
        Session(key="r", kind="reflect", status="answered", usage=Usage(0.5), seconds=60),
    ]
    events = [Configured(budget=Budget(**budget)), *steps, Round(minutes=3)]
    return Forecast.of(History(SimpleNamespace(seed=None), events, "run-1"))


def test_each_limit_has_the_mean_price_of_a_rollout_and_of_a_patch():
    assert forecast(iterations=5, rollouts=50, usd=8, minutes=10).limits == {
        "iterations": LimitForecast(4, 0, 1),
        "rollouts": LimitForecast(40, 1, 0),
        "usd": LimitForecast(pytest.approx(5), pytest.approx(0.1), 2),
        "minutes": LimitForecast(7, 0.2, 1),
    }


def test_the_tightest_limit_decides_how_many_rollouts_are_left():
    both = forecast(rollouts=50, usd=8)
    assert [both.rollouts_left(patches) for patches in range(4)] == [40, 30, 10, 0]
    assert [both.exceeded(1, rollouts) for rollouts in (30, 31, 41)] == [None, "usd", "rollouts"]
    assert [forecast(iterations=2).rollouts_left(patches) for patches in (1, 2)] == [None, 0]


def test_before_a_run_the_price_of_one_rollout_is_enough():
    budget = Budget(iterations=3, usd=0.3, tokens=5)
    assert Forecast.before_a_run(budget, usd=0.1, tokens=0).rollouts_left() == 3
