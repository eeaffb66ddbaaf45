"""Read Harbor's result of a trial, and tell an outage from a wrong answer (both have reward 0)."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from saddler_git.adapters.rollout import Result

_TAIL = 2000


def read_trial(trial: Mapping[str, Any], test_output: str) -> Result:
    used = trial["agent_result"] or {}
    return replace(
        _verdict(trial, test_output), cost_usd=used.get("cost_usd"), tokens=_tokens(used)
    )


def _verdict(trial: Mapping[str, Any], test_output: str) -> Result:
    error = trial["exception_info"]
    cause = f"{error['exception_type']}: {error['exception_message'][:_TAIL]}" if error else ""
    if not trial["reward_valid"]:
        # Other failures, such as tests that gave no reward, would only recur if retried.
        outage = error and (error["policy"]["should_retry"] or not error["policy"]["should_grade"])
        return Result(feedback=cause or "The tests gave no reward.", outage=bool(outage))
    rewards = trial["verifier_result"]["rewards"]
    if "reward" not in rewards:
        return Result(feedback=f"The tests gave no `reward`, only {', '.join(rewards)}.")
    detail = test_output[-_TAIL:] if rewards["reward"] < 1 else ""
    return Result(rewards["reward"], f"{cause}\n{detail}".strip())


def _tokens(used: Mapping[str, Any]) -> dict[str, int] | None:
    if used.get("n_input_tokens") is None:
        return None
    cached = used["n_cache_tokens"] or 0
    output = used["n_output_tokens"] or 0
    return {"input": used["n_input_tokens"] - cached, "cached": cached, "output": output}
