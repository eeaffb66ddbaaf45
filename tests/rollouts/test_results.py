import json
from random import Random

import msgspec
import pytest

from saddler_git.model.money import Tokens, Usage
from saddler_git.model.steps import Outcome
from saddler_git.rollouts.results import parse_result

ODD = [
    None,
    True,
    "1",
    -1,
    1.5,
    10**400,
    float("nan"),
    float("inf"),
    [],
    {},
    "\ud800",
    {"input": 1},
]


def parse(**result):
    return parse_result(json.dumps(result).encode(), "result.json")


@pytest.mark.parametrize("score", ODD, ids=lambda value: ascii(value)[:12])
def test_an_odd_score_is_invalid_but_cost_and_feedback_are_kept(score):
    outcome = parse(score=score, cost_usd=2, feedback="no verifier")
    assert (outcome.status, outcome.score, outcome.usage.usd) == ("invalid", None, 2)
    assert "from 0 to 1" in outcome.feedback
    assert outcome.feedback.endswith("no verifier")


@pytest.mark.parametrize("value", [True, "1", -1, float("nan"), float("inf"), {"input": 3}])
def test_an_odd_cost_is_unknown_not_zero(value):
    assert parse(score=1, cost_usd=value, tokens=value) == Outcome("scored", 1, usage=Usage())


def test_tokens_are_a_total_or_a_breakdown():
    assert parse(score=1, tokens=7).usage.tokens == Tokens(unsplit=7)
    assert parse(score=1, tokens=7.0).usage.tokens == Tokens(unsplit=7)
    split = {"input": 1, "cached": 2, "output": 3, "total": 6}
    assert parse(score=1, tokens=split).usage.tokens == Tokens(1, 2, 3)


@pytest.mark.parametrize(
    ("tokens", "counted"),
    [
        ("input=1 cached=2 output=3 cache_write=40 audio=100 requests=7", (141, 2, 3)),
        (
            "input=1 cache_read_input_tokens=2 cache_creation_input_tokens=4 output=3",
            (5, 2, 3),
        ),
        ("input=1 output=3 reasoning=2", (1, 0, 5)),
        ("input=1 output=3 reasoning=2 total=4", (1, 0, 3)),
        (
            "promptTokenCount=9 cachedContentTokenCount=4 candidatesTokenCount=3 "
            "thoughtsTokenCount=2 totalTokenCount=14",
            (5, 4, 5),
        ),
        ("total_tokens=9", (0, 0, 0, 9)),
    ],
)
def test_tokens_under_other_keys_count_once(tokens, counted):
    report = {key: int(count) for key, count in (pair.split("=") for pair in tokens.split())}
    assert parse(score=1, tokens=report).usage.tokens == Tokens(*counted)


def test_cached_tokens_that_are_a_detail_of_the_input():
    usage = {
        "prompt_tokens": 9,
        "completion_tokens": 3,
        "prompt_tokens_details": {"cached_tokens": 4},
    }
    assert parse(score=1, tokens=usage).usage.tokens == Tokens(5, 4, 3)


def test_a_reason_is_feedback():
    assert parse(score=0, reason="too long").feedback == "too long"
    assert parse(score=0, reason="too long", feedback="rude").feedback == "rude"


def test_no_bytes_make_it_raise_or_give_a_score_out_of_range():
    rng = Random(0)
    good = b'{"score": 0.5, "feedback": "a", "cost_usd": 1e-2, "tokens": {"input":1,"output":2}}'
    inputs = [b"", b"[" * 10**6, b'{"score": ' + b"9" * 10**4 + b"}"]
    for _ in range(2000):
        start = rng.randrange(len(good))
        piece = rng.choice([rng.randbytes(2), json.dumps(rng.choice(ODD)).encode(), b""])
        inputs.append(good[:start] + piece + good[start + rng.randrange(6) :])
    outcomes = [parse_result(data, "result.json") for data in inputs]
    assert {outcome.status for outcome in outcomes} == {"scored", "invalid"}
    for outcome in outcomes:
        assert 0 <= outcome.score <= 1 if outcome.status == "scored" else outcome.feedback
        assert msgspec.json.decode(msgspec.json.encode(outcome.usage), type=Usage) == outcome.usage
