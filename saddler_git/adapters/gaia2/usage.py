"""Add up the cost and tokens of a model's replies, which the benchmark reports as zero."""

from collections.abc import Mapping
from typing import Any

from saddler_git.adapters.rollout import Result


class UsageCounter:
    def __init__(self) -> None:
        self._usd: float | None = 0.0
        self._tokens: dict[str, int] | None = {"input": 0, "cached": 0, "output": 0}

    def add(self, usage: Mapping[str, Any], usd: float | None) -> None:
        """`usage` is in OpenAI's form. LiteLLM gives 0 or None for what it does not know."""
        self._usd = self._usd + usd if usd and self._usd is not None else None
        if self._tokens is None or not usage.get("prompt_tokens"):
            self._tokens = None
            return
        cached = (usage.get("prompt_tokens_details") or {}).get("cached_tokens") or 0
        self._tokens["input"] += usage["prompt_tokens"] - cached
        self._tokens["cached"] += cached
        self._tokens["output"] += usage["completion_tokens"]

    def result(self, score: float | None = None, feedback: str = "") -> Result:
        return Result(score, feedback, self._usd, self._tokens)
