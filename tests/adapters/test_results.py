"""The readers of the benchmarks' results, which need no benchmark."""

import pytest

from saddler_git.adapters.gaia2.usage import UsageCounter
from saddler_git.adapters.harbor.reward import read_trial
from saddler_git.model.money import Tokens, Usage
from saddler_git.rollouts.results import parse_result

USED = {"n_input_tokens": 100, "n_cache_tokens": 30, "n_output_tokens": 5, "cost_usd": 0.5}


def trial(rewards, valid=True, error=None, retry=False, grade=True, used=USED):
    policy = {"should_retry": retry, "should_grade": grade}
    failure = {"exception_type": error, "exception_message": "Why.", "policy": policy}
    return {
        "agent_result": used,
        "verifier_result": rewards and {"rewards": rewards},
        "reward_valid": valid,
        "exception_info": error and failure,
    }


def as_read(result):
    return parse_result(result.to_json().encode(), "result.json")


@pytest.mark.parametrize(
    ("result", "score", "outage", "feedback"),
    [
        (trial({"reward": 1}), 1, False, ""),
        (trial({"reward": 0}), 0, False, "1 failed"),
        (trial({"reward": 1}, error="AgentTimeoutError"), 1, False, "AgentTimeoutError: Why."),
        (trial({"reward": 0}, False, "RateLimitError", True), None, True, "RateLimitError: Why."),
        (trial(None, False, "NotFoundError", grade=False), None, True, "NotFoundError: Why."),
        (trial(None, False, "RewardFileEmptyError"), None, False, "RewardFileEmptyError: Why."),
        (trial({"speed": 1}), None, False, "The tests gave no `reward`, only speed."),
    ],
)
def test_a_harbor_reward_counts_only_where_it_is_valid(result, score, outage, feedback):
    read = read_trial(result, "1 failed")
    assert (as_read(read).score, read.outage, read.feedback) == (score, outage, feedback)
    assert as_read(read).usage == Usage(0.5, Tokens(70, 30, 5))


def test_a_trial_that_reports_no_cost_has_an_unknown_one():
    assert as_read(read_trial(trial({"reward": 1}, used=None), "")).usage == Usage()


def test_one_unpriced_or_uncounted_reply_makes_the_total_unknown():
    reply = {"prompt_tokens": 100, "completion_tokens": 5}
    counter = UsageCounter()
    counter.add(reply | {"prompt_tokens_details": {"cached_tokens": 30}}, 0.25)
    counter.add(reply, 0.25)
    assert as_read(counter.result(1)).usage == Usage(0.5, Tokens(170, 30, 10))
    counter.add(reply, None)
    counter.add(reply, 0.25)
    assert as_read(counter.result(1)).usage == Usage(None, Tokens(370, 30, 20))
    counter.add({"prompt_tokens": 0}, 0)
    counter.add(reply, 0.25)
    assert as_read(counter.result(1)).usage == Usage()
