"""The models behind the agent and the judge. Runs in the benchmark's environment.

They replace the benchmark's engine, which scores a rejected API key as a wrong answer, counts no
usage, and lower-cases the judge's `[[True]]` so that it is not recognised.
"""

import time
from collections.abc import Sequence
from typing import Any

import litellm
from are.simulation.agents.llm.litellm.litellm_engine import LiteLLMEngine, LiteLLMModelConfig
from openai import OpenAIError

from saddler_git.adapters.gaia2.usage import UsageCounter
from saddler_git.adapters.rollout import OUTAGE, exit_now

_PAUSES = (2, 10, 30)
"""Seconds to wait before each retry. That is far cheaper than running the scenario again."""


class Engine(LiteLLMEngine):  # type: ignore[misc]
    """Returns the model's reply unchanged."""

    caller_errors: tuple[type[Exception], ...] = ()
    """Errors caused by what the caller sent. They do not count as outages."""

    def __init__(self, model: str, args: dict[str, Any]) -> None:
        super().__init__(LiteLLMModelConfig(model_name=model, provider="local"))
        self.counter, self._args = UsageCounter(), args

    def chat_completion(
        self, messages: list[dict[str, Any]], stop_sequences: Sequence[str] = (), **_: object
    ) -> tuple[str, None]:
        response = self._complete([self._convert_message_to_litellm_format(m) for m in messages])
        self.counter.add(response.usage.model_dump(), response._hidden_params.get("response_cost"))
        return response.choices[0].message.content or "", None

    def _complete(self, messages: list[dict[str, Any]]) -> Any:
        pauses = iter(_PAUSES)
        while True:
            try:
                return litellm.completion(model=self.model_name, messages=messages, **self._args)
            except self.caller_errors:
                raise
            except OpenAIError as error:
                status = getattr(error, "status_code", 0)
                pause = next(pauses, None) if status in (408, 429) or status >= 500 else None
                if pause is None:
                    exit_now(OUTAGE, f"{self.model_name}: {error}")
                time.sleep(pause)


class AgentEngine(Engine):
    """Edits the reply as the benchmark's engine does, so that the seed behaves as published."""

    caller_errors = (litellm.ContextWindowExceededError, litellm.ContentPolicyViolationError)

    def chat_completion(
        self, messages: list[dict[str, Any]], stop_sequences: Sequence[str] = (), **_: object
    ) -> tuple[str, None]:
        reply, _metadata = super().chat_completion(messages)
        self.counter.result().save()
        for stop in stop_sequences:
            reply = reply.split(stop)[0]
        return reply.replace("True", "true").replace("False", "false"), None

    def create_engine(self, **_: object) -> "AgentEngine":
        """Act as an `LLMEngineBuilder`, so that the settings choose the model, not the harness."""
        return self
